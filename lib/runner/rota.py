"""Which repositories a tick looks at, which of those it visits in full, and in what order."""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta

from lib.base.clock import BEGINNING, now
from lib.github.rate_limit import RateLimit
from lib.memory.calls import Today
from lib.model.budget import Budget
from lib.runner.quota import Need, Quota
from lib.runner.visit import TickContext, Visit
from lib.runner.work_queue import LONG_WAIT

_LONGEST_UNSEEN = timedelta(minutes=29)
_USUAL_INTERVAL = timedelta(minutes=5)
_LONGEST_LOOK = timedelta(minutes=2)
"""Each look needs a token, we may mint only so many a minute, and the model waits meanwhile."""
_ACTIVE_FOR = timedelta(days=1)
_REPOS_FOR_A_NEEDED_VISIT = 50
"""However short the quota, one repository in this many gets a visit that is needed in each tick."""


class Rota:
    def __init__(self, visits: Sequence[Visit], context: TickContext) -> None:
        self._visits, self._context, self._now = visits, context, context.began
        latest = max((visit.last.at for visit in visits), default=BEGINNING)
        self._interval = _USUAL_INTERVAL if latest == BEGINNING else self._now - latest
        active = [visit for visit in visits if self._now - self._active_at(visit) < _ACTIVE_FOR]
        active.sort(key=self._active_at, reverse=True)
        self._activity_rank: dict[Visit, int] = {}
        """Among the active repositories of its installation, the most recently active first."""
        active_in = Counter[RateLimit]()
        for visit in active:
            self._activity_rank[visit] = active_in[limit := context.account.limit(visit.name)]
            active_in[limit] += 1
        self._quotas = {
            limit: Quota(limit, repos, active_in[limit], context.settings.shards, self._interval)
            for limit, repos in Counter(context.account.limit(v.name) for v in visits).items()
        }

    def go_round(self, today: Today, last_calls: Mapping[str, int]) -> None:
        """When this returns, each visit has ended or has its jobs in the pool."""
        # Equals draw lots, or with no memory the same repositories would always be left out.
        drawn = random.sample(self._visits, len(self._visits))
        self._each(self._look, sorted(drawn, key=self._place))
        unchanged = [visit for visit in drawn if visit.is_unchanged]
        wanted = [visit for visit in unchanged if visit.is_wanted]
        wanted.sort(key=lambda visit: visit.last.visit.needed_at)
        needed = [visit for visit in wanted if visit.last.visit.needed_at <= self._now]
        first = _next_for_the_model(unchanged, self._context.budget, today, last_calls)
        first += needed[: 1 + len(drawn) // _REPOS_FOR_A_NEEDED_VISIT]
        chosen = dict.fromkeys([*first, *wanted])
        self._each(lambda visit: self._visit(visit, is_needed=visit in first), [*chosen])
        for visit in unchanged:
            if visit not in chosen:
                visit.pass_by()
        passed = [visit for visit in unchanged if visit.outcomes and visit.outcomes[0].is_repeated]
        self._context.looks.found_unchanged([visit.name.lower() for visit in passed])

    def _each(self, action: Callable[[Visit], None], visits: Sequence[Visit]) -> None:
        threads = ThreadPoolExecutor(self._context.settings.workers)
        try:
            list(threads.map(action, visits))
        finally:
            threads.shutdown(cancel_futures=True)

    def _look(self, visit: Visit) -> None:
        looks_quickly = self._context.trusts_quick_looks
        if not looks_quickly or self._is_active(visit):
            need = Need.ACTIVE
        else:
            need = Need.OVERDUE if self._is_overdue(visit) else Need.CAN_WAIT
        with self._afford(visit, need) as is_affordable:
            if not is_affordable:
                visit.pass_by()
                return
            if looks_quickly:
                visit.look_quickly()
            if not visit.is_unchanged:
                visit.go_in()

    def _visit(self, visit: Visit, is_needed: bool) -> None:
        need = Need.ACTIVE if self._is_active(visit) else Need.OVERDUE
        with self._afford(visit, need if is_needed else Need.CAN_WAIT) as is_affordable:
            if is_affordable:
                visit.go_in()
            else:
                visit.pass_by()

    def _afford(self, visit: Visit, need: Need) -> AbstractContextManager[bool]:
        if need is Need.CAN_WAIT and now() - self._now > _LONGEST_LOOK:
            return nullcontext(False)
        return self._quota(visit).look(need)

    def _is_active(self, visit: Visit) -> bool:
        return self._activity_rank.get(visit, math.inf) < self._quota(visit).most_active

    def _quota(self, visit: Visit) -> Quota:
        return self._quotas[self._context.account.limit(visit.name)]

    def _place(self, visit: Visit) -> tuple[bool, bool, datetime]:
        return not self._is_overdue(visit), visit not in self._activity_rank, visit.last.at

    def _is_overdue(self, visit: Visit) -> bool:
        """Whether the next tick would be too late."""
        return self._now + self._interval - visit.last.at >= _LONGEST_UNSEEN

    def _active_at(self, visit: Visit) -> datetime:
        """The list of `owner/*` tells of a push for nothing, and a push may start a deploy."""
        listed = self._context.account.listed(visit.name)
        return max(visit.last.visit.active_at, (listed and listed.pushed_at) or BEGINNING)


def _next_for_the_model(
    unchanged: Sequence[Visit], budget: Budget, today: Today, last_calls: Mapping[str, int]
) -> list[Visit]:
    """Of those whose work waits for a cap, as many as this tick has calls for."""
    calls_left = budget.calls_left(today)
    if not budget.has_room_for_strangers(today):
        unchanged = [visit for visit in unchanged if not visit.last.visit.only_strangers_wait]
    waiting = {v: since for v in unchanged if (since := v.last.visit.waiting_since)}
    if calls_left <= 0 or not waiting:
        return []
    in_turn = sorted(
        waiting, key=lambda v: (v.last.visit.urgency or 0, last_calls.get(v.name.lower(), 0))
    )
    longest = min(waiting, key=waiting.__getitem__)
    return [*in_turn[:calls_left], *([longest] if now() - waiting[longest] >= LONG_WAIT else [])]
