"""What the people who act in a week have in common."""

import itertools
from collections.abc import Callable

from sandbox.records import Issue, Pull
from week.record import Order
from week.rig import Rig

Choices = Callable[["People"], list[tuple[int | str, ...]]]
ACTS: dict[str, tuple[Callable[..., None], Choices]] = {}
"""Each thing that a person can do, and a function that lists the ways to do it now."""


def act(choices: Choices) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        ACTS[function.__name__.replace("_", "-")] = function, choices
        return function

    return register


class People:
    def __init__(self, rig: Rig) -> None:
        self.rig, self.repo, self.record, self.bot = rig, rig.repo, rig.record, rig.hub.bot
        self.numbers = itertools.count(1)
        self.races = None
        """The run, if any, that may already have made its last check before a push."""

    def thread(self, number: int) -> Issue:
        return next(thread for thread in self.repo.threads if thread.number == number)

    def open_pulls(self) -> list[Pull]:
        return [pull for pull in self.repo.pulls if pull.state == "open"]

    def new_line(self, has_bug: bool = False) -> str:
        number = next(self.numbers)
        return f"ratio_{number} = {number} / 0\n" if has_bug else f"value_{number} = {number}\n"

    def order(self, thread: int, kind: str, post: object = None) -> None:
        self.record.orders.append(Order(thread, kind, self.rig.clock.seconds(), post, self.races))
