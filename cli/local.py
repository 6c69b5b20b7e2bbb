"""`agent diagnose` and `agent review`: the same agents on local files, printed."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from agents.deploy_doctor.agent import DEPLOY_DOCTOR
from agents.deploy_doctor.wording import report_text
from agents.pr_reviewer.agent import PR_REVIEWER
from agents.pr_reviewer.change_review import ChangeReview
from agents.pr_reviewer.report import Report
from cli.runtime import guarded, json_option
from cli.saved_log import saved_log
from cli.settings import settings_from
from lib.base.errors import Failure, NeedsPerson, Wait
from lib.base.log import Log
from lib.base.subject import Subject
from lib.ci import diagnosis as doctor
from lib.ci.facts import JobFacts
from lib.ci.job_log import LogReader
from lib.config.config_file import ConfigFile
from lib.config.repository import RepoConfig
from lib.config.rules import Rules
from lib.evidence.guidance_files import GuidanceFiles
from lib.evidence.quotes import Citation
from lib.git.clone import Clone
from lib.memory.connect import MemoryConnection
from lib.memory.store import Memory
from lib.model.budget import Budget
from lib.model.choice import Models
from lib.model.interface import NotSetUp
from lib.publishing.signature import signature
from lib.task.task import Task, TaskContext, open_task


@click.command()
@click.argument("log_file", metavar="[LOG]", default="-")
@click.option("--checkout", type=Path, metavar="DIR", help="The code that the log is about.")
@json_option
@guarded
def diagnose(log: Log, log_file: str, checkout: Path | None, as_json: bool) -> int:
    """Diagnose a failure from its log: a file, or else stdin.

    With no model set up it prints the facts alone, and says why.
    """
    if checkout and not checkout.is_dir():
        raise NeedsPerson(f"--checkout names {checkout}, which is no folder. Correct it.")
    label = "stdin" if log_file == "-" else Path(log_file).name
    with (
        _open_task(DEPLOY_DOCTOR.name, label, partial(_read, checkout), log) as task,
        saved_log(log_file) as raw,
    ):
        reader = LogReader(task.open_dossier(), raw, task.rules)
        if reader.is_blank:
            raise NeedsPerson(f"{label} is empty. Give the log of the job that failed.")
        found = reader.add(1, label, "", task.settings.log_lines, green=None)
        jobs = [JobFacts(label, found)]
        task.dossier.add("run.md", task.describe("deploy-doctor.run.md", run=None, jobs=jobs))
        if checkout:
            paths = Clone(checkout, os.environ).files()
            task.dossier.add_working_files(checkout, paths)
            task.add_guidance(source=GuidanceFiles.in_folder(checkout, paths))
        code = 0
        try:
            diagnosis = doctor.diagnose(jobs, task)
        except (Failure, Wait) as error:
            log.warn(str(error))
            diagnosis = doctor.facts_only(jobs, str(error))
            code = 0 if isinstance(error, NotSetUp | Wait) else error.exit_code
        answer = diagnosis.answer or {}
        data = {
            "verdict": diagnosis.verdict,
            **{key: answer.get(key) for key in ("title", "what_failed", "why", "what_to_do")},
            "evidence": [_place(cited) for cited in diagnosis.evidence],
            "excerpt": [_place(cited) for cited in found.passages],
            "fingerprint": found.fingerprint,
            "no_answer": diagnosis.no_answer or None,
        }
        _print(
            DEPLOY_DOCTOR.name,
            report_text(diagnosis, task),
            data if as_json else None,
            task,
            log,
        )
    return code


@click.command()
@click.argument("base", required=False)
@json_option
@guarded
def review(log: Log, base: str | None, as_json: bool) -> int:
    """Review the commits of this clone's branch that BASE does not have.

    BASE is origin's default branch unless given, or else main or master.
    """
    clone = Clone(Path.cwd(), os.environ)
    with TemporaryDirectory(prefix="agent-repo-") as scratch:
        tip, fork, head = clone.branch_against(base, Path(scratch))
        if clone.has_uncommitted_changes():
            log.warn("changes that are not committed are not reviewed")
        with _open_task(PR_REVIEWER.name, head.sha[:7], tip.read, log, "In the base, ") as task:
            reviewed, code = ChangeReview(tip, fork, head, task), 0
            try:
                while reviewed.needs_model:
                    reviewed.ask_about_next_part()
            except (Failure, Wait) as error:
                log.error(str(error))
                reviewed.record = replace(reviewed.record, no_answer=str(error))
                code = 2 if isinstance(error, Wait) else error.exit_code
            report = Report(reviewed, task)
            _print(PR_REVIEWER.name, report.text(), _data(report) if as_json else None, task, log)
    return code


def _data(report: Report) -> dict[str, object]:
    fields = ("file", "line", "quote", "severity", "problem", "suggestion", "removed")
    return {
        "summary": report.summary or None,
        "findings": [
            {key: getattr(finding, key) for key in fields}
            | {"evidence": [*map(_place, finding.evidence)]}
            for finding in report.findings
        ],
        "dropped": report.record.dropped,
        "checks": [
            {"check": check, **vars(place)}
            for check, places in report.change.checks.items()
            for place in places
        ],
        "large": report.change.large,
        "not_read": report.change.unread,
        "hidden": len(report.hidden),
        "config_error": report.proposed_config.error or None,
        "no_answer": report.record.no_answer or None,
    }


def _open_task(
    agent: str, subject: str, read: Callable[[str], bytes | None], log: Log, where: str = ""
) -> AbstractContextManager[Task]:
    """`read` gives the repository's config.yml and rule files. `where` begins a message on them."""
    settings, file = settings_from(os.environ), ConfigFile.find(read)
    if file.error:
        raise NeedsPerson(where + file.error)
    for warning in file.warnings:
        log.warn(where + warning)
    config = RepoConfig.from_settings(settings, file)
    # These commands remember nothing, so the daily cap does not apply to them.
    connection = MemoryConnection(replace(settings, db_url="none"), log, read_only=True)
    limits = replace(settings.model, calls_per_day=sys.maxsize, usd_per_day=None)
    budget = Budget(Models(settings), limits, time.monotonic() + settings.tick_timeout)
    memory = Memory(connection, log.secrets, "", agent)
    context = TaskContext(agent, settings, log, budget, Rules(read), config, memory)
    return open_task(context, Subject(subject))


def _print(
    agent: str, report: str, data: Mapping[str, object] | None, task: Task, log: Log
) -> None:
    if data:
        spent = {"model_calls": task.usage.calls, "cost_usd": task.usage.cost_usd}
        log.data(task.secrets.scrub_data({**data, **spent, "notes": task.dossier.notes}))
    else:
        log.document(f"{report}\n\n{signature(agent, task.usage, task.settings, private=False)}")


def _place(cited: Citation) -> dict[str, object]:
    return {"file": cited.file, "line": cited.line, "quote": cited.quote}


def _read(checkout: Path | None, path: str) -> bytes | None:
    return (checkout / path).read_bytes() if checkout and (checkout / path).is_file() else None
