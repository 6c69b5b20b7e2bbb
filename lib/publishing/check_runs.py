"""Keep the check run on a pull request's head as an agent wants it."""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

from lib.base.errors import TryAgain
from lib.base.log import Log
from lib.effects.kinds import CheckRun
from lib.github.errors import Forbidden, Invalid, MissingPermission, RateLimited
from lib.github.records import Json
from lib.github.tokens import Access
from lib.repo.repo import Repo

_EXTERNAL_ID = re.compile(r"tick-agents:pull/([0-9]+):([a-z]*):\w+")
"""It holds the pull request, that pull request's own conclusion, and a digest of the content."""
_STRICTNESS = {"success": 0, "neutral": 0, "skipped": 0, "": 1}
_FAILED = 2
_COMMIT_IS_GONE = "No commit found"


@dataclass(frozen=True)
class _Run:
    """A check run of ours."""

    id: int
    external_id: str
    number: int
    conclusion: str
    own_conclusion: str
    """What it would say if no other pull request had the same head."""

    @classmethod
    def read(cls, item: Json) -> Self | None:
        if not (found := _EXTERNAL_ID.fullmatch(item.get("external_id") or "")):
            return None
        return cls(item["id"], found[0], int(found[1]), item["conclusion"] or "", found[2])

    def says(self, content: Json) -> bool:
        """GitHub itself ends a run that stays queued for 14 days, so the digest is not enough."""
        wanted = (content["external_id"], content.get("conclusion", ""))
        return (self.external_id, self.conclusion) == wanted


class CheckRuns:
    def __init__(self, repo: Repo, access: Access, log: Log) -> None:
        self._repo, self._log = repo, log
        self._client = access.client({"checks": "write"})  # its token is minted at the first look
        self._is_refused = False

    def publish(self, effect: CheckRun) -> bool:
        """Returns whether anything was written."""
        if self._is_refused or not self._repo.may_run_checks():
            return False
        try:
            return self._bring_up_to_date(effect)
        except MissingPermission:
            self._is_refused = True
            say = self._log.warn if self._repo.config.review.block else self._log.info
            say("no check run is posted, since the token lacks the permission checks: write")
        except Invalid as refusal:
            if _COMMIT_IS_GONE not in str(refusal):
                raise
            self._log.info(f"{effect.head[:7]} is gone, so it gets no check run")
        return False

    def _bring_up_to_date(self, effect: CheckRun) -> bool:
        runs = self._look(effect)
        content = _content(effect, self._stricter_twin(effect, runs))
        if _stands(content, effect.number, runs):
            return False
        own = _latest(runs).get(effect.number)
        # GitHub does not reopen a completed run, and reports differ on whether one can change its
        # conclusion. A new run of the same name takes its place.
        if own and not own.says(content) and own.conclusion in ("", content.get("conclusion")):
            runs = [self._update(run, content) if run is own else run for run in runs]
        if not _stands(content, effect.number, runs):
            self._create(effect, content)
        return True

    def _look(self, effect: CheckRun) -> list[_Run]:
        """Our runs of this name on the head, oldest first."""
        listed = self._client.all(
            f"/repos/{self._repo.name}/commits/{effect.head}/check-runs",
            "check_runs",
            check_name=effect.name,
            filter="all",
        )
        login = self._repo.login.lower()
        ours = (i for i in listed if f"{(i.get('app') or {}).get('slug')}[bot]".lower() == login)
        return sorted(filter(None, map(_Run.read, ours)), key=lambda run: run.id)

    def _stricter_twin(self, effect: CheckRun, runs: list[_Run]) -> _Run | None:
        """The run of another open pull request with this head, if it is further from passing.

        A check belongs to a commit, and GitHub goes by the newest run of a name. So a pass for
        one pull request would let the other be merged too.
        """
        others = [run for run in _latest(runs).values() if run.number != effect.number]
        for run in sorted(others, key=lambda run: -_strictness(run.own_conclusion)):
            if _strictness(run.own_conclusion) > _strictness(effect.conclusion):
                pull = self._repo.threads.pull(run.number)
                if pull.open and pull.head == effect.head:
                    return run
        return None

    def _update(self, run: _Run, content: Json) -> _Run:
        """Returns the run as it now is. GitHub may refuse to let an Action change one."""
        path = f"/repos/{self._repo.name}/check-runs/{run.id}"
        try:
            return _Run.read(self._client.write("PATCH", path, content, repeatable=True)) or run
        except Forbidden:
            return run

    def _create(self, effect: CheckRun, content: Json) -> None:
        body = {"name": effect.name, "head_sha": effect.head, **content}
        try:
            self._client.write("POST", f"/repos/{self._repo.name}/check-runs", body)
        except (RateLimited, Invalid):
            raise
        except TryAgain:
            # It may have been applied all the same. If not, the next run looks and sends it again.
            if not _stands(content, effect.number, self._look(effect)):
                raise


def _content(effect: CheckRun, twin: _Run | None) -> Json:
    """What a request that creates or updates the run must say."""
    conclusion = twin.own_conclusion if twin else effect.conclusion
    title, summary = effect.title, effect.summary
    if twin:
        state = "has failed" if conclusion else "is waiting"
        title = f"#{twin.number} has the same commit, and its check {state}"
        summary = f"{title}. GitHub keeps one result for both pull requests.\n\n{summary}"
    digest = hashlib.sha256(ascii((title, summary, effect.url)).encode()).hexdigest()[:16]
    return {
        "external_id": f"tick-agents:pull/{effect.number}:{effect.conclusion}:{digest}",
        "output": {"title": title, "summary": summary},
        **({"conclusion": conclusion} if conclusion else {"status": "queued"}),
        **({"details_url": effect.url} if effect.url else {}),
    }


def _stands(content: Json, number: int, runs: list[_Run]) -> bool:
    """Whether the pull request's run says this, and no newer run of another contradicts it."""
    own = _latest(runs).get(number)
    if not own or not own.says(content):
        return False
    return _strictness(runs[-1].conclusion) == _strictness(own.conclusion)


def _latest(runs: list[_Run]) -> dict[int, _Run]:
    return {run.number: run for run in runs}


def _strictness(conclusion: str) -> int:
    return _STRICTNESS.get(conclusion, _FAILED)
