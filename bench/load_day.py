"""A simulated day of five-minute ticks on a fleet, under GitHub's hourly limit."""

import gc
import random
import sys
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from cost_meter import TICK, measure
from load_cases import (
    give_a_past,
    is_counted,
    mention,
    quiet_repository,
    repository_of,
    use_endpoint,
)
from support import cases
from support.world import AGENT

HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)
TICKS_AN_HOUR = HOUR // TICK
LIMIT_FOR_EACH = 12.5
"""GitHub gives 1,000 repositories 12,500 requests an hour. A smaller fleet gets its share."""
ACTIVE_EVENTS, QUIET_EVENTS = 12, 0.03
"""How many things happen in one repository in a day."""


class Event(NamedTuple):
    at: datetime
    is_active: bool
    is_answered: Callable[[], bool]


class People:
    """What happens in a repository. If that calls for a post, a method returns the test for it."""

    def __init__(self, hub):
        self._hub, self._dice = hub, random.Random(1)

    def act(self, repo):
        acts = {self._push: 5, self._deploy: 2, self._ask: 2, self._break_deploy: 1}
        return self._dice.choices([*acts], [*acts.values()])[0](repo)

    def _push(self, repo):
        """Every third push opens a pull request, and the one before it is closed."""
        number = next(self._hub.ids)
        if not repo.pulls or len(repo.pulls[-1].earlier_heads) == 2:
            for pull in repo.pulls[-1:]:
                repo.close(pull)
            pull = cases.open_pull(repo, branch=f"change{number}")
        else:
            pull = repo.pulls[-1]
            repo.commit({f"part{number}.py": f"size = {number}\n"}, branch=pull.branch)
        return lambda: (
            pull.state == "closed"
            or any(pull.head in c.body and "Adds the mean" in c.body for c in pull.comments)
        )

    def _deploy(self, repo):
        repo.commit({"VERSION": f"{next(self._hub.ids)}\n"})
        repo.add_run(conclusion="success", age=timedelta())

    def _break_deploy(self, repo):
        repo.commit({"VERSION": f"{next(self._hub.ids)}\n"})
        run = cases.failed_deploy(repo, age=timedelta())
        return lambda: any(f"/runs/{run.id}" in issue.body for issue in repo.issues)

    def _ask(self, repo):
        issue = repo.add_issue("A question")
        mention(self._hub, repo, issue)
        return lambda: any("It adds them up." in post.body for post in issue.comments)


class Day:
    """Every tenth repository is active. Memory starts empty, so the first hours are kept apart."""

    def __init__(self, world, size):
        self._world, self._hub, self._people = world, world.hub, People(world.hub)
        self._dice = random.Random(2)
        world.go_to_tomorrow()
        give_a_past(world.repo)
        for number in range(1, size):
            quiet_repository(self._hub, f"acme/site{number}")
        self.active = set(self._hub.repos[::10])
        self.quiet = set(self._hub.repos) - self.active
        for repo in self._hub.repos[::10]:
            repo.add_run(conclusion="success", age=HOUR)
        self.limit = self._hub.quota_limit = self._hub.quota["acme"] = int(LIMIT_FOR_EACH * size)
        self.endpoint = use_endpoint(world)
        world.env |= {"REPO": "acme/*", "CONCURRENT_CALLS": 8}
        world.env |= {"MAX_CALLS_PER_TICK": 100, "MAX_CALLS_PER_DAY": 10_000}
        self.unanswered: list[Event] = []
        self._last_look = dict.fromkeys(self._hub.repos, -1)
        self._start, self._ticks = self._hub.clock.now(), 0
        self._start_counting()

    def run(self, hours, settling):
        gc.freeze()  # or the stand-in's collector would walk the whole fleet again and again
        for _ in range(settling * TICKS_AN_HOUR):
            self._tick()
        self.settling = f"{sum(self.counted):,} requests, {self.refused} refused"
        self.settling += f", at most {self.peak:.0f} MB"
        self._start_counting()
        for _ in range(hours * TICKS_AN_HOUR):
            self._tick()
        for repo in self._hub.repos:  # one that is still unseen has waited at least this long
            self._saw(repo)
        gc.unfreeze()
        return self

    def hourly(self):
        """The counted requests of each hour."""
        starts = range(0, len(self.counted), TICKS_AN_HOUR)
        return [sum(self.counted[start : start + TICKS_AN_HOUR]) for start in starts]

    def longest_gap(self, repos):
        return max(self._gaps[repo] for repo in repos) * TICK / MINUTE

    def overdue(self):
        """The events that have had no post for longer than a look may take to come."""
        return sum(self._hub.clock.now() - event.at > 35 * MINUTE for event in self.unanswered)

    def _start_counting(self):
        self.counted, self.mints, self.refused, self.peak, self.seconds = [], [], 0, 0, []
        self.delays, self._gaps = {True: [], False: []}, Counter()
        self.endpoint.asked.clear()

    def _tick(self):
        due = self._start + self._ticks * TICK
        if self._ticks:
            self._let_people_act(due - TICK)
        self._world.go_to(due)
        taken = measure(self._world, AGENT, "tick", may_fail=True)
        self.peak = max(self.peak, taken.peak)
        self.seconds.append(taken.seconds)
        self._count_requests()
        for event in [event for event in self.unanswered if event.is_answered()]:
            self.unanswered.remove(event)
            self.delays[event.is_active].append((self._hub.clock.now() - event.at) / MINUTE)
        self._ticks += 1
        if self._ticks % TICKS_AN_HOUR == 0:
            print(
                f"hour {self._ticks // TICKS_AN_HOUR}: {self.hourly()[-1]:,} requests. So far "
                f"{self.refused} refused, gaps of {self.longest_gap(self.active):g} and "
                f"{self.longest_gap(self.quiet):g} minutes, {self.peak:.0f} MB",
                file=sys.stderr,
            )

    def _let_people_act(self, since):
        chosen = []
        for repo in self._hub.repos:
            events = ACTIVE_EVENTS if repo in self.active else QUIET_EVENTS
            if self._dice.random() < events * TICK / timedelta(days=1):
                chosen.append((since + TICK * self._dice.random(), repo))
        for moment, repo in sorted(chosen, key=lambda pair: pair[0]):
            self._world.go_to(moment)
            if is_answered := self._people.act(repo):
                event = Event(self._hub.clock.now(), repo in self.active, is_answered)
                self.unanswered.append(event)

    def _count_requests(self):
        hub = self._hub
        asked = [request for request in hub.requests if is_counted(request)]
        served = [request for request in asked if not _was_over_the_limit(request)]
        self.counted.append(len(served))
        self.refused += len(asked) - len(served)
        self.mints.append(sum(request.path.endswith("/access_tokens") for request in hub.requests))
        for repo in {repository_of(hub, request) for request in served} - {None}:
            self._saw(repo)
        hub.requests.clear()
        hub.credentials.clear()  # no token outlives the tick that minted it

    def _saw(self, repo):
        self._gaps[repo] = max(self._gaps[repo], self._ticks - self._last_look[repo])
        self._last_look[repo] = self._ticks


def _was_over_the_limit(request):
    return request.status == 403 and "rate limit" in request.reply["message"]
