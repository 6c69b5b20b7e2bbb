"""Tell a Slack or Discord channel of a change of state."""

import re
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

import requests

from lib.base.clock import now, today
from lib.base.log import Log
from lib.base.markdown import BREAK, defuse
from lib.base.stopping import sleep
from lib.base.text import one_line
from lib.base.tls import new_session
from lib.config.settings import Settings
from lib.memory.outbox import Outbox
from lib.slack.records import Message, message_id
from lib.slack.sending import Sender

_TIMEOUT = 5
_LONGEST = 1000
_LONGEST_QUOTE = 300
_TRIES = 3
_LONGEST_PAUSE = 10
_REST = 60
_LONGEST_REST = 900  # Discord has been known to give Retry-After in milliseconds
_resting_until: dict[str, float] = {}
"""A webhook that hangs or throttles us is left alone for a while, so that it costs one wait."""


def quoted(text: str) -> str:
    """Foreign text, in the one kind of code span that Slack and Discord both know."""
    return "`" + one_line(re.sub(r"[`\\]", "'", text), _LONGEST_QUOTE) + "`"


def inert(text: str) -> str:
    """One line that pings nobody and links to nothing."""
    text = defuse(one_line(text, _LONGEST))
    return re.sub(r"(?i):(?=//)|\](?=\()|www(?=\.)", rf"\g<0>{BREAK}", text)


def raise_alarm(
    text: str, settings: Settings, log: Log, outbox: Outbox, is_kept: bool = False
) -> bool:
    """Tell the webhook and Slack of trouble that no post shows. Returns False if it is to be tried
    again. The webhook's message waits in the outbox only if it `is_kept`."""
    if settings.slack:
        name = message_id(text, today())  # so Slack hears it once a day at most
        said = inert(log.secrets.scrub(text))
        Sender(settings, outbox, log).keep([Message(name, name, said, now().isoformat())])
    return not settings.notify_url or notify(text, settings, log, "", outbox if is_kept else None)


@dataclass(frozen=True)
class _Undelivered:
    why: str
    is_worth_retrying: bool
    """The message has not arrived, and the same request may succeed later."""


def notify(
    text: str, settings: Settings, log: Log, link: str = "", outbox: Outbox | None = None
) -> bool:
    """Send a message, and return whether it arrived. A failure is only logged, without the address.

    Give an `outbox` for news that no later run would find again: it keeps a message that must wait.
    """
    if not settings.notify_url:
        return False
    message = f"{inert(log.secrets.scrub(text))} {link}".strip()
    if failure := _send(message, settings):
        log.warn(f"a notification was not delivered ({failure.why}). Check NOTIFY_URL.")
        if outbox and failure.is_worth_retrying:
            outbox.put(settings.notify_url, message)
    return not failure


def send_waiting(outbox: Outbox, settings: Settings) -> None:
    """Send what could not be delivered earlier, oldest first, until the webhook fails again."""
    while letter := outbox.take(settings.notify_url):
        if failure := _send(letter.message, settings):
            if failure.is_worth_retrying:
                outbox.put(settings.notify_url, letter.message, letter.written_at)
            return


def _request(url: str, text: str) -> tuple[str, dict[str, object]]:
    """The address to post to and the JSON to send, in Slack's or Discord's form."""
    path, _, query = url.partition("?")
    is_discord = "/webhooks/" in path
    if is_discord:  # without this, Discord also answers "done" for a message that it did not save
        url = f"{path}?{urlencode(dict(parse_qsl(query)) | {'wait': 'true'})}"
    if is_discord and not path.rstrip("/").endswith("/slack"):
        return url, {"content": text, "allowed_mentions": {"parse": []}}
    return url, {"text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}


def _send(message: str, settings: Settings) -> _Undelivered | None:
    """Returns None if the message arrived. The reply's body is not read, since it might never
    end."""
    url, body = _request(settings.notify_url, message)
    if time.monotonic() < _resting_until.get(url, 0):
        return _Undelivered("the webhook has just timed out or asked for a pause", True)
    verify = settings.network.ca_bundle or True
    for tries_left in reversed(range(_TRIES)):
        try:
            with (
                new_session() as session,
                session.post(
                    url,
                    json=body,
                    timeout=_TIMEOUT,
                    verify=verify,
                    allow_redirects=False,
                    stream=True,
                ) as reply,
            ):
                status, pause = reply.status_code, _retry_after(reply)
        except (OSError, ValueError) as error:
            if isinstance(error, requests.Timeout):
                _resting_until[url] = time.monotonic() + _REST
            # A webhook that took the message and was slow to say so has probably shown it.
            return _Undelivered(type(error).__name__, not isinstance(error, requests.ReadTimeout))
        if status != 429:
            break
        if not tries_left or pause > _LONGEST_PAUSE:
            _resting_until[url] = time.monotonic() + min(max(pause, _REST), _LONGEST_REST)
            break
        sleep(pause)
    if 200 <= status < 300:
        return None
    return _Undelivered(f"status {status}", status == 429 or status >= 500)


def _retry_after(reply: requests.Response) -> float:
    """The seconds that the webhook asks us to wait. They may have a fraction."""
    said = reply.headers.get("Retry-After", "")
    return float(said) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", said) else 1
