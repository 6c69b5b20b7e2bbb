"""Requests to the endpoint, and what each kind of failure means."""

import json
import re
import time
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter, Retry

from lib.model.endpoint.settings import EndpointSettings
from lib.model.interface import KeyRejected, Misconfigured, Unavailable
from lib.network import Network, bearer
from lib.text.plain import one_line

_CONNECT = 10
_LARGEST_REPLY = 16 << 20
_TOO_LONG = re.compile(
    r"context.{0,20}(length|size|window|limit)|exceed.{0,30}context|max_model_len"
    r"|(prompt|input).{0,20}too (long|large)|too many tokens",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(r"tool|grammar|schema|response_format|jinja", re.IGNORECASE)


class Silent(Exception):
    """No whole reply came in time."""


class TooLong(Exception):
    """The request does not fit the endpoint's context."""


class Unsupported(Exception):
    """The endpoint refuses something in the request, which a plainer one may lack."""


class NoApi(Misconfigured):
    pass


class Server:
    def __init__(self, settings: EndpointSettings, network: Network) -> None:
        url, self._key = settings.url, settings.key
        self._bases = [url] if re.search(r"/v[0-9]+$", url) else [f"{url}/v1", url]
        self._session = requests.Session()
        self._verify = network.ca_bundle or True
        retry = Retry(
            total=3,
            read=False,
            other=0,
            allowed_methods=None,
            status_forcelist={429, 500, 502, 503, 504, 529},
            backoff_factor=0.5,
            retry_after_max=20,
            raise_on_status=False,
        )
        for scheme in ("https://", "http://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))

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
                reply = _understood(*self._send(method, base + path, body, ends))
            except NoApi as miss:
                misses.append(miss)
            else:
                self._bases = [base]
                return reply
        raise misses[0]

    def _send(self, method: str, url: str, body: Any, ends: float) -> tuple[int, bytes]:
        seconds = max(0.1, ends - time.monotonic())
        try:
            with self._session.request(
                method,
                url,
                json=body,
                auth=bearer(self._key) if self._key else None,
                timeout=(_CONNECT, seconds),
                verify=self._verify,
                allow_redirects=False,
                stream=True,
            ) as reply:
                data = bytearray()
                while piece := reply.raw.read1(1 << 16, decode_content=True):
                    data += piece
                    if time.monotonic() > ends:  # a trickle never meets the time-out
                        raise Silent
                    if len(data) > _LARGEST_REPLY:
                        raise _unavailable("its reply is over 16 MB")
                return reply.status_code, bytes(data)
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
    if status in (400, 422) or (status in (500, 501) and _UNSUPPORTED.search(said)):
        raise Unsupported(said)
    raise _unavailable(f"status {status}: {said}")


def _unavailable(why: str) -> Unavailable:
    return Unavailable(f"The endpoint is unavailable ({why}). The work waits for a later run.")
