"""Tell a Slack or Discord channel of a change of state."""

from urllib.parse import urlsplit

import requests

from lib.github.marker import Marker
from lib.log import Log
from lib.settings import Settings
from lib.text.markdown import BREAK, code, defuse
from lib.text.plain import one_line
from lib.work.steps import LOOP_RETRIES

_TIMEOUT = 5
_LONGEST = 1000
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
    "spent": "the attempts are used up",
    "edited": "the issue was edited after its approval",
}


def news(marker: Marker, title: str, is_new: bool) -> str:
    """What a post that we have just written means, if it is a change of state."""
    data, state = marker.data, marker.data.get("state")
    if title and "verdict" in data:
        return f"deploy diagnosed as {data['verdict']}: {code(title)}"
    if state == "green" or (state == "pushed" and not data["parent"] and "go" not in data):
        return "our pull request is ready for review"
    if state == "charged" and is_new and data.get("failure") is not None:
        return "our pull request is red, and a repair has begun"
    if state == "merged":
        return "our pull request is merged"
    if state in _NEEDS_A_PERSON and not (marker.agent.endswith("loop") and state in LOOP_RETRIES):
        return f"a person is needed: {_NEEDS_A_PERSON[state]}"
    return "a person is needed: health is critical" if data.get("status") == "critical" else ""


def notify(text: str, settings: Settings, log: Log, link: str = "") -> bool:
    """Whether it arrived. No failure stops anything, and none is worded with the address."""
    if not (url := settings.notify_url):
        return False
    text = f"{defuse(one_line(log.secrets.scrub(text), _LONGEST))} {link}".strip()
    path = urlsplit(url).path.rstrip("/")
    body: dict[str, object]
    if "/webhooks/" in path and not path.endswith("/slack"):
        body = {"content": text.replace("](", f"]{BREAK}("), "allowed_mentions": {"parse": []}}
    else:
        body = {"text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}
    verify = settings.network.ca_bundle or True
    try:
        reply = requests.post(
            url, json=body, timeout=_TIMEOUT, verify=verify, allow_redirects=False
        )
    except (requests.RequestException, ValueError) as error:
        why = type(error).__name__
    else:
        if 200 <= reply.status_code < 300:
            return True
        why = f"status {reply.status_code}"
    log.warn(f"a notification was not delivered ({why}). Check NOTIFY_URL.")
    return False
