"""Fill in the repository's pull request template. It is text, and is never run as a template."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from lib.base import commonmark
from lib.base.markdown import BREAK, defuse, prose
from lib.base.secrets import Secrets
from lib.task.task import Task

_TICK = re.compile(r"(?m)^([ \t>]*(?:(?:[-*+]|[0-9]+[.)])[ \t]*)*)\[[xX]\]")
_EMPTY_BOX = re.compile(r"(?m)^([ \t]*[-*+] +)\[ \](.*)")
_TICKED_LINE = re.compile(r"(?m)^\W*(?:[0-9]+\W+)?(?:\[[xX]\]|[☑✅✔✓☒]).*")
_BOLD_LINE = re.compile(r"(\*\*|__)[^\n]+\1:?")
_STARTS_WITH_A_REFERENCE = re.compile(r"\W*(?:(?:[\w.-]+/[\w.-]+)?\\?#|gh-|https?:)", re.IGNORECASE)
_FOR_THE_SUMMARY = re.compile(
    r"descri|summary|overview|resumo|what (does|did|this|chang)|^what$|^(proposed )?changes"
)
_OF_TESTS = re.compile(r"\btest|\bverif|\bvalida|\bqa\b")
_FOR_A_PERSON = re.compile(r"check ?list|screenshot|licen[sc]e|\bcla\b|\bdco\b|agree|sign.?off")
_OF_THE_TYPE = re.compile(r"\b(types?|kinds?|tipos?|category)\b")


@dataclass(frozen=True)
class _Section:
    name: str
    heading: str
    text: str


def takes_summary(template: str) -> bool:
    return bool(_summary_section([*_sections(template)]))


def filled_in(
    template: str, answers: Mapping[str, str], summary: str, has_statement: bool, task: Task
) -> str:
    """What follows our own words in a description: the template with each answer under its heading,
    and `summary` under the one that asks for a description.

    All the template's own text stays. A ticked box is a claim, so we tick only the type of change,
    and only code says what was tested.
    """
    if not template:
        return ""
    sections, secrets = [*_sections(template)], task.secrets
    given = {_name(heading): text for heading, text in answers.items()}
    summary_section, parts = _summary_section(sections), ["", "---"]
    for section in sections:
        said = given.pop(section.name, "") if section.name else ""
        text = _inert(section.text, secrets)
        if section is summary_section:
            answer = prose(secrets.scrub(summary))
        elif _FOR_A_PERSON.search(section.name):
            answer = ""
        elif _OF_TESTS.search(section.name):
            answer = task.render("_tested.md", has_statement=has_statement)
        elif _OF_THE_TYPE.search(section.name) and _EMPTY_BOX.search(text):
            answer, text = "", _ticked(text, said)
        else:
            answer = prose(secrets.scrub(_TICKED_LINE.sub("", said)))
        if _STARTS_WITH_A_REFERENCE.match(answer):  # the heading may end in "Fixes"
            answer = BREAK + answer
        parts += filter(None, (_inert(section.heading, secrets), answer, text))
    return _closed("\n\n".join(parts))


def _ticked(text: str, said: str) -> str:
    """Tick each box whose words start with a line of what the model said."""
    chosen = [f"{name} " for line in said.splitlines() if (name := _name(_TICK.sub("", line)))]

    def tick(box: re.Match[str]) -> str:
        is_chosen = f"{_name(box[2])} ".startswith(tuple(chosen))
        return f"{box[1]}[x]{box[2]}" if is_chosen else box[0]

    return _EMPTY_BOX.sub(tick, text)


def _sections(template: str) -> Iterator[_Section]:
    """The first has no heading. A paragraph that is one bold line counts as a heading."""
    lines, blocks = template.split("\n"), commonmark.parser().disable("inline").parse(template)
    name, start, end = "", 0, 0
    for block, inside in pairwise(blocks):
        is_bold = block.type == "paragraph_open" and _BOLD_LINE.fullmatch(inside.content)
        if block.map and block.level == 0 and (block.type == "heading_open" or is_bold):
            yield _Section(name, "\n".join(lines[start:end]), "\n".join(lines[end : block.map[0]]))
            name, (start, end) = _name(inside.content), block.map
    yield _Section(name, "\n".join(lines[start:end]), "\n".join(lines[end:]))


def _name(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", heading.lower()))


def _summary_section(sections: list[_Section]) -> _Section | None:
    others = (_OF_TESTS, _OF_THE_TYPE, _FOR_A_PERSON)
    free = (each for each in sections if not any(kind.search(each.name) for kind in others))
    return next((each for each in free if _FOR_THE_SUMMARY.search(each.name)), None)


def _inert(text: str, secrets: Secrets) -> str:
    """The template's text ticks no box, closes no issue, calls nobody and holds no marker."""
    text = defuse(_TICK.sub(r"\1[ ]", secrets.scrub(text)))
    return text.replace("tick-agents:", f"tick-agents{BREAK}:").strip("\n")


def _closed(text: str) -> str:
    """End what the template left open, such as a fence, so that it cannot swallow our marker."""
    last = commonmark.parser().disable("inline").parse(f"{text}\n\n<!---->")[-1]
    if last.type == "fence":
        text += f"\n{last.markup}"
    elif last.content.lstrip().startswith("<!--") and last.content.strip() != "<!---->":
        text += "\n-->"
    tokens = (t for block in commonmark.parser().parse(text) for t in block.children or [block])
    html = " ".join(each.content.lower() for each in tokens if each.type.startswith("html_"))
    for tag in ("code", "pre", "blockquote", "details"):
        left_open = len(re.findall(rf"<{tag}\b", html)) - html.count(f"</{tag}")
        text += f"\n\n</{tag}>" * left_open
    return text
