"""A model's reply or a server's error, in the same form for both APIs."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lib.model.causes import Cause, cause_of, in_brief, is_web_page

_REASONING = re.compile(r"(?s)\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking)>.*")
_MOST_TRIES = 200

Message = dict[str, Any]


class RequestRefused(Exception):
    """A request that failed. Its text is the server's own words."""

    def __init__(self, status: int, words: str, code: str = "", from_proxy: bool = False) -> None:
        """Status 0 means that no reply came, and 200 that the error came inside one."""
        self.from_proxy = from_proxy or is_web_page(words)
        words = re.sub(r"<[^<>]{0,200}>", " ", words) if is_web_page(words) else words
        said = in_brief(words) or "no text"
        super().__init__(said if status in (0, 200) else f"status {status}: {said}")
        self.status, self.cause = status, cause_of(status, f"{words[:4000]} {code}")
        if status == 404 and "tool" in words and "support" in words:  # as OpenRouter says it
            self.cause = Cause.UNKNOWN

    @classmethod
    def read(cls, status: int, body: object) -> "RequestRefused":
        """Build the error from its JSON, in any of the shapes that servers use."""
        body = body[0] if isinstance(body, list) and body else body  # Gemini
        error = as_dict(body).get("error") or body
        fields = as_dict(error)
        said = fields.get("message") or fields.get("detail") or error
        words = [said, as_dict(fields.get("metadata")).get("raw")]  # OpenRouter's provider
        code = str(fields.get("code") or "")
        if status == 200 and re.fullmatch(r"[45][0-9][0-9]", code):
            status = int(code)
        text = " ".join(w if isinstance(w, str) else json.dumps(w) for w in words if w)
        return cls(status, text, f"{code} {fields.get('type') or ''}")


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: object
    """The arguments are None if the model did not write valid JSON."""


@dataclass
class Completion:
    """One reply of the model, which may be incomplete."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    message: Message = field(default_factory=dict)
    """The reply in the form in which we send it back in the next request."""
    is_cut: bool = False
    """True if the reply was cut at the length limit."""
    is_refusal: bool = False
    error: RequestRefused | None = None
    """The error that kept the reply from being complete, if there was one."""
    written: int = 0
    """The characters that the model wrote, its reasoning included."""
    input_tokens: int = 0
    uncounted_tokens: int = 0
    """Input that came from the service's cache or went into it, and is not in `input_tokens`."""
    output_tokens: int = 0
    cost_usd: float = 0.0

    def count(self, usage: object, input_name: str, output_name: str) -> None:
        usage = as_dict(usage)
        self.input_tokens = _count(usage.get(input_name))
        cached = sum(_count(usage.get(f"cache_{n}_input_tokens")) for n in ("read", "creation"))
        self.uncounted_tokens = cached if cached > self.input_tokens else 0
        # Gemini bills its reasoning, and counts it in the total alone.
        rest = _count(usage.get("total_tokens")) - self.input_tokens
        self.output_tokens = max(_count(usage.get(output_name)), rest)
        if isinstance(cost := usage.get("cost"), int | float) and 0 <= cost < 1e6:  # OpenRouter
            self.cost_usd = cost

    def add_call(self, given_id: object, function: Message, turn: int) -> tuple[str, Message]:
        """Add a tool call, and return the id and the function to send back to the server.

        We repair either of them if the server would refuse it.
        """
        is_usable = isinstance(given_id, str) and given_id not in ("", *(c.id for c in self.calls))
        key = str(given_id) if is_usable else f"c{turn:04}{len(self.calls):04}"  # as Mistral wants
        name, given = str(function.get("name") or "unnamed"), function.get("arguments") or {}
        arguments = _arguments(given) if isinstance(given, str) else given
        self.calls.append(ToolCall(key, name, arguments))
        if not isinstance(given, str) or not isinstance(parsed(given, strict=True), dict):
            given = json.dumps(arguments if isinstance(arguments, dict) else {})
        return key, {"name": name, "arguments": given}

    def objects(self) -> list[dict[str, Any]]:
        """Return the JSON objects in the text, except those in the model's reasoning."""
        if isinstance(whole := parsed(self.text), dict):  # an answer may itself quote a </think>
            return [whole]
        text, found, start = _REASONING.sub("", self.text), [], 0
        for _ in range(_MOST_TRIES):
            if (start := text.find("{", start)) < 0:
                break
            try:
                value, start = json.JSONDecoder(strict=False).raw_decode(text, start)
                found.append(value)
            except (ValueError, RecursionError):
                start += 1
        return found


def _arguments(text: str) -> object:
    """Parse a tool call's arguments.

    At the end of a stream, vLLM can send the whole arguments again after it has already sent some
    or all of them.
    """
    if (whole := parsed(text)) is not None:
        return whole
    starts = [found.start() for found in re.finditer(r"\{", text)][1:_MOST_TRIES]
    again = (text[start:] for start in starts if text[start:].startswith(text[:start]))
    return parsed(next(again, ""))


def cut_off() -> RequestRefused:
    return RequestRefused(0, "the reply broke off before its end")


def parsed(text: str | bytes, strict: bool = False) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=strict)
    return None


def as_dict(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def as_dicts(value: object) -> list[Message]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """Content is text, or a list of parts."""
    parts = as_dicts(content) if isinstance(content, list) else [{"text": content}]
    return "".join(text for part in parts if isinstance(text := part.get("text"), str))


def _count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 2**31 else 0
