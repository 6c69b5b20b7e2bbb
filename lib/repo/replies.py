"""What a comment replies to, and whether it wants anything."""

import re
from collections.abc import Iterable, Sequence

from lib.base.quoting import own_words, quotes
from lib.github.records import Json, Remark, author, inline_root
from lib.repo.repo import Repo
from lib.repo.request import addressees

_LINK = re.compile(r"#(?:discussion_r|r|issuecomment-|pullrequestreview-)[0-9]+")
_DOUBT = re.compile(r"[?\uff1f](?!\w+=)|[❓🤔👎]|:(?:-1|thumbsdown):")


def says_more_than(text: str, repo: Repo, *rule_files: str) -> bool:
    """Whether any word is left once the phrases in these rule files are taken out."""
    for name in rule_files if text else ():
        for phrase in repo.rules.patterns(name):
            text = phrase.sub(" ", text)
    return any(map(str.isalnum, text))


def is_only_thanks(body: str, repo: Repo, on_finding: bool) -> bool:
    """Under a finding, words such as "done" want no answer either. Elsewhere, "yes" may answer a
    question of ours."""
    words = own_words(body)
    files = ["pleasantries.txt", *["acknowledgements.txt"] * on_finding]
    return not _DOUBT.search(words) and not says_more_than(words, repo, *files)


def turns_before(remark: Remark, posts: Iterable[Json]) -> list[Json]:
    """The earlier posts of an inline comment's thread, oldest first."""
    root = remark.inline_root
    earlier = (item for item in posts if root and inline_root(item) == root)
    return sorted((item for item in earlier if item["id"] < remark.id), key=lambda item: item["id"])


def pointed_at(remark: Remark, posts: Sequence[Json]) -> list[Json]:
    """The posts that a remark points at: the first of its inline thread, and any that it links to.

    One that was edited afterwards is left out, since the person has not seen what it says now.
    """
    # The "Files changed" tab links to an inline comment with #r1, and the API with #discussion_r1.
    links = {link.replace("#r", "#discussion_r") for link in _LINK.findall(remark.body)}
    return [
        item
        for item in posts
        if (remark.inline_root and inline_root(item) == item["id"] == remark.inline_root)
        or f"#{item['html_url'].partition('#')[2]}" in links
        if Remark.read(item).updated_at <= remark.updated_at
    ]


def answered_by(remark: Remark, posts: Sequence[Json]) -> list[Json]:
    """Every post that a remark may be answering: it points at it, quotes it, or follows it in an
    inline thread."""
    quoted = [
        item for item in posts if ">" in remark.body and quotes(remark.body, item["body"] or "")
    ]
    return [*pointed_at(remark, posts), *turns_before(remark, posts), *quoted]


def is_for_us(spoken_to: set[str], repo: Repo) -> bool:
    names = (repo.login, *repo.mention_names)
    return any(name.lower().removesuffix("[bot]") in spoken_to for name in names)


def is_for_someone_else(reply: Remark, before: Sequence[Json], repo: Repo) -> bool:
    """Whether a reply in an inline thread addresses another person, or answers their turn.

    A quote says whose turn it answers. Without one, it goes on from the post before it.
    """
    if spoken_to := addressees(reply.body):
        return not is_for_us(spoken_to, repo)
    quoted = [item for item in before if quotes(reply.body, item["body"])]
    *earlier, answered = before[: before.index(quoted[0]) + 1] if quoted else before
    if repo.posts.ours([answered]):
        return False
    if author(answered).lower() != reply.author.lower() or not earlier:
        return True
    return is_for_someone_else(Remark.read(answered), earlier, repo)
