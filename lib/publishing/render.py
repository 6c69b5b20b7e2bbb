"""Fill the files of prompts/. In a report, a value is inert text unless a filter says otherwise."""

import json
from collections.abc import Callable
from importlib import resources
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined

from lib.text import markdown
from lib.text.plain import count
from lib.text.secrets import Secrets


class Safe(str):
    """Markdown that we built."""


def read_prompt(name: str) -> str:
    return (resources.files("prompts") / name).read_text(encoding="utf-8")


def read_schema(agent: str) -> dict[str, Any]:
    return dict(json.loads(read_prompt(f"{agent}.schema.json")))


class Renderer:
    def __init__(self, secrets: Secrets) -> None:
        # Secrets go first: escaping would change their shape, and a cut could leave half of one.
        def safely(build: Callable[..., str]) -> Callable[..., Safe]:
            return lambda text, *args: Safe(build(secrets.scrub(str(text)), *args))

        def inert(value: object) -> str:
            return value if isinstance(value, Safe) else safely(markdown.inline)(value)

        def link(text: object, url: str) -> Safe:
            address = quote(url, safe="/:?#=%&+~", errors="replace")
            return Safe(f"[{inert(text)}]({address})" if url else inert(text))

        options: dict[str, Any] = {
            "loader": FunctionLoader(read_prompt),
            "undefined": StrictUndefined,
            "trim_blocks": True,
            "lstrip_blocks": True,
        }
        self._plain = Environment(**options)
        self._plain.filters |= {"fence": safely(markdown.fence)}
        self._reports = Environment(**options, finalize=inert)
        self._reports.filters |= {
            "code": safely(markdown.code),
            "fence": safely(markdown.fence),
            "prose": safely(markdown.prose),
            "link": link,
            "counted": count,
            "own": Safe,
        }

    def report(self, template: str, /, **values: Any) -> str:
        return self._reports.get_template(template).render(values).strip()

    def plain(self, template: str, /, **values: Any) -> str:
        """For the model to read."""
        return self._plain.get_template(template).render(values).strip() + "\n"
