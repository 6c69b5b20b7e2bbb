"""Tell a Slack or Discord channel of a change of state."""

import re
import time

import requests

from lib.github.marker import Marker
from lib.log import Log
from lib.settings import Settings
from lib.text.markdown import BREAK, defuse
from lib.text.plain import one_line
from lib.work.steps import LOOP_RETRIES

_TIMEOUT = 5
_LONGEST = 1000
_LONGEST_QUOTE = 300
_REST = 60
_resting_until: dict[str, float] = {}
"""A webhook that hangs is left alone for a while, so that it costs one wait and not one each."""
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


def notify(text: str, settings: Settings, log: Log, link: str = "") -> bool:
    """Whether it arrived. No failure stops anything, and none is worded with the address."""
    if not (url := settings.notify_url):
        return False
    text = defuse(one_line(log.secrets.scrub(text), _LONGEST))
    text = re.sub(r"(?i):(?=//)|\](?=\()|www(?=\.)", rf"\g<0>{BREAK}", text)  # no link but ours
    if why := _send(url, _body(url, f"{text} {link}".strip()), settings.network.ca_bundle):
        log.warn(f"a notification was not delivered ({why}). Check NOTIFY_URL.")
    return not why


def _body(url: str, text: str) -> dict[str, object]:
    path = url.partition("?")[0].rstrip("/")
    if "/webhooks/" in path and not path.endswith("/slack"):
        return {"content": text, "allowed_mentions": {"parse": []}}
    return {"text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}


def _send(url: str, body: dict[str, object], ca_bundle: str) -> str:
    """Why it failed, if it did. The reply's body is not read, since it might never end."""
    if time.monotonic() < _resting_until.get(url, 0):
        return "the webhook has just timed out"
    verify = ca_bundle or True
    try:
        with requests.post(
            url, json=body, timeout=_TIMEOUT, verify=verify, allow_redirects=False, stream=True
        ) as reply:
            return "" if 200 <= reply.status_code < 300 else f"status {reply.status_code}"
    except (OSError, ValueError) as error:
        if isinstance(error, requests.Timeout):
            _resting_until[url] = time.monotonic() + _REST
        return type(error).__name__
