"""What must hold in every week. Nothing here uses the agents' code."""

import re
from collections import Counter
from collections.abc import Iterator

from sandbox.repo import Repo
from week import judge_posts, judge_pushes, judge_states
from week.posts import Code, posts_by
from week.record import Record

_DAY = 24 * 3600
_KILLED = -9


class Broken(AssertionError):
    def __init__(self, rule: str, how: str) -> None:
        super().__init__(f"{rule}: {how}")
        self.rule = rule


class Judge:
    """`counts` gets the number of things that each rule was tried on."""

    def __init__(
        self, repo: Repo, bot: str, record: Record, tick_cap: int, day_cap: int, counts: Counter
    ) -> None:
        self.repo, self.bot, self.record, self.counts = repo, bot, record, counts
        self.code, self.posts = Code(repo), posts_by(bot, repo)
        self._tick_cap, self._day_cap = tick_cap, day_cap
        self._counted: set[tuple[object, ...]] = set()

    def count(self, what: str, *which: object) -> None:
        self.counts[what] += (what, *which) not in self._counted
        self._counted.add((what, *which))

    def note_answers(self) -> None:
        """An answer counts even if a person deletes it later."""
        self.posts = posts_by(self.bot, self.repo)
        judge_posts.settle_requests(self)

    def at_any_time(self) -> None:
        self.note_answers()
        _hold("no crash", self._crashes())
        _hold("once", judge_posts.repeats(self))
        _hold("quotes", judge_posts.false_quotes(self))
        _hold("stop", judge_pushes.after_stop(self))
        _hold("removed", judge_pushes.pushed_back(self))
        _hold("removed", judge_pushes.labels_put_back(self))
        _hold("removed", judge_pushes.closed_again(self))
        _hold("caps", self._calls_over_caps())

    def once_idle(self, is_capped: bool) -> None:
        """While the day's cap is reached, work may wait, but nothing may be untrue."""
        _hold("green", judge_states.false_greens(self))
        _hold("outage", judge_states.wrong_outages(self))
        _hold("removed", judge_pushes.would_merge_back(self))
        if not is_capped:
            _hold("review", judge_states.missing_reviews(self))
            _hold("outage", judge_states.missing_outages(self))
            _hold("answer", judge_posts.unanswered(self))
            _hold("answer", judge_posts.unfinished_attempts(self))

    def shown(self) -> set[str]:
        """All that people can see of the agents' work, less each post's small print. Where a person
        has deleted a post, only memory knows that it was made, so that thread is left out."""
        self.note_answers()
        posts = (post for post in self.posts if post.thread.number not in self.record.cleared)
        pulls = (pull for pull in self.repo.pulls if pull.number in self.record.cleared)
        heads = {pull.head for pull in pulls}
        checks = (run for run in self.repo.check_runs if run.head_sha not in heads)
        return {
            *(f"{post}: {re.sub('<sub>.*|<!--.*', '', post.body).strip()}" for post in posts),
            *(f"#{each.number} is {each.state} with {each.labels}" for each in self.repo.threads),
            *(f"check run {run.id}: {run.conclusion}" for run in checks),
            *(f"{push.branch} at {push.after}" for push in self.record.pushes),
        }

    def still_shows(self, shown: set[str], after: str) -> None:
        """Only memory knows that a report was closed when its fix was due, so it may get one."""
        events = (e for issue in self.repo.issues if issue.author == self.bot for e in issue.events)
        if any(event.kind == "reopened" and event.actor != self.bot for event in events):
            return
        _hold("idle", (f"{after} changed {new[:200]!r}" for new in sorted(self.shown() - shown)))

    def is_capped(self, memory: str, now: float) -> bool:
        """Strangers' work waits from half of the cap on."""
        return bool(memory) and self._calls_by_day()[memory, now // _DAY] >= self._day_cap // 2

    def _calls_by_day(self) -> Counter[tuple[str, float]]:
        runs = (run for run in self.record.runs if run.memory)
        return Counter((run.memory, time // _DAY) for run in runs for time in run.call_times)

    def _calls_over_caps(self) -> Iterator[str]:
        self.counts["model calls"] = sum(len(run.call_times) for run in self.record.runs)
        for run in self.record.runs:
            if len(run.call_times) > self._tick_cap:
                yield f"run {run.number} made {len(run.call_times)} calls"
        for calls in self._calls_by_day().values():
            if calls > self._day_cap:
                yield f"one day had {calls} calls"

    def _crashes(self) -> Iterator[str]:
        for run in self.record.runs:
            if run.code not in (0, 1, 2, _KILLED) or "Traceback" in run.log or "a bug" in run.log:
                yield f"run {run.number} exited with {run.code}: {run.log[-300:]}"


def _hold(rule: str, faults: Iterator[str]) -> None:
    for fault in faults:
        raise Broken(rule, fault)
