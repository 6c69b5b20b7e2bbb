"""Send the requests of one call, with limited retries, and count all that the server produces."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from lib.base import stopping
from lib.base.usage import Usage
from lib.config.endpoint import PREFIX, EndpointSettings
from lib.model.causes import Cause
from lib.model.endpoint import chat, responses
from lib.model.endpoint.replies import Completion, Message, RequestRefused
from lib.model.endpoint.server import Received, Server
from lib.model.interface import Question

CHARACTERS_A_TOKEN = 3
LEAST_REPLY_TOKENS = 512
_MINUTE = 60
_PAUSES_OVER_A_MINUTE = (1, 2, 4, 8, 16, 32)
_BRIEF_PAUSES = (0.5, 1, 2)
_TWO_PAUSES = (0.5, 1)
_NEWER_FIELD = "max_completion_tokens"
_ASKS_TOO_MUCH = re.compile(
    r"(?i)max_(\w+_)?tokens.{0,40}(too large|at most|less than|valid range|maximum allowed|> ?\d)"
)
_OPTIONAL = {
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream(ing)?\b",
    "include": r"(?i)encrypted.content is not supported|'include'",
    "tool_choice": r"tool_choice",
}
"""The fields that a request can do without, each with the error of a server that refuses it."""


class Silent(Exception):
    """No whole reply came in time. Its text names the limit."""


@dataclass
class Habits:
    """What this run has learnt about one model at the endpoint."""

    api: str
    left_out: set[str] = field(default_factory=set)
    length_field: str = "max_tokens"
    bare_schemas: bool = False
    has_worked: bool = False
    holds: int | None = None
    """The characters that a request may have, if the server takes fewer than LLM_CONTEXT says."""


class Exchange:
    """Sends the requests of one call, and adapts them to what the server accepts."""

    def __init__(
        self, question: Question, server: Server, settings: EndpointSettings, habits: Habits
    ) -> None:
        self._question, self._server, self._settings = question, server, settings
        self._habits, self._meter = habits, question.meter
        self._started = time.monotonic()
        self.ends = self._started + question.timeout
        self.reply_tokens = settings.reply_tokens
        self.turns = 0
        """The number of whole replies so far.

        A reply to a test request (`passes`) is not counted.
        """
        self.was_told_to_wait = False
        """True if the server asked for a longer pause than this call has time for."""
        self._meter.usage = Usage(question.model, "OpenAI-compatible endpoint", calls=1)

    def patiently(
        self,
        messages: list[Message],
        options: dict[str, Any],
        is_final: Callable[[RequestRefused], bool],
    ) -> Completion:
        """Send a request, and retry after an error.

        Raise the last RequestRefused once the tries are used up, or at once if `is_final` returns
        True for it.
        """
        tries, waited = 0, 0.0
        reply, got = self._send(messages, options)
        while error := reply.error:
            pauses = () if is_final(error) or waited >= _MINUTE else self._pauses(reply, error)
            most = min(_MINUTE, self.ends - time.monotonic())
            self.was_told_to_wait = got.retry_after > most
            if tries >= len(pauses) or (pause := max(pauses[tries], got.retry_after)) > most:
                raise error
            self._question.progress(f"trying again in {pause:.0f} s, after {error}")
            stopping.sleep(pause)
            tries, waited = tries + 1, waited + pause
            try:
                reply, got = self._send(messages, options)
            except Silent:
                raise error from None  # time spent on errors is an outage, not a slow model
        self.turns += 1
        return reply

    def passes(self, messages: list[Message], options: dict[str, Any]) -> bool:
        """Return whether the server accepts this request. Its reply is thrown away."""
        try:
            return not self._send(messages, options)[0].error
        except Silent:
            return False

    def _pauses(self, reply: Completion, error: RequestRefused) -> tuple[float, ...]:
        if reply.written or reply.output_tokens:  # each try is paid for
            return _TWO_PAUSES
        if error.cause is Cause.RATE:
            return _PAUSES_OVER_A_MINUTE
        if error.cause is Cause.OUTAGE or (error.cause is Cause.UNKNOWN and error.status == 500):
            return (
                _PAUSES_OVER_A_MINUTE
                if self.turns or self._question.follows_paid_work
                else _BRIEF_PAUSES
            )
        if error.cause is Cause.NAME:
            return _TWO_PAUSES if error.from_proxy or self._habits.has_worked else ()
        return _TWO_PAUSES if error.cause in (Cause.UNKNOWN, Cause.FORBIDDEN, Cause.GARBLED) else ()

    def _send(
        self, messages: list[Message], options: dict[str, Any]
    ) -> tuple[Completion, Received]:
        """Send a request, and send it again without each field that the server refuses."""
        question, habits = self._question, self._habits
        while True:
            question.progress(f"{time.monotonic() - self._started:.0f} s, turn {self.turns + 1}")
            api = responses if habits.api == "responses" else chat
            body = {
                habits.length_field if name == "max_tokens" else name: value
                for name, value in api.request(messages, options, self.reply_tokens).items()
                if name not in habits.left_out
            }
            body["model"], got = question.model.removeprefix(PREFIX), Received()
            try:
                self._server.send(api.PATH, body, self.ends, question.idle, got)
            finally:  # a signal may have come half way through the reply
                reply = Completion(error=got.refusal())
                if not reply.error:
                    reply = api.read(got.events(), got.is_whole, self.turns)
                self._count(reply, len(str(body)))
            if reply.error and got.timed_out and got.status in (0, 200):
                is_idle = time.monotonic() < self.ends - 1 and question.idle
                raise Silent(
                    f"{question.idle} s (IDLE_GRACE)" if is_idle else f"{question.timeout} s"
                )
            if not reply.error or not self._learn_from(reply.error, body):
                return reply, got

    def _learn_from(self, error: RequestRefused, body: dict[str, Any]) -> bool:
        """Change the next request as the error suggests. Return False if it suggests nothing."""
        habits, words = self._habits, str(error)
        if error.status not in (400, 422) or error.cause is not Cause.UNKNOWN:
            return False
        if "/responses" in words and habits.api == "chat" and not self.turns:
            self._question.warn(f"using the Responses API, as LLM_API=responses would ({words})")
            habits.api = "responses"
        elif _ASKS_TOO_MUCH.search(words) and self.reply_tokens >= 2 * LEAST_REPLY_TOKENS:
            self.reply_tokens //= 2
        elif "max_tokens" in body and _NEWER_FIELD in words:
            habits.length_field = _NEWER_FIELD
        elif names := [n for n, says in _OPTIONAL.items() if n in body and re.search(says, words)]:
            habits.left_out |= {"stream", "stream_options"} if names[0] == "stream" else {names[0]}
        else:
            return False
        return True

    def _count(self, reply: Completion, sent: int) -> None:
        tokens_in, tokens_out, prices = reply.input_tokens, reply.output_tokens, self._settings
        # The reply broke off before its token counts, so we estimate them.
        if reply.error and reply.written and not tokens_out:
            tokens_in, tokens_out = sent // CHARACTERS_A_TOKEN, reply.written // CHARACTERS_A_TOKEN
        used = Usage()
        if not reply.error or reply.written or tokens_out:
            priced = (tokens_in * prices.input_price + tokens_out * prices.output_price) / 1e6
            used = Usage(
                turns=0 if reply.error else 1,
                input_tokens=tokens_in,
                output_tokens=tokens_out,
                cost_usd=priced or reply.cost_usd,
            )
            self._meter.served = True
        self._habits.has_worked |= not reply.error
        seconds = round(time.monotonic() - self._started, 2)
        self._meter.usage = replace(self._meter.usage + used, seconds=seconds)
