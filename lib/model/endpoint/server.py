"""One HTTP request to the endpoint, within a deadline, and whatever came back for it."""

import json
import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from lib.base.deadline import TooSlow, within
from lib.base.tls import new_session
from lib.config.endpoint import EndpointSettings
from lib.config.network import Network, bearer
from lib.model.causes import Cause
from lib.model.endpoint.replies import Message, RequestRefused, as_dict, as_dicts, parsed
from lib.model.interface import Misconfigured

_CONNECT_SECONDS, _LIST_SECONDS = 10, 30
_LARGEST_REPLY = 64 << 20
_STREAM = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry|error|):")
_DONE = re.compile(rb"(?m)^data: ?\[DONE\]\s*\Z")
_WRONG_TLS = re.compile(r"(?i)certificate|wrong.version|record.layer|unknown.protocol")
_AZURE_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")


@dataclass
class Received:
    """The raw reply to one request.

    It is filled in as the bytes arrive, so the caller has them even if the request is cut off.
    """

    status: int = 0
    retry_after: float = 0
    data: bytearray = field(default_factory=bytearray)
    broken: str = ""
    """What ended the connection early."""
    timed_out: bool = False

    @property
    def is_stream(self) -> bool:
        return bool(_STREAM.match(self.data))

    @property
    def is_whole(self) -> bool:
        return not self.is_stream or bool(_DONE.search(self.data[-100:]))

    def events(self) -> list[Message]:
        """Return the reply's events, without the comments that only keep the connection open."""
        data = bytes(self.data)
        if not self.is_stream:
            return [as_dict(parsed(data))]
        lines = re.findall(rb"(?m)^(?:\xef\xbb\xbf)?(data|error):(.*)", data)
        events = [(name, parsed(text.decode(errors="replace"))) for name, text in lines]
        return [{"error": e} if name == b"error" else as_dict(e) for name, e in events]

    def refusal(self) -> RequestRefused | None:
        """Return the error that the request met, or None if a reply of the API at least began."""
        if self.status == 200 and self.is_stream:
            return None
        body = parsed(bytes(self.data))
        if self.status == 200 and isinstance(body, dict | list):
            return None
        if self.status in (0, 200) and (self.broken or self.timed_out or not self.data.strip()):
            return RequestRefused(0, self.broken or "no reply came from LLM_BASE_URL")
        if body and self.status != 200:
            return RequestRefused.read(self.status, body)
        refusal = RequestRefused(
            self.status, self.data[:4000].decode(errors="replace"), from_proxy=True
        )
        if self.status == 200:  # a web page, so this is not the address of an API
            refusal.cause = Cause.NAME
        return refusal


class Server:
    """The HTTP server at LLM_BASE_URL."""

    def __init__(self, settings: EndpointSettings, network: Network) -> None:
        url, self._key, self._query = settings.url, settings.key, settings.query
        parts = urlsplit(url)
        if not parts.path and _AZURE_HOST.search(parts.hostname or ""):
            url += "/openai"
        self._is_dated_azure = "api-version=" in self._query
        is_exact = self._is_dated_azure or re.search(r"/v[0-9]+\w*(/openai)?$", parts.path)
        self._bases = [url] if is_exact else [f"{url}/v1", url]
        self._verify = network.ca_bundle or True

    def models(self) -> list[Message]:
        """List the server's models. Raise RequestRefused if it has no such list."""
        self.send("/models", None, time.monotonic() + _LIST_SECONDS, 0, got := Received())
        if refusal := got.refusal():
            raise refusal
        body = parsed(bytes(got.data))
        return as_dicts(body if isinstance(body, list) else as_dict(body).get("data"))

    def send(self, path: str, body: Any, ends: float, idle: int, got: Received) -> None:
        """Send one request, and put the reply in `got`.

        LLM_BASE_URL may lack its /v1, so we try the address with and without it until one answers.
        """
        misses = []
        for base in self._bases:
            vars(got).update(vars(Received()))
            self._in_time(self._address(base, path), body, ends, idle, got)
            refusal = got.refusal()
            if not refusal:
                self._bases = [base]
            if not refusal or refusal.cause is not Cause.NAME or got.status == 400:
                return
            misses.append(dict(vars(got)))
        vars(got).update(misses[0])

    def _address(self, base: str, path: str) -> str:
        if self._is_dated_azure and path != "/chat/completions":  # only chat is under a deployment
            base = base.partition("/deployments/")[0]
        return f"{base}{path}?{self._query}" if self._query else base + path

    def _in_time(self, url: str, body: Any, ends: float, idle: int, got: Received) -> None:
        """Send the request on a thread, and stop waiting for it at `ends`.

        A socket's own time-out would start afresh with each byte.
        """
        if (seconds := ends - time.monotonic()) <= 0:
            got.timed_out = True
            return
        try:
            within(seconds, lambda: self._receive(url, body, ends, idle, got))
        except (TooSlow, TimeoutError, requests.ReadTimeout, urllib3.exceptions.ReadTimeoutError):
            got.timed_out = True
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if isinstance(error, requests.exceptions.SSLError) and _WRONG_TLS.search(str(error)):
                raise Misconfigured(
                    "TLS failed at LLM_BASE_URL. Set SSL_CERT_FILE to a file that holds its CA, or "
                    "write http:// if it has no TLS."
                ) from None
            got.broken = f"{type(error).__name__} at LLM_BASE_URL"

    def _receive(self, url: str, body: Any, ends: float, idle: int, got: Received) -> None:
        seconds = max(0.001, ends - time.monotonic())
        headers = {"Content-Type": "application/json"}
        if self._is_dated_azure and self._key and not self._key.startswith("eyJ"):
            headers["api-key"] = self._key  # Azure accepts only an Entra ID token as a bearer token
        with (
            new_session() as session,
            session.request(
                "POST" if body else "GET",
                url,
                # Servers refuse the lone surrogates that a file's name can hold.
                data=body and json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                headers=headers,
                auth=bearer(self._key) if self._key else None,
                timeout=(min(_CONNECT_SECONDS, seconds / 2), min(seconds, idle or seconds)),
                verify=self._verify,
                allow_redirects=False,
                stream=True,
            ) as reply,
        ):
            got.status, asked = reply.status_code, reply.headers.get("Retry-After", "")
            got.retry_after = float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else 0
            while piece := reply.raw.read1(1 << 16, decode_content=True):
                got.data += piece
                if len(got.data) > _LARGEST_REPLY:
                    got.broken = "its reply is over 64 MB"
                got.timed_out = time.monotonic() > ends
                if got.broken or got.timed_out or (got.is_stream and got.is_whole):
                    break  # hanging up stops the server's work
            if not reply.ok and (signed := reply.request.headers.get("Authorization")):
                # An error page may echo our Authorization header.
                got.data = got.data.replace(str(signed).encode(), b"[redacted]")
