"""Tell whether a file parses. Nothing is run, fetched or expanded, and sizes are limited."""

import ast
import configparser
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any
from xml.parsers import expat

import graphql
import jinja2
import yaml

BROKEN = 1 << 30
_MOST_CHARACTERS = 500_000
_MOST_CHARACTERS_OF_JSON = 5_000_000  # a notebook holds its pictures
_DEEPEST = 100
_PYTHON_SCRIPT = re.compile(r"#!.{0,80}\bpython")
_MAGIC = re.compile(r"(?m)^([ \t]*)[%!].*")
_JSON_COMMENT = re.compile(r'("(?:\\.|[^"\\])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\])*+"?)|,(?=\s*+[\]}])', re.S)
_SYNTAX_ERRORS = (
    *(SyntaxError, ValueError, LookupError, configparser.Error, expat.ExpatError),
    *(graphql.GraphQLError, jinja2.TemplateSyntaxError, yaml.YAMLError),
)


class TooCostly(Exception):
    """Parsing the file could take too much time or memory."""


def faults(path: PurePosixPath, text: str) -> int | None:
    """Return BROKEN if the file does not parse, and None if we have no parser for it.

    Otherwise count the faults that a parser lets pass: keys that occur twice, and a notebook's
    cells that are not Python.
    """
    parser = _python if _PYTHON_SCRIPT.match(text) else _PARSERS.get(path.suffix)
    return _run(parser, text) if parser else None


def _run(parser: Callable[[str], int], text: str) -> int:
    is_json = parser in (_json_with_comments, _notebook)
    if len(text) > (_MOST_CHARACTERS_OF_JSON if is_json else _MOST_CHARACTERS):
        raise TooCostly
    try:
        return parser(text)
    except (RecursionError, MemoryError):
        raise TooCostly from None
    except _SYNTAX_ERRORS:
        return BROKEN


def _python(text: str, flags: int = 0) -> int:
    # Unlike ast.parse, compile also refuses a `return` outside a function.
    with warnings.catch_warnings(action="ignore"):
        compile(text, "<suggestion>", "exec", flags, dont_inherit=True)
    return 0


def _json(text: str) -> int:
    twice = 0

    def count(pairs: list[tuple[str, Any]]) -> None:
        nonlocal twice
        twice += len(pairs) - len(dict(pairs))

    json.loads(text, object_pairs_hook=count, parse_constant=int)  # int refuses NaN and Infinity
    return twice


def _json_with_comments(text: str) -> int:
    """Files such as tsconfig.json may have comments and last commas. Each kind counts as one fault,
    so that a file without them cannot gain them."""
    try:
        return _json(text)
    except ValueError:
        without_comments = _JSON_COMMENT.sub(r"\1", text)
        plain = _LAST_COMMA.sub(r"\1", without_comments)
        return _json(plain) + (without_comments != text) + (plain != without_comments)


def _json_lines(text: str) -> int:
    return sum(_json(line) for line in text.split("\n") if line.strip())


def _notebook(text: str) -> int:
    book = json.loads(text)
    try:
        cells = ["".join(cell["source"]) for cell in book["cells"] if cell["cell_type"] == "code"]
        language = book.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    except (TypeError, AttributeError):
        return BROKEN
    if language != "python":
        return 0
    if sum(map(len, cells)) > _MOST_CHARACTERS:
        raise TooCostly
    return sum(_run(_cell, cell) == BROKEN for cell in cells if not cell.startswith("%%"))


def _cell(text: str) -> int:
    return _python(_MAGIC.sub(r"\1pass", text), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def _toml(text: str) -> int:
    # tomllib's memory grows with the square of the number of parts in a key.
    keys = (line if "=" not in line else line.rpartition("=")[0] for line in text.split("\n"))
    if any(key.count(".") > _DEEPEST for key in keys):
        raise TooCostly
    tomllib.loads(text)
    return 0


def _yaml(text: str) -> int:
    """We read only the events, so no alias is expanded and no tag is acted on."""
    twice, anchors = 0, set[str | None]()
    children: list[list[str | None]] = [[]]
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
            return BROKEN
        if isinstance(event, yaml.NodeEvent):
            anchors.add(event.anchor)
            children[-1].append(event.value if isinstance(event, yaml.ScalarEvent) else None)
        if isinstance(event, yaml.CollectionStartEvent):
            children.append([])
            if len(children) > _DEEPEST:
                raise TooCostly
        elif isinstance(event, yaml.CollectionEndEvent):
            keys = [key for key in children.pop()[::2] if key not in (None, "<<")]
            if isinstance(event, yaml.MappingEndEvent):
                twice += len(keys) - len(set(keys))
    return twice


def _xml(text: str) -> int:
    parser = expat.ParserCreate()
    parser.DefaultHandler = lambda data: None  # with this handler, expat expands no entity in text
    parser.Parse(text, True)
    return 0


def _ini(text: str) -> int:
    if re.search(r"[^\S\n]{500}", text):  # configparser is slow on a long run of spaces
        raise TooCostly
    configparser.RawConfigParser().read_string(text)
    return 0


def _graphql(text: str) -> int:
    graphql.parse(text, no_location=True)
    return 0


def _jinja(text: str) -> int:
    jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]).parse(text)
    return 0


_PARSERS: dict[str, Callable[[str], int]] = {
    suffix: parser
    for parser, suffixes in (
        (_python, ".py .pyi .pyw"),
        (_json_with_comments, ".json .jsonc .geojson .webmanifest"),
        (_json_lines, ".jsonl .ndjson"),
        (_notebook, ".ipynb"),
        (_toml, ".toml"),
        (_yaml, ".yml .yaml .cff"),
        (_xml, ".xml .svg .xsd .xsl .xslt .xhtml .xaml .plist .resx .csproj .props .targets"),
        (_ini, ".ini .cfg"),
        (_graphql, ".graphql .graphqls .gql"),
        (_jinja, ".j2 .jinja .jinja2"),
    )
    for suffix in suffixes.split()
}
