"""The running sandbox: two servers, a record of every request, and faults on demand."""

import base64
import random
import secrets
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path
from typing import ClassVar, Literal, Self

from sandbox import access, api, keys, smart_http, storage
from sandbox.faults import Fault, throttled
from sandbox.hub import Hub
from sandbox.messages import Refusal, Request, Response
from sandbox.rough import Failures
from sandbox.server import HOST, Server


class Sandbox(Hub):
    """GitHub on loopback for the length of a `with` block, with its files under `folder`.

    A `prefix` of `/api/v3` lays the URLs out as Enterprise Server does. With `tls`, clients must
    trust `ca_file`. Without `key_ids`, its certificates are like those of an older CA.
    """

    observers: ClassVar[list[Callable[[Request], object]]] = []
    """Each is called with every request that any sandbox of this process has answered."""

    def __init__(
        self, folder: Path, prefix: str = "", tls: bool = False, key_ids: bool = True
    ) -> None:
        super().__init__(folder, prefix)
        self.ca_file = self.folder / "ca.pem" if tls else None
        self._key_ids = key_ids
        self.requests: list[Request] = []
        self._faults: list[Fault] = []
        self._failures: Failures | None = None
        self._servers: list[Server] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        tls = keys.tls_context(self.ca_file, HOST, self._key_ids) if self.ca_file else None
        self._servers = [Server(self._serve_github, tls), Server(self._serve_storage, tls)]
        self.origin, self.storage_origin = (server.origin for server in self._servers)
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        while self._servers:
            self._servers.pop().stop()

    def env(self) -> dict[str, str]:
        """The settings that point a client here as the App."""
        return {
            "GITHUB_API_URL": self.url,
            "GH_APP_ID": str(self.app_id),
            "GH_APP_PRIVATE_KEY_B64": base64.b64encode(self.private_key_pem.encode()).decode(),
        }

    def writes(self) -> list[Request]:
        """API requests that tried to change a repository, whether or not they did."""
        return [request for request in self.requests if request.is_write]

    def fault(
        self,
        method: str,
        path_regex: str,
        status: int | None = 502,
        times: int | None = 1,
        headers: Mapping[str, str] | None = None,
        message: str | None = None,
        when: Literal["before", "after"] = "before",
        drop: bool = False,
        delay: float = 0,
        call: Callable[[], object] | None = None,
        skip: int = 0,
        html: bool = False,
        trickle: float = 0,
        trickle_headers: bool = False,
    ) -> Fault:
        """Let `skip` matching requests pass, then disturb `times` of them (None: all).

        `method` may be `*`, and `path_regex` is searched for in the path, with or without its
        query. Before the request takes effect, or after, the sandbox runs `call` and waits `delay`
        seconds. Then it hangs up (`drop`), answers `status`, or with None there answers normally.

        With `html` the answer is a proxy's page, which has none of GitHub's headers. With `trickle`
        each byte of the body takes that many seconds, and with `trickle_headers` so does the rest.
        """
        fault = Fault(
            method=method,
            path_regex=path_regex,
            status=status,
            times=times,
            headers=headers,
            message=message,
            when=when,
            drop=drop,
            delay=delay,
            call=call,
            skip=skip,
            html=html,
            trickle=trickle,
            trickle_headers=trickle_headers,
        )
        self._faults.append(fault)
        return fault

    def throttle(self, method: str, path_regex: str, times: int | None = 1) -> Fault:
        """Refuse matching requests with the 422 that says "was submitted too quickly"."""
        self._faults.append(throttled(method, path_regex, times))
        return self._faults[-1]

    def clear_faults(self) -> None:
        self._faults = []

    def rough(self, seed: int, failures: float = 0.05) -> None:
        """GitHub on a bad day: all that can lag does, lists shift, and a share of requests fail."""
        dice = random.Random(seed)
        self.token_lag = dice.uniform(1, 2)
        self.list_lag = 2  # in whole seconds, so it lasts between one and two
        self.log_lag = dice.randint(3, 10)
        self.run_index_lag = dice.randint(600, 3600)
        self.shifting_lists = True
        self._failures = Failures(dice, failures)

    def calm(self) -> None:
        """End rough mode. Faults that were asked for by name stay."""
        self.token_lag = self.list_lag = self.log_lag = self.run_index_lag = 0
        self.shifting_lists = False
        self._failures = None

    def _serve_github(self, request: Request) -> Response | None:
        if smart_http.PATH.fullmatch(request.path):
            request.kind = "git"
            return self._serve(request, smart_http.answer)
        api.identify(self, request)
        return self._serve(request, api.answer)

    def _serve_storage(self, request: Request) -> Response | None:
        request.kind = "storage"
        return self._serve(request, storage.answer)

    def _serve(
        self, request: Request, answer: Callable[[Hub, Request], Response]
    ) -> Response | None:
        with self._lock:
            request.token = self.credentials.get(access.credential(request))
            self.requests.append(request)
            fault = next((fault for fault in self._faults if fault.strikes(request)), None)
            if fault is None and self._failures:
                fault = self._failures.draw(request)
        response = self._apply(request, answer) if not fault or fault.when == "after" else None
        if fault:
            substitute = fault.response(request)
            request.injected = fault.drop or substitute is not None
            if fault.call:
                fault.call()
            if self._closed.wait(fault.delay) or fault.drop:
                return None
            response = substitute or response
        response = response or self._apply(request, answer)
        seconds = self.clock.now().timestamp() + self.jwt_skew
        response.headers.setdefault("Date", formatdate(seconds, usegmt=True))
        if request.kind != "storage" and not (fault and fault.html):
            response.headers.setdefault("X-GitHub-Request-Id", secrets.token_hex(8).upper())
        request.status, request.reply = response.status, response.body
        for observe in self.observers:
            observe(request)
        if fault:
            return replace(response, trickle=fault.trickle, trickle_headers=fault.trickle_headers)
        return response

    def _apply(self, request: Request, answer: Callable[[Hub, Request], Response]) -> Response:
        try:
            with self._lock:
                return answer(self, request)
        except Refusal as refusal:
            return refusal.response
        except Exception:  # noqa: BLE001  (a bug of ours must not pass for a dropped connection)
            return Refusal(500, f"The sandbox failed:\n{traceback.format_exc()}").response
