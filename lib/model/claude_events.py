"""Read what Claude Code prints while it runs: its progress, what it has used, and its result."""

import json
import time
from typing import Any

from jsonschema import Draft7Validator

from lib.base.usage import Usage
from lib.model.claude_program import VERSION_FIX
from lib.model.interface import Misconfigured, Question
from lib.model.must_read import cut_by_server, shows_a_cut

_ANSWER_TOOL = "StructuredOutput"
_LONGEST_EVENT = 32 << 20
_FEW_RETRIES = 3
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_NUMBER = {"type": ["number", "null"]}
_NAME = {"type": ["string", "null"]}
_BLOCKS = {"type": "array", "items": {"type": "object", "properties": {"name": _NAME}}}
_TOKENS = {
    "type": ["object", "null"],
    "properties": dict.fromkeys((*_INPUT_TOKENS, "output_tokens"), _NUMBER),
}
_FIELDS = {
    "usage": _TOKENS,
    "modelUsage": {"type": ["object", "null"]},
    "num_turns": _NUMBER,
    "total_cost_usd": _NUMBER,
    "api_error_status": _NUMBER,
}
_is_result = Draft7Validator({"properties": _FIELDS}).is_valid
_is_tokens = Draft7Validator(_TOKENS).is_valid
_is_turn = Draft7Validator(
    {"type": "object", "properties": {"id": _NAME, "content": _BLOCKS, "usage": _TOKENS}}
).is_valid


class Transcript:
    """The state of one run of Claude Code, built from the JSON events that it prints."""

    def __init__(self, question: Question, started: float, is_second: bool = False) -> None:
        """`is_second` means that a first run for this call, begun at `started`, met only errors."""
        self.question = question
        self._tools = {*question.tools, _ANSWER_TOOL}
        self._started, self._last_output_at = started, time.monotonic()
        self._unfinished = b""
        self._engine = "Claude Code"
        self._replies: set[str | None] = set()
        # The token counts of each reply, even of one that was cut off.
        self._tokens: dict[str | None, dict[str, Any]] = {}
        self._latest: str | None = None
        self._has_output = False
        self._is_second, self._retries = is_second, int(is_second)
        self._is_rate_limited = False
        self._was_compacted_unread = False
        self.activity = "starting"
        self.limit_passed = ""
        """The limit because of which we ended Claude Code, in words. It is empty if we did not."""
        self.result: dict[str, Any] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def overdue(self) -> str:
        """Name the limit that the call has passed, or return "" if it has passed none."""
        timeout, idle = self.question.timeout, self.question.idle
        if self.seconds >= timeout:
            return f"its time limit of {timeout} s"
        if idle and time.monotonic() - self._last_output_at >= idle:
            return f"{idle} s with no sign of life"
        return ""

    @property
    def turns(self) -> int:
        return len(self._replies)

    @property
    def has_started(self) -> bool:
        """True once Claude Code has accepted its flags. A later crash is not a wrong setting."""
        return self.activity != "starting"

    @property
    def served(self) -> bool:
        """True if the service has produced any output, so that the call is paid for."""
        return bool(self._has_output or self._replies or self.result.get("total_cost_usd"))

    @property
    def is_retrying(self) -> bool:
        """True if nothing but errors has come since the last reply."""
        return self._retries > 0

    @property
    def retries_in_vain(self) -> bool:
        """True if we should stop Claude Code's retries early.

        A full minute of retries is worth it only for a rate limit, or to save work that is paid
        for.
        """
        is_worth_it = self._is_rate_limited or self.served or self.question.follows_paid_work
        is_ending = self._is_second or self.result
        return self._retries >= _FEW_RETRIES and not is_worth_it and not is_ending

    @property
    def cut(self) -> str:
        """Name the sign that the first reply was made without all of `must_read`, if any."""
        if not (files := self.question.must_read):
            return ""
        if self._was_compacted_unread:
            return "Claude Code shortened the input before the model had read it"
        first = next(iter(self._tokens.values()), {})
        tokens = int(sum(first.get(name) or 0 for name in _INPUT_TOKENS))
        is_cut = shows_a_cut("\n".join([self.question.prompt, *files.values()]), tokens)
        return cut_by_server(tokens) if is_cut else ""

    def feed(self, data: bytes) -> None:
        self._last_output_at = time.monotonic()
        *lines, rest = (self._unfinished + data).split(b"\n")
        for line in lines:
            self._read(line)
        # The last event may come with no line end.
        self._unfinished = b"" if len(rest) > _LONGEST_EVENT or self._read(rest) else rest

    def fill_meter(self) -> None:
        """Record what the call has used.

        We also count tokens ourselves, because Claude Code's result leaves out replies that were
        cut off, and after a crash there is no result.
        """
        result, meter = self.result, self.question.meter
        counts = [[result.get("usage") or {}], [*self._tokens.values()]]

        def tokens(*names: str) -> int:
            return max(int(sum(u.get(n) or 0 for u in each for n in names)) for each in counts)

        meter.served = self.served
        meter.usage = Usage(
            model=", ".join(result.get("modelUsage") or [self.question.model]),
            engine=self._engine,
            calls=1,
            # After an error, Claude Code counts the error's message as a turn.
            turns=self.turns if result.get("is_error") else result.get("num_turns") or self.turns,
            seconds=round(self.seconds, 2),
            input_tokens=tokens(*_INPUT_TOKENS),
            output_tokens=tokens("output_tokens"),
            cost_usd=result.get("total_cost_usd") or 0.0,
        )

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
        elif event.get("subtype") == "compact_boundary":
            self._was_compacted_unread |= not self._replies
        elif event.get("subtype") == "api_retry":
            self._retries += 1
            self._is_rate_limited = event.get("error_status") == 429
            self.activity = "retrying after an error"
        elif event.get("type") == "assistant" and _is_turn(event.get("message")):
            self._turn(event["message"])
        elif event.get("type") == "stream_event" and isinstance(event.get("event"), dict):
            self._piece(event["event"])
        return True

    def _turn(self, message: dict[str, Any]) -> None:
        # Claude Code reports an API error as a turn of this made-up model.
        if message.get("model") != "<synthetic>":
            self._replies.add(message.get("id"))  # each block of a reply is an event
            self._tokens.setdefault(message.get("id"), message.get("usage") or {})
            self._retries = 0
            tools = [block.get("name") for block in message.get("content", ())]
            self.activity = " ".join([f"turn {self.turns}", *filter(None, tools)])

    def _piece(self, piece: dict[str, Any]) -> None:
        kind = piece.get("type")
        if kind == "message_start" and _is_turn(piece.get("message")):
            self._latest = piece["message"].get("id")
            self._tokens[self._latest] = piece["message"].get("usage") or {}
        elif kind == "message_delta" and piece.get("usage") and _is_tokens(piece["usage"]):
            counted = {name: value for name, value in piece["usage"].items() if value}
            self._tokens.setdefault(self._latest, {}).update(counted)
        elif kind == "content_block_delta":
            self._has_output, self._retries = True, 0

    def _start(self, event: dict[str, Any]) -> None:
        self._engine = f"Claude Code {event.get('claude_code_version', '')}".strip()
        self.activity = "thinking"
        if extra := sorted({*map(str, event.get("tools") or ())} - self._tools):
            raise Misconfigured(
                f"{self._engine} offered the model tools that it must not have "
                f"({', '.join(extra)}), so it was stopped. {VERSION_FIX}"
            )
