"""Fill the files of prompts/. In a report, a value is inert text unless a filter says otherwise."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from lib.base import markdown
from lib.base.errors import StopsEverything
from lib.base.secrets import Secrets
from lib.base.text import count, decoded
from lib.base.usage import dollars
from prompts.additions import ADDITIONS, Addition

if TYPE_CHECKING:
    from jinja2 import Environment


class Safe(str):
    """Markdown that our own code built, so it is not escaped again."""


class Renderer:
    def __init__(
        self, secrets: Secrets, own_folder: Path | None = None, but: Collection[str] = ()
    ) -> None:
        """A file in `own_folder` takes the place of ours of that name, unless it is in `but`."""
        import jinja2  # noqa: PLC0415 - an idle tick renders nothing

        self._secrets, self._own_folder, self._but = secrets, own_folder, but

        # Secrets are scrubbed first. Escaping would change their shape, and a cut could leave half.
        def safely(build: Callable[..., str]) -> Callable[..., Safe]:
            return lambda text, *args: Safe(build(secrets.scrub(str(text)), *args))

        def inert(value: object) -> str:
            return value if isinstance(value, Safe) else safely(markdown.inline)(value)

        def link(text: object, url: str) -> Safe:
            if not url or secrets.scrub(plain := unquote(url)) != plain:  # as in a file's name
                return Safe(inert(text))
            return Safe(f"[{inert(text)}]({quote(url, safe='/:?#=%&+~', errors='replace')})")

        options: dict[str, Any] = {
            "loader": jinja2.FunctionLoader(self.read),
            "undefined": jinja2.StrictUndefined,
            "trim_blocks": True,
            "lstrip_blocks": True,
        }
        self._plain = jinja2.Environment(**options)
        self._plain.filters |= {"fence": safely(markdown.fence)}
        self._reports = jinja2.Environment(**options, finalize=inert)
        self._reports.filters |= {
            "code": safely(markdown.code),
            "fence": safely(markdown.fence),
            "prose": safely(markdown.prose),
            "link": link,
            "counted": count,
            "dollars": dollars,
            "own": Safe,
        }

    def read(self, name: str) -> str:
        folder = None if name in self._but else self._own_folder
        if folder and (own := folder / name).is_file():
            return decoded(own.read_bytes())
        return (resources.files("prompts") / name).read_text(encoding="utf-8")

    def overridden(self) -> list[str]:
        ours = sorted(f.name for f in resources.files("prompts").iterdir() if f.name[-3:] == ".md")
        return [name for name in ours if self._own_folder and (self._own_folder / name).is_file()]

    def check(self) -> None:
        """Find a broken template in PROMPTS_DIR before an answer is paid for. `_rules.md` is plain
        text, so it is not checked."""
        for name in self.overridden():
            if name != "_rules.md":
                with self._blaming(name):
                    self._reports.get_template(name)

    def schema(self, role: str) -> dict[str, Any]:
        """The schema of an answer. PROMPTS_DIR cannot replace it, because code relies on its
        fields."""
        return dict(json.loads((resources.files("prompts") / f"{role}.schema.json").read_bytes()))

    def report(self, template: str, /, **values: Any) -> str:
        """Our file stands in for one in PROMPTS_DIR that has no words for this post."""
        additions = ADDITIONS.get(template, ()) if self._own_folder else ()
        older = self.lacking(each for each in additions if each.is_needed(values))
        renderer = Renderer(self._secrets, self._own_folder, older) if older else self
        return renderer._fill(renderer._reports, template, values)

    def lacking(self, additions: Iterable[Addition]) -> dict[str, list[str]]:
        """The files that do not know of these additions, each with the words that it lacks."""
        found: dict[str, list[str]] = {}
        for file, word, _ in additions:
            if word not in self._words_of(file):
                found.setdefault(file, []).append(word)
        return found

    def _words_of(self, template: str) -> set[str]:
        from jinja2 import nodes  # noqa: PLC0415

        with self._blaming(template):
            tree = self._reports.parse(self.read(template))
        return {
            *(node.name for node in tree.find_all(nodes.Name)),
            *(node.attr for node in tree.find_all(nodes.Getattr)),
            *(f'"{node.value}"' for node in tree.find_all(nodes.Const)),
        }

    def plain(self, template: str, /, **values: Any) -> str:
        """Fill a template for the model to read. Nothing is escaped."""
        return self._fill(self._plain, template, values) + "\n"

    def _fill(self, environment: "Environment", template: str, values: dict[str, Any]) -> str:
        with self._blaming(template):
            return environment.get_template(template).render(values).strip()

    @contextmanager
    def _blaming(self, template: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a template can raise whatever Python can
            if not self._own_folder:
                raise
            raise StopsEverything(
                f"{template}, or a file that it includes, cannot be filled in ({error}). Correct "
                "it in PROMPTS_DIR; a literal {{ is written {{ '{{' }}."
            ) from None
