"""Tell a Slack or Discord channel of a change of state."""

import re
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

import requests

from lib.base.log import Log
from lib.base.markdown import BREAK, defuse
from lib.base.text import one_line
from lib.config.settings import Settings
from lib.github.marker import Marker
from lib.memory.outbox import Outbox
from lib.pulls.steps import LOOP_RETRIES
from lib.repo.repo import Repo

_TIMEOUT = 5
_LONGEST = 1000
_LONGEST_QUOTE = 300
_TRIES = 3
_LONGEST_PAUSE = 10
_REST = 60
_LONGEST_REST = 900  # Discord has been known to give Retry-After in milliseconds
_resting_until: dict[str, float] = {}
"""A webhook that hangs or throttles us is left alone for a while, so that it costs one wait."""
_NEEDS_A_PERSON = {
    "asked": "the model has a question",
    "refused": "a change was refused",
    "unchanged": "the model changed nothing",
    "failed": "the model gave no usable answer",
    "unchecked": "the checker did not pass a change",
    "withdrawn": "a change was withdrawn",
    "died": "a run died during an attempt",
    "conflict": "our pull request conflicts with its base",
    "same failure": "our pull request is red in the same way again",
    "pending": "our pull request's checks have neither passed nor failed",
    "spent": "the attempts are used up",
    "edited": "the issue was edited after its approval",
}


def news(marker: Marker, title: str, is_new: bool) -> str:
    """What a post that we have just written means, if it is a change of state."""
    data, state = marker.data, marker.data.get("state")
    if title and "verdict" in data:
        return f"deploy diagnosed as {data['verdict']}: {quoted(title)}"
    if state == "green" or (state == "pushed" and not data["parent"] and "go" not in data):
        return "our pull request is ready for review"
    if state == "charged" and is_new and data.get("failure") is not None:
        return "our pull request is red, and a repair has begun"
    if state == "merged":
        return "our pull request is merged"
    if state == "interrupted" and "go" not in data:  # the issue-worker tries again by itself
        return "a person is needed: the call to the model failed during a change"
    if state in _NEEDS_A_PERSON and not (marker.agent.endswith("loop") and state in LOOP_RETRIES):
        return f"a person is needed: {_NEEDS_A_PERSON[state]}"
    return "a person is needed: health is critical" if data.get("status") == "critical" else ""


def quoted(text: str) -> str:
    """Foreign text, in the one kind of code span that Slack and Discord both know."""
    return "`" + one_line(re.sub(r"[`\\]", "'", text), _LONGEST_QUOTE) + "`"


@dataclass(frozen=True)
class _Undelivered:
    why: str
    is_worth_retrying: bool
    """The message has not arrived, and the same request may succeed later."""


def announce(text: str, repo: Repo, link: str = "") -> None:
    """For news that no later run would find again. If it must wait, memory keeps it."""
    notify(text, repo.settings, repo.log, link, repo.memory.outbox)


def notify(
    text: str, settings: Settings, log: Log, link: str = "", outbox: Outbox | None = None
) -> bool:
    """Whether it arrived. No failure stops anything, and none is worded with the address."""
    if not settings.notify_url:
        return False
    text = defuse(one_line(log.secrets.scrub(text), _LONGEST))
    text = re.sub(r"(?i):(?=//)|\](?=\()|www(?=\.)", rf"\g<0>{BREAK}", text)  # no link but ours
    message = f"{text} {link}".strip()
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
    """The address and the body."""
    path, _, query = url.partition("?")
    is_discord = "/webhooks/" in path
    if is_discord:  # without this, Discord also answers "done" for a message that it did not save
        url = f"{path}?{urlencode(dict(parse_qsl(query)) | {'wait': 'true'})}"
    if is_discord and not path.rstrip("/").endswith("/slack"):
        return url, {"content": text, "allowed_mentions": {"parse": []}}
    return url, {"text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}


def _send(message: str, settings: Settings) -> _Undelivered | None:
    """The reply's body is not read, since it might never end."""
    url, body = _request(settings.notify_url, message)
    if time.monotonic() < _resting_until.get(url, 0):
        return _Undelivered("the webhook has just timed out or asked us to wait", True)
    verify = settings.network.ca_bundle or True
    for tries_left in reversed(range(_TRIES)):
        try:
            with requests.post(
                url, json=body, timeout=_TIMEOUT, verify=verify, allow_redirects=False, stream=True
            ) as reply:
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
        time.sleep(pause)
    if 200 <= status < 300:
        return None
    return _Undelivered(f"status {status}", status == 429 or status >= 500)


def _retry_after(reply: requests.Response) -> float:
    """In seconds, which may have a fraction."""
    said = reply.headers.get("Retry-After", "")
    return float(said) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", said) else 1
