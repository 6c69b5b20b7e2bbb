"""What a comment asks of us, if it names us at all. Code decides this, never a model."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from lib.base import commonmark
from lib.base.quoting import sentences, without_mail_history

BARE = ("review", "help", "try a fix", "implement", "stop", "retry", "rerun", "summarize")
"""Commands that take no text: with more after them, they are the first word of a question."""
WITH_TEXT = ("plan", "remember", "change")
_OTHER_NAMES = {
    **dict.fromkeys(("re-review", "rereview", "full review", "resume", "レビュー"), "review"),
    **dict.fromkeys(("summarise", "summary"), "summarize"),
    **dict.fromkeys(("re-run", "re run", "run again", "run it again"), "rerun"),
    "pause": "stop",
}

_UNSPACED = (
    r"\u1100-\u11ff\u3005-\u3007\u3040-\u31ff\u3400-\u9fff\uac00-\ud7ff\uf900-\ufaff"
    r"\uff66-\uffdc\U00020000-\U000323af"
)
"""Chinese, Japanese and Korean letters, which are written right next to a name."""
_LETTER = rf"[^\W_{_UNSPACED}]"
_POLITE = (
    "(?:を?お願い(?:いた)?します|して(?:ください)?|一下|吧|谢谢|謝謝"
    "|해 ?주세요|부탁(?:드립|합)니다)"
)
_OPENERS = {
    *("hi", "hey", "hello", "ok", "okay", "so", "now", "please", "thanks", "cc"),
    *("and", "also", "then", "done", "fixed", "updated", "lgtm", "请", "請", "麻烦"),
}
_CLAUSE_END = r"[.!?,;]\s|[\u3001\u3002\uff01\uff0c\uff1b\uff1f]"
_LEAD = (
    r"(?:さん|님)?[\s,:;.!*_/\u2013\u2014\u3001\uff0c\uff1a-]*"
    r"(?P<asks>(?:can|could|would) you\s+)?(?:(?:please|pls)\b[\s,]*|[请請]\s*)?"
)
_FILLER = (
    rf"(?:[\W_]|{_POLITE}|\b(?:please|pls|again|now|this|that|it|the|pr|pull request|issue"
    r"|thanks|thank you|for me)\b)*"
)
_THE_CHANGE = r"\b(?:my|these|latest|new|changes?|commits?|diff|code|reviews|reviewing)\b"
"""Words for the whole pull request, which do not narrow a review or a summary to a question."""
_THE_JOBS = (
    r"\b(?:all|my|those|these|them|only|just|failed|failing|red|flaky|latest|last|jobs?|runs?"
    r"|checks?|tests?|ci|builds?|deploy(?:ment)?|workflows?|pipeline)\b"
)
"""Words for whatever has failed, which do not narrow a re-run to a question."""
_NEWS = r"[,.!;]\s+(?:I|we)\b[^?]*\Z"  # as in "review again, I pushed a fix"
_STOPS = (
    r"[`*_]*(?:\s*(?:please|now|it|this|the|your|all)\b)*\s*(?:[,:;.!\u2013\u2014-]"
    r"|(?:working|here|until|for now|reviews)\b|(?:reviewing|commenting(?: on)?)"
    r"(?: (?:this|the|my|it|here|pr|pull request|please|for now))* *(?:[,;.!\n]|until\b|\Z))"
)
_BARE_STOP = re.compile(
    r"[`*_]*(?:(?:please|pls|no|ok|wait)[ ,]+){0,3}stop"
    r"(?:[ ,]+(?:please|now|for now|it|this|work|working(?: on (?:this|it))?)){0,3}[`*_]*"
    r"(?:[^\w?\uff1f,;:]*\Z|(?:[,;:]| [\u2013\u2014-]) +(?:I|we|you|it|this|that|the|wrong)\b)",
    re.IGNORECASE,
)
_PULL = (
    r"(?:(?P<address>https?://[^\s/]+/[\w.-]+/[\w.-]+)/(?:pull|issues)/"
    r"|(?P<repo>[\w.-]+/[\w.-]+)#|#|gh-|(?<![\w.]))"
    r"(?P<number>[0-9]{1,9})\b(?(address)(?:[/?#][^\s)>]*)?)"
)
_REASON = r"(?:[,.;:!\u2013\u2014-]\s+(?:it|this|that|the|we|I)|\b(?:because|since))\b[^?]*\Z"
_NOT_SAID = ("code", "pre", "blockquote", "kbd", "tt", "samp")
_TAG = "\ue000"  # for private use, so Markdown gives it no meaning
_HTML = re.compile(
    rf"<!--.*?(?:-->|\Z)|<(?P<end>/?)(?P<element>\w+)[^<>]*>|{_TAG}(?P<place>[0-9]+){_TAG}", re.S
)


@dataclass(frozen=True)
class Request:
    command: str
    """Empty for a question."""
    text: str = ""


def name_pattern(names: Sequence[str]) -> re.Pattern[str]:
    """Matches `@name`, but not within an e-mail address, a longer login or a team's name. It does
    match `_@name_`, which is emphasis. With no names it matches nothing."""
    return _mention_of("|".join(map(re.escape, names)) or "(?!)")


def _mention_of(login: str) -> re.Pattern[str]:
    start = rf"(?:(?<!{_LETTER})(?<![_@/.+=-])|(?<=(?<!\w)_))"
    end = rf"(?!_*{_LETTER}|-|[/.@](?:_|{_LETTER}))"
    return re.compile(rf"{start}@(?:{login})(?:\[bot\])?{end}", re.IGNORECASE)


def read_request(body: str, name: re.Pattern[str], own: Collection[str] = ()) -> Request | None:
    """The first command wins. Without one, any live mention makes the comment a question.

    `own` has the commands of the repository's own agents.
    """
    body = _plain(body)
    mentions = list(_live_mentions(body, name))
    for start, end in mentions:
        if _opens_a_clause(body[:start]) and (
            request := _own_command(body[end:], own) or _command(body[end:])
        ):
            return request
    if not mentions:
        return None
    return Request("" if re.search(r"[^\W_]", name.sub("", body)) else "help")


def is_bare_stop(body: str) -> bool:
    """Whether a sentence is the word `stop`, with a "please" or a reason at most. "Stop the timer
    first" is none, and neither is what follows another person's name."""
    if "stop" not in body.lower():
        return False
    said = takewhile(lambda sentence: not addressees(sentence), sentences(body))
    return any(map(_BARE_STOP.match, said))


def addressees(body: str) -> set[str]:
    """The logins and teams that a comment speaks to, in lower case. One that it only speaks about,
    as in "as @ann said", or copies in with "cc", is not among them."""
    body, found = _plain(body), set()
    for start, end in _live_mentions(body, _mention_of(r"[a-z0-9][a-z0-9_-]*(?:/[a-z0-9_-]+)?")):
        before, after = body[:start], body[end:]
        is_copied = re.search(r"\b(?:cc|fyi)\b(?:[ :,]|@[\w/-]+)*\Z", before, re.IGNORECASE)
        is_asked = re.match(r"[ ,]*[?\uff1f]", after)
        if not is_copied and (_opens_a_clause(before) or is_asked):
            found.add(body[start + 1 : end].lower().removesuffix("[bot]"))
    return found


def pulls_named(text: str, html_url: str) -> set[int | None]:
    """The numbers in the text of a `revert`. None stands for one of another repository than the one
    at `html_url`."""
    here = (None, html_url.lower(), "/".join(html_url.lower().split("/")[-2:]))
    return {
        int(found["number"]) if (found["address"] or found["repo"]) in here else None
        for found in re.finditer(_PULL, text.lower())
    }


def _plain(body: str) -> str:
    return without_mail_history(body).replace(_TAG, "")


def _opens_a_clause(before: str) -> bool:
    """Whether the name that follows is being spoken to, as in "Fixed it. @name review", and not
    spoken about, as in "does @name remember that"."""
    clause = re.split(_CLAUSE_END, before.rpartition("\n")[2])[-1]
    words = re.findall(r"@[\w/-]+|[^\W_]+", clause.lower())
    return all(word in _OPENERS or word.startswith("@") for word in words)


def _own_command(after: str, own: Collection[str]) -> Request | None:
    """Any text may follow it, even a question."""
    word = r"`?(?P<word>(?a:[a-z][a-z0-9-]*))(?!_*[^\W_]|['\u2019./-]\w)[`*_]*[:,]?"
    found = re.match(f"{_LEAD}{word}(?P<text>.*)", after, re.I | re.S) if own else None
    if not found or found["word"].lower() not in own:
        return None
    return Request(found["word"].lower(), found["text"].strip())


def _command(after: str) -> Request | None:
    words = "|".join((*BARE, *WITH_TEXT, "revert", *_OTHER_NAMES)).replace(" ", r"[ \t]+")
    ends = rf"(?:(?={_POLITE}\W*\Z)|(?!_*[^\W_]|['\u2019./-]\w))"
    pattern = rf"{_LEAD}`?(?P<word>(?a:{words})){ends}[`*_]*[:,\uff1a]?(?P<text>.*)"
    if not (found := re.match(pattern, after, re.I | re.S)):
        return None
    command = " ".join(found["word"].lower().split())
    command = _OTHER_NAMES.get(command, command)
    if command == "revert":
        return _revert(after[found.end("word") :])
    line, _, below = found["text"].partition("\n")
    if command == "rerun" and (again := re.match(r" +(?:the +|your +)?review\b", line, re.I)):
        command, line = "review", line[again.end() :]
    if command == "rerun":
        line = re.sub(f"{_THE_JOBS}|{_NEWS}", "", line, flags=re.IGNORECASE)
    if command in ("review", "summarize"):
        line = re.sub(f"{_THE_CHANGE}|{_NEWS}", "", line, flags=re.IGNORECASE)
    if command == "help" and (found["asks"] or re.search(r"\w", below)):
        return None  # help with something, and not the list of commands
    # To stop is the safe reading, so a reason may follow the word.
    explains = command == "stop" and re.match(_STOPS, after[found.end("word") :], re.IGNORECASE)
    if explains or re.fullmatch(_FILLER, line, re.IGNORECASE):
        return Request(command, below.strip())
    if command in WITH_TEXT and not line.rstrip().endswith(("?", "\uff1f")):
        return Request(command, found["text"].strip())
    return None


def _revert(after: str) -> Request | None:
    """Only pull requests and a reason may follow the word. "Revert the second hunk" is no command.
    The text of the request is what names the pull requests."""

    def names_only(line: str) -> bool:
        rest = re.sub(rf"{_PULL}|\b(?:and|suspect|prs|one)\b", " ", line, flags=re.IGNORECASE)
        return bool(re.fullmatch(_FILLER, rest, re.IGNORECASE))

    line, _, below = after.partition("\n")
    line = re.sub(_REASON, "", line, flags=re.IGNORECASE)
    if not names_only(line):
        return None
    listed = takewhile(names_only, below.strip().splitlines())
    return Request("revert", "\n".join([line, *listed]).strip())


def _live_mentions(body: str, name: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The start and end of each mention that is outside quotes and code."""
    ends = {found.start(): found.end() for found in name.finditer(body)}
    tagged = name.sub(lambda found: f"@{_TAG}{found.start()}{_TAG}x", body)
    quoted = 0
    for piece in _HTML.finditer(commonmark.parser().render(tagged)):
        if (piece["element"] or "").lower() in _NOT_SAID:
            quoted = max(0, quoted + (-1 if piece["end"] else 1))
        elif piece["place"] and not quoted and (start := int(piece["place"])) in ends:
            yield start, ends[start]
