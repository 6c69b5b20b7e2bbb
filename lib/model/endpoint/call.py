"""One question to the endpoint: tools for as long as the model wants them, then its answer.

The two are apart because a server that holds a reply to a schema lets no tool call through.
"""

import json
import time
from dataclasses import replace
from typing import Any

from jsonschema import Draft7Validator

from lib.model.endpoint.history import History
from lib.model.endpoint.replies import Completion, ToolCall
from lib.model.endpoint.server import Broke, Declined, Garbled, Server, Silent, TooLong, Unsupported
from lib.model.endpoint.settings import PREFIX, EndpointSettings
from lib.model.endpoint.tools import Toolbox
from lib.model.interface import Crashed, Misconfigured, Question, Reply, Usage
from lib.text.plain import clip

CHARACTERS_A_TOKEN = 3
_LEAST_SPARE = 1500
_LONGEST_PAGE = 24_000
_MOST_AT_ONCE, _MOST_CUTS = 16, 3
_LONGEST_HELD = 1000
_NEWER_FIELD = "max_completion_tokens"
_CUT = "the model's reply was cut at LLM_MAX_TOKENS"
_ANSWER_NOW = "Now give your answer: one JSON object that fits the schema, and nothing else."
_WAS_CUT = "Your reply was cut at the length limit, and nothing in it was done. Be briefer."


class _GaveUp(Exception):
    pass


class Call:
    def __init__(
        self, question: Question, server: Server, settings: EndpointSettings, has_worked: bool
    ) -> None:
        """`has_worked`: this agent has had a reply from this model in this run."""
        self._question, self._server, self._settings = question, server, settings
        self._has_worked, self._history = has_worked, History(question)
        self._started = time.monotonic()
        self._ends = self._started + question.timeout
        self._usage = Usage(question.model, "OpenAI-compatible endpoint", calls=1)
        self._fits = Draft7Validator(question.schema).is_valid
        self._toolbox = Toolbox(question.folder, list(question.tools), self._ends)
        answer = {"name": "answer", "description": "Give your final answer."}
        shape = _loosened(question.schema, _LONGEST_HELD)
        offered = [*self._toolbox.offered.values(), {**answer, "parameters": shape}]
        self._tools = [{"type": "function", "function": each} for each in offered]
        self._length_field, self._reply_tokens = "max_tokens", settings.reply_tokens
        room = (settings.context - settings.reply_tokens) * CHARACTERS_A_TOKEN
        self._spare = room - self._history.least - len(json.dumps(self._tools))
        """The characters left for inputs, and for what the tools return."""

    def run(self) -> Reply:
        answer, gave_up = None, ""
        try:
            answer = self._work() or self._insist()
        except _GaveUp as reason:
            gave_up = str(reason)
        used, prices = self._usage, self._settings
        cost = used.input_tokens * prices.input_price + used.output_tokens * prices.output_price
        seconds = round(time.monotonic() - self._started, 2)
        return Reply(replace(used, seconds=seconds, cost_usd=cost / 1e6), answer, gave_up)

    def _work(self) -> object:
        """The answer, if one that fits the schema comes unasked."""
        edits, cuts, said = self._question.edits, 0, ""
        for _ in range(self._question.most_turns - 1):
            try:
                reply = self._complete({"tools": self._tools})
            except Unsupported as error:
                if edits or self._usage.turns:
                    raise self._refused(error) from None
                return None  # the inputs are in the first message, so it can do without tools
            calls = [call for call in reply.calls if call.name.lower() != "answer"]
            if calls and not reply.is_cut:
                self._history.add_calls(clip(reply.text, 2000), self._serve(calls))
            elif not calls and (answers := list(filter(self._fits, _answers(reply)))):
                return answers[-1]
            elif reply.is_cut and (calls or edits):
                if (cuts := cuts + 1) == _MOST_CUTS:
                    raise _GaveUp(_CUT)
                self._history.add_reminder("", _WAS_CUT)
            else:
                said = "" if reply.is_cut else clip(reply.text, 2000)
                break
        else:
            if edits:  # a change that is half made must not be called done
                raise _GaveUp("the model ran out of turns")
        self._history.add_reminder(said, _ANSWER_NOW)
        return None

    def _serve(self, calls: list[ToolCall]) -> list[tuple[ToolCall, str]]:
        """The results of one turn share a third of what is spare."""
        served, rest = calls[:_MOST_AT_ONCE], calls[_MOST_AT_ONCE : 2 * _MOST_AT_ONCE]
        page = min(_LONGEST_PAGE, self._spare // 3 // len(served))
        results = [(call, self._toolbox.run(call.name, call.arguments, page)) for call in served]
        return results + [(call, "Error: too many calls at once.") for call in rest]

    def _insist(self) -> object:
        """Ask for the answer in the strictest form that the endpoint takes."""
        used = self._history.has_tool_calls  # some servers refuse such a history without tools
        tools = {"tools": self._tools, "tool_choice": "none"} if used else {}
        for form in _forms(self._question.schema):
            try:
                reply = self._complete(tools | form)
            except Unsupported as error:
                if form:
                    continue
                raise self._refused(error) from None
            break
        answers = sorted(_answers(reply), key=self._fits)
        if reply.is_cut and not any(map(self._fits, answers)):
            raise _GaveUp(_CUT)
        return answers[-1] if answers else None

    def _complete(self, options: dict[str, Any]) -> Completion:
        """Each further round halves what is spare, but for the one that renames a field."""
        complaint = "LLM_CONTEXT is too low"
        while self._spare >= _LEAST_SPARE and (messages := self._history.messages(self._spare)):
            try:
                return self._send({"messages": messages, **options})
            except TooLong as error:
                complaint, self._spare = str(error), self._spare // 2
                self._reply_tokens = max(min(512, self._reply_tokens), self._reply_tokens // 2)
            except Unsupported as error:
                if self._length_field == _NEWER_FIELD or _NEWER_FIELD not in str(error):
                    raise
                self._length_field = _NEWER_FIELD
        if self._has_worked:
            raise _GaveUp("the task outgrew the endpoint's context (LLM_CONTEXT)")
        raise Misconfigured(
            f"The endpoint's context is too small for this task ({complaint}). Give the server "
            "8192 tokens or more, and set LLM_CONTEXT to the same."
        )

    def _send(self, body: dict[str, Any]) -> Completion:
        question, left = self._question, self._ends - time.monotonic()
        question.progress(f"{question.timeout - left:.0f} s, turn {self._usage.turns + 1}")
        body |= {
            "model": question.model.removeprefix(PREFIX),
            self._length_field: self._reply_tokens,
        }
        try:
            sent = self._server.chat(body, min(left, question.idle or left))
        except Silent:
            idle = 0 < question.idle < left
            limit = f"{question.idle} s (IDLE_GRACE)" if idle else f"{question.timeout} s"
            raise _GaveUp(f"the model did not answer in {limit}") from None
        except Declined:
            raise _GaveUp("the endpoint's content filter refused the task") from None
        except Broke as error:
            if self._usage.turns:  # it may break here each time, and must not be paid for for ever
                raise Crashed(str(error)) from None
            raise
        reply, self._has_worked = Completion.read(sent, self._usage.turns), True
        self._usage += Usage(
            turns=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens
        )
        if reply.is_refusal:
            raise _GaveUp("the model refused to answer")
        return reply

    def _refused(self, error: Unsupported) -> Exception:
        """Only what no subject could get past may stop the run, or one would block all others."""
        if isinstance(error, Garbled):
            return _GaveUp("the endpoint could not parse what the model wrote")
        if self._has_worked:
            return _GaveUp("the endpoint refused what the model had read")
        if self._question.edits and "tool" in str(error).lower():
            return Misconfigured(
                f"The endpoint offers {self._question.model} no tools, so it cannot edit "
                f"({error}). Turn tool calling on there, or choose a model that has it."
            )
        return Misconfigured(
            f"The endpoint refused the call ({error}). Check the model's name and LLM_MAX_TOKENS."
        )


def _answers(reply: Completion) -> list[Any]:
    given = [call.arguments for call in reply.calls if call.name.lower() == "answer"]
    return [*reply.objects(), *given]


def _forms(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The strictest first."""
    held = [
        {"type": "json_schema", "json_schema": {"name": "answer", "schema": each}}
        for each in (_loosened(schema, _LONGEST_HELD), _loosened(schema, 0))
    ]
    return [*({"response_format": each} for each in (*held, {"type": "json_object"})), {}]


def _loosened(schema: dict[str, Any], longest: int) -> Any:
    """llama.cpp cannot compile a length of thousands, and then silently holds to nothing."""

    def loosen(part: dict[str, Any]) -> dict[str, Any]:
        if part.get("maxLength", 0) > longest:
            del part["maxLength"]
        return {key: value for key, value in part.items() if longest or key != "pattern"}

    return json.loads(json.dumps(schema), object_hook=loosen)
