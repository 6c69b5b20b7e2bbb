"""Ask the model about one failure, and check that what it blames is a line of the diff."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from agents.ci_doctor.agent import NAME
from agents.ci_doctor.causes import Cause, Kind
from agents.ci_doctor.record import Diagnosed
from lib.base.conversion import from_plain, to_plain
from lib.base.text import clip
from lib.ci.diagnosis import diagnose
from lib.ci.facts import add_jobs
from lib.evidence.change import Change, read_change
from lib.evidence.diff import DiffLine
from lib.evidence.dossier import Source
from lib.evidence.quotes import Citation, occurrences
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.task import Task

_DIFF = "changes.diff"
_MOST_QUOTES, _LONGEST_QUOTE, _LONGEST_TEXT = 3, 400, 1500


class Diagnoser:
    def __init__(self, pull: Pull, repo: Repo, task: Task) -> None:
        self._pull, self._repo, self._task = pull, repo, task

    @cached_property
    def change(self) -> Change | None:
        """None if the pull request shares no history with its base."""
        fork, head = self._repo.remote.pull(self._pull)
        if not fork:
            return None
        task, budget = self._task, self._task.settings.max_diff_bytes
        secrets = task.open_dossier().secrets
        return read_change(fork, head, task.rules, secrets, budget, with_generated=True)

    def ask(self, cause: Cause) -> Diagnosed:
        pull, task, dossier = self._pull, self._task, self._task.open_dossier()
        failure = cause.failures[0]
        jobs = add_jobs(dossier, [failure.failed], self._repo)
        summary = task.describe(f"{NAME}.run.md", pull=pull, run=failure.run, jobs=jobs)
        dossier.add_view("run.md", summary)
        self._add_change()
        task.topics.update((cause.way, failure.run.path))
        found = diagnose(jobs, task, has_recurred=cause.is_by_rule)
        if not (answer := found.answer):
            return Diagnosed(cause.way, pull.head, "unclear", no_answer=found.no_answer)
        is_elsewhere = answer.get("caused_by_change") is False
        may_blame = found.verdict == "real" and not is_elsewhere
        places = [(cited, place) for cited in found.evidence for place in self._places(cited)]
        # One line can be in the diff twice. The file that the answer speaks of is then the one.
        places.sort(key=lambda pair: pair[1][0].file not in str(answer))
        source, (blamed, is_removed) = places[0] if places and may_blame else (None, (None, False))
        rest = [replace(c, quote=c.quote[:_LONGEST_QUOTE]) for c in found.evidence if c != source]
        diagnosed = Diagnosed(
            cause.way,
            pull.head,
            found.verdict,
            title=task.secrets.scrub(answer["title"]),
            why=clip(task.secrets.scrub(answer["why"]), _LONGEST_TEXT),
            what_to_do=clip(task.secrets.scrub(answer["what_to_do"]), _LONGEST_TEXT),
            is_elsewhere=is_elsewhere,
            blamed=blamed,
            is_removed=is_removed,
            evidence=rest[:_MOST_QUOTES],
        )
        return from_plain(task.secrets.scrub_data(to_plain(diagnosed)), Diagnosed)

    def applied(self, diagnosed: Diagnosed, cause: Cause) -> Cause:
        """After a push, the blamed line is looked for in the new diff."""
        if (old := diagnosed.blamed) and diagnosed.head != self._pull.head:
            found = (
                line
                for line, is_removed in self._changed_lines(old.file, old.quote)
                if is_removed == diagnosed.is_removed
            )
            line = min(found, key=lambda line: abs(line.line - old.line), default=None)
            cause, diagnosed = (
                replace(cause, is_line_gone=not line),
                replace(diagnosed, blamed=line),
            )
        if diagnosed.blamed:
            kind = Kind.CHANGE
        elif diagnosed.verdict == "transient":
            kind = Kind.TRANSIENT
        else:
            kind = Kind.ELSEWHERE if diagnosed.is_elsewhere else Kind.UNCLEAR
        return replace(cause, kind=kind, diagnosed=diagnosed)

    def _add_change(self) -> None:
        pull, task, dossier = self._pull, self._task, self._task.dossier
        if not (change := self.change):
            return
        dossier.add(_DIFF, change.diff(), Source("the diff", f"{pull.url}/files"))
        if change.unread:
            dossier.add_json("not-shown.json", change.unread)
        dossier.add_tree(change.head)
        base = self._repo.remote.branch(pull.base_branch) or change.base
        task.add_guidance("other", base, change.all_paths)
        task.topics.update(change.paths)

    def _places(self, cited: Citation) -> Iterator[tuple[Citation, bool]]:
        """The changed lines that a verified quote covers, each with whether it is removed. A line
        that is only near the change proves nothing against it."""
        for file in self.change.read if self.change else ():
            lines: list[DiffLine] = []
            if cited.file == _DIFF:
                for hunk in file.hunks:
                    rows = [line.sign + line.text for line in hunk.lines]
                    spans = occurrences(rows, _without_headers(cited.quote))
                    lines += [hunk.lines[index] for span in spans for index in span]
            elif cited.file == f"repo/{file.path}":
                span = range(cited.line, cited.line + cited.quote.count("\n") + 1)
                lines = [line for line in file.lines() if line.sign == "+" and line.new in span]
            changed = [line for line in lines if line.sign != " " and line.text.strip()]
            for line in sorted(changed, key=lambda line: line.sign == "-"):
                yield self._cite(file.path, line)

    def _changed_lines(self, path: str, start: str) -> Iterator[tuple[Citation, bool]]:
        for file in self.change.read if self.change else ():
            for line in file.lines() if file.path == path else ():
                if line.sign != " " and line.text[:_LONGEST_QUOTE].strip() == start.strip():
                    yield self._cite(path, line)

    def _cite(self, path: str, line: DiffLine) -> tuple[Citation, bool]:
        assert self.change
        is_removed, change = line.sign == "-", self.change
        sha, name = (change.base.sha, change.paths[path]) if is_removed else (change.head.sha, path)
        source, number = (
            Source.in_repository(self._repo.info.html_url, sha, name),
            line.number(is_removed),
        )
        return Citation(
            path, number, line.text[:_LONGEST_QUOTE], name, source.link(number)
        ), is_removed


def _without_headers(quote: str) -> str:
    return "\n".join(row for row in quote.split("\n") if not row.startswith(("=== ", "@@ ")))
