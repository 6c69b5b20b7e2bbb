"""Once for each new issue: labels, likely duplicates, and what a maintainer would ask."""

import json
from datetime import timedelta
from functools import partial

from lib.base.clock import parse_time
from lib.base.errors import NeedsPerson, Off
from lib.base.text import one_line
from lib.effects.kinds import Comment, Effect, Relabel
from lib.effects.labels import controls_an_agent
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation, Rejected
from lib.github.errors import Missing, Moved
from lib.github.marker import Marker
from lib.github.records import Json, author, label_names
from lib.repo.repo import Repo
from lib.task.agent import Agent, Options, Work
from lib.task.task import Task

NAME = "triage"
NEW = timedelta(days=1)
LONGEST_WAIT = timedelta(days=7)
MOST_EARLIER = 300


def find(repo: Repo, options: Options) -> list[Work[Json]]:
    if not repo.memory.lasts:
        raise Off("it needs a memory to know which issues it passed in silence (AGENTS_DB_URL)")
    if options.only:
        return [Work(f"issue/{options.only}", "", named(options.only, repo))]
    since = repo.catch_up(NEW, LONGEST_WAIT)
    return [
        Work(f"issue/{item['number']}", "", item, time=opened)
        for item in sorted(repo.lists.issues().back_to(since), key=lambda item: item["number"])
        if (opened := parse_time(item["created_at"])) >= since and not obstacle(item)
        if not author(item).endswith("[bot]") and not repo.posts.ours([item])
    ]


def named(number: int, repo: Repo) -> Json:
    try:
        item = repo.threads.issue(number)
    except (Missing, Moved):
        raise NeedsPerson(f"{repo.name} has no issue #{number}. Check the number.") from None
    if reason := obstacle(item):
        raise NeedsPerson(f"#{number} is {reason}. Name an open issue that is not locked.")
    return item


def obstacle(item: Json) -> str:
    if "pull_request" in item:
        return "a pull request"
    return "closed" if item["state"] != "open" else "locked" if item["locked"] else ""


def run(work: Work[Json], repo: Repo, task: Task) -> list[Effect]:
    issue, marker = work.item, Marker(NAME, work.subject)
    number = issue["number"]
    if repo.posts.listed_comment(marker, number, parse_time(issue["created_at"])):
        return []
    task.admit(stranger=not repo.trusts(author(issue)))
    # A label that a person took off stays off, even if memory has lost our first visit.
    decided = {*label_names(issue), *(event.label for event in repo.threads.events(number))}
    offered = {
        label["name"].lower(): {"name": label["name"], "description": label.get("description")}
        for label in repo.threads.labels()
        if not controls_an_agent(label["name"], task.settings)
        if label["name"].lower() not in decided
    }
    dossier = task.dossier
    dossier.add("issue.md", text_of(issue))
    dossier.add("labels.json", json.dumps(list(offered.values()), indent=1, ensure_ascii=False))
    add_earlier(dossier, issue, repo)

    asked = task.ask("duplicates", partial(check, task))
    if not asked.readable or not (answer := (latest := asked.readable[0]).answer):
        return []
    chosen = dict.fromkeys(name.strip().lower() for name in answer["labels"])
    duplicates = list({cited.file: (claim, cited) for claim, cited in latest.verified}.values())
    if not duplicates:
        chosen.pop("duplicate", None)
    labels = [offered[name]["name"] for name in chosen if name in offered]
    questions = list(dict.fromkeys(filter(None, map(str.strip, answer["questions"]))))
    effects: list[Effect] = [Relabel(number, add=labels)] if labels else []
    if duplicates or questions:
        values = {"duplicates": duplicates, "questions": questions}
        effects.append(Comment(marker, number, task.render(f"{NAME}.report.md", **values)))
    return effects


def check(task: Task, claim: Json) -> tuple[Json, Citation]:
    if not (cited := task.dossier.check(claim)).file.startswith("issues/"):
        raise Rejected("a duplicate's quote must come from a file in issues/")
    return claim, cited


def add_earlier(dossier: Dossier, issue: Json, repo: Repo) -> None:
    listing, number = repo.lists.issues(), issue["number"]
    later = sum(i["number"] >= number for i in listing.back_to(parse_time(issue["created_at"])))
    items = listing.latest(later + MOST_EARLIER)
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
    catches_up=True,
    check=check,
)
