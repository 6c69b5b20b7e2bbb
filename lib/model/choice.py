"""Pass each call to Claude Code or to the endpoint, depending on the model's name."""

from collections.abc import Iterator

from lib.base.check_lines import CheckLine
from lib.config.endpoint import PREFIX
from lib.config.settings import Settings
from lib.model.interface import Model, Question, Reply


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._made: dict[bool, Model] = {}

    def check(self, name: str) -> None:
        self._for(name).check(name)

    def inspect(self) -> Iterator[CheckLine]:
        for model in dict.fromkeys(map(self._for, self._settings.model.names.values())):
            yield from model.inspect()

    def room(self, question: Question) -> int:
        return self._for(question.model).room(question)

    def ask(self, question: Question) -> Reply:
        return self._for(question.model).ask(question)

    def _for(self, name: str) -> Model:
        """Return the implementation for this name. We import it late, to keep an idle tick fast."""
        if (is_endpoint := name.startswith(PREFIX)) not in self._made:
            if is_endpoint:
                from lib.model.endpoint.model import Endpoint  # noqa: PLC0415

                self._made[is_endpoint] = Endpoint(self._settings)
            else:
                from lib.model.claude import ClaudeCode  # noqa: PLC0415

                self._made[is_endpoint] = ClaudeCode(self._settings)
        return self._made[is_endpoint]
