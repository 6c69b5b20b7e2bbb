"""go.mod and go.work, which choose versions, and go.sum, which holds their hashes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lib.pulls.versions.pins import LOCAL, Pin

# From version 2 on, a module's path ends in its major version.
_MAJOR = re.compile(r"[/.]v\d+$")
_DIRECTIVES = ("module", "go", "use", "require")


def read_mod(text: str) -> Iterator[Pin]:
    lines = list(_directives(text))
    if not any(verb in _DIRECTIVES for verb, _, _ in lines):
        raise ValueError
    required, replacements = [], {}
    for verb, words, comment in lines:
        if verb in ("go", "toolchain"):
            yield Pin(verb, words[0].removeprefix("go"))
        elif verb == "require":
            path, version = words
            users = frozenset([] if "indirect" in comment else [path])
            required.append(Pin(path, version, users=users))
        elif verb == "replace":
            arrow = words.index("=>")
            replacements[tuple(words[:arrow])] = words[arrow + 1 :]
    paths = {pin.name for pin in required}
    required += [Pin(old[0], "".join(old[1:])) for old in replacements if old[0] not in paths]
    for pin in required:
        if new := replacements.get((pin.name, pin.version)) or replacements.get((pin.name,)):
            source = "" if new[0] == pin.name else new[0]
            # A folder has no version. It is not LOCAL, since it may lie outside the repository.
            pin = replace(pin, version=new[1] if new[1:] else f"{LOCAL} folder", source=source)
        yield replace(pin, name=_MAJOR.sub("", pin.name))


def _directives(text: str) -> Iterator[tuple[str, list[str], str]]:
    """The verb, the words and the comment of each line, whether or not it is in a block."""
    block = ""
    for match in re.finditer(r"(?m)^.+", text):
        line, _, comment = match[0].partition("//")
        words = [word.strip('"`') for word in re.findall(r"[()]|[^\s()]+", line)]
        if words[-1:] == [")"]:
            block = ""
        elif words[1:] == ["("]:
            block = words[0]
        elif words:
            yield (block, words, comment) if block else (words[0], words[1:], comment)


def read_sum(text: str) -> Iterator[Pin]:
    for match in re.finditer(r"\S.*", text):
        path, version, digest = match[0].split()
        version, _, file = version.partition("/")
        algorithm, digest = digest.split(":")
        yield Pin(path, version, hashes={f"{file} {algorithm}": digest})
