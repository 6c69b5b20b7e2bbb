"""For each agent, command, kind of effect and write to GitHub, one stage that has it.

A test compares the table with the code, and the sweep refuses a stage that does not keep its row.
"""

import json
import re
from collections.abc import Iterator
from typing import get_args

from agents import AGENTS
from agents.mentions.commands import COMMANDS
from agents.mentions.slack.agent import SLACK
from lib.effects.kinds import Effect
from lib.github.endpoints import QUERIES, REST
from lib.github.marker import read_marker
from lib.repo.request import name_pattern, read_request
from sweep.rig import Rig

COVERS = {
    "worker-first": [
        "agent issue-worker",
        "effect comment",
        "effect propose",
        "DELETE /issues/*/labels/*",
        "POST /app/installations/*/access_tokens",
        "POST /issues/*/comments",
        "POST /issues/*/labels",
        "POST /labels",
        "POST /pulls",
    ],
    "outage-suspect": [
        "agent deploy-doctor",
        "effect assign",
        "effect issue",
        "effect label",
        "POST /issues",
        "POST /issues/*/assignees",
    ],
    "outage-recovery": ["effect restate", "PATCH /issues/*"],
    "doctor-rerun": ["effect rerun", "POST /actions/runs/*/rerun-failed-jobs"],
    "reviewer-first": ["agent pr-reviewer", "effect review", "POST /pulls/*/reviews"],
    "reviewer-fixed": [
        "effect check",
        "effect resolve",
        "resolveReviewThread",
        "PATCH /issues/comments/*",
        "POST /check-runs",
        "POST /pulls/*/comments/*/replies",
    ],
    "reviewer-after-a-cap": ["PATCH /check-runs/*"],
    "feedback": ["agent feedback", "effect learn"],
    "feedback-taken-back": ["effect retire"],
    "mentions-question": [
        "a question",
        "agent mentions",
        "effect eyes",
        "POST /issues/comments/*/reactions",
    ],
    "custom-reply": ["agent custom"],
    "doctor-fix-replaced": ["convertPullRequestToDraft", "effect amend", "PATCH /pulls/*"],
    "mentions-rerun": ["command rerun"],
    "mentions-revert": ["command revert"],
    "mentions-fix": ["command try a fix"],
    "mentions-plan-summary-help": ["command help", "command plan", "command summarize"],
    "mentions-implement": ["command implement", "effect relabel"],
    "mentions-stop": ["command stop"],
    "mentions-retry": ["command retry"],
    "triage": ["agent triage"],
    "digest": ["agent health-digest"],
    "worker-signed-first": [
        "POST /git/blobs",
        "POST /git/commits",
        "POST /git/refs",
        "POST /git/trees",
    ],
    "worker-signed-repair": ["PATCH /git/refs/*"],
    "worker-draft-repaired": ["markPullRequestReadyForReview"],
    "loop": ["agent loop"],
    "gramatico-loop": ["agent gramatico-loop"],
    "own-pull-reply": ["POST /issues/*/reactions"],
    "own-pull-reply-without-mentions": ["POST /pulls/comments/*/reactions"],
    "ci-flake-and-failure": ["agent ci-doctor"],
    "mentions-inline-remember": ["command remember"],
    "mentions-review": ["command review"],
    "mentions-change": ["command change"],
    "mentions-inline-change": ["PATCH /pulls/comments/*"],
    "mirror-keeper": ["agent mirror-keeper"],
    "flake-annotator": ["agent flake-annotator"],
    "slack-stop": ["agent slack"],
}
_NO_AGENT_SENDS = "/app-manifests/{code}/conversions"


def all_to_cover() -> set[str]:
    return {
        *(f"agent {name}" for name in (*AGENTS, SLACK.name)),
        *map(_command, COMMANDS),
        *(f"effect {kind.__struct_config__.tag}" for kind in get_args(Effect)),
        *(_write(verb, path) for verb, path in REST if verb != "GET" and path != _NO_AGENT_SENDS),
        *(name for query in QUERIES for name in _mutations(query)),
    }


def seen_in_last_run(rig: Rig) -> set[str]:
    """The run must have had `--json`."""
    return {*_in_output(rig), *_in_requests(rig), *_answered(rig)}


def _in_output(rig: Rig) -> Iterator[str]:
    log = rig.log.read_text()
    output, _ = json.JSONDecoder().raw_decode(log, re.search("(?m)^{", log).start())
    for turn in output["agents"]:
        for effect in (effect for item in turn["items"] for effect in item["effects"]):
            yield from (f"agent {turn['agent']}", f"effect {effect['kind']}")


def _in_requests(rig: Rig) -> Iterator[str]:
    for request in rig.hub.requests:
        if request.template == "/graphql":
            yield from _mutations(request.body["query"])
        elif request.template and request.method != "GET":
            yield _write(request.method, request.template)
            if request.template.endswith("/reactions"):  # `--json` does not list this effect
                yield "effect eyes"


def _answered(rig: Rig) -> Iterator[str]:
    """The commands in the comments that the run's writes reply to."""
    comments = [c for thread in rig.repo.threads for c in thread.comments]
    comments += [c for pull in rig.repo.pulls for c in pull.review_comments]
    asked = {f"comment/{comment.id}": comment.body for comment in comments}
    for write in rig.hub.writes():
        marker = read_marker((write.body or {}).get("body") or "")
        if marker and (
            request := read_request(asked.get(marker.subject, ""), name_pattern(["bot"]))
        ):
            yield _command(request.command)


def _command(name: str) -> str:
    return f"command {name}" if name else "a question"


def _write(method: str, template: str) -> str:
    path = re.sub(r"\{\w+\}", "*", template.removeprefix("/repos/{owner}/{repo}"))
    return f"{method} {path}"


def _mutations(query: str) -> list[str]:
    return re.findall(r"\A\s*mutation\(.*\) \{\s*(\w+)", query)
