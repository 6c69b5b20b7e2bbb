"""Requests to the endpoint, and what each kind of failure means."""

import json
import re
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import requests
import urllib3

from lib.model.endpoint.settings import EndpointSettings
from lib.model.interface import KeyRejected, Misconfigured, Unavailable
from lib.network import Network, bearer
from lib.text.plain import one_line

_CONNECT = 10
_PAUSES, _LONGEST_PAUSE = (0.5, 1, 2), 60
_PASSING = (408, 429, 500, 502, 503, 504, 529)
_LARGEST_REPLY = 16 << 20
_TOO_LONG = re.compile(
    r"context.{0,20}(length|size|window|limit)|exceed.{0,30}context|max_model_len"
    r"|(prompt|input).{0,20}too (long|large)|too many tokens",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(r"tool|grammar|schema|response_format|jinja", re.IGNORECASE)
_FILTERED = re.compile(r"content.?(filter|policy|management)|moderation|flagged", re.IGNORECASE)

_Received = tuple[requests.Response, bytes]


class Silent(Exception):
    """No whole reply came in time."""


class TooLong(Exception):
    """The request does not fit the endpoint's context."""


class Unsupported(Exception):
    """The endpoint refuses something in the request, which a plainer one may lack."""


class Garbled(Unsupported):
    """The server could not parse its own model's reply."""


class Declined(Exception):
    """A content filter refuses this text, and would take another."""


class Broke(Unavailable):
    """Status 500, which is an outage or a fault that this very request meets."""


class NoApi(Misconfigured):
    pass


class Server:
    def __init__(self, settings: EndpointSettings, network: Network) -> None:
        url, self._key = settings.url, settings.key
        self._bases = [url] if re.search(r"/v[0-9]+$", url) else [f"{url}/v1", url]
        self._verify = network.ca_bundle or True

    def chat(self, body: dict[str, Any], seconds: float) -> dict[str, Any]:
        reply = self._request("POST", "/chat/completions", body, seconds)
        if not isinstance(reply.get("choices"), list) or not reply["choices"]:
            raise _unavailable("its reply has no choices")
        return reply

    def models(self) -> list[dict[str, Any]]:
        listed = self._request("GET", "/models", None, 30).get("data")
        return (
            [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        )

    def _request(self, method: str, path: str, body: Any, seconds: float) -> dict[str, Any]:
        ends, misses = time.monotonic() + seconds, []
        for base in self._bases:
            try:
                reply = _understood(*self._patiently(method, base + path, body, ends))
            except NoApi as miss:
                misses.append(miss)
            else:
                self._bases = [base]
                return reply
        raise misses[0]

    def _patiently(self, method: str, url: str, body: Any, ends: float) -> tuple[int, bytes]:
        """Try a passing failure again, where the pause that it asks for ends in time."""
        reply, data = self._in_time(method, url, body, ends)
        for usual in _PAUSES:
            asked = reply.headers.get("Retry-After", "")
            pause = max(usual, float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else 0)
            most = min(_LONGEST_PAUSE, ends - time.monotonic())
            if reply.status_code not in _PASSING or pause >= most:
                break
            time.sleep(pause)
            with suppress(Silent):  # time spent on errors is an outage, not a slow model
                reply, data = self._in_time(method, url, body, ends)
        if not reply.ok and (signed := reply.request.headers.get("Authorization")):
            data = data.replace(str(signed).encode(), b"[redacted]")  # a proxy may echo it
        return reply.status_code, data

    def _in_time(self, method: str, url: str, body: Any, ends: float) -> _Received:
        """On a thread, since a socket's time-out starts afresh with each byte."""
        if (seconds := ends - time.monotonic()) <= 0:
            raise Silent
        outcome: Future[_Received] = Future()

        def send() -> None:
            try:
                outcome.set_result(self._send(method, url, body, seconds))
            except Exception as error:  # noqa: BLE001
                outcome.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            return outcome.result(seconds)
        except TimeoutError:
            raise Silent from None

    def _send(self, method: str, url: str, body: Any, seconds: float) -> _Received:
        ends = time.monotonic() + seconds
        try:
            with requests.request(
                method,
                url,
                # Servers refuse the lone surrogates that a file's name can hold.
                data=body and json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                headers={"Content-Type": "application/json"},
                auth=bearer(self._key) if self._key else None,
                timeout=(min(_CONNECT, seconds / 2), seconds),
                verify=self._verify,
                allow_redirects=False,
                stream=True,
            ) as reply:
                data = bytearray()
                while piece := reply.raw.read1(1 << 16, decode_content=True):
                    data += piece
                    if time.monotonic() > ends:  # hanging up stops the server's work
                        raise Silent
                    if len(data) > _LARGEST_REPLY:
                        raise _unavailable("its reply is over 16 MB")
                return reply, bytes(data)
        except (requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError):
            raise Silent from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if isinstance(error, requests.exceptions.SSLError):
                raise Misconfigured(
                    "TLS failed at LLM_BASE_URL. Set SSL_CERT_FILE to a file that holds its CA, or "
                    "write http:// if it has no TLS."
                ) from None
            raise _unavailable(f"{type(error).__name__} at LLM_BASE_URL") from None


def _understood(status: int, data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    error = body.get("error") if isinstance(body, dict) else None
    if status == 200 and isinstance(body, dict) and not error:
        return body
    if status == 200 and error:  # as OpenRouter reports its provider's failure
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) else 502
    whole = data[:4000].decode(errors="replace")
    said = one_line(str(error.get("message") if isinstance(error, dict) else error or whole), 2000)
    if status in (400, 403) and _FILTERED.search(whole):
        raise Declined
    if status in (401, 403):
        raise KeyRejected(f"The endpoint rejected the key (status {status}). Correct LLM_API_KEY.")
    if status == 402 or "insufficient_quota" in whole:
        raise Misconfigured(f"The endpoint's account has no credit ({said}). Add some.")
    if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(whole)):
        raise TooLong(said)
    if status < 400 or status in (404, 405):
        reason = said if isinstance(body, dict) else f"status {status}, not JSON"
        raise NoApi(
            f"The endpoint has no such model or API ({reason}). Correct LLM_BASE_URL, or the "
            "model's name; `agent check` lists the names."
        )
    if status == 500 and re.search(r"(?i)pars(e|ing)", said):
        raise Garbled(said)
    if status in (400, 422) or (status in (500, 501) and _UNSUPPORTED.search(said)):
        raise Unsupported(said)
    raise _unavailable(f"status {status}: {said}", Broke if status == 500 else Unavailable)


def _unavailable(why: str, kind: type[Unavailable] = Unavailable) -> Unavailable:
    return kind(f"The endpoint is unavailable ({why}). The work waits for a later run.")
