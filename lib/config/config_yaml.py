"""Read config.yml as people type it. The schema says what each value is, so this names no key.

YAML's own guess at a type is never used: the label `1.10` stays text, and so does the label `no`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from typing import Any

from jsonschema import Draft7Validator, FormatChecker
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from lib.base.environment import NO, YES, words
from lib.config.config_advice import Key, Schema, dotted, fix_for, nearest_of, shown, wrong_kind
from lib.config.config_file import SCHEMA, ConfigFile
from lib.config.custom_rules import RULES, is_schedule
from lib.config.globs import are_lenient_globs, doubt_about, split_globs
from lib.config.yaml_nodes import MOST_BYTES, Mistake, comment_after, compose, is_empty, line_of

_MOST_EXPANDED = 2 * MOST_BYTES
"""Characters, with each alias counted as often as it is used."""
_MOST_MERGED_LEVELS = 10
_MOST_WARNINGS = 20
_EVERY_CHOICE, _NO_CHOICE = ("all", "*", *YES), ("none", *NO)
_FORMATS = FormatChecker(())
_FORMATS.checks("cron")(lambda value: is_schedule(str(value)))
_FORMATS.checks("gitignore")(lambda value: are_lenient_globs([str(value)]))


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
            raise wrong_kind(node, schema, key)
        return self._scalar(self._text(node), node, schema, key)

    def _section(self, node: Node, schema: Schema, key: Key) -> dict[str, Any]:
        if not isinstance(node, MappingNode):
            raise wrong_kind(node, schema, key)
        values, known = {}, schema.get("properties", {})
        for name, (name_node, value) in self._entries(node).items():
            inner = known.get(name) or schema["additionalProperties"]
            if not inner:
                self._warn(name_node, self._unknown_key(name, key, known))
            elif not is_empty(value):
                if names := schema.get("propertyNames"):
                    if names.get("format") == "gitignore":
                        self._patterns([(glob, name_node) for glob in split_globs(name)], key)
                    self._check(name, name_node, names, key)
                values[name] = self._value(value, inner, (*key, name))
        for fault in _faults_of_section(values, schema):
            raise Mistake(line_of(node), f"{dotted(key)} {fault}")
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
                first = f"{shown(name)} is already set on line {line_of(own[name][0])}"
                raise Mistake(line_of(name_node), f"{first}. Join the two, or remove one.")
            else:
                own[name] = name_node, value
        return merged | own

    def _list(self, node: Node, schema: Schema, key: Key) -> list[Any]:
        if isinstance(node, ScalarNode):
            entries = [(part, node) for part in _parts(self._text(node), schema)]
        elif isinstance(node, SequenceNode):
            self._spend(len(node.value), node)
            for entry in node.value:
                if not isinstance(entry, ScalarNode):
                    raise wrong_kind(entry, schema, key, "an entry of ")
            entries = [(self._text(entry), entry) for entry in node.value if not is_empty(entry)]
        else:
            raise wrong_kind(node, {"type": "array"}, key)
        if "enum" in schema and len(entries) == 1:
            if entries[0][0].lower() in _EVERY_CHOICE:
                return _unaliased(schema["enum"], schema)
            if entries[0][0].lower() in _NO_CHOICE:
                return []
        values = []
        for text, entry in entries:
            if text.lower() in schema.get("always", ()):  # it is on whether or not it is listed
                continue
            # A name that this release does not know may be one of a later release.
            if text and "enum" in schema and text.lower() not in schema["enum"]:
                said = f"{shown(text)} is ignored, since {dotted(key)} has no such choice."
                self._warn(entry, f"{said} {nearest_of(text, schema['enum'])}")
            elif text:
                values.append(self._scalar(text, entry, schema, key))
        if schema.get("format") == "gitignore":
            self._patterns(entries, key)
        return _unaliased(values, schema) if "aliases" in schema else values

    def _patterns(self, entries: Sequence[tuple[str, Node]], key: Key) -> None:
        """Check patterns that are matched together."""
        for number, (glob, node) in enumerate(entries):
            if number == 0 and glob.startswith("!"):
                said = "A pattern with ! only takes back an earlier one, and there is none."
                self._warn(node, f"{shown(glob)} has no effect. {said} Remove the !.")
            elif doubt := doubt_about(glob):
                self._warn(node, f"{shown(glob)} {doubt}")
        globs = [glob for glob, _ in entries]
        if not are_lenient_globs(globs) and all(are_lenient_globs([glob]) for glob in globs):
            said = f"{dotted(key)} has too many alternatives in braces. Use * for some of them."
            raise Mistake(line_of(entries[0][1]), said)

    def _scalar(self, text: str, node: Node, schema: Schema, key: Key) -> Any:
        value: Any = text.lower() if "enum" in schema or "pattern" in schema else text
        if schema["type"] == "boolean" and text.lower() in YES + NO:
            value = text.lower() in YES
        elif schema["type"] == "integer" and re.fullmatch("[0-9]{1,12}", text):
            value = int(text)
        self._check(value, node, schema, key)
        return value

    def _check(self, value: Any, node: Node, schema: Schema, key: Key) -> None:
        if not Draft7Validator(schema, format_checker=_FORMATS).is_valid(value):
            raise Mistake(line_of(node), f"{dotted(key)} has {shown(value)}. {fix_for(schema)}")

    def _text(self, node: ScalarNode) -> str:
        text = str(node.value)
        self._spend(len(text) + 1, node)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            said = f"YAML takes {shown(node.tag)} for a tag. Put the value in quotes."
            raise Mistake(line_of(node), said)
        if re.search("[\0\ud800-\udfff\ufffd]", text):
            raise Mistake(line_of(node), "this is not UTF-8 text. Save the file as UTF-8.")
        if re.fullmatch("[“‘][^”]*[”’]", text) and not node.style:  # noqa: RUF001
            raise Mistake(line_of(node), 'YAML knows no curly quotes. Use straight ones: ".')
        if re.match(r"#\d", comment_after(node)):
            self._warn(node, "YAML drops the text from # on. Put the whole value in quotes.")
        if re.match(r"-\w", text) and not node.style:
            self._warn(node, f"{shown(text)} is not a list. Put a space after each dash.")
        return text.strip()

    def _spend(self, characters: int, node: Node) -> None:
        self._room -= characters
        if self._room < 0:
            raise Mistake(line_of(node), "aliases repeat this too often. Use fewer of them.")

    def _warn(self, node: Node, text: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append((line_of(node), text))

    def _unknown_key(self, name: str, above: Key, known: Iterable[str]) -> str:
        said = f"the key {shown(dotted((*above, name)))} is unknown, and is ignored."
        for key, _ in keys(self._root):  # it may be indented wrongly, or written with dots
            if name in (key[-1], dotted(key), dotted(key[len(above) :])):
                place = f"under {dotted(key[:-1])}" if key[1:] else "with no indentation"
                return f"{said} Did you mean {key[-1]}, {place}?"
        return f"{said} {nearest_of(name, known)}"


def _faults_of_section(values: dict[str, Any], schema: Schema) -> Iterator[str]:
    """What is wrong with its keys taken together. `rule` is a keyword of ours."""
    for name in schema.get("required", ()):
        if name not in values:
            yield f"has no {name}. Add it. {schema['properties'][name].get('advice', '')}".strip()
    most = schema.get("maxProperties", len(values))
    if not schema.get("minProperties", 0) <= len(values) <= most:
        held = f"{len(values)} entries" if values else "no known key with a value"
        yield f"has {held}. {schema.get('advice', f'Keep at most {most}.')}"
    if "rule" in schema:
        yield from RULES[schema["rule"]](values)


def _unaliased(choices: Iterable[str], of: Schema) -> list[str]:
    """Each choice once, by its own name. `aliases` is a keyword of ours, which editors ignore."""
    return list(dict.fromkeys(of.get("aliases", {}).get(choice, choice) for choice in choices))


def _parts(text: str, of: Schema) -> list[str]:
    """The entries of a list that is written as one string."""
    if "enum" in of:
        return words(text)
    if of.get("format") == "gitignore":
        return split_globs(text)
    return [part.strip() for part in re.split("[\n,]", text)]
