"""Our threads in the channel. Slack is the record of what was said there: each message of ours has
its id in its metadata."""

from collections.abc import Iterator
from datetime import timedelta
from html import escape

from lib.base.clock import now
from lib.slack.api import Api, Json
from lib.slack.records import Message

_THREAD_LASTS = timedelta(days=30)
"""We read the channel back this far. News of an older thread starts a new one."""
_EVENT = "tick_agents_message"


class Channel:
    """It reads each thing once, so make a new one after taking a lock."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._unread = api.history((now() - _THREAD_LASTS).timestamp())
        self._starts: list[Json] = []
        self._said: dict[str, set[str]] = {}

    def starts(self) -> Iterator[Json]:
        """The first message of each of our threads, newest first."""
        yield from self._starts.copy()
        for item in self._unread:
            if item.get("thread_ts", item["ts"]) == item["ts"] and self.label_of(item):
                self._starts.append(item)
                yield item

    def label_of(self, item: Json) -> dict[str, str]:
        """What we attached to a message. Empty unless our own bot wrote it."""
        metadata, bot = item.get("metadata") or {}, self.api.bot
        is_ours = item.get("bot_id") == bot.id or item.get("user") == bot.user
        if not is_ours or metadata.get("event_type") != _EVENT:
            return {}
        return dict(metadata.get("event_payload") or {})

    def ids_in(self, items: list[Json]) -> set[str]:
        return {label["id"] for item in items if (label := self.label_of(item))}

    def say_once(self, message: Message) -> None:
        label = {"id": message.id, "thread": message.thread}
        label |= {"repo": message.repo.lower(), "login": message.login.lower()}
        start = next((each for each in self.starts() if self._is_for(each, label)), None)
        if start and message.id in self._said_in(start):
            return
        metadata = {"event_type": _EVENT, "event_payload": label}
        place = {"thread_ts": start["ts"], "reply_broadcast": message.in_channel} if start else {}
        text = escape(message.text, quote=False)
        text += f" <{escape(message.link, quote=False)}>" if message.link else ""
        ts = self.api.post(
            text=text,
            # Without `verbatim`, Slack would make links and mentions of plain words.
            blocks=[
                {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
            ],
            metadata=metadata,
            unfurl_links=False,
            unfurl_media=False,
            **place,
        )
        if not start:
            start = {"ts": ts, "bot_id": self.api.bot.id, "metadata": metadata}
            self._starts.insert(0, start)
        self._said_in(start).add(message.id)

    def _is_for(self, start: Json, label: dict[str, str]) -> bool:
        found = self.label_of(start)
        return all(found.get(key, "") == label[key] for key in ("repo", "thread"))

    def _said_in(self, start: Json) -> set[str]:
        if (ts := start["ts"]) not in self._said:
            replies = self.api.replies(ts) if start.get("reply_count") else []
            self._said[ts] = self.ids_in([start, *replies])
        return self._said[ts]
