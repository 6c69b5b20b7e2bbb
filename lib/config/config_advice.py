"""The words for a mistake in config.yml, and for its fix."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from yaml import Node, ScalarNode, SequenceNode

from lib.base.text import one_line
from lib.config.yaml_nodes import Mistake, line_of

Schema = dict[str, Any]
Key = tuple[str, ...]


def wrong_kind(node: Node, schema: Schema, key: Key, part: str = "") -> Mistake:
    found = "a list" if isinstance(node, SequenceNode) else "a key with a value"
    if isinstance(node, ScalarNode):
        found = shown(node.value)
        if not key and re.fullmatch(r"\S+\.ya?ml", node.value):  # what git holds for a link
            return Mistake(1, f"the file is a link to {found}. Put the settings here instead.")
    return Mistake(
        line_of(node), f"{part}{dotted(key) or 'the file'} is {found}. {fix_for(schema)}"
    )


def fix_for(schema: Schema) -> str:
    if "advice" in schema:
        return str(schema["advice"])
    if "enum" in schema:
        return f"Write one of: {', '.join(schema['enum'])}."
    if "properties" in schema:
        return f"Write lines of key: value, with the keys {', '.join(schema['properties'])}."
    if schema.get("format") == "gitignore":
        return 'Write a .gitignore pattern in quotes, like "docs/**".'
    return {
        "object": 'Write lines of "name": value, with no dash before them.',
        "array": "Write a list, like [one, two].",
        "boolean": "Write true or false.",
        "integer": "Write a whole number within its limits.",
    }.get(schema["type"], "Write one text, in quotes if it holds a colon or a bracket.")


def nearest_of(name: str, known: Iterable[str]) -> str:
    for nearest in get_close_matches(name[:100].lower(), list(known), 1, cutoff=0.7):
        return f"Did you mean {nearest}?"
    return f"Choose from: {', '.join(known)}."


def dotted(key: Key) -> str:
    return one_line(".".join(key), 200)


def shown(value: object) -> str:
    """A long value is not cut, since half of a secret would no longer be recognised as one."""
    text = " ".join(str(value).split())
    return repr(text) if len(text) <= 80 else "a long text"
