"""Read what Claude Code prints, and tell an answer from each kind of failure."""

import json
import time
from collections.abc import Collection
from typing import Any

from lib.model.interface import Crashed, Misconfigured, Question, Reply, Unavailable, Usage
from lib.settings import model_variable

_ANSWER_TOOL = "StructuredOutput"
_LONGEST_EVENT = 32 << 20
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LOGIN_FIX = (
    "Run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set a valid ANTHROPIC_API_KEY "
    "(which wins when both are set)."
)
_VERSION_FIX = 'Set CLAUDE_BIN to the pinned version, which pip install ".[claude]" brings.'
_GAVE_UP = {
    "prompt_too_long": "the input was too long for the model",
    "max_turns": "the model ran out of turns",
    "budget_exhausted": "the model ran out of budget",
}


class Transcript:
    def __init__(self, question: Question, tools: Collection[str]) -> None:
        self._question = question
        self._tools = {*tools, _ANSWER_TOOL}
        self._started = time.monotonic()
        self._unfinished = b""
        self._engine = "Claude Code"
        self._turns = 0
        self.activity = "starting"
        self.result: dict[str, Any] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def feed(self, data: bytes) -> None:
        *lines, rest = (self._unfinished + data).split(b"\n")
        for line in lines:
            self._read(line)
        # The last event may come with no line end.
        self._unfinished = b"" if len(rest) > _LONGEST_EVENT or self._read(rest) else rest

    def reply(self, exit_code: int | None, stderr: str) -> Reply:
        """`exit_code` is None if we had to end the process."""
        result, usage = self.result, self._usage()
        if not result:
            if exit_code is None:
                limit = self._question.timeout
                return Reply(
                    usage, gave_up=f"the model did not answer in its time limit of {limit} s"
                )
            said = stderr.strip()[-300:]
            if exit_code in (1, 2, 126, 127) and said and not self._turns:
                raise Misconfigured(f"Claude Code would not start: {said} {_VERSION_FIX}")
            raise Crashed(f"Claude Code ended with code {exit_code} and no result. {said}")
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
        raise self._failure()

    def _failure(self) -> Exception:
        said = str(self.result.get("result") or self.result.get("errors") or "no reason given")
        status, kind = self.result.get("api_error_status"), self.result.get("api_error")
        if status in (401, 403) or kind == "no_credential":
            return Misconfigured(f"The model's credential was rejected ({said}). {_LOGIN_FIX}")
        if status == 404:
            return Misconfigured(
                f"The model {self._question.model} was not found. Correct "
                f"{model_variable(self._question.agent)}, or ANTHROPIC_BASE_URL."
            )
        if status in (400, 402):
            fix = "Add credit to the account." if "credit" in said.lower() else _VERSION_FIX
            return Misconfigured(f"The model's service refused the call ({said}). {fix}")
        if status or kind or self.result.get("terminal_reason") == "api_error":
            return Unavailable(
                f"The model is unavailable ({said}). The work waits for a later run."
            )
        return Crashed(f"Claude Code failed ({said}).")

    def _read(self, line: bytes) -> bool:
        if not line.rstrip().endswith(b"}"):
            return False
        try:
            event = json.loads(line)
        except ValueError:
            return False
        if event.get("type") == "result":
            self.result = event
        elif event.get("subtype") == "init":
            self._start(event)
        elif event.get("type") == "assistant":
            self._turns += 1
            tools = [block.get("name") for block in event.get("message", {}).get("content", ())]
            self.activity = " ".join([f"turn {self._turns}", *filter(None, tools)])
        return True

    def _start(self, event: dict[str, Any]) -> None:
        self._engine = f"Claude Code {event.get('claude_code_version', '')}".strip()
        self.activity = "thinking"
        if extra := sorted(set(event.get("tools", ())) - self._tools):
            raise Misconfigured(
                f"{self._engine} offered the model tools that it must not have "
                f"({', '.join(extra)}), so it was stopped. {_VERSION_FIX}"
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
