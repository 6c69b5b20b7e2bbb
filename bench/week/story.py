"""A week as a story: lines of text that say what people do and when the agents run.

    start memory=sqlite config=plain
    open-pull bug main
    tick weather=3 at=call:1 then='push 1 line'

docs/random-weeks.md has the words of a story.
"""

import inspect
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from difflib import get_close_matches

from week import branches, deploys, talk  # noqa: F401 (each adds its acts)
from week.judge import Broken, Judge
from week.people import ACTS, People
from week.record import Push, Run
from week.rig import Interruption, Rig, Starter

MEMORIES = ("sqlite", "none", "postgres", "unreliable")
TROUBLES = ("", "inventing", "down", "no-database")
_MOMENT = re.compile(r"((call|read|before-write|after-write):[1-9]\d*)?")
_STEPS = ("start", "tick", "night", "downtime", "lose-memory", "end")
_MOST_ROUNDS = 20
_LONGEST_WAIT_OF_AN_AGENT = timedelta(hours=2, minutes=5)


class Impossible(Exception):
    """A line of a story does not fit the state of the repository."""


def line_of(name: str, *args: object, **options: object) -> str:
    words = [f"{key}={shlex.quote(str(value))}" for key, value in options.items() if value]
    return " ".join([name, *map(str, args), *words])


class Week:
    def __init__(self, starter: Starter) -> None:
        self._starter = starter
        self.rig: Rig | None = None
        self.lines: list[str] = []
        self.counts: Counter[str] = Counter()
        self.first_runs: list[int] = []
        """For each line, how many runs came before it."""

    def __enter__(self) -> "Week":
        return self

    def __exit__(self, *error: object) -> None:
        if self.rig:
            self.rig.close()

    def play(self, line: str) -> None:
        self.lines.append(line)
        self.first_runs.append(len(self.rig.record.runs) if self.rig else 0)
        name, args, options = parse(line)
        if (name == "start") == bool(self.rig):
            raise Impossible("a story begins with one line such as `start memory=sqlite`")
        if name in ACTS:
            self.rig.clock.advance(30)
            self._act(name, args)
        elif name in _STEPS:
            step = getattr(self, f"_{name.replace('-', '_')}")
            try:
                inspect.signature(step).bind(*args, **options)
            except TypeError as error:
                raise Impossible(str(error)) from None
            step(*args, **options)
        else:
            raise Impossible(f"there is no such step. Use one of {', '.join([*_STEPS, *ACTS])}")
        self.counts["steps"] += 1

    def nearest_possible(self, line: str) -> str:
        """With other lines taken out, numbers shift. Empty if nothing like it can be done."""
        name, args, _ = parse(line)
        if name not in ACTS or tuple(args) in (ways := ACTS[name][1](self.people)):
            return line

        def words(way: Sequence[int | str]) -> list[int | str]:
            return [word for word in way if not re.search(r"\d|^main$", str(word))]

        return next((line_of(name, *way) for way in ways if words(way) == words(args)), "")

    def _start(self, memory: str, config: str = "", tick_cap: int = 10, day_cap: int = 200) -> None:
        if memory not in MEMORIES:
            raise Impossible(f"the memory is one of {', '.join(MEMORIES)}")
        self.rig = rig = Rig(self._starter, memory)
        self.kind_of_memory, self.people = memory, People(rig)
        self._judge = Judge(rig.repo, rig.hub.bot, rig.record, tick_cap, day_cap, self.counts)
        rig.env |= {"MAX_CALLS_PER_TICK": str(tick_cap), "MAX_CALLS_PER_DAY": str(day_cap)}
        if memory in ("none", "unreliable"):  # an older request gets no answer without memory
            rig.env["MENTIONS_LOOKBACK_MINUTES"] = "1440"
        for name in ("bug", "loop/blocked"):
            rig.repo.add_label(name)
        if config:
            self._act("configure", [config])
        self._act("deploy", ["passes"])
        rig.clock.advance(2 * 3600)
        self._tick()

    def _act(self, name: str, args: list[int | str]) -> None:
        function, choices = ACTS[name]
        if tuple(args) not in (ways := choices(self.people)):
            lines = [line_of(name, *way) for way in ways]
            nearest = get_close_matches(line_of(name, *args), set(lines), cutoff=0)
            example = f" These can: `{'`, `'.join(nearest)}`." if ways else ""
            raise Impossible(f"it cannot be done at this point.{example}")
        before = self._tips()
        function(self.people, *args)
        after, now = self._tips(), self.rig.clock.seconds()
        self.rig.record.pushes += [
            Push(branch, before.get(branch), after.get(branch), now, None)
            for branch in before | after
            if before.get(branch) != after.get(branch)
        ]
        self._judge.note_answers()

    def _tips(self) -> dict[str, str]:
        heads = self.rig.repo.store.path / "refs/heads"
        files = (file for file in heads.rglob("*") if file.is_file())
        return {str(file.relative_to(heads)): file.read_text().strip() for file in files}

    def _tick(
        self, wait: int = 0, weather: int = 0, trouble: str = "", at: str = "", then: str = ""
    ) -> None:
        """Run every agent once. With `weather` 0, GitHub lags but no request fails."""
        rig = self.rig
        if trouble not in TROUBLES or bool(at) != bool(then) or not _MOMENT.fullmatch(at):
            raise Impossible("write it as in `tick trouble=down at=after-write:2 then=kill`")
        if then not in ("", "kill", "overlap") and then.split()[0] not in ACTS:
            raise Impossible("`then` is `kill`, `overlap` or something that a person does")
        rig.clock.advance(wait)
        rig.set_weather(weather)
        rig.model.trouble = trouble
        if at:
            moment, _, number = at.partition(":")
            rig.interruption = Interruption(moment, int(number), lambda: self._then(then, moment))
        self._run_all("" if trouble == "no-database" else rig.memory)
        if rig.interruption and then not in ("kill", "overlap"):
            rig.interruption = None
            self._then(then, "")  # the moment never came, so it happens after the tick
        rig.interruption, rig.model.trouble = None, ""
        self._judge.at_any_time()

    def _then(self, what: str, moment: str) -> None:
        if what == "kill":
            self.rig.kill()
        elif what == "overlap":
            self._run_all(self.rig.memory)
        else:
            self.people.races = None if moment == "call" else self.rig.running
            try:
                self._act(*parse(what)[:2])
            except Impossible:  # the tick has got there first
                return
            finally:
                self.people.races = None
        if moment:
            self.counts[{"kill": "kills", "overlap": "overlaps"}.get(what, "acts in mid-run")] += 1

    def _run_all(self, memory: str) -> list[Run]:
        """The issue-worker and the loop run from the time when anything has had their label."""
        events = (event for issue in self.rig.repo.issues for event in issue.events)
        labels = {event.label.name for event in events if event.label}
        commands = {"tick": True, "issue-worker": "agent-ready" in labels}
        commands["loop"] = "loop/ready" in labels
        runs = [self.rig.run(command, memory) for command, is_due in commands.items() if is_due]
        self.counts["runs"] += len(runs)
        return runs

    def _downtime(self) -> None:
        self.rig.clock.advance(3 * 3600)

    def _lose_memory(self) -> None:
        self.rig.new_memory()

    def _night(self) -> None:
        """People go home, the agents finish their work and are judged, and the next day begins."""
        self._settle()
        self._next_morning()
        self.rig.run("health-digest", self.rig.memory)

    def _end(self) -> None:
        self._settle()
        while self._judge.is_capped(self.rig.memory, self.rig.clock.seconds()):
            self._next_morning()
            self._settle()
        shown = self._judge.shown()
        self._run_all("")
        self._judge.still_shows(shown, after="a tick with no memory")

    def _next_morning(self) -> None:
        today = self.rig.clock.now().replace(hour=6, minute=0, second=0)
        self.rig.clock.go_to(today + timedelta(days=today <= self.rig.clock.now()))

    def _settle(self) -> None:
        if self.rig.record.config == "broken":
            self._act("configure", ["plain"])
        self._run_until_idle(after=timedelta(minutes=3))
        self._run_until_idle(after=_LONGEST_WAIT_OF_AN_AGENT)
        self._judge.once_idle(self._judge.is_capped(self.rig.memory, self.rig.clock.seconds()))

    def _run_until_idle(self, after: timedelta) -> None:
        rig = self.rig
        rig.set_weather(0)
        for _ in range(_MOST_ROUNDS):
            for place, run in enumerate(rig.repo.runs):
                if run.status != "completed":
                    deploys.finish(self.people, place, "passes")
            rig.clock.advance(after.total_seconds())
            runs, after = self._run_all(rig.memory), timedelta(minutes=3)
            self._judge.at_any_time()
            if not any(run.writes or run.call_times or run.code for run in runs):
                return
        busy = next(run for run in runs if run.writes or run.call_times or run.code)
        how = busy.writes or busy.log.partition("\n")[0]
        raise Broken("idle", f"`agent {busy.command}` never comes to rest: {how}")


def parse(line: str) -> tuple[str, list[int | str], dict[str, int | str]]:
    def value(word: str) -> int | str:
        return int(word) if word.isdecimal() else word

    try:
        name, *words = shlex.split(line, comments=True)
    except ValueError:
        raise Impossible("a quotation mark is not closed") from None
    options = (word.split("=", 1) for word in words if "=" in word)
    args = [value(word) for word in words if "=" not in word]
    return name, args, {key: value(word) for key, word in options}
