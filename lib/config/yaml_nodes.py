"""From the bytes of a YAML file to its nodes, which know their lines. Mistakes come with a fix."""

import re

import yaml

MOST_BYTES = 64_000
_QUOTE = 'Put the value in quotes, like "*.lock" or "renovate[bot]".'
_NEEDS_QUOTES = re.compile(r"(^|[-:,\[{])\s*[*@!%`]|\w\[bot\]")


class Mistake(Exception):
    """Something that keeps the file from being understood. Lines count from 1."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def is_empty(node: yaml.Node) -> bool:
    """A key with no value, or with `null` or `~`."""
    return node.tag == "tag:yaml.org,2002:null"


def comment_after(node: yaml.ScalarNode) -> str:
    """The start of a comment that ends a value with no quotes, where it may be meant as text."""
    end = node.end_mark
    rest = (end.buffer or "")[end.pointer : end.pointer + 80].lstrip(" ")
    return rest if rest.startswith("#") and not node.style else ""


def compose(content: bytes) -> yaml.Node | None:
    """None for a file with nothing but comments. No node is turned into an object here."""
    if len(content) > MOST_BYTES:
        line = content.count(b"\n", 0, MOST_BYTES) + 1
        raise Mistake(line, f"the file passes its limit of {MOST_BYTES:,} bytes. Shorten it.")
    if b"\0" in content:
        raise Mistake(1, "the file is not UTF-8 text (UTF-16, perhaps). Save it as UTF-8.")
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    # YAML takes a no-break space, as pasted from a web page, for a letter and not for indentation.
    text = re.sub(r"(?m)[ \t]+$", "", text.replace("\xa0", " "))
    try:
        documents = [n for n in yaml.compose_all(text, yaml.SafeLoader) if not is_empty(n)]
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Mistake(line, "there is a control character. Remove it.") from None
    except RecursionError:
        raise Mistake(1, "the values are nested too deeply. Remove some levels.") from None
    except (ValueError, OverflowError):  # PyYAML's answer to an escape such as \U99999999
        line = text.count("\n", 0, max(text.find("\\U"), 0)) + 1
        raise Mistake(line, "an escape is not valid. Use single quotes.") from None
    if len(documents) > 1:
        raise Mistake(line_of(documents[1]), "a second document starts. Remove the --- above it.")
    return documents[0] if documents else None


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str) -> Mistake:
    lines, problem = text.split("\n"), error.problem or ""
    mark = error.problem_mark
    is_unclosed = re.search("flow|quoted scalar|simple key", error.context or "")
    if is_unclosed and error.context_mark and not _needs_quotes(lines, mark):
        mark = error.context_mark  # YAML notices only further down
    number = min(mark.line, len(lines) - 1) if mark else 0
    line = lines[number]
    if re.match(r"<{7}|={7}|>{7}", line):
        fix = "Resolve the merge conflict."
    elif line.startswith("```"):
        fix = "Remove the ``` lines, which belong to Markdown."
    elif "\\t" in problem:
        fix = "Use spaces in place of tabs."
    elif "escape" in problem:
        fix = "Use single quotes around a value with a backslash."
    elif _needs_quotes(lines, mark):
        fix = _QUOTE
    elif error.context == "while scanning a simple key":
        fix = "Write it as key: value, with a space after the colon."
    elif is_unclosed:
        fix = "Close the bracket or quote that opens here, and put commas between entries."
    elif "mapping values" in problem:
        fix = (
            "Put a value that holds a colon in quotes. Otherwise check this line's indentation, "
            "and that the key above has its colon and a space."
        )
    else:
        fix = "Indent it like the keys or entries that it belongs with."
    return Mistake(number + 1, f"this is not valid YAML ({problem}). {fix}")


def _needs_quotes(lines: list[str], mark: yaml.Mark | None) -> bool:
    line = "".join(lines[mark.line : mark.line + 1]) if mark else ""
    return bool(_NEEDS_QUOTES.search(re.sub(r"\"[^\"]*\"|'[^']*'", "quoted", line)))
