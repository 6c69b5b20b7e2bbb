"""The model interface, on the user's own endpoint."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from lib.base.check_lines import CheckLine, attempt, ok, problem, unknown
from lib.config.endpoint import PREFIX
from lib.config.settings import Settings
from lib.model.causes import Cause
from lib.model.endpoint.call import Call
from lib.model.endpoint.exchange import Habits
from lib.model.endpoint.failures import failure_of
from lib.model.endpoint.replies import Message, RequestRefused, as_dict
from lib.model.endpoint.server import Server
from lib.model.interface import Question, Reply

_MOST_NAMED = 20


class Endpoint:
    """The Model that asks an OpenAI-compatible server."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._names = settings.model.endpoint, settings.model.names
        self._server = Server(self._settings, settings.network)
        self._habits: dict[str, Habits] = {}

    def check(self, name: str) -> None:
        """Do nothing: the settings are already checked, and only a request would tell more."""

    def inspect(self) -> Iterator[CheckLine]:
        yield from attempt("endpoint", self._probe())

    def room(self, question: Question) -> int:
        guidance = sum((question.folder / name).stat().st_size for name in question.inputs)
        return self._call(question).room.for_must_read(guidance)

    def ask(self, question: Question) -> Reply:
        return self._call(question).run()

    def _call(self, question: Question) -> Call:
        habits = self._habits.setdefault(question.model, Habits(self._settings.api))
        return Call(question, self._server, self._settings, habits)

    def _probe(self) -> Iterator[CheckLine]:
        try:
            models = self._server.models()
        except RequestRefused as error:
            if error.cause is Cause.NAME:
                yield problem(
                    "endpoint", f"It has no list of models ({error}). Check LLM_BASE_URL."
                )
            elif error.cause is Cause.FORBIDDEN:  # a restricted key may still ask a model
                yield unknown("endpoint", f"This key may not list the models ({error}).")
            else:
                raise failure_of(error, has_worked=False, turns=0) from None
            return
        yield ok("endpoint", "it answers, and has not refused the key")
        listed = {str(each.get("id")).removeprefix("models/"): each for each in models}  # Gemini
        is_azure = any("lifecycle_status" in each for each in models)
        wanted = {
            name.removeprefix(PREFIX) for name in self._names.values() if name.startswith(PREFIX)
        }
        for name in sorted(wanted):
            if is_azure:
                said = f"Azure lists no deployments. See that one is named {name}."
                yield unknown("endpoint model", said)
            elif found := _find(name.removeprefix("models/"), listed):
                yield ok("endpoint model", f"{name} is served")
                yield self._context(name, found)
            else:
                others = ", ".join(sorted(listed)[:_MOST_NAMED]) or "(none)"
                yield problem("endpoint model", f"{name} is not served. Name one of: {others}.")

    def _context(self, name: str, model: Message) -> CheckLine:
        """Compare LLM_CONTEXT with the context size that vLLM, OpenRouter or llama.cpp reports."""
        ours, meta = self._settings.context, as_dict(model.get("meta"))
        theirs = model.get("max_model_len") or model.get("context_length") or meta.get("n_ctx")
        if not isinstance(theirs, int):
            return unknown("endpoint context", f"See that {name} has LLM_CONTEXT ({ours}) tokens.")
        if theirs < ours:
            return problem(
                "endpoint context",
                f"{name} has {theirs} tokens, and LLM_CONTEXT is {ours}. Set it to {theirs}.",
            )
        return ok("endpoint context", f"{name} has {theirs} tokens, of which the agents use {ours}")


def _find(name: str, listed: dict[str, Message]) -> Message | None:
    """Find a model in the server's list.

    Ollama adds `:latest` to a name, OpenRouter omits a variant such as `:nitro`, and LiteLLM lists
    patterns.
    """
    plain = name.rpartition(":")[0] if "/" in name else ""
    patterns = [each for each in listed if "*" in each and fnmatchcase(name, each)]
    return next(
        (listed[n] for n in (name, f"{name}:latest", plain, *patterns) if n in listed), None
    )
