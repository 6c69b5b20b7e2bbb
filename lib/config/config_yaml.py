"""Read config.yml as people type it. The schema says what each value is, so this names no key.

YAML's own guess at a type is never used: the label `1.10` stays text, and so does the label `no`.
"""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from importlib import resources
from typing import Any

from jsonschema import Draft7Validator, FormatChecker
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from lib.base.environment import NO, YES, words
from lib.base.text import one_line
from lib.config.config_file import SCHEMA, ConfigFile
from lib.config.globs import is_glob
from lib.config.yaml_nodes import MOST_BYTES, Mistake, compose, is_empty, line_of

Schema = dict[str, Any]
Key = tuple[str, ...]

_MOST_EXPANDED = 2 * MOST_BYTES
"""Characters, with each alias counted as often as it is used."""
_MOST_MERGED_LEVELS = 10
_MOST_WARNINGS = 20
_FORMATS = FormatChecker(())
_FORMATS.checks("gitignore")(lambda value: is_glob(str(value)))


def schema() -> Schema:
    return dict(json.loads((resources.files("rules") / SCHEMA).read_bytes()))


def keys(of: Schema, above: Key = ()) -> Iterator[tuple[Key, Schema]]:
    """Every key of a schema, at any depth."""
    for name, inner in of.get("properties", {}).items():
        yield (*above, name), inner
        yield from keys(inner, (*above, name))


def parse(path: str, content: bytes) -> ConfigFile:
    reader = _Reader(schema())
    try:
        values = reader.read(compose(content))
    except Mistake as mistake:
        return ConfigFile(path, error=f"{path} line {mistake.line}: {mistake}")
    warnings = (f"{path} line {line}: {text}" for line, text in reader.warnings)
    return ConfigFile(path, values, tuple(dict.fromkeys(warnings)))


class _Reader:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._room = _MOST_EXPANDED
        self.warnings: list[tuple[int, str]] = []

    def read(self, node: Node | None) -> dict[str, Any]:
        return self._section(node, self._root, ()) if node else {}

    def _value(self, node: Node, schema: Schema, key: Key) -> Any:
        if schema["type"] == "object":
            return self._section(node, schema, key)
        if "array" in schema["type"]:
            return self._list(node, schema["items"], key)
        if not isinstance(node, ScalarNode):
            raise _wrong(node, schema, key)
        return self._scalar(self._text(node), node, schema, key)

    def _section(self, node: Node, schema: Schema, key: Key) -> dict[str, Any]:
        if not isinstance(node, MappingNode):
            raise _wrong(node, schema, key)
        values, known = {}, schema.get("properties", {})
        for name, (name_node, value) in self._entries(node).items():
            inner = known.get(name) or schema["additionalProperties"]
            if not inner:
                self._warn(name_node, self._unknown_key(name, key, known))
            elif not is_empty(value):
                self._check(name, name_node, schema.get("propertyNames", {}), key)
                values[name] = self._value(value, inner, (*key, name))
        return values

    def _entries(self, node: MappingNode, level: int = 0) -> dict[str, tuple[Node, Node]]:
        """By name, with those that `<<: *alias` brings in."""
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for name_node, value in node.value:
            if not isinstance(name_node, ScalarNode):
                raise Mistake(line_of(name_node), "a key must be text. Put it in quotes.")
            name = self._text(name_node)
            if name == "<<":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    self._spend(1, name_node)
                    if not isinstance(source, MappingNode) or level == _MOST_MERGED_LEVELS:
                        raise Mistake(line_of(name_node), "<< cannot be followed. Write it out.")
                    merged = self._entries(source, level + 1) | merged
            elif name in own:
                first = f"{_shown(name)} is already set on line {line_of(own[name][0])}"
                raise Mistake(line_of(name_node), f"{first}. Join the two, or remove one.")
            else:
                own[name] = name_node, value
        return merged | own

    def _list(self, node: Node, schema: Schema, key: Key) -> list[Any]:
        if isinstance(node, ScalarNode):
            text = self._text(node)
            parts = words(text) if "enum" in schema else re.split(r"\n|,(?![^{}]*\})", text)
            entries = [(part.strip(), node) for part in parts]
        elif isinstance(node, SequenceNode):
            self._spend(len(node.value), node)
            for entry in node.value:
                if not isinstance(entry, ScalarNode):
                    raise _wrong(entry, schema, key, "an entry of ")
            entries = [(self._text(entry), entry) for entry in node.value if not is_empty(entry)]
        else:
            raise _wrong(node, {"type": "array"}, key)
        values = []
        for text, entry in entries:
            # A name that this release does not know may be one of a later release.
            if text and "enum" in schema and text.lower() not in schema["enum"]:
                said = f"{_shown(text)} is ignored, since {_dotted(key)} has no such choice."
                self._warn(entry, f"{said} {_advice(text, schema['enum'])}")
            elif text:
                values.append(self._scalar(text, entry, schema, key))
        if schema.get("format") == "gitignore" and values and values[0].startswith("!"):
            said = "A pattern with ! only takes back an earlier one, and there is none."
            self._warn(node, f"{_shown(values[0])} has no effect. {said} Remove the !.")
        return values

    def _scalar(self, text: str, node: Node, schema: Schema, key: Key) -> Any:
        value: Any = text.lower() if "enum" in schema else text
        if schema["type"] == "boolean" and text.lower() in YES + NO:
            value = text.lower() in YES
        elif schema["type"] == "integer" and re.fullmatch("[0-9]{1,12}", text):
            value = int(text)
        self._check(value, node, schema, key)
        return value

    def _check(self, value: Any, node: Node, schema: Schema, key: Key) -> None:
        if not Draft7Validator(schema, format_checker=_FORMATS).is_valid(value):
            raise Mistake(line_of(node), f"{_dotted(key)} has {_shown(value)}. {_fix(schema)}")
        if schema.get("format") == "gitignore" and re.search(r"\{.*,.*\}|\\\w", value[:500]):
            said = "is a .gitignore pattern, which knows no {a,b} and has / between folders."
            self._warn(node, f"{_shown(value)} {said} Write each path out, with /.")

    def _text(self, node: ScalarNode) -> str:
        text = str(node.value)
        self._spend(len(text) + 1, node)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            said = f"YAML takes {_shown(node.tag)} for a tag. Put the value in quotes."
            raise Mistake(line_of(node), said)
        if re.search("[\0\ud800-\udfff\ufffd]", text):
            raise Mistake(line_of(node), "this is not UTF-8 text. Save the file as UTF-8.")
        if re.fullmatch("[“‘].*[”’]", text) and not node.style:  # noqa: RUF001
            raise Mistake(line_of(node), 'YAML knows no curly quotes. Use straight ones: ".')
        return text.strip()

    def _spend(self, characters: int, node: Node) -> None:
        self._room -= characters
        if self._room < 0:
            raise Mistake(line_of(node), "aliases repeat this too often. Use fewer of them.")

    def _warn(self, node: Node, text: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append((line_of(node), text))

    def _unknown_key(self, name: str, above: Key, known: Iterable[str]) -> str:
        said = f"the key {_shown(_dotted((*above, name)))} is unknown, and is ignored."
        for key, _ in keys(self._root):  # it may be indented wrongly, or written with dots
            if name in (key[-1], _dotted(key), _dotted(key[len(above) :])):
                place = f"under {_dotted(key[:-1])}" if key[1:] else "with no indentation"
                return f"{said} Did you mean {key[-1]}, {place}?"
        return f"{said} {_advice(name, known)}"


def _wrong(node: Node, schema: Schema, key: Key, part: str = "") -> Mistake:
    found = "a list" if isinstance(node, SequenceNode) else "a key with a value"
    if isinstance(node, ScalarNode):
        found = _shown(node.value)
    return Mistake(line_of(node), f"{part}{_dotted(key) or 'the file'} is {found}. {_fix(schema)}")


def _fix(schema: Schema) -> str:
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


def _advice(name: str, known: Iterable[str]) -> str:
    for nearest in get_close_matches(name[:100].lower(), list(known), 1, cutoff=0.7):
        return f"Did you mean {nearest}?"
    return f"Choose from: {', '.join(known)}."


def _dotted(key: Key) -> str:
    return one_line(".".join(key), 200)


def _shown(value: object) -> str:
    """A long value is not cut, since half of a secret would no longer be recognised as one."""
    text = " ".join(str(value).split())
    return repr(text) if len(text) <= 80 else "a long text"
