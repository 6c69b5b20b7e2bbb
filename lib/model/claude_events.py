"""Read what Claude Code prints, and tell an answer from each kind of failure."""

import json
import time
from typing import Any

from jsonschema import Draft7Validator

from lib.model.interface import (
    Crashed,
    KeyRejected,
    Misconfigured,
    Question,
    Reply,
    Unavailable,
    Usage,
)
from lib.settings import model_variable
from lib.text.plain import ending

_ANSWER_TOOL = "StructuredOutput"
_LONGEST_EVENT = 32 << 20
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LOGIN_FIX = (
    "Run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set a valid ANTHROPIC_API_KEY "
    "(which wins when both are set)."
)
VERSION_FIX = 'Set CLAUDE_BIN to the pinned version, which pip install ".[claude]" brings.'
_GAVE_UP = {
    "prompt_too_long": "the input was too long for the model",
    "max_turns": "the model ran out of turns",
    "budget_exhausted": "the model ran out of budget",
}
_NUMBER = {"type": ["number", "null"]}
_NAME = {"type": ["string", "null"]}
_BLOCKS = {"type": "array", "items": {"type": "object", "properties": {"name": _NAME}}}
_TOKENS = dict.fromkeys((*_INPUT_TOKENS, "output_tokens"), _NUMBER)
_FIELDS = {
    "usage": {"type": ["object", "null"], "properties": _TOKENS},
    "modelUsage": {"type": ["object", "null"]},
    "num_turns": _NUMBER,
    "total_cost_usd": _NUMBER,
}
_is_result = Draft7Validator({"properties": _FIELDS}).is_valid
_is_turn = Draft7Validator(
    {"type": "object", "properties": {"id": _NAME, "content": _BLOCKS}}
).is_valid


class Transcript:
    def __init__(self, question: Question) -> None:
        self._question = question
        self._tools = {*question.tools, _ANSWER_TOOL}
        self._started = self._heard = time.monotonic()
        self._unfinished = b""
        self._engine = "Claude Code"
        self._replies: set[str | None] = set()
        self._retried = False
        self.activity = "starting"
        self.result: dict[str, Any] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def overdue(self) -> str:
        """The limit that the call has passed, if any."""
        timeout, idle = self._question.timeout, self._question.idle
        if self.seconds >= timeout:
            return f"its time limit of {timeout} s"
        if idle and time.monotonic() - self._heard >= idle:
            return f"{idle} s with no sign of life"
        return ""

    @property
    def _turns(self) -> int:
        return len(self._replies)

    def feed(self, data: bytes) -> None:
        self._heard = time.monotonic()
        *lines, rest = (self._unfinished + data).split(b"\n")
        for line in lines:
            self._read(line)
        # The last event may come with no line end.
        self._unfinished = b"" if len(rest) > _LONGEST_EVENT or self._read(rest) else rest

    def reply(self, exit_code: int | None, stderr: str) -> Reply:
        """`exit_code` is None if we had to end the process."""
        result, usage = self.result, self._usage()
        if not result:
            return self._without_result(exit_code, ending(stderr.strip(), 300))
        if not exit_code and not result.get("is_error"):
            return Reply(usage, result.get("structured_output"))
        reason = str(result.get("terminal_reason"))
        if result.get("stop_reason") == "refusal":
            return Reply(usage, gave_up="the model refused to answer")
        if reason in _GAVE_UP or result.get("api_error_status") == 413:
            return Reply(usage, gave_up=_GAVE_UP.get(reason, _GAVE_UP["prompt_too_long"]))
        if result.get("api_error") == "max_output_tokens":
            return Reply(usage, gave_up="the model's answer was too long")
        if reason == "structured_output_retry_exhausted":
            return Reply(usage)
        return self._after_error()

    def _without_result(self, exit_code: int | None, said: str) -> Reply:
        limit = self.overdue or "the time that it ran"
        if exit_code is None and self._retried and not self._turns:
            raise _unavailable(f"it gave only errors within {limit}")
        if exit_code is None:
            return Reply(self._usage(), gave_up=f"the model did not answer in {limit}")
        if exit_code in (1, 2, 126, 127) and said and not self._turns:
            raise Misconfigured(f"Claude Code would not start ({said}). {VERSION_FIX}")
        raise Crashed(f"Claude Code ended with code {exit_code} and no result. {said}".strip())

    def _after_error(self) -> Reply:
        said = str(self.result.get("result") or self.result.get("errors") or "no reason given")
        status, kind = self.result.get("api_error_status"), self.result.get("api_error")
        if status in (401, 403) or kind == "no_credential":
            raise KeyRejected(f"The model's credential was rejected ({said}). {_LOGIN_FIX}")
        if status == 404:
            raise Misconfigured(
                f"The model {self._question.model} was not found. Correct "
                f"{model_variable(self._question.agent)}, or ANTHROPIC_BASE_URL."
            )
        if status == 402 or (status == 400 and "credit" in said.lower()):
            raise Misconfigured(f"The model's account has no credit ({said}). Add some.")
        if status == 400 and "usage limit" not in said.lower():
            if self._turns:  # the same settings worked a moment ago, so it is this dossier
                return Reply(self._usage(), gave_up="the model's service refused what it had read")
            raise Misconfigured(f"The model's service refused the call ({said}). {VERSION_FIX}")
        if status or kind or self.result.get("terminal_reason") == "api_error":
            raise _unavailable(said)
        raise Crashed(f"Claude Code failed ({said}).")

    def _read(self, line: bytes) -> bool:
        if not line.rstrip().endswith(b"}"):
            return False
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return False
        if event.get("type") == "result" and _is_result(event):
            self.result = event
        elif event.get("subtype") == "init":
            self._start(event)
        elif event.get("subtype") == "api_retry":
            self._retried, self.activity = True, "retrying after an error"
        elif event.get("type") == "assistant" and _is_turn(event.get("message")):
            self._turn(event["message"])
        return True

    def _turn(self, message: dict[str, Any]) -> None:
        if message.get("model") != "<synthetic>":  # how Claude Code words an error of the API
            self._replies.add(message.get("id"))  # each block of a reply is an event
            tools = [block.get("name") for block in message.get("content", ())]
            self.activity = " ".join([f"turn {self._turns}", *filter(None, tools)])

    def _start(self, event: dict[str, Any]) -> None:
        self._engine = f"Claude Code {event.get('claude_code_version', '')}".strip()
        self.activity = "thinking"
        if extra := sorted({*map(str, event.get("tools") or ())} - self._tools):
            raise Misconfigured(
                f"{self._engine} offered the model tools that it must not have "
                f"({', '.join(extra)}), so it was stopped. {VERSION_FIX}"
            )

    def _usage(self) -> Usage:
        tokens = self.result.get("usage") or {}
        return Usage(
            model=", ".join(self.result.get("modelUsage") or [self._question.model]),
            engine=self._engine,
            calls=1,
            turns=self.result.get("num_turns") or self._turns,
            seconds=round(self.seconds, 2),
            input_tokens=sum(tokens.get(name) or 0 for name in _INPUT_TOKENS),
            output_tokens=tokens.get("output_tokens") or 0,
            cost_usd=self.result.get("total_cost_usd") or 0.0,
        )


def _unavailable(why: str) -> Unavailable:
    return Unavailable(f"The model is unavailable ({why}). The work waits for a later run.")
