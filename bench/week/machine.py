"""Hypothesis' state machine, which makes up a story and shortens one that fails."""

from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from week.branches import CONFIGS
from week.people import ACTS
from week.story import MEMORIES, Week, line_of

_MOMENTS = (
    *["call:1"] * 5,
    *["call:2", "before-write:1", "after-write:1", "before-write:2", "after-write:2"] * 2,
    *(f"{side}-write:{n}" for n in range(3, 7) for side in ("before", "after")),
    *(f"read:{n}" for n in (5, 9, 13, 18, 24)),
)


@dataclass(frozen=True)
class Ticking:
    """How the agents run in a step. Each field shrinks to the plainest case."""

    kind: str
    wait: int
    weather: int
    trouble: str
    at: str


_TICKING = st.builds(
    Ticking,
    st.sampled_from(["none"] * 5 + ["whole"] * 4 + ["meanwhile"] * 2 + ["kill"] * 2 + ["overlap"]),
    st.sampled_from([120, 120, 0, 600]),
    st.integers(0, 30),
    st.sampled_from([""] * 7 + ["inventing", "down", "no-database"]),
    st.sampled_from(_MOMENTS),
)
_WHICH = st.integers(0, 119)
_ANYWHERE = ("configure", "downtime", "lose-memory", "night")


def _one_of(names: str) -> st.SearchStrategy[str]:
    return st.sampled_from([*names.split() * 2, *_ANYWHERE])


class Machine(RuleBasedStateMachine):
    """Hypothesis leaves out some rules in each history, so each rule is a whole field of life."""

    def __init__(self, week: Week, is_release: bool, is_skipped: bool) -> None:
        super().__init__()
        self._week, self._is_release, self._is_skipped = week, is_release, is_skipped

    @initialize(
        memory=st.sampled_from(MEMORIES),
        config=st.sampled_from([*CONFIGS][:-2]),
        tick_cap=st.sampled_from([0, 0, 2, 1]),
        day_cap=st.sampled_from([0, 0, 0, 6]),
    )
    def start(self, memory: str, config: str, tick_cap: int, day_cap: int) -> None:
        config = "" if self._is_release else config
        caps = {"tick_cap": tick_cap, "day_cap": day_cap}
        if not self._is_skipped:
            self._week.play(line_of("start", memory=memory, config=config, **caps))

    @rule(
        act=_one_of(
            "open-pull open-pull open-from-fork push push amend update-branch retarget toggle-draft"
            " merge close reopen push-to-main check answer-finding mention"
        ),
        which=_WHICH,
        ticking=_TICKING,
    )
    def work_on_pull_requests(self, act: str, which: int, ticking: Ticking) -> None:
        self._step((act, "open-pull"), which, ticking)

    @rule(
        act=_one_of(
            "mention mention mention answer-finding answer-finding edit-comment delete-comment"
            " delete-comment stranger-mentions open-issue open-pull push close reopen"
        ),
        which=_WHICH,
        ticking=_TICKING,
    )
    def talk(self, act: str, which: int, ticking: Ticking) -> None:
        self._step((act, "open-pull"), which, ticking)

    @rule(
        act=_one_of(
            "deploy deploy deploy merge merge rerun rerun finish mention mention close reopen label"
            " tell-agent check"
        ),
        which=_WHICH,
        ticking=_TICKING,
    )
    def deploy(self, act: str, which: int, ticking: Ticking) -> None:
        self._step((act, "open-pull" if act == "merge" else "deploy"), which, ticking)

    @rule(
        act=_one_of(
            "open-issue tell-agent tell-agent check check mention label unlabel push amend merge"
            " update-branch push-to-main push-to-main rewrite-main close reopen delete-comment"
        ),
        which=_WHICH,
        ticking=_TICKING,
    )
    def work_with_the_agents(self, act: str, which: int, ticking: Ticking) -> None:
        self._step((act, "push-to-main" if act == "rewrite-main" else "open-issue"), which, ticking)

    def _step(self, acts: tuple[str, str], which: int, ticking: Ticking) -> None:
        """The second act is for when the first cannot be done yet."""
        if self._is_skipped:
            return None
        line, is_reliable = self._line(acts, which), self._week.kind_of_memory != "unreliable"
        if line == "lose-memory" and is_reliable:
            line = self._line(acts[1:], which)
        kind = ticking.kind
        trouble = "" if ticking.trouble == "no-database" and is_reliable else ticking.trouble
        if kind == "overlap" and (not self._week.rig.memory or trouble == "no-database"):
            kind = "kill"  # without memory, the scheduler must keep runs apart
        options = {"wait": ticking.wait, "weather": ticking.weather, "trouble": trouble}
        if kind == "meanwhile" and line.split()[0] in ACTS:
            return self._week.play(line_of("tick", **options, at=ticking.at, then=line))
        self._week.play(line)
        if kind in ("kill", "overlap"):
            options |= {"at": ticking.at, "then": kind}
        return None if kind == "none" else self._week.play(line_of("tick", **options))

    def _line(self, acts: tuple[str, ...], which: int) -> str:
        name = acts[0]
        if name not in ACTS:
            return name
        if ways := ACTS[name][1](self._week.people):
            # A multiplier that shares no factor with the list's length spreads small numbers out.
            return line_of(name, *ways[which * 7919 % len(ways)])
        return self._line(acts[1:], which)
