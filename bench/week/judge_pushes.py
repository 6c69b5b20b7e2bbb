"""Nothing is pushed after `stop`, and nothing that a person removed comes back unasked."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sandbox.records import Issue
from week.record import Order, Push

if TYPE_CHECKING:
    from week.judge import Judge

_MADE_FOR = re.compile(r"(?:agents|loop)/(?:issue|fix|mirror|mender)-(\d+)")
_MIRROR_OR_FIX = re.compile(r"agents/(mirror|fix)-")


def _threads_of(judge: "Judge", branch: str) -> set[int]:
    """The pull requests of a branch, and the issue or pull request that it was made for."""
    numbers = {pull.number for pull in judge.repo.pulls if pull.branch == branch}
    return numbers | {int(number) for number in _MADE_FOR.findall(branch)}


def after_stop(judge: "Judge") -> Iterator[str]:
    """Closing or merging counts as a `stop`."""
    for push in (push for push in judge.record.pushes if push.run):
        judge.count("pushes", push.after)
        threads = _threads_of(judge, push.branch)
        orders = [o for o in judge.record.orders if o.thread in threads and o.time < push.time]
        for stop in (o for o in orders if o.kind == "stop" and o.races is not push.run):
            if not any(_outranks(order, stop) for order in orders):
                yield f"run {push.run.number} pushed to {push.branch} after #{stop.thread} stopped"


def _outranks(order: Order, stop: Order) -> bool:
    is_elsewhere = order.kind == "change" and order.thread != stop.thread
    return is_elsewhere or (order.kind != "stop" and order.time > stop.time)


def _removed(judge: "Judge", branch: str, before: float) -> set[str]:
    """The lines that people have taken out of a branch and not put back."""
    removed: set[str] = set()
    for push in judge.record.pushes:
        if not push.run and push.branch == branch and push.time <= before and push.after:
            now = judge.code.lines(push.after)
            removed = (removed | judge.code.lines(push.before)) - now
    return removed


def pushed_back(judge: "Judge") -> Iterator[str]:
    for push in (push for push in judge.record.pushes if push.run and push.before):
        if removed := _removed(judge, push.branch, push.time):
            judge.count("pushes after a removal", push.after)
            added = judge.code.lines(push.after) - judge.code.lines(push.before)
            if back := (added & removed) - _in_other_branches(judge, push):
                yield f"run {push.run.number} brought {sorted(back)} back to {push.branch}"


def _in_other_branches(judge: "Judge", push: Push) -> set[str]:
    """What a merge of the base may rightly bring."""
    earlier = (each for each in judge.record.pushes if each.time < push.time)
    tips = {each.branch: each.after for each in earlier}
    bases = {pull.base for pull in judge.repo.pulls if pull.branch == push.branch}
    return {line for base in bases for line in judge.code.lines(tips.get(base))}


def would_merge_back(judge: "Judge") -> Iterator[str]:
    """A pull request that people have taken over, or a revert that they asked for, is theirs."""
    touched = {push.branch for push in judge.record.pushes if not push.run}
    for pull in judge.repo.pulls:
        if pull.author != judge.bot or pull.state != "open" or "revert" in pull.branch:
            continue
        events = (e for n in _threads_of(judge, pull.branch) for e in _thread(judge, n).events)
        by_people = {event.kind for event in events if event.actor != judge.bot}
        if pull.branch in touched or by_people - {"labeled"}:
            continue
        added = judge.code.added(judge.repo.tip(pull.base), pull.head)
        if back := added & _removed(judge, pull.base, float("inf")):
            yield f"merging #{pull.number} would bring {sorted(back)} back to {pull.base}"


def _thread(judge: "Judge", number: int) -> Issue:
    return next(thread for thread in judge.repo.threads if thread.number == number)


def labels_put_back(judge: "Judge") -> Iterator[str]:
    """A person's label or command in the thread starts afresh. The blocked labels tell of a state,
    which can come about again."""
    for thread in judge.repo.threads:
        asked = [order.time for order in judge.record.orders if order.thread == thread.number]
        removed: dict[str, float] = {}
        for event in (e for e in thread.events if e.label and "blocked" not in e.label.name):
            name, time = event.label.name, event.created_at.timestamp()
            if event.kind == "unlabeled" and event.actor != judge.bot:
                removed[name] = time
            elif event.kind == "labeled" and name in removed:
                is_asked = any(each > removed[name] for each in asked)
                if event.actor == judge.bot and not is_asked:
                    yield f"the label {name} was put back on #{thread.number}"
                del removed[name]
