"""The settings of the agents that change code."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from lib.base.environment import Environment, labels, logins, words
from lib.base.errors import NeedsPerson


@dataclass(frozen=True)
class Policy:
    """The labels and limits of an agent that works on labelled issues. Labels are in lower case."""

    strict: bool
    go: str
    working: str
    """The label that an issue has while it is worked on. The loop leaves the go label on."""
    blocked: str
    branch: str
    """The start of its branches' names."""
    files: int
    lines: int
    attempts: int
    per_day: int
    timeout: int
    halt: str = ""
    approvers: frozenset[str] = frozenset()
    priorities: tuple[str, ...] = ()

    def urgency(self, names: Iterable[str]) -> tuple[int, str]:
        """Return a sort key for an issue with these labels. The most urgent issue sorts first.

        A priority that ends in *, like `p*`, matches every label that starts so. Those labels are
        ranked by name.
        """
        ranks = [
            (rank, name)
            for name in map(_unaccented, names)
            for rank, entry in enumerate(map(_unaccented, self.priorities))
            if name == entry or (entry.endswith("*") and name.startswith(entry[:-1]))
        ]
        return min(ranks, default=(len(self.priorities), ""))


@dataclass(frozen=True)
class WorkSettings:
    fix_prs: bool
    languages: list[str]
    idle_grace: int
    worker: Policy
    loop: Policy

    @classmethod
    def read(cls, env: Environment) -> "WorkSettings":
        languages = words(env.text("PR_LANGUAGES", "en").replace("_", "-")) or ["en"]
        if len(languages) > 4 or not all(map(_LANGUAGE.fullmatch, languages)):
            raise NeedsPerson(
                f"PR_LANGUAGES is {env.text('PR_LANGUAGES')!r}. Set it to at most four language "
                "tags, like pt-BR,en."
            )
        return cls(
            fix_prs=env.switch("FIX_PRS", True),
            languages=languages,
            idle_grace=env.number("IDLE_GRACE", 180, 3600),
            worker=_worker(env),
            loop=_loop(env),
        )

    @property
    def labels(self) -> set[str]:
        both = (self.worker, self.loop)
        names = {name for p in both for name in (p.go, p.working, p.blocked, p.halt)}
        return names | set(self.loop.priorities)


_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")


def _worker(env: Environment) -> Policy:
    return Policy(
        strict=False,
        go=_label(env, "ISSUE_WORKER_LABEL", "agent-ready", "agent-working", "agent-blocked"),
        working="agent-working",
        blocked="agent-blocked",
        branch="agents/issue-",
        files=env.number("MAX_WORK_FILES", 12, 100),
        lines=env.number("MAX_WORK_LINES", 400, 5000),
        attempts=env.number("WORK_MAX_ATTEMPTS", 3, 6),
        per_day=20,
        timeout=env.number("WORK_TIMEOUT", 2400, 14_400),
    )


def _loop(env: Environment) -> Policy:
    go = _label(env, "LOOP_LABEL", "loop/ready")
    blocked = _label(env, "LOOP_BLOCKED_LABEL", "loop/blocked", go)
    return Policy(
        strict=True,
        go=go,
        working=go,
        blocked=blocked,
        branch="loop/issue-",
        files=env.number("LOOP_MAX_FILES", 8, 20),
        lines=env.number("LOOP_MAX_LINES", 300, 800),
        attempts=env.number("LOOP_MAX_ATTEMPTS", 2, 3),
        per_day=env.number("LOOP_MAX_PER_DAY", 3, 6, least=0),
        timeout=env.number("LOOP_TIMEOUT", 1200, 14_400),
        halt=_label(env, "LOOP_STOP_LABEL", "loop/stop", go, blocked),
        approvers=logins(env.text("LOOP_APPROVERS")),
        priorities=tuple(labels(env.text("LOOP_PRIORITY_LABELS"))),
    )


def _label(env: Environment, variable: str, default: str, *taken: str) -> str:
    name = env.text(variable, default).lower()
    if "," in name or len(name) > 50 or name in taken:
        raise NeedsPerson(f"{variable} is {name!r}. Set it to one label that has no other job.")
    return name


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
