"""Put one question to the endpoint: run the model's tool calls, and then ask for its answer.

These are separate requests, because a server that enforces a schema allows no tool calls.
"""

import re
from collections.abc import Callable
from typing import Any

from jsonschema import Draft7Validator

from lib.config.endpoint import EndpointSettings
from lib.model.causes import Cause
from lib.model.endpoint.exchange import LEAST_REPLY_TOKENS, Exchange, Habits, Silent
from lib.model.endpoint.failures import failure_of
from lib.model.endpoint.history import LEAST_SPARE, History
from lib.model.endpoint.replies import Completion, Message, RequestRefused, ToolCall
from lib.model.endpoint.room import Room
from lib.model.endpoint.schemas import forms, tool_list
from lib.model.endpoint.server import Server
from lib.model.endpoint.tools import Toolbox
from lib.model.interface import Misconfigured, Question, Refused, Reply

_LONGEST_PAGE = 24_000
_MOST_AT_ONCE, _MOST_CUTS = 16, 3
_CUT = "the model's reply was cut at LLM_MAX_TOKENS"
_OUTGREW = "the task outgrew what the endpoint takes in one request"
_GAVE_UP_BY_CAUSE = {
    Cause.FILTER: "the endpoint's content filter refused the task",
    Cause.GARBLED: "the endpoint could not parse what the model wrote",
    Cause.TOO_LONG: _OUTGREW,
}
_MAY_BE_THE_SUBJECT = (Cause.UNKNOWN, Cause.FORBIDDEN, Cause.RATE, Cause.OUTAGE)
_NAMES_A_FEATURE = re.compile(r"(?i)tool|function.call|grammar|json.schema|response_format|jinja")
_HAS_NO_TOOLS = re.compile(r"(?i)(no|not support) tools|enable-auto-tool-choice|--jinja")
_ANSWER_NOW = "Now give your answer: one JSON object that fits the schema, and nothing else."
_WAS_CUT = "Your reply was cut at the length limit, and nothing in it was done. Be briefer."


class _GaveUp(Exception):
    """No answer will come, and asking again would not help. The message says why."""


class Call:
    """The conversation about one question, from the first request to the answer."""

    def __init__(
        self, question: Question, server: Server, settings: EndpointSettings, habits: Habits
    ) -> None:
        self._question, self._habits, self._history = question, habits, History(question)
        self._exchange = Exchange(question, server, settings, habits)
        self._fits = Draft7Validator(question.schema).is_valid
        self._toolbox = Toolbox(question.folder, list(question.tools), self._exchange.ends)
        self.room = Room(self._history, self._tools, settings, habits)

    @property
    def _tools(self) -> list[dict[str, Any]]:
        offered = [*self._toolbox.offered.values()]
        return tool_list(offered, self._question.schema, self._habits.bare_schemas)

    def run(self) -> Reply:
        try:
            answer = self._work()
            return Reply(answer, cut=self.room.cut)
        except _GaveUp as reason:
            return Reply(gave_up=str(reason))
        except Silent as limit:
            return Reply(gave_up=f"the model did not answer in {limit}")
        except RequestRefused as error:
            if error.cause not in _GAVE_UP_BY_CAUSE:
                raise failure_of(error, self._habits.has_worked, self._exchange.turns) from None
            self._question.warn(f"the endpoint said: {error}")
            return Reply(gave_up=_GAVE_UP_BY_CAUSE[error.cause])

    def _work(self) -> object:
        """Serve the model's tool calls, and insist on an answer if none comes that fits."""
        edits, cuts = self._question.edits, 0
        for _ in range(self._question.most_turns - 1):
            try:
                reply = self._with_tools()
            except RequestRefused as error:
                return self._without_tools(error)
            uses_tools = any(call.name.lower() != "answer" for call in reply.calls)
            if uses_tools and not reply.is_cut:
                self._history.add_calls(reply, self._serve(reply.calls))
            elif not uses_tools and (answers := list(filter(self._fits, _answers(reply)))):
                return answers[-1]
            elif reply.is_cut and (uses_tools or edits):
                if (cuts := cuts + 1) == _MOST_CUTS:
                    raise _GaveUp(_CUT)
                self._history.add_reminder(reply, _WAS_CUT)
            else:
                self._history.add_reminder(reply, _ANSWER_NOW)
                return self._insist()
        if edits:  # a change that is half made must not be called done
            raise _GaveUp("the model ran out of turns")
        self._history.add_reminder(Completion(message=reply.message), _ANSWER_NOW)
        return self._insist()

    def _with_tools(self) -> Completion:
        """Send the next request with tools.

        If the first one is refused, we try simpler tool schemas before we give up on tools.
        """
        try:
            return self._complete({"tools": self._tools}, self._is_about_tools)
        except RequestRefused as error:
            may_be_a_schema = error.cause is Cause.UNKNOWN and error.status in (400, 422)
            if self._exchange.turns or self._habits.bare_schemas or not may_be_a_schema:
                raise
            if _HAS_NO_TOOLS.search(str(error)):
                raise
        self._habits.bare_schemas = True
        return self._complete({"tools": self._tools}, self._is_about_tools)

    def _is_about_tools(self, error: RequestRefused) -> bool:
        is_named = error.cause is Cause.UNKNOWN and bool(_NAMES_A_FEATURE.search(str(error)))
        return is_named and not self._exchange.turns

    def _without_tools(self, error: RequestRefused) -> object:
        """Get an answer from a server that refuses tools, or raise `error`.

        The inputs are in the first message, so a model that only reads can do without tools.
        """
        question = self._question
        if question.edits and self._is_about_tools(error):
            raise Misconfigured(
                f"The endpoint offers {question.model} no tools, so it cannot edit "
                f"({error}). Turn tool calling on there, or choose a model that has it."
            ) from None
        if question.edits or self._exchange.turns or not _is_about_form(error):
            raise error
        answer = self._insist()
        question.warn(f"the model had no tools, and saw only the main files ({error})")
        return answer

    def _serve(self, calls: list[ToolCall]) -> list[str]:
        """Run the tool calls, and return a result for each.

        Together the results of one turn may take a third of the spare characters.
        """
        page = min(_LONGEST_PAGE, self.room.beside_must_read // 3 // min(len(calls), _MOST_AT_ONCE))

        def result(call: ToolCall) -> str:
            if call.name.lower() == "answer":
                return "Error: answer in a turn of its own, once you have read these results."
            return self._toolbox.run(call.name, call.arguments, page)

        refused = ["Error: too many calls at once."] * len(calls[_MOST_AT_ONCE:])
        return [*map(result, calls[:_MOST_AT_ONCE]), *refused]

    def _insist(self) -> object:
        """Ask for the answer in the strictest form that the endpoint takes."""
        used = self._history.has_tool_calls  # some servers refuse such a history without tools
        tools = {"tools": self._tools, "tool_choice": "none"} if used else {}
        for form in forms(self._question.schema):
            try:
                reply = self._complete(tools | form, _is_about_form if form else lambda _: False)
                break
            except RequestRefused as error:
                if not form or not _is_about_form(error):
                    raise
        answers = sorted(_answers(reply), key=self._fits)
        if reply.is_cut and not any(map(self._fits, answers)):
            raise _GaveUp(_CUT)
        return answers[-1] if answers else None

    def _complete(
        self, options: dict[str, Any], is_final: Callable[[RequestRefused], bool]
    ) -> Completion:
        """Send the conversation.

        Each time that the server finds it too long, we halve the room for inputs and tool results,
        and send it again.
        """
        exchange, room, complaint = self._exchange, self.room, None
        while room.spare >= LEAST_SPARE and (messages := self._history.messages(room.spare)):
            try:
                reply = self._send(messages, options, is_final)
            except RequestRefused as error:
                if error.cause is not Cause.TOO_LONG:
                    raise
                room.shrink(messages)
                complaint, tokens = error, exchange.reply_tokens
                exchange.reply_tokens = max(min(LEAST_REPLY_TOKENS, tokens), tokens // 2)
                continue
            if reply.is_refusal:
                raise _GaveUp("the model refused to answer")
            room.note(messages, reply)
            return reply
        if exchange.turns or (complaint and self._takes_the_bare_task(options)):
            raise complaint or _GaveUp(f"{_OUTGREW} (LLM_CONTEXT)")
        if self._question.follows_paid_work and self._habits.has_worked:
            raise _GaveUp(f"{_OUTGREW} (LLM_CONTEXT)")
        raise Misconfigured(
            "The endpoint's context is too small for this task "
            f"({complaint or 'LLM_CONTEXT is too low'}). Give the server 8192 tokens or more, and "
            "set LLM_CONTEXT to the same."
        )

    def _send(
        self,
        messages: list[Message],
        options: dict[str, Any],
        is_final: Callable[[RequestRefused], bool],
    ) -> Completion:
        """Send a request, and find out whether an error is the fault of this subject alone.

        The first request holds the subject's text. If it fails, and the same request passes without
        that text, only this subject fails and the others need not wait.
        """
        exchange = self._exchange
        try:
            return exchange.patiently(messages, options, is_final)
        except RequestRefused as error:
            is_unclear = error.cause in _MAY_BE_THE_SUBJECT and not is_final(error)
            if not is_unclear or self._question.meter.served or exchange.was_told_to_wait:
                raise
            if not self._takes_the_bare_task(options):
                raise
        try:  # we try once more, or an outage that ended just now would be blamed on the subject
            return exchange.patiently(messages, options, lambda _: True)
        except RequestRefused as error:
            if error.cause not in _MAY_BE_THE_SUBJECT:
                raise
            raise Refused.because(str(error)) from None

    def _takes_the_bare_task(self, options: dict[str, Any]) -> bool:
        return self._exchange.passes(self._history.without_the_subject(), options)


def _is_about_form(error: RequestRefused) -> bool:
    """Return whether the server might accept the request in a simpler form."""
    is_named = error.status in (400, 422, 501) or _NAMES_A_FEATURE.search(str(error))
    return error.cause is Cause.GARBLED or (error.cause is Cause.UNKNOWN and bool(is_named))


def _answers(reply: Completion) -> list[Any]:
    given = [call.arguments for call in reply.calls if call.name.lower() == "answer"]
    return [*reply.objects(), *given]
