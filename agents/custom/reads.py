"""Gather what an agent reads. Each read has a bound, and the post says what was left out.

An agent that changes code gets only the default branch and what trusted people wrote.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from textwrap import indent
from typing import TypeVar

from agents.custom.occasion import Occasion
from agents.custom.span import Span, brought_by, span_of
from lib.base.clock import now
from lib.base.text import clip, count
from lib.ci.deploys import FAILED
from lib.ci.runs import add_runs, latest_runs
from lib.evidence.change import read_change
from lib.evidence.dossier import Source
from lib.github.edits import revisions
from lib.github.errors import MissingPermission
from lib.github.records import Issue, Pull, author
from lib.github.runs import Run
from lib.repo.repo import Repo
from lib.scorecard.text import scorecard_text
from lib.task.task import Task

T = TypeVar("T")

_MOST_POSTS, _MOST_RUNS, _MOST_LESSONS = 100, 20, 100
_LONGEST_POST, _LONGEST_LISTED, _LONGEST_LOG = 20_000, 2_000, 200_000
_WEEK = timedelta(days=7)
_PERMISSIONS = {
    **dict.fromkeys(("tree", "diff", "commits"), "contents"),
    **{"merged_pulls": "pull_requests", "open_issues": "issues", "failed_runs": "actions"},
}
_NOT_BY_STRANGERS = ("push", "schedule", "workflow_dispatch")
"""With other events, anyone can get words into the log of a run on the default branch."""


class Reads:
    def __init__(self, occasion: Occasion, pull: Pull | None, repo: Repo, task: Task) -> None:
        """`pull` is the occasion's thread, if that is a pull request."""
        self._occasion, self._repo, self._task = occasion, repo, task
        self._edits = occasion.agent.edits
        self._pull = None if self._edits else pull
        self._dossier = task.open_dossier()

    def gather(self) -> list[str]:
        """Returns the names of the reads that were made."""
        made = []
        if asked := self._occasion.asked:
            self._dossier.add("request.md", asked.body, Source("the request", asked.url))
            made.append("request")
        for name in dict.fromkeys(self._occasion.agent.reads):
            permission = _PERMISSIONS.get(name)
            if permission and not self._repo.may(permission, "read"):
                self._dossier.notes.append(
                    f"I could not read {name}, for lack of {permission}: read."
                )
            elif getattr(self, f"_{name}")():
                made.append(name)
        if (pull := self._pull) and self._repo.may("contents", "read"):
            fork, head = self._repo.remote.pull(pull)
            base = self._repo.remote.branch(pull.base_branch)
            self._task.add_guidance("other", base, head.changed_since(fork or head))
        return made

    def _tree(self) -> bool:
        repo, pull = self._repo, self._pull
        if commit := repo.remote.pull(pull)[1] if pull else repo.default_tip():
            self._dossier.add_tree(commit)
        return bool(commit)

    def _diff(self) -> bool:
        if not (pull := self._pull):
            return False
        task, dossier = self._task, self._dossier
        fork, head = self._repo.remote.pull(pull)
        if not fork:
            dossier.notes.append("There is no diff: the branch shares no history with its base.")
            return False
        change = read_change(fork, head, task.rules, dossier.secrets, task.settings.max_diff_bytes)
        dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
        dossier.add_view("not-shown.json", json.dumps(change.unread, indent=1, ensure_ascii=False))
        task.topics.update(file.path for file in change.read)
        if unread := sum(map(len, change.unreadable.values())):
            dossier.notes.append(f"The diff of {count(unread, 'file')} could not be read.")
        return True

    def _thread(self) -> bool:
        """A stranger's opening post is shown as such. Their comments are left out."""
        if not (thread := self._occasion.thread):
            return False
        repo, threads = self._repo, self._repo.threads
        is_pull = isinstance(thread, Pull) or thread.is_pull
        items = (threads.conversation if is_pull else threads.comments)(thread.number)
        trusts = repo.trust_among([*map(author, items), thread.author])
        parts = self._listed([self._as_trusted(thread) if self._edits else thread], _LONGEST_POST)
        heard = [
            i for i in items if (not self._edits if repo.posts.ours([i]) else trusts(author(i)))
        ]
        for item in self._at_most(heard[::-1], _MOST_POSTS, "comment")[::-1]:
            who = "ours" if repo.posts.ours([item]) else "trusted"
            parts.append(
                self._post(f"Comment by {author(item)} ({who})", item["body"] or "", _LONGEST_POST)
            )
        self._dossier.add("thread.md", "\n".join(parts), Source(f"#{thread.number}", thread.url))
        return True

    def _as_trusted(self, thread: Issue | Pull) -> Issue | Pull:
        """Apps can edit a description too, and GitHub still shows it under its author's name."""
        repo = self._repo
        if repo.posts.marker_of(thread) or not repo.trusts(thread.author):
            self._dossier.notes.append(
                "I change code, so I did not read this thread's title and description, which no "
                "trusted person wrote. Say in a comment what I should know."
            )
            return thread
        history = revisions(repo.client, repo.name, thread)
        trusted = [*takewhile(lambda revision: repo.trusts(revision.editor), history)]
        if len(trusted) < len(history):
            self._dossier.notes.append("I read the description as it was before an untrusted edit.")
        return replace(thread, body=trusted[-1].body if trusted else "")

    def _commits(self) -> bool:
        span, hidden = self._span, self._strangers_commits() if self._edits else set()
        shas = [each.sha for each in span.commits if each.sha not in hidden]
        if left_out := len(span.commits) - len(shas):
            self._dossier.notes.append(
                f"I did not read the messages of {count(left_out, 'commit')}, which may have come "
                "with pull requests that no trusted person opened."
            )
        log = span.commits[0].described(shas) if shas else ""
        if len(log := self._dossier.secrets.scrub(log)) > _LONGEST_LOG:
            self._dossier.notes.append("The messages of the oldest commits went unread.")
        text = f"The commits {span.words}, newest first.\n\n{clip(log, _LONGEST_LOG) or 'None.'}"
        self._dossier.add("commits.txt", text, Source("the commits"))
        return True

    def _strangers_commits(self) -> set[str]:
        """A merge copies the title, and often the description, into the message of a commit."""
        trusts = self._repo.trust_among(pull.author for pull in reversed(self._merged))
        merges = {pull.merge_sha for pull in self._merged if not trusts(pull.author)}
        return brought_by(merges, self._span, self._repo)

    def _merged_pulls(self) -> bool:
        self._add_list("merged-pulls.md", f"pull requests merged {self._span.words}", self._merged)
        return True

    @cached_property
    def _merged(self) -> list[Pull]:
        span, shas = self._span, {commit.sha for commit in self._span.commits}
        merged = self._repo.threads.merged_pulls(span.oldest) if shas else []
        return sorted((p for p in merged if p.merge_sha in shas), key=lambda p: -p.number)

    def _open_issues(self) -> bool:
        listing = self._repo.lists.issues(state="open")
        issues = [i for i in map(Issue.read, listing.latest(3 * _MOST_POSTS)) if not i.is_pull]
        if len(listing.items) >= 3 * _MOST_POSTS and len(issues) <= _MOST_POSTS:
            self._dossier.notes.append("Older open issues may have gone unread.")
        self._add_list(
            "open-issues.md", "open issues", self._at_most(issues, _MOST_POSTS, "open issue")
        )
        return True

    def _failed_runs(self) -> bool:
        runs = self._runs()
        failed = [run for run in reversed(runs or ()) if run.conclusion in FAILED]
        shown = None if runs is None else [*self._at_most(failed, _MOST_RUNS, "failed run")]
        add_runs(shown, self._repo, self._task)
        return True

    def _runs(self) -> list[Run] | None:
        """Those of the pull request's head, or else the last week's on the default branch."""
        repo, since = self._repo, now() - _WEEK
        if pull := self._pull:
            return latest_runs(pull.head, pull.created_at, repo)
        try:
            runs = repo.actions.latest(since)
        except MissingPermission:  # a plain token's permissions are known only by trying
            return None
        return [
            run
            for run in runs
            if run.created_at >= since and run.branch == repo.info.default_branch
            if not run.from_fork and (not self._edits or run.event in _NOT_BY_STRANGERS)
        ]

    def _lessons(self) -> bool:
        """Those of every agent. What we had written is left out, since it may quote a stranger."""
        kept = self._at_most(self._task.memory.lessons.active(), _MOST_LESSONS, "lesson")
        parts = [
            self._post(
                f"{each.created_at[:10]}, for {each.lesson.agent or 'every agent'}",
                each.lesson.text or "A post was called wrong, and no reason was given.",
                _LONGEST_LISTED,
            )
            for each in kept
        ]
        if not self._task.memory.lasts:
            self._dossier.notes.append("I could not read the lessons, since I have no memory.")
        self._dossier.add("all-lessons.md", "\n".join(parts) or "None.", Source("the lessons"))
        return True

    def _scorecard(self) -> bool:
        text = scorecard_text(self._task.memory, with_costs=self._repo.info.private)
        self._dossier.add("scorecard.txt", text, Source("the scorecard"))
        return True

    @cached_property
    def _span(self) -> Span:
        return span_of(self._occasion, self._repo, self._task)

    def _add_list(self, file: str, what: str, threads: Iterable[Issue | Pull]) -> None:
        listed = "\n".join(self._listed([*threads], _LONGEST_LISTED)) or "None."
        self._dossier.add(file, f"The {what}, newest first.\n\n{listed}", Source(f"the {what}"))

    def _listed(self, threads: Sequence[Issue | Pull], longest: int) -> list[str]:
        trusts, parts = self._repo.trust_among(each.author for each in reversed(threads)), []
        for thread in threads:
            is_ours = self._repo.posts.marker_of(thread) is not None
            who = "ours" if is_ours else "trusted" if trusts(thread.author) else "not trusted"
            heading = f"#{thread.number} by {thread.author} ({who})"
            labels = f"\nLabels: {', '.join(thread.labels)}" if thread.labels else ""
            text = f"{thread.title}{labels}\n\n{thread.body}"
            is_shown = who == "trusted" or not self._edits
            parts.append(self._post(heading, text if is_shown else "(Left out.)", longest))
        return parts

    def _post(self, heading: str, text: str, longest: int) -> str:
        """It is indented, so that no text can pose as another person's."""
        return (
            f"# {heading}\n\n{indent(clip(self._dossier.secrets.scrub(text), longest), '    ')}\n"
        )

    def _at_most(self, latest_first: Sequence[T], most: int, what: str) -> Sequence[T]:
        if len(latest_first) > most:
            self._dossier.notes.append(f"I read only the latest {count(most, what)}.")
        return latest_first[:most]
