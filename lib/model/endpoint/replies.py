"""Make sense of a chat completion as real servers send it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_REASONING = re.compile(r"(?s)\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking)>.*")
_MOST_TRIES = 200


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: object
    """None if they are not JSON."""

    def as_sent(self) -> dict[str, Any]:
        """Servers parse the history again, so broken arguments must not go back."""
        arguments = json.dumps(self.arguments if isinstance(self.arguments, dict) else {})
        function = {"name": self.name, "arguments": arguments}
        return {"id": self.id, "type": "function", "function": function}


@dataclass(frozen=True)
class Completion:
    text: str
    calls: list[ToolCall]
    is_cut: bool
    is_refusal: bool
    input_tokens: int
    output_tokens: int

    @classmethod
    def read(cls, body: dict[str, Any], turn: int) -> "Completion":
        choice = _dict(body["choices"][0])
        message, usage = _dict(choice.get("message")), _dict(body.get("usage"))
        content, calls = message.get("content"), message.get("tool_calls")
        parts = content if isinstance(content, list) else [{"text": content}]
        reason = choice.get("finish_reason")
        return cls(
            text="".join(text for p in parts if isinstance(text := _dict(p).get("text"), str)),
            calls=_calls(calls if isinstance(calls, list) else [], turn),
            is_cut=reason == "length",
            is_refusal=reason == "content_filter" or bool(message.get("refusal")),
            input_tokens=_count(usage.get("prompt_tokens")),
            output_tokens=_count(usage.get("completion_tokens")),
        )

    def objects(self) -> list[dict[str, Any]]:
        """The JSON objects in the text, less those that it only thought about."""
        if isinstance(whole := _parsed(self.text), dict):  # it may quote a </think> itself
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


def _calls(items: list[Any], turn: int) -> list[ToolCall]:
    calls: dict[str, ToolCall] = {}
    for place, item in enumerate(map(_dict, items)):
        function, given = _dict(item.get("function")), item.get("id")
        usable = isinstance(given, str) and given and given not in calls
        key = str(given) if usable else f"c{turn:04}{place:04}"  # Mistral wants nine characters
        arguments = function.get("arguments") or {}
        parsed = _parsed(arguments) if isinstance(arguments, str) else arguments
        calls[key] = ToolCall(key, str(function.get("name") or "unnamed"), parsed)
    return list(calls.values())


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return None


def _dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 2**31 else 0
