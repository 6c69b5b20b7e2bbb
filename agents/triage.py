"""Once for each new issue: labels, likely duplicates, and what a maintainer would ask."""

import json
from datetime import timedelta

from lib.clock import parse_time
from lib.errors import Off
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation, Rejected
from lib.github.marker import Marker
from lib.github.records import Json, author, label_names
from lib.harness.agent import Agent, Options, Work
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.labels import controls_an_agent
from lib.publishing.effects import Comment, Effect, Relabel
from lib.text.plain import one_line

NAME = "triage"
NEW = timedelta(days=1)
MOST_EARLIER = 300


def find(repo: Repo, options: Options) -> list[Work[Json]]:
    if not repo.memory.lasts:
        raise Off("it needs a memory to know which issues it passed in silence (AGENTS_DB_URL)")
    if options.only:
        items = [repo.threads.issue(options.only)]
    else:
        since = repo.settings.oldest_work(NEW)
        items = repo.lists.issues().back_to(since)
        items = [item for item in items if parse_time(item["created_at"]) >= since]
    return [
        Work(f"issue/{item['number']}", "", item)
        for item in sorted(items, key=lambda item: item["number"])
        if item["state"] == "open" and "pull_request" not in item and not item["locked"]
        if not author(item).endswith("[bot]") and not repo.posts.ours([item])
    ]


def run(work: Work[Json], repo: Repo, desk: Desk) -> list[Effect]:
    issue, marker = work.item, Marker(NAME, work.subject)
    number = issue["number"]
    if repo.posts.listed_comment(marker, number, parse_time(issue["created_at"])):
        return []
    desk.admit(stranger=not repo.trusts(author(issue)))
    offered = {
        label["name"].lower(): {"name": label["name"], "description": label.get("description")}
        for label in repo.threads.labels()
        if not controls_an_agent(label["name"], desk.settings)
    }
    dossier = desk.dossier
    dossier.add("issue.md", text_of(issue))
    dossier.add("labels.json", json.dumps(list(offered.values()), indent=1, ensure_ascii=False))
    add_earlier(dossier, number, repo)

    def check(claim: Json) -> tuple[Json, Citation]:
        if not (cited := dossier.check(claim)).file.startswith("issues/"):
            raise Rejected("a duplicate's quote must come from a file in issues/")
        return claim, cited

    asked = desk.ask("duplicates", check)
    if not asked.readable or not (answer := (latest := asked.readable[0]).answer):
        return []
    chosen = dict.fromkeys(name.strip().lower() for name in answer["labels"])
    labels = [offered[n]["name"] for n in chosen if n in offered and n not in label_names(issue)]
    effects: list[Effect] = [Relabel(number, add=labels)] if labels else []
    if latest.verified or answer["questions"]:
        values = {"duplicates": latest.verified, "questions": answer["questions"]}
        effects.append(Comment(marker, number, desk.render(f"{NAME}.report.md", **values)))
    return effects


def add_earlier(dossier: Dossier, number: int, repo: Repo) -> None:
    items = repo.lists.issues().latest(MOST_EARLIER)
    earlier = [item for item in items if item["number"] < number and "pull_request" not in item]
    index = []
    for item in earlier:
        name = f"issues/{item['number']}.md"
        dossier.add(name, text_of(item), Source(f"#{item['number']}", item["html_url"]))
        index.append(f"{name} ({item['state']}): {one_line(item['title'], 256)}\n")
    dossier.add_view("issues.txt", "".join(index) or "There is no earlier issue.")


def text_of(issue: Json) -> str:
    return f"{issue['title']}\n\n{issue.get('body') or ''}"


AGENT = Agent(
    NAME,
    "Label new issues, and point out duplicates and missing details.",
    find,
    run,
    picks="issue",
    reads=("issues",),
    writes=("issues",),
    in_tick=False,
)
