"""`next_step`, for the boundaries that a run of the command cannot hit."""

from datetime import timedelta

import pytest

from lib.base.environment import Environment
from lib.config.policy import WorkSettings
from lib.pulls.steps import PullState, RoundState, next_step

WORKER = WorkSettings.read(Environment({})).worker


def following(seconds=0, **pull):
    found = PullState("open", age=timedelta(seconds=seconds), **pull)
    return RoundState(last="pushed", attempts=1, failures=frozenset({"old"}), pull=found)


ROWS = {
    "19 today": (RoundState(attempts_today=19), "attempt"),
    "20 today": (RoundState(attempts_today=20), "capped"),
    "2 attempts": (RoundState(last="objected", attempts=2), "attempt"),
    "3 attempts": (RoundState(last="objected", attempts=3), "say spent"),
    "no label": (RoundState(active=False), "rest"),
    "review 89 s": (following(review_age=timedelta(seconds=89)), "wait"),
    "review 90 s": (following(review_age=timedelta(seconds=90)), "attempt"),
    "pending 7199 s": (following(7199), "wait"),
    "pending 7200 s": (following(7200), "say pending"),
    "new failure": (following(failure="new"), "attempt"),
    "no log": (following(failure=""), "attempt"),
    "red and running": (following(failure="new", pending=True), "wait"),
    "red and stuck": (following(7200, failure="new", pending=True), "attempt"),
}


@pytest.mark.parametrize(("state", "expected"), ROWS.values(), ids=ROWS)
def test_the_next_step(state, expected):
    step = next_step(state, WORKER)
    assert (f"say {step.detail}" if step.action == "say" else step.action) == expected
