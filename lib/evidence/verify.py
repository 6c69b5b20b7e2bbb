"""Check an answer twice: its shape against the schema, then its claims against the inputs."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Generic, TypeVar

from lib.base.text import clip
from lib.evidence.quotes import Rejected

T = TypeVar("T")


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong with an answer. The model is told it before it tries again."""

    where: str
    reason: str
    claim: dict[str, Any] | None = None


@dataclass(frozen=True)
class CheckedAnswer(Generic[T]):
    answer: dict[str, Any] | None
    """The answer, or None if it does not fit the schema."""
    faults: list[Fault]
    verified: list[T] = field(default_factory=list)

    def faults_as_json(self) -> str:
        return json.dumps([asdict(fault) for fault in self.faults], indent=1, ensure_ascii=False)


@dataclass(frozen=True)
class Consultation(Generic[T]):
    """What came of asking the model one thing: its first answer, and that of any retry."""

    answers: list[CheckedAnswer[T]]
    failure: str
    """Why there is no wholly verified answer; empty if the last answer is one."""
    read_whole: bool = False
    """True if there is a readable answer, and all of `must_read` reached the model for each one.

    It is False if the inquiry named no such file.
    """
    cut: str = ""
    """Why a readable answer rests on less than all of `must_read`, in words that may be posted."""

    @property
    def accepted(self) -> CheckedAnswer[T] | None:
        return None if self.failure else self.answers[-1]

    @property
    def readable(self) -> list[CheckedAnswer[T]]:
        """The answers that fit the schema, the latest first."""
        return [checked for checked in reversed(self.answers) if checked.answer]


def verify(
    answer: object, schema: dict[str, Any], claims: str, check: Callable[[dict[str, Any]], T]
) -> CheckedAnswer[T]:
    from jsonschema import Draft7Validator  # noqa: PLC0415 - an idle tick checks no answer

    if not isinstance(answer, dict):
        return CheckedAnswer(
            None, [Fault("the answer", "none came in the form that the schema asks for")]
        )
    if errors := list(Draft7Validator(schema).iter_errors(answer))[:10]:
        # We do not use the library's message, which repeats the model's text at any length.
        faults = [
            Fault(
                e.json_path, clip(f"it breaks the schema's {e.validator}: {e.validator_value}", 200)
            )
            for e in errors
        ]
        return CheckedAnswer(None, faults)
    checked: CheckedAnswer[T] = CheckedAnswer(answer, [])
    for number, claim in enumerate(answer.get(claims, ()), 1):
        try:
            checked.verified.append(check(claim))
        except Rejected as reason:
            quoted = {"file": claim["file"], "quote": claim["quote"]}
            checked.faults.append(Fault(f"{claims} {number}", str(reason), quoted))
    return checked
