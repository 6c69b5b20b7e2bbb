"""A post carries its messages for Slack in its marker. So the write that makes the news also
records it, and a run with no memory can send what an earlier one did not."""

import msgspec

from lib.base.clock import now, parse_time
from lib.base.conversion import from_plain
from lib.github.marker import carried_in, read_marker, with_marker
from lib.github.records import Json, author
from lib.slack.records import LONGEST_DELAY, Message

LONGEST_BODY = 65_536


def carrying(body: str, old_body: str, new: Message | None) -> str:
    """The body of a post, with the new message and those that it had before this edit."""
    kept = _read(old_body)
    kept += [new] if new and new.id not in {each.id for each in kept} else []
    while kept and (marker := read_marker(body)):
        if len(whole := with_marker(body, marker, msgspec.to_builtins(kept))) <= LONGEST_BODY:
            return whole
        del kept[0]
    return body


def messages_of(post: Json, repo: str, new: Message | None = None) -> list[Message]:
    """The caller checks that the post is ours. `new` counts even if the post had no room for it."""
    by_id = {each.id: each for each in (new, *_read(post.get("body") or "")) if each}
    return [
        msgspec.structs.replace(
            each, link=each.link or post["html_url"], repo=repo, login=author(post)
        )
        for each in by_id.values()
    ]


def _read(body: str) -> list[Message]:
    try:
        messages = from_plain(carried_in(body), list[Message])
        return [each for each in messages if now() - parse_time(each.time) < LONGEST_DELAY]
    except (msgspec.ValidationError, ValueError):  # a person has mangled our marker
        return []
