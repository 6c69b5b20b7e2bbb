"""What a post on our own pull request wants. Code decides this, never a model."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import takewhile

from lib.base.quoting import own_words, quotes, sentences
from lib.github.records import Json, Remark, author
from lib.repo.replies import is_for_us, is_only_thanks, says_more_than, turns_before
from lib.repo.repo import Repo
from lib.repo.request import addressees, is_bare_stop
from lib.repo.stops import command_in

_EDITS = (
    "add|adjust|avoid|bump|call|change|clean|convert|correct|cover|delete|document|drop|extract"
    "|fix|format|handle|implement|include|inline|keep|make|move|put|raise|refactor|remove|rename"
    "|reorder|replace|restore|return|revert|reword|rewrite|simplify|sort|split|switch|undo|update"
    "|use|wrap|write|do (?:that|this|it|so)"
)
_LEADS = (
    r"@[\w/-]+(?:\[bot\])?|please|pls|also|and|but|so|then|now|just|nit|maybe|ok|yes|agreed|thanks"
    r"|lgtm|let['\u2019]s|(?:can|could|would|will) (?:you|we)|(?:we|you) (?:should|must|need to)"
    r"|don['\u2019]t|do not"
)
_CHANGE = re.compile(
    rf"[\W_]*(?:(?:{_LEADS})\W+){{0,6}}(?:{_EDITS})\b(?![-(:]|\s+(?:is|was|has|looks|works|me)\b)"
    r"|(?:this|that|it) (?:needs an?|should|must)\b[^?]*\Z",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"[?\uff1f](?!\w+=)|[❓🤔]|^\W*(?:please\W+)?(?:why|what|how|explain|I wonder)\b", re.IGNORECASE
)
_AGREES = re.compile(r"\b(?:yes|yep|agreed?|sure)\b", re.IGNORECASE)
_ASKS_NOTHING = re.compile(r"\b(?:approved?|merged|merging(?: now)?)\b|^/[a-z].*", re.I | re.M)
"""A line that begins with a slash is a command for another bot."""


class Wish(Enum):
    NOTHING = auto()
    """Thanks, or words for somebody else."""
    COMMAND = auto()
    QUESTION = auto()
    CHANGE = auto()
    """It says in so many words what to change."""
    UNCLEAR = auto()
    """Anything else, such as "this is slow", and most of what is not in English."""


def wish_in(remark: Remark, posts: Sequence[Json], repo: Repo) -> Wish:
    """`posts` are the others on the pull request, one of which it may be answering."""
    command = command_in(remark.body, repo)
    if command or is_bare_stop(remark.body):
        return Wish.COMMAND
    said = sentences(remark.body)
    if command is None:
        said = list(takewhile(lambda each: not _turns_to_another(each, repo), said))
    if re.search(r"^ *`{3,}suggestion", own_words(remark.body), re.M):
        return Wish.CHANGE
    if any(map(_CHANGE.match, said)):
        return Wish.CHANGE
    if command == "" and not re.sub(r"@[\w/-]+(?:\[bot\])?|[\s,.:!*_]", "", "".join(said)):
        return Wish.QUESTION  # our name alone asks about what the post quotes
    text = _ASKS_NOTHING.sub("", "\n".join(said))
    is_only_code = not sentences(remark.body) and says_more_than(own_words(remark.body), repo)
    # "Done" asks for nothing, but "agreed" may accept what we have proposed.
    if is_only_thanks(text, repo, on_finding=not _AGREES.search(text)) and not is_only_code:
        return Wish.NOTHING
    if command is None and _answers_another(remark, posts, repo):
        return Wish.NOTHING
    return Wish.QUESTION if any(map(_QUESTION.search, said)) else Wish.UNCLEAR


def count_words(body: str) -> int:
    """An edit makes a post new again only if this grows, so a corrected typo costs nothing."""
    return len(re.findall(r"[\u3040-\u9fff]|[^\W_]+", own_words(body)))


def _turns_to_another(sentence: str, repo: Repo) -> bool:
    """After "Thanks @ann!", the rest may still be for us."""
    spoken_to = addressees(sentence)
    is_thanks = re.search(r"\bthank", sentence, re.I) and is_only_thanks(sentence, repo, False)
    return bool(spoken_to) and not is_for_us(spoken_to, repo) and not is_thanks


def _answers_another(remark: Remark, posts: Sequence[Json], repo: Repo) -> bool:
    """Whether it quotes another trusted person, or follows one in an inline thread."""
    earlier = (item for item in posts if ">" in remark.body and item["id"] != remark.id)
    quoted = [item for item in earlier if quotes(remark.body, item.get("body") or "")]
    for item in quoted or reversed(turns_before(remark, posts)):
        if repo.posts.ours([item]):
            return False
        if author(item) != remark.author:
            return repo.trusts(author(item))
    return False
