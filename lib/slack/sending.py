"""Send messages to Slack through the outbox, so that one which fails is sent later."""

import threading
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from lib.base.clock import now, parse_time
from lib.base.errors import Failure, as_failure
from lib.base.log import Log
from lib.config.settings import Settings
from lib.memory.outbox import Letter, Outbox
from lib.slack.api import Api, Refused
from lib.slack.channel import Channel
from lib.slack.records import LONGEST_DELAY, Message

_PATIENCE = 30
"""The seconds that the end of a run waits if Slack asks it to. It takes about a post a second."""
_sending = threading.Lock()


class Sender:
    def __init__(self, settings: Settings, outbox: Outbox, log: Log) -> None:
        assert settings.slack
        self._settings, self._outbox, self._log = settings, outbox, log
        self._address = f"slack {settings.slack.channel}"

    def keep(self, messages: Iterable[Message]) -> None:
        """It does no harm to keep a message again that was sent already."""
        for message in messages:
            if now() - (time := parse_time(message.time)) < LONGEST_DELAY:
                text = self._log.secrets.scrub(message.text)
                stored = msgspec.json.encode(msgspec.structs.replace(message, text=text))
                self._outbox.put(self._address, stored.decode(), time)

    def send_at_once(self, repo: str) -> None:
        """Try one repository's messages without waiting. `send_all` reports what goes wrong."""
        if _sending.acquire(blocking=False):
            try:
                with suppress(Exception):
                    self._send(repo.lower(), Api(self._settings))
            finally:
                _sending.release()

    def send_all(self) -> None:
        """A failure is only logged, since no work depends on Slack."""
        with _sending:
            try:
                if repos := dict.fromkeys(m.repo.lower() for _, m in self._waiting()):
                    api = Api(self._settings, _PATIENCE)
                    for repo in repos:
                        self._send(repo, api)
            except Exception as error:  # noqa: BLE001
                self._warn(as_failure(error))

    def _send(self, repo: str, api: Api) -> None:
        """A message leaves the outbox only when Slack shows it. The lock keeps another run from
        posting between our look and our post."""
        with self._outbox.lock(f"{self._address} {repo}") as held:
            channel, stuck = Channel(api), set[str]()
            for letter, message in self._waiting() if held else ():
                if message.repo.lower() == repo and message.thread not in stuck:
                    try:
                        channel.say_once(message)
                        self._outbox.remove(self._address, letter)
                    except Refused as refusal:  # the other threads go on, after a new look
                        self._warn(refusal)
                        channel = Channel(api)
                        stuck.add(message.thread)

    def _waiting(self) -> list[tuple[Letter, Message]]:
        letters = self._outbox.waiting(self._address)
        return [(each, msgspec.json.decode(each.message, type=Message)) for each in letters]

    def _warn(self, failure: Failure) -> None:
        self._log.warn(f"a message for Slack waits for a later run. {failure}")
