"""A first day on a rough GitHub, in a private repository, with a pooled PostgreSQL.

    python bench/first_day.py FOLDER_OF_LOGS

It builds a wheel and installs it outside the checkout. `agent watch` must then diagnose a failed
deploy for each log and review a pull request, while `agent issue-worker` takes a labelled issue
through a red check to a green pull request. The database restarts half way. Exits with 1 if `watch`
ends, if anything is missing or posted twice, or if a quote is not in its log.

It needs the tests' environment: run test/run.sh once. It imports nothing from lib/.
"""

import argparse
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from small_model import is_at, quotes_in
from support import ROOT, cases
from support.pgbouncer import PgBouncer, find_pgbouncer
from support.postgres import Postgres, find_programs
from support.scripted_model import ScriptedModel
from support.world import AGENT, World

from sandbox import Job

Json = dict[str, Any]
_REPAIR = cases.replace("app.py", ", 2)", ", ndigits=2)"), cases.done()
_LOG_LINE = re.compile(r"(?m)^(\d+)\t(.{40,300})$")


class ReadingModel(ScriptedModel):
    """Diagnoses by reading the log's end and quoting from it. Each review has the same finding."""

    def next_turn(self) -> Json:
        body = self.requests[-1]["body"]
        if "what_failed" not in json.dumps(body["tools"]):
            return cases.review(cases.finding())
        read = _tool_output(body)
        if read is None:
            return {"tool": "Read", "input": {"file_path": "tails/1.txt"}}
        lines = [text for _, text in _LOG_LINE.findall(read) if text.isprintable()]
        return cases.diagnosis(lines[-1].strip() if lines else cases.INVENTED)


def _tool_output(body: Json) -> str | None:
    for message in body["messages"]:
        for block in message["content"]:
            if isinstance(block, dict) and block["type"] == "tool_result":
                return str(block["content"])
    return None


def install_wheel(folder: Path) -> Path:
    """The `agent` command of a new environment that holds only the wheel and what it needs."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    (wheel,) = folder.glob("*.whl")
    into = ["--python", folder / "venv/bin/python", "install", "-c", ROOT / "constraints.txt"]
    subprocess.run([*pip, *into, f"{wheel}[claude]"], check=True)
    return folder / "venv/bin/agent"


class Day:
    def __init__(self, world: World, agent: Path, logs: list[bytes], stack: ExitStack) -> None:
        self.world, self.repo, self._agent = world, world.repo, agent
        self.reader = stack.enter_context(ReadingModel())
        self.logs = {
            self.repo.add_run(jobs=[Job(log=log, steps=[("Deploy", "failure")])]).id: log
            for log in logs
        }
        self.pull, self.issue = cases.open_pull(self.repo), cases.ready_issue(self.repo)
        self.worker_exits: Counter[int] = Counter()
        self._checked: list[str] = []
        self._output = stack.enter_context((world.folder / "output").open("a"))
        world.model.play(*cases.rounding(), *_REPAIR)
        self.watch = self._start("watch", "--every", "1s", ANTHROPIC_BASE_URL=self.reader.url)
        stack.callback(self.watch.kill)

    def step(self) -> None:
        """One run of the issue-worker. Its first commit's check fails, and the next passes."""
        self.worker_exits[self._start("issue-worker").wait()] += 1
        for pull in self.repo.pulls[1:]:
            if pull.head not in self._checked:
                red = {"jobs": [cases.failed_job(minutes=0.1)]}
                ending = {"conclusion": "success"} if self._checked else red
                on_it = {"branch": pull.branch, "sha": pull.head, "event": "pull_request"}
                self.repo.add_run("ci", age=timedelta(seconds=6), **on_it, **ending)
                self._checked.append(pull.head)

    def posts(self) -> Iterator[Any]:
        for thread in self.repo.threads:
            inline = (*getattr(thread, "reviews", ()), *getattr(thread, "review_comments", ()))
            for post in (thread, *thread.comments, *inline):
                if post.author == self.world.hub.bot:
                    yield post

    def missing(self) -> list[str]:
        subjects = {_marker(post)["subject"] for post in self.posts()}
        wanted = {f"run/{run}" for run in self.logs} | {f"pull/{self.pull.number}"}
        states = [_marker(post).get("state") for post in self.issue.comments]
        return sorted(wanted - subjects) + ([] if "green" in states else ["a green pull request"])

    def repeated(self) -> list[str]:
        names = Counter(
            "{} {agent} {subject}".format(type(post).__name__, **_marker(post))
            for post in self.posts()
        )
        return [name for name, times in names.items() if times > 1]

    def quotes(self) -> Iterator[bool]:
        """For each quote from a log, whether it stands there at the line that is given."""
        for report in self.repo.issues[1:]:
            log = self.logs[int(_marker(report)["subject"].removeprefix("run/"))]
            for _, _, line, quote in quotes_in(report.body):
                yield is_at(quote, line, log.decode(errors="replace"))

    def _start(self, *arguments: str, **env: str) -> "subprocess.Popen[bytes]":
        place = {"cwd": self.world.cwd, "stdout": self._output, "stderr": self._output}
        return subprocess.Popen([self._agent, *arguments], env=self.world.env | env, **place)


def _marker(post: Any) -> Json:
    return dict(json.loads(re.search(r"<!-- tick-agents:v1 (.*) -->\Z", post.body)[1]))


def play(day: Day, server: Postgres, seconds: int) -> None:
    ends, restarted = time.monotonic() + seconds, False
    while day.missing() and day.watch.poll() is None and time.monotonic() < ends:
        day.step()
        if not restarted and len(day.repo.issues) > len(day.logs) / 2:
            server.stop()
            server.start()
            restarted = True
        time.sleep(1)
    day.step()  # time for a late repeat to show


def judge(day: Day) -> list[str]:
    hub, quotes = day.world.hub, Counter(day.quotes())
    failed = sum(request.injected for request in hub.requests)
    print(f"{len(hub.requests)} requests, of which the stand-in failed {failed}")
    print(f"{len(day.repo.issues) - 1} diagnoses and {len([*day.posts()])} posts in all")
    print(f"{quotes[True]} of {quotes.total()} quotes stand at their line in the log")
    print(f"model calls: {day.reader.calls} by watch, {day.world.model.calls} by issue-worker")
    print(f"issue-worker's exit codes, with how often: {dict(day.worker_exits)}")
    faults = [f"missing: {name}" for name in day.missing()]
    faults += [f"posted twice: {name}" for name in day.repeated()]
    checks = {
        f"watch ended with exit code {day.watch.poll()}": day.watch.poll() is not None,
        "issue-worker asked for a person": day.worker_exits[2],
        "an edit was paid for twice": day.world.model.calls > 2,
        "a quote is not in its log, or none was checked": quotes[False] or not quotes[True],
    }
    return faults + [fault for fault, happened in checks.items() if happened]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds logs, plain or .gz")
    parser.add_argument("--logs", type=int, default=50, help="how many to draw (50)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--failures", type=float, default=0.05, help="share of requests (0.05)")
    parser.add_argument("--seconds", type=int, default=1800, help="when to give up (1800)")
    parser.add_argument("--no-wheel", action="store_true", help="run the checkout's own command")
    parser.add_argument("--show-output", action="store_true", help="print what `agent` printed")
    options = parser.parse_args()
    paths = random.Random(options.seed).sample(sorted(options.folder.iterdir()), options.logs)
    logs = [gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in paths]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        agent = AGENT if options.no_wheel else install_wheel(folder)
        server = stack.enter_context(Postgres(find_programs()))
        pooler = stack.enter_context(PgBouncer(find_pgbouncer(), server.url))
        world = stack.enter_context(World(folder / "world"))
        world.env["AGENTS_DB_URL"] = pooler.url
        world.hub.rough(options.seed, options.failures)
        started, day = time.monotonic(), Day(world, agent, logs, stack)
        play(day, server, options.seconds)
        faults = judge(day)
        if faults or options.show_output:
            print((world.folder / "output").read_text(), file=sys.stderr)
        print(*faults, f"{len(faults)} faults in {time.monotonic() - started:.0f} s", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
