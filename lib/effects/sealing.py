"""The one place that makes the text of a post final, before it is stored or leaves."""

import re

from msgspec.structs import replace

from lib.base.conversion import from_plain, to_plain
from lib.base.markdown import defuse, fit
from lib.base.secrets import Secrets
from lib.base.text import one_line
from lib.effects.kinds import (
    AmendPull,
    CheckRun,
    Comment,
    Effect,
    Learn,
    NewIssue,
    Propose,
    Rerun,
    Restate,
    Review,
)
from lib.github.marker import Marker
from lib.memory.lessons import Lesson

_LONGEST_BODY = 65_000  # GitHub's limit is 65,536
_LONGEST_SUMMARY = 65_000  # in bytes, which is how GitHub measures that of a check run
_LONGEST_TITLE = 240
_SKIPS_CI = re.compile(r"\[([^\[\]]*(?:skip|no\s+ci)[^\[\]]*)\]|\*{3}(NO_CI)\*{3}", re.IGNORECASE)
_SEAL = re.compile(r"\n\s*(?:<sub>.*\n\s*)?<!-- tick-agents[^>]*>[ \t]*")


def seal(effect: Effect, secrets: Secrets, signature: str) -> Effect:
    """Make the text final: scrubbed, short enough, signed, and with the marker last."""

    def final(body: str, marker: Marker, signed: bool = False) -> str:
        small_print = [secrets.scrub(signature)] if signed else []
        end = "\n\n".join(["", *small_print, marker.line()])
        return fit(secrets.scrub_markdown(body).strip(), _LONGEST_BODY - len(end)) + end

    match effect:
        case Propose():
            opening = effect.opening and replace(
                effect.opening,
                title=final_title(effect.opening.title, secrets),
                body=final(effect.opening.body, effect.opening.marker),
            )
            otherwise = [seal(each, secrets, signature) for each in effect.otherwise]
            return replace(effect, opening=opening, otherwise=otherwise)
        case AmendPull():
            statement = effect.statement and secrets.scrub_markdown(effect.statement).strip()
            title = commit_title(effect.title, secrets)
            otherwise = [seal(each, secrets, signature) for each in effect.otherwise]
            return replace(effect, title=title, statement=statement, otherwise=otherwise)
        case Rerun():
            otherwise = [seal(each, secrets, signature) for each in effect.otherwise]
            return replace(effect, otherwise=otherwise)
        case NewIssue():
            return replace(
                effect,
                title=final_title(effect.title, secrets),
                body=final(effect.body, effect.marker, effect.is_report),
                notice=secrets.scrub(effect.notice),
            )
        case Comment():
            body = final(effect.body, effect.marker, effect.is_report)
            return replace(effect, body=body, notice=secrets.scrub(effect.notice))
        case Restate():
            text = secrets.scrub_markdown(effect.text).strip()
            return replace(effect, text=text, notice=secrets.scrub(effect.notice))
        case CheckRun():
            return replace(
                effect,
                name=one_line(secrets.scrub(effect.name), _LONGEST_TITLE),
                title=final_title(effect.title, secrets),
                summary=_fit_bytes(secrets.scrub_markdown(effect.summary).strip()),
                url=effect.url if secrets.scrub(effect.url) == effect.url else "",
            )
        case Learn():
            return Learn(from_plain(secrets.scrub_data(to_plain(effect.lesson)), Lesson))
        case Review():
            return replace(
                effect,
                body=final(effect.body, effect.marker),
                body_alone=final(effect.body_alone, effect.marker),
                comments=[replace(c, body=final(c.body, c.marker)) for c in effect.comments],
            )
    return effect


def unsealed(body: str) -> str:
    """A post's words, without its signature and marker."""
    return _SEAL.sub("\n", body).rstrip()


def final_title(text: str, secrets: Secrets) -> str:
    return one_line(defuse(one_line(secrets.scrub(text), 1000)), _LONGEST_TITLE)


def commit_title(text: str, secrets: Secrets) -> str:
    """A final title that cannot keep CI from running. A pull request needs one too, because a
    squash merge makes its title the commit's."""
    return _SKIPS_CI.sub(r"(\1\2)", final_title(text, secrets))


def filled(body: str, placeholder: str, text: str) -> str:
    """Replace a placeholder that our template wrote. Templates put theirs before any code fence, so
    text in a quote that merely looks like one stays as it is."""
    start, fence, rest = body.partition("\n```")
    return start.replace(placeholder, text, 1) + fence + rest


def _fit_bytes(summary: str) -> str:
    while (size := len(summary.encode(errors="replace"))) > _LONGEST_SUMMARY:
        summary = fit(summary, len(summary) * _LONGEST_SUMMARY // size)
    return summary
