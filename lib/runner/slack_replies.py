"""Read what members have said to us in Slack, once in a run for all its repositories."""

import re
from collections.abc import Collection, Iterator
from html import unescape

from lib.base.clock import now
from lib.base.errors import as_failure
from lib.base.log import Log
from lib.config.settings import Settings
from lib.memory.connect import MemoryConnection
from lib.memory.drafts import Drafts
from lib.memory.outbox import Outbox
from lib.repo.request import name_pattern, read_request
from lib.slack.api import Api, Json, Refused
from lib.slack.channel import Channel
from lib.slack.records import LONGEST_DELAY, WORKED_ISSUE, Command, Message, answer_id, time_of
from lib.slack.sending import Sender

_COMMANDS = ("stop", "retry")
_WRITTEN = (None, "thread_broadcast", "file_share")
"""The subtypes of a message that a member has typed."""
_HELP = "Here I take only `stop` and `retry`. For anything else, write to me on GitHub."
_ELSEWHERE = "Nothing was done: commands work only in the thread of an issue that I work on."
_NOT_ALLOWED = (
    "Nothing was done: you may not give me commands, since `SLACK_ALLOW` does not list you."
)


class Replies:
    def __init__(self, settings: Settings, memory: MemoryConnection, log: Log) -> None:
        assert settings.slack
        self._settings, self._allow, self._log = settings, settings.slack.allow, log
        self._memory, self._sender = memory, Sender(settings, Outbox(memory), log)
        self.threads: dict[str, set[str]] | None = None
        """For each repository, the names of its threads, once `commands` has read them all."""

    def commands(self, repos: Collection[str]) -> list[Command]:
        """The commands that wait in the threads of these repositories. Whatever else is said to us
        gets its answer put in the outbox."""
        found, ours = list[Command](), {name.lower() for name in repos}
        threads: dict[str, set[str]] = {}
        try:
            channel = Channel(Api(self._settings))
            for start in channel.starts():
                if (label := channel.label_of(start)).get("repo") in ours:
                    threads.setdefault(label["repo"], set()).add(label["thread"])
                    try:
                        found += self._in_thread(start, channel)
                    except Refused as refusal:
                        self._log.warn(f"a thread in Slack was not read. {refusal}")
            self.threads = threads
        except Exception as error:  # noqa: BLE001 - no work depends on Slack
            self._log.warn(f"the replies in Slack wait for a later run. {as_failure(error)}")
        return found

    def _in_thread(self, start: Json, channel: Channel) -> Iterator[Command]:
        label, bot = channel.label_of(start), channel.api.bot
        drafts, name = Drafts(self._memory, label["repo"]), f"slack thread {start['ts']}"
        seen = {"latest_reply": start.get("latest_reply")}
        if not _is_recent(seen["latest_reply"]) or start.get("reply_users") == [bot.user]:
            return
        if drafts.read(name) == seen:
            return
        items = channel.api.replies(start["ts"])
        answered = channel.ids_in(items)
        said = [
            (item, word)
            for item in items
            if not item.get("bot_id") and item.get("subtype") in _WRITTEN and _is_recent(item["ts"])
            if (word := _word_in(item.get("text", ""), bot.user)) is not None
            if answer_id(item["ts"]) not in answered
        ]
        if not said:
            drafts.keep(name, seen)
        for place, (item, word) in enumerate(said):
            if why_not := self._why_not(word, item.get("user", ""), label["thread"]):
                answer = (answer_id(item["ts"]), label["thread"], why_not, now().isoformat())
                self._sender.keep([Message(*answer, repo=label["repo"])])
                continue
            number = _worked_issue(label)
            later = (each for each, its_word in said[place + 1 :] if its_word == "stop")
            is_overtaken = any(each.get("user") in self._allow for each in later)
            repo, login = label["repo"], label.get("login", "")
            yield Command(word, item["user"], item["ts"], repo, number, login, is_overtaken)

    def _why_not(self, word: str, member: str, thread: str) -> str:
        if word not in _COMMANDS:
            return _HELP
        if member not in self._allow:
            return _NOT_ALLOWED
        return "" if thread.startswith(WORKED_ISSUE) else _ELSEWHERE


def _worked_issue(label: dict[str, str]) -> int:
    """0 for any other kind of thread."""
    thread = label["thread"]
    return int(thread.removeprefix(WORKED_ISSUE)) if thread.startswith(WORKED_ISSUE) else 0


def _is_recent(ts: str | None) -> bool:
    return ts is not None and now() - time_of(ts) < LONGEST_DELAY


def _word_in(text: str, bot: str) -> str | None:
    """The command, read as one on GitHub is. None if the message is not for us. Without our name,
    only the word alone counts."""
    if bare := re.fullmatch(r"[\s`*_]*(stop|retry)[\s`*_.!]*", text, re.IGNORECASE):
        return bare[1].lower()
    text = unescape(re.sub(r"<@(\w+)(?:\|[^>]*)?>", r"@\1", text))
    text = re.sub(r"(?m)^(>.*)$", r"\1\n", text)  # in Slack a quote ends with its line
    request = read_request(text, name_pattern([bot]))
    return request.command if request else None
