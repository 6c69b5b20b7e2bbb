"""One question to the endpoint: tools for as long as the model wants them, then its answer.

The two are apart because a server that holds a reply to a schema lets no tool call through.
"""

import json
import time
from dataclasses import dataclass, replace
from typing import Any

from jsonschema import Draft7Validator

from lib.model.endpoint.history import History
from lib.model.endpoint.replies import Completion
from lib.model.endpoint.server import Server, Silent, TooLong, Unsupported
from lib.model.endpoint.settings import PREFIX, EndpointSettings
from lib.model.endpoint.tools import Toolbox
from lib.model.interface import Misconfigured, Question, Reply, Usage
from lib.text.plain import clip

CHARACTERS_A_TOKEN = 3
_LEAST_FOR_INPUTS = 1500
_LONGEST_PAGE = 24_000
_MOST_AT_ONCE = 16
_ANSWER_NOW = "Now give your answer: one JSON object that fits the schema, and nothing else."
_WAS_CUT = "Your reply was cut at the length limit, and nothing in it was done. Be briefer."
_FORMS = ("schema", "schema without lengths", "json", "text")


@dataclass
class Dialect:
    """What one model's server has turned out to take. It is kept for the run."""

    tools: bool = True
    form: int = 0
    length_field: str = "max_tokens"


class _GaveUp(Exception):
    pass


class Call:
    def __init__(
        self, question: Question, server: Server, settings: EndpointSettings, dialect: Dialect
    ) -> None:
        self._question, self._server, self._settings = question, server, settings
        self._dialect, self._history = dialect, History(question)
        self._started = time.monotonic()
        self._ends = self._started + question.timeout
        self._usage = Usage(question.model, "OpenAI-compatible endpoint", calls=1)
        self._reply_tokens = settings.reply_tokens
        self._room = (settings.context - settings.reply_tokens) * CHARACTERS_A_TOKEN
        page = min(_LONGEST_PAGE, max(1000, (self._room - self._history.least) // 4))
        self._toolbox = Toolbox(question.folder, list(question.tools), page, self._ends)
        answer = {"name": "answer", "description": "Give your final answer."}
        offered = [*self._toolbox.offered.values(), {**answer, "parameters": question.schema}]
        self._tools = [{"type": "function", "function": each} for each in offered]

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
        fits, cuts = Draft7Validator(self._question.schema).is_valid, 0
        while self._usage.turns < self._question.most_turns - 1:
            if not (reply := self._complete(final=False)):
                return None
            calls = [call for call in reply.calls if call.name.lower() != "answer"]
            if calls and not reply.is_cut:
                results = [
                    (c, self._toolbox.run(c.name, c.arguments)) for c in calls[:_MOST_AT_ONCE]
                ]
                results += [(c, "Error: too many calls at once.") for c in calls[_MOST_AT_ONCE:]]
                self._history.add_calls(clip(reply.text, 2000), results)
            elif not calls and (answers := [a for a in _answers(reply) if fits(a)]):
                return answers[-1]
            elif reply.is_cut and (calls or self._question.edits) and (cuts := cuts + 1) < 3:
                self._history.add_reminder("", _WAS_CUT)
            else:
                self._history.add_reminder(
                    "" if reply.is_cut else clip(reply.text, 2000), _ANSWER_NOW
                )
                return None
        if self._question.edits:  # a change that is half made must not be called done
            raise _GaveUp("the model ran out of turns")
        self._history.add_reminder("", _ANSWER_NOW)
        return None

    def _insist(self) -> object:
        reply = self._complete(final=True)
        assert reply
        fits = Draft7Validator(self._question.schema).is_valid
        answers = sorted(_answers(reply), key=fits)
        if reply.is_cut and not (answers and fits(answers[-1])):
            raise _GaveUp("the model's answer was cut at LLM_MAX_TOKENS")
        return answers[-1] if answers else None

    def _complete(self, final: bool) -> Completion | None:
        """None if tools are wanted and the endpoint has none."""
        question, complaint = self._question, "LLM_CONTEXT is too low"
        while final or self._dialect.tools:
            left = self._ends - time.monotonic()
            question.progress(f"{question.timeout - left:.0f} s, turn {self._usage.turns + 1}")
            try:
                if left <= 0:
                    raise Silent
                body = self._request(final, complaint)
                reply = self._server.chat(body, min(left, question.idle or left))
            except Silent:
                idle = question.idle and question.idle < left
                limit = f"{question.idle} s (IDLE_GRACE)" if idle else f"{question.timeout} s"
                raise _GaveUp(f"the model did not answer in {limit}") from None
            except TooLong as error:
                spare = self._room - self._history.least
                self._room -= max(
                    1, spare // 2 if spare < 2 * len(str(body)) else spare - len(str(body))
                )
                self._reply_tokens = max(min(512, self._reply_tokens), self._reply_tokens // 2)
                complaint = str(error)
            except Unsupported as error:
                self._simplify(final, str(error))
            else:
                return self._count(Completion.read(reply, self._usage.turns))
        if question.edits:
            raise Misconfigured(
                f"The endpoint offers {question.model} no tools, so it cannot edit. Turn tool "
                "calling on there, or choose a model that has it."
            )
        return None

    def _request(self, final: bool, complaint: str) -> dict[str, Any]:
        room = self._room - len(json.dumps(self._tools)) * self._dialect.tools
        too_small = room < self._history.least + _LEAST_FOR_INPUTS
        if too_small or not (messages := self._history.messages(room)):
            if self._usage.turns:
                raise _GaveUp("what the model read outgrew the endpoint's context")
            raise Misconfigured(
                f"The endpoint's context is too small for this task ({complaint}). Give the server "
                "8192 tokens or more, and set LLM_CONTEXT to the same."
            )
        body: dict[str, Any] = {
            "model": self._question.model.removeprefix(PREFIX),
            "messages": messages,
            self._dialect.length_field: self._reply_tokens,
        }
        if not final or self._history.has_tool_calls:
            body |= {"tools": self._tools, **({"tool_choice": "none"} if final else {})}
        return body | (_format(_FORMS[self._dialect.form], self._question.schema) if final else {})

    def _simplify(self, final: bool, said: str) -> None:
        dialect = self._dialect
        if "max_completion_tokens" in said and dialect.length_field == "max_tokens":
            dialect.length_field = "max_completion_tokens"
        elif final and dialect.form < len(_FORMS) - 1:
            dialect.form += 1
        elif self._usage.turns:  # the same settings worked a moment ago
            raise _GaveUp("the endpoint refused what the model had read")
        elif not final and ("tool" in said.lower() or not self._question.edits):
            dialect.tools = False
        else:
            raise Misconfigured(f"The endpoint refused the call ({said}). Check the model's name.")

    def _count(self, reply: Completion) -> Completion:
        self._usage += Usage(
            turns=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens
        )
        if reply.is_refusal:
            raise _GaveUp("the model refused to answer")
        return reply


def _answers(reply: Completion) -> list[Any]:
    given = [call.arguments for call in reply.calls if call.name.lower() == "answer"]
    return [*reply.objects(), *given]


def _format(form: str, schema: dict[str, Any]) -> dict[str, Any]:
    if form == "text":
        return {}
    if form == "json":
        return {"response_format": {"type": "json_object"}}
    if form == "schema without lengths":  # a grammar can be too large to compile
        schema = json.loads(json.dumps(schema), object_hook=_without_lengths)
    named = {"name": "answer", "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _without_lengths(part: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key not in ("maxLength", "pattern")}
