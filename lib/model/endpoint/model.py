"""The model interface, on the user's own endpoint."""

from collections.abc import Iterator
from typing import Any

from lib.model.endpoint.call import Call
from lib.model.endpoint.server import Declined, NoApi, Server, Silent, TooLong, Unsupported
from lib.model.endpoint.settings import PREFIX
from lib.model.interface import Question, Reply, Unavailable
from lib.operating.lines import Line, attempt, ok, problem, unknown
from lib.settings import Settings

_MOST_NAMED = 20


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._names = settings.model.endpoint, settings.model.names
        self._server = Server(self._settings, settings.network)
        self._worked: set[tuple[str, str]] = set()

    def check(self, name: str) -> None:
        """The settings are checked where they are read, and only a request tells more."""

    def inspect(self) -> Iterator[Line]:
        yield from attempt("endpoint", self._probe())

    def ask(self, question: Question) -> Reply:
        use = question.agent, question.model
        reply = Call(question, self._server, self._settings, use in self._worked).run()
        if reply.usage.turns:
            self._worked.add(use)
        return reply

    def _probe(self) -> Iterator[Line]:
        try:
            listed = {str(each.get("id")): each for each in self._server.models()}
        except Silent:
            raise Unavailable("The endpoint did not answer in 30 s. Check LLM_BASE_URL.") from None
        except (NoApi, Unsupported, TooLong, Declined):
            yield problem("endpoint", "It has no list of models. Check LLM_BASE_URL.")
            return
        yield ok("endpoint", "it answers, and has not refused the key")
        wanted = {
            name.removeprefix(PREFIX) for name in self._names.values() if name.startswith(PREFIX)
        }
        for name in sorted(wanted):
            if found := listed.get(name) or listed.get(f"{name}:latest"):
                yield ok("endpoint model", f"{name} is served")
                yield self._context(name, found)
            else:
                others = ", ".join(sorted(listed)[:_MOST_NAMED]) or "(none)"
                yield problem("endpoint model", f"{name} is not served. Name one of: {others}.")

    def _context(self, name: str, model: dict[str, Any]) -> Line:
        """As vLLM, OpenRouter and llama.cpp say it."""
        ours, meta = self._settings.context, model.get("meta") or {}
        theirs = model.get("max_model_len") or model.get("context_length") or meta.get("n_ctx")
        if not isinstance(theirs, int):
            return unknown("endpoint context", f"See that {name} has LLM_CONTEXT ({ours}) tokens.")
        if theirs < ours:
            return problem(
                "endpoint context",
                f"{name} has {theirs} tokens, and LLM_CONTEXT is {ours}. Set it to {theirs}.",
            )
        return ok("endpoint context", f"{name} has {theirs} tokens, of which we use {ours}")
