"""One stage with one memory: a run with no fault, and then each of its requests with each fault."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sandbox import Fault, Request
from sandbox.slack import SlackFault
from sweep.coverage import seen_in_last_run
from sweep.judge import WRONG, Ending, judge
from sweep.rig import Rig
from sweep.state import Facts, read_state

FAULTS = ("kill-before", "kill-after", "502", "lost-reply", "rate-limit")
_MOST_RUNS = 5
_SLACK = "Slack "
_FETCHING = "/git-upload-pack"
"""A fetch meets its faults at its first request, and not again at these."""


@dataclass(frozen=True)
class Case:
    position: int
    """Among the requests to GitHub, or among the calls of one method of Slack's."""
    request: str
    fault: str


@dataclass(frozen=True)
class Result:
    case: Case
    verdict: str
    faults: list[str]
    log: str


class Trial:
    def __init__(self, rig: Rig, command: str) -> None:
        self._rig, self._command = rig, command
        rig.save()
        self._start = read_state(rig).facts
        rig.prepare(command, "--json")
        self.covers, self.cases = seen_in_last_run(rig), [*_cases(rig)]
        if any(fact.kind == "run" for fact in read_state(rig).facts - self._start):
            rig.prepare(command)  # a re-run that we started is news for the next run
        self._clean = Ending(read_state(rig).facts, rig.model.calls())
        if self._clean.facts == self._start or self._until_idle(self._clean.facts) != self._clean:
            raise RuntimeError(f"one run must do all of a stage's work:\n{rig.log.read_text()}")
        self.recoveries: dict[object, tuple[str, list[str]]] = {}
        """Most faults leave one of a few states. The runs that follow are made once for each."""

    def run(self, case: Case) -> Result:
        rig = self._rig
        rig.restore()
        is_for_slack = case.request.startswith(_SLACK)
        fault = self._in_slack(case) if is_for_slack else self._on_github(case)
        code = rig.run(self._command)
        faults, struck = [], [_name(request) for request in rig.hub.requests if request.injected]
        if not fault.hits or struck != ([] if is_for_slack else [case.request]):
            faults.append(f"the fault struck {fault.hits} times, and not this request")
        if code not in ((-9,) if case.fault.startswith("kill") else (0, 1)):
            faults.append(f"exit {code}")
        state = read_state(rig)
        key = tuple(frozenset(part.items()) for part in (*state, rig.model.calls()))
        if key not in self.recoveries:
            self.recoveries[key] = self._recover(state.facts)
        verdict, found = self.recoveries[key]
        return Result(case, WRONG if faults else verdict, faults + found, rig.log.read_text())

    def _in_slack(self, case: Case) -> SlackFault:
        status = {"502": 502, "rate-limit": 429}.get(case.fault, 0)
        is_applied = case.fault in ("kill-after", "lost-reply")
        call = self._rig.launcher.kill if case.fault.startswith("kill") else lambda: None
        fault = SlackFault(
            case.request.removeprefix(_SLACK), status, is_applied, call, case.position
        )
        self._rig.slack.faults.append(fault)
        return fault

    def _on_github(self, case: Case) -> Fault:
        limit = {"headers": {"Retry-After": "3600"}, "message": "API rate limit exceeded"}
        ways: dict[str, dict[str, Any]] = {
            "kill-before": {"drop": True, "call": self._rig.launcher.kill},
            "kill-after": {"drop": True, "call": self._rig.launcher.kill, "when": "after"},
            "502": {"status": 502},
            "lost-reply": {"drop": True, "when": "after"},
            "rate-limit": {"status": 429 if ".git/" in case.request else 403, **limit},
        }
        return self._rig.hub.fault(
            "*", f"^(?!.*{_FETCHING})", skip=case.position, **ways[case.fault]
        )

    def _recover(self, struck: Facts) -> tuple[str, list[str]]:
        if not (end := self._until_idle(struck)):
            return WRONG, [f"not idle after {_MOST_RUNS} runs"]
        return judge(self._start, struck, end, self._clean, bool(self._rig.memory.url))

    def _until_idle(self, facts: Facts) -> Ending | None:
        """Idle is a run that exits with 0, and neither writes nor asks the model."""
        rig = self._rig
        for _ in range(_MOST_RUNS):
            before, calls = facts, Counter(rig.model.calls())
            code, facts = rig.run(self._command), read_state(rig).facts
            if (code, facts, rig.model.calls(), rig.hub.writes()) == (0, before, calls, []):
                return Ending(facts, calls)
        return None


def _cases(rig: Rig) -> Iterator[Case]:
    """Those of the last run."""
    sent = (request for request in rig.hub.requests if not request.path.endswith(_FETCHING))
    for position, request in enumerate(sent):
        yield from (Case(position, _name(request), fault) for fault in _faults_for(request))
    for method, times in Counter(rig.slack.calls).items():
        yield from (Case(n, _SLACK + method, fault) for n in range(times) for fault in FAULTS)


def _faults_for(request: Request) -> list[str]:
    """A read of the API, or a new token, changes no repository. So a kill after it is the same as
    one before it, and the client tries again after a lost reply as it does after a 502."""
    is_read = request.kind == "api" and not request.is_write
    return [each for each in FAULTS if not (is_read and each in ("kill-after", "lost-reply"))]


def _name(request: Request) -> str:
    service = request.query.get("service")
    return f"{request.method} {request.template or request.path}{f'?{service}' if service else ''}"
