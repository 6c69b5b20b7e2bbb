"""Call Slack's Web API through its SDK, and turn each failure into one line."""

import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from lib.base.errors import Failure, NeedsPerson, TryAgain
from lib.base.stopping import sleep
from lib.base.tls import taking_older_cas
from lib.config.settings import Settings

Json = dict[str, Any]
_TIMEOUT = 5
_PAGE = 200
_REST = 60
_LONGEST_REST = 900
_INVITE = "Check SLACK_CHANNEL, and invite the bot to that channel with /invite."
_NEW_TOKEN = "Set SLACK_BOT_TOKEN to the app's Bot User OAuth Token, which starts with xoxb-."
_FIXES = {
    **dict.fromkeys(("not_in_channel", "channel_not_found"), _INVITE),
    **dict.fromkeys(("invalid_auth", "not_authed", "account_inactive"), _NEW_TOKEN),
    **dict.fromkeys(("token_revoked", "token_expired", "not_allowed_token_type"), _NEW_TOKEN),
    "is_archived": "Unarchive the channel, or change SLACK_CHANNEL.",
    "restricted_action": "Let the bot post in the channel.",
}
_resting_until: dict[str, float] = {}
"""If Slack hangs or throttles us, it is left alone for a while, so that it costs one wait."""
_bots: dict[str, "Bot"] = {}


class Refused(TryAgain):
    """Slack refused this one request. Others may succeed."""


@dataclass(frozen=True)
class Bot:
    id: str
    user: str
    name: str
    scopes: frozenset[str] | None
    """None if Slack did not list them."""


class Api:
    def __init__(self, settings: Settings, patience: float = 0) -> None:
        """`patience` is how many seconds in all we wait when Slack asks us to."""
        from slack_sdk import WebClient  # noqa: PLC0415 - without Slack, no run loads it

        assert settings.slack
        self._slack, self._patience = settings.slack, patience
        ca = settings.network.ca_bundle
        trust = taking_older_cas(ssl.create_default_context(cafile=ca)) if ca else None
        self._client = WebClient(
            self._slack.token,
            base_url=f"{self._slack.api_url}/",
            timeout=_TIMEOUT,
            ssl=trust,
            retry_handlers=[],  # the SDK would post again when a connection drops
        )
        self._client._logger.disabled = True  # it would repeat each failure on stderr

    @property
    def bot(self) -> Bot:
        if self._slack.token not in _bots:
            found, headers = self._call("auth_test")
            if not found.get("bot_id"):
                raise NeedsPerson(f"The token for Slack is not a bot's. {_NEW_TOKEN}")
            listed = headers.get("x-oauth-scopes")
            scopes = None if listed is None else frozenset(listed.replace(" ", "").split(","))
            bot = Bot(found["bot_id"], found["user_id"], found.get("user", ""), scopes)
            _bots[self._slack.token] = bot
        return _bots[self._slack.token]

    def history(self, oldest: float) -> Iterator[Json]:
        """The channel's own messages, newest first. A page is read only when it is reached."""
        return self._pages("conversations_history", oldest=f"{oldest:.6f}")

    def replies(self, ts: str) -> list[Json]:
        """A thread's messages, oldest first."""
        return [*self._pages("conversations_replies", ts=ts)]

    def post(self, **message: Any) -> str:
        """Returns the new message's `ts`."""
        return str(self._call("chat_postMessage", channel=self._slack.channel, **message)[0]["ts"])

    def _pages(self, method: str, **arguments: Any) -> Iterator[Json]:
        arguments |= {"channel": self._slack.channel, "limit": _PAGE, "include_all_metadata": True}
        while True:
            page = self._call(method, **arguments)[0]
            yield from page["messages"]
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor

    def _call(self, method: str, **arguments: Any) -> tuple[Json, dict[str, str]]:
        from slack_sdk.errors import SlackApiError, SlackClientError  # noqa: PLC0415

        while True:
            self._wait_for(method)
            try:
                reply = getattr(self._client, method)(**arguments)
                return reply.data, _lowered(reply.headers)
            except SlackApiError as error:
                reply = error.response
                status = getattr(reply, "status_code", 0)
                if status != 429:
                    raise _failure(status, getattr(reply, "data", None)) from None
                said = _lowered(reply.headers).get("retry-after", "")
                self._rest(method, max(1, int(said)) if said.isdecimal() else _REST)
            except (OSError, ValueError, HTTPException, SlackClientError) as error:
                if isinstance(getattr(error, "reason", error), TimeoutError):
                    self._rest("", _REST)
                raise TryAgain(f"Slack cannot be reached ({type(error).__name__}).") from None

    def _rest(self, method: str, seconds: float) -> None:
        """Slack limits each method by itself. An empty name stands for all of them."""
        _resting_until[method] = time.monotonic() + min(seconds, _LONGEST_REST)

    def _wait_for(self, method: str) -> None:
        left = max(_resting_until.get(name, 0) for name in ("", method)) - time.monotonic()
        if left > self._patience:
            raise TryAgain("Slack has just timed out or asked for a pause.")
        if left > 0:
            self._patience -= left
            sleep(left)


def missing_scope(scope: str) -> str:
    return f"The Slack app lacks the scope {scope}. Add it, and install the app again."


def _failure(status: int, data: object) -> Failure:
    if status != 200 or not isinstance(data, dict):
        return TryAgain(f"Slack answered with status {status}.")
    if (error := str(data.get("error"))) == "missing_scope":
        return NeedsPerson(missing_scope(str(data.get("needed"))))
    if error in _FIXES:
        return NeedsPerson(f"Slack says {error}. {_FIXES[error]}")
    return Refused(f"Slack says {error}.")


def _lowered(headers: dict[str, Any]) -> dict[str, str]:
    return {name.lower(): str(value) for name, value in headers.items()}
