"""Label one issue, point out the earlier ones that it repeats, and ask for what is missing."""

import json
from collections.abc import Mapping
from functools import partial

from agents.triage.agent import NAME
from lib.base.text import one_line
from lib.config.settings import Settings
from lib.effects.kinds import Comment, Effect, Relabel
from lib.effects.labels import FAILURE, WRONG
from lib.evidence.dossier import Dossier, Source
from lib.evidence.quotes import Citation, Rejected
from lib.github.marker import Marker
from lib.github.records import Issue, Json
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.asking import Check, ask
from lib.task.task import Task

MOST_EARLIER = 300
_STEERING_FAMILIES = ("agent-", "loop/", "prioridade/", "status/bloqueado")


def run(work: Work[Issue], repo: Repo, task: Task) -> list[Effect]:
    issue, marker = work.item, Marker(NAME, work.subject)
    number = issue.number
    if repo.posts.listed_comment(marker, number, issue.created_at):
        return []
    task.admit(stranger=not repo.trusts(issue.author))
    # A label that a person took off stays off, even if memory has lost our first visit.
    decided = {*issue.labels, *(event.label for event in repo.threads.events(number))}
    starting = {agent.when.label.lower() for agent in repo.config.custom.values()}
    offered = {
        label["name"].lower(): {"name": label["name"], "description": label.get("description")}
        for label in repo.threads.labels()
        if not controls_an_agent(label["name"], task.settings)
        if label["name"].lower() not in decided | starting
    }
    dossier = task.open_dossier()
    dossier.add("issue.md", text_of(issue))
    dossier.add("labels.json", json.dumps(list(offered.values()), indent=1, ensure_ascii=False))
    add_earlier(dossier, issue, repo)

    asked = ask(task, "duplicates", partial(check, task))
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


def replay_check(commits: Mapping[str, str], repo: Repo, task: Task) -> Check[object]:
    return partial(check, task)


def check(task: Task, claim: Json) -> tuple[Json, Citation]:
    if not (cited := task.dossier.check(claim)).file.startswith("issues/"):
        raise Rejected("a duplicate's quote must come from a file in issues/")
    return claim, cited


def add_earlier(dossier: Dossier, issue: Issue, repo: Repo) -> None:
    listing, number = repo.lists.issues(), issue.number
    later = sum(i["number"] >= number for i in listing.back_to(issue.created_at))
    issues = map(Issue.read, listing.latest(later + MOST_EARLIER))
    index = []
    for earlier in (each for each in issues if each.number < number and not each.is_pull):
        name = f"issues/{earlier.number}.md"
        dossier.add(name, text_of(earlier), Source(f"#{earlier.number}", earlier.url))
        index.append(f"{name} ({earlier.state}): {one_line(earlier.title, 256)}\n")
    dossier.add_view("issues.txt", "".join(index) or "There is no earlier issue.")


def text_of(issue: Issue) -> str:
    return f"{issue.title}\n\n{issue.body}"


def controls_an_agent(label: str, settings: Settings) -> bool:
    """Triage never adds such a label, since that would start or stop other work."""
    ours = {
        FAILURE.name,
        WRONG.name,
        "health-digest",
        *settings.update_labels,
        *settings.work.labels,
    }
    return label.lower() in ours or label.lower().startswith(_STEERING_FAMILIES)
