"""The one comment on a pull request, and the re-runs that it announces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from agents.ci_doctor.agent import IS_FOLLOWED, NAME
from agents.ci_doctor.causes import Cause, Kind
from agents.ci_doctor.checks import Checks
from agents.ci_doctor.news import expect_rerun
from agents.ci_doctor.record import CommentData
from agents.ci_doctor.reruns import flaky_runs, why_not_rerun
from lib.ci.other_checks import CheckState
from lib.effects.kinds import THE_REASON, Basis, Comment, Effect, Rerun
from lib.github.marker import Marker
from lib.github.records import Pull
from lib.github.runs import Run
from lib.logs.fingerprint import combined
from lib.repo.repo import Repo
from lib.task.task import Task

_REFUSED = "GitHub refused it"


class OurComment:
    def __init__(self, pull: Pull, repo: Repo, task: Task) -> None:
        self._pull, self._repo, self._task = pull, repo, task
        marker = Marker(NAME, task.subject)
        post = repo.posts.listed_comment(marker, pull.number, pull.created_at)
        self.exists, self._marker = bool(post), post.marker if post else marker
        self.data = self._marker.read(CommentData)

    def one_line(self, state: str, data: CommentData, names: Sequence[str] = ()) -> list[Effect]:
        body = self._task.render(f"{NAME}.line.md", state=state, head=data.head, names=names)
        return self._if_new(self._saying(body, data))

    def explaining(
        self, causes: Sequence[Cause], checks: Checks, data: CommentData, unasked: str
    ) -> list[Effect]:
        """`unasked` says why the model has not been asked about a cause that is still open."""
        causes = sorted(causes, key=lambda cause: [*Kind].index(cause.kind))
        values = {
            "head": data.head,
            "base": self._pull.base_branch,
            "causes": causes,
            "jobless": checks.jobless,
            "others": checks.others.that_are(CheckState.FAILED),
            "running": sorted(checks.running),
            "unseen": checks.others.unseen,
            "unasked": unasked,
            "waits": data.waits,
        }
        reruns = self._reruns(causes, data)
        due = [run for run, why_not in reruns.items() if not why_not]
        if not due:
            return self._if_new(self._report(values, reruns, data))
        # With no memory, the next run must look again: this one may die before the re-run.
        effects = self._if_new(self._report(values, reruns, structs.replace(data, seen="")))
        for index, run in enumerate(due):
            left = dict.fromkeys(due[index:], THE_REASON)
            refused = structs.replace(data, not_rerun=[*data.not_rerun, *(r.id for r in left)])
            otherwise: Effect = self._report(values, reruns | left, refused)
            effects.append(Rerun(run.id, run.attempt, None, [otherwise], pull=self._pull.number))
        expect_rerun(self._task.memory.drafts)
        return effects

    def _reruns(self, causes: Sequence[Cause], data: CommentData) -> dict[Run, str]:
        """Each flaky run, with why it is not re-run."""
        pull, repo = self._pull, self._repo
        return {
            run: _REFUSED if run.id in data.not_rerun else why_not_rerun(run, causes, pull, repo)
            for run in (flaky_runs(causes) if repo.config.ci.rerun_flaky and pull.open else ())
        }

    def _report(self, values: dict[str, Any], reruns: dict[Run, str], data: CommentData) -> Comment:
        listed = [*reruns.items()]
        body = self._task.render(f"{NAME}.report.md", reruns=listed, reason=THE_REASON, **values)
        return self._saying(body, data)

    def _saying(self, body: str, data: CommentData) -> Comment:
        marker = self._marker.holding(structs.replace(data, words=combined([body])))
        marker = replace(marker, data=self._task.secrets.scrub_data(marker.data))
        return Comment(marker, self._pull.number, body, basis=Basis(data.head, self._marker.data))

    def _if_new(self, comment: Comment) -> list[Effect]:
        """`seen` only saves requests, so it is worth no edit where memory does the same."""
        new, memory = comment.marker.read(CommentData), self._task.memory
        if new.is_settled:
            memory.drafts.take(IS_FOLLOWED + self._task.subject)
        else:
            memory.drafts.keep(IS_FOLLOWED + self._task.subject, {})
        if memory.lasts and not new.waits:
            new = structs.replace(new, seen=self.data.seen)
        return [] if self.exists and new == self.data else [comment]
