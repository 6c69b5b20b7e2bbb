"""What a run has left behind, as facts that do not depend on when it ran."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from sandbox.records import Issue, Pull
from sandbox.slack import Slack
from sweep.rig import Rig

_TIME = r"\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|\+00:00)| \d\d:\d\d UTC)|(?<=\"time\": )\d+"
_DURATION = r"\b[\d.]+ s\b|\b\d+ (?:days?|h|min)\b(?: \d+ (?:h|min)\b)?"
_VOLATILE = re.compile(f"{_TIME}|{_DURATION}")
_SHA = re.compile(r"\b[0-9a-f]{40}\b|(?<=`)[0-9a-f]{7}(?=`)")
_COMMENT_ID = re.compile(r"(?<=#issuecomment-)\d+")
"""The stand-in numbers events and comments together, so a label that is set again shifts it."""
_MARKER = re.compile(r"<!-- tick-agents:v\d+ (\{.*\}) -->\Z")


class Fact(NamedTuple):
    kind: str
    place: str
    text: str = ""

    @property
    def marker(self) -> dict[str, Any]:
        return json.loads(found[1]) if (found := _MARKER.search(self.text)) else {}

    def __str__(self) -> str:
        return f"{self.kind} {self.place}: {self.text!r}"


Facts = Counter[Fact]


class State(NamedTuple):
    facts: Facts
    """The repository, the lessons and what we have said in Slack."""
    pending: Facts
    """The rest of what a later run could read in memory."""


def read_state(rig: Rig) -> State:
    """A commit's id holds the time, so each is named by its tree."""
    repo, read = rig.repo, rig.memory.read
    log = repo.git("log", "--branches", "--topo-order", "--format=%H|%T|%P|%D").splitlines()
    commits = [line.split("|") for line in log]
    trees = {sha[:7]: f"tree-{tree[:8]}" for sha, tree, _, _ in commits}

    def steady(facts: list[Fact]) -> Facts:
        texts = (_VOLATILE.sub("…", fact.text) for fact in facts)
        named = (_SHA.sub(lambda sha: trees.get(sha[0][:7], "no-commit"), text) for text in texts)
        return Counter(fact._replace(text=text) for fact, text in zip(facts, named, strict=True))

    facts = [Fact("repository label", name) for name in repo.labels]
    for sha, _, parents, names in commits:
        facts.append(Fact("commit", "", f"{sha} after {parents}"))
        facts += [Fact("branch", name, sha) for name in names.split(", ") if name]
    facts += [fact for thread in repo.threads for fact in _thread(thread)]
    facts += [Fact("run", str(run.id), f"attempt {run.attempt}") for run in repo.runs]
    for check in repo.check_runs:
        said = f"{check.conclusion or check.status}: {check.title}\n{check.summary}"
        facts.append(Fact("check run", check.name, f"{check.head_sha} {said}\n{check.details_url}"))
    facts += [Fact("lesson", *row) for row in read("SELECT source, standing || text FROM lessons")]
    facts += _in_slack(rig.slack)
    subjects = (
        "SELECT subject, concat_ws(' ', agent, version, state, failures, effects) FROM subjects"
    )
    counts = "SELECT 'reports', count(*)::text FROM reports"
    kept = "SELECT 'draft', name FROM drafts UNION ALL SELECT 'outbox', text FROM alarms"
    pending = [Fact("memory", *row) for sql in (subjects, counts, kept) for row in read(sql)]
    pending += [Fact("event", str(t.number), e.kind) for t in repo.threads for e in t.events]
    return State(steady(facts), steady(pending))


def _thread(thread: Issue) -> Iterator[Fact]:
    place, is_pull = f"#{thread.number}", isinstance(thread, Pull)
    text = f"{thread.state}: {thread.title}\n{thread.body}"
    yield Fact("pull" if is_pull else "issue", place, text)
    yield from [Fact("draft", place)] if isinstance(thread, Pull) and thread.draft else []
    yield from (Fact("label", place, name) for name in thread.labels)
    yield from (Fact("assignee", place, login) for login in thread.assignees)
    yield from (Fact("comment", place, comment.body) for comment in thread.comments)
    inline = thread.review_comments if isinstance(thread, Pull) else []
    for comment in (*thread.comments, *inline):
        yield from (Fact("reaction", str(comment.id), each.content) for each in comment.reactions)
    yield from (Fact("inline", f"{place} {c.path}:{c.line}", c.body) for c in inline)
    yield from (Fact("resolved thread", str(c.id)) for c in inline if c.resolved_by)
    if isinstance(thread, Pull):
        yield from (Fact("review", place, review.body) for review in thread.reviews)


def _in_slack(slack: Slack) -> Iterator[Fact]:
    """News must keep its order. An answer belongs to the message that it answers."""
    starts = (each for each in slack.messages if each.get("thread_ts", each["ts"]) == each["ts"])
    for thread, start in enumerate(starts):
        news = itertools.count()
        for message in (each for each in slack.thread(start["ts"]) if each.get("bot_id")):
            name = message["metadata"]["event_payload"]["id"]
            place = name if name.startswith("answer ") else f"message {next(news)}"
            shown = "in the channel" if message in slack.shown() else "in the thread"
            text = _COMMENT_ID.sub("…", message["text"])
            yield Fact("slack", f"thread {thread}, {place}", f"{shown}: {text}")
