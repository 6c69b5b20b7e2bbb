"""Read the health snapshot: a file, or a ConfigMap through the pod's service account."""

import base64
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import requests

from lib.base.clock import now, parse_time
from lib.base.errors import NeedsPerson, TryAgain
from lib.base.secrets import Secrets
from lib.base.text import decoded, printable
from lib.base.tls import new_session
from lib.config.settings import HealthSettings

MOST_BYTES = 1 << 20  # as much as a ConfigMap holds
_LONG_LINE = re.compile(r"^.{2000,}", re.MULTILINE)
_PIECE = re.compile(r".{1,500}$|.{1,500},|.{1,500} |.{1,500}")


@dataclass(frozen=True)
class Snapshot:
    where: str
    text: str = ""
    """Blank if it is missing."""
    written: datetime | None = None
    is_cut: bool = False

    @property
    def is_missing(self) -> bool:
        return not self.text.strip()

    @property
    def digest(self) -> str:
        unread = str(self.written) if self.is_cut else ""  # it may have changed past the cut
        return hashlib.sha256((self.text + unread).encode()).hexdigest()[:16]

    def readable(self, secrets: Secrets) -> str:
        """The text for the model. Its Read tool pages by lines, so very long lines are folded.
        Secrets are scrubbed first, or a fold could split one."""
        text = secrets.scrub(printable(self.text))
        return _LONG_LINE.sub(lambda line: "\n".join(_PIECE.findall(line[0])), text)

    def unchanged_since(self, seen_digest: str, seen_since: str) -> datetime:
        """When the text last changed, going by the snapshot's own time or by an earlier digest that
        saw the same text."""
        times = [now(), self.written or now()]
        if seen_digest == self.digest:
            with suppress(ValueError, OverflowError):  # a person can edit a marker
                times.append(parse_time(seen_since))
        return min(times)


def read_snapshot(settings: HealthSettings, secrets: Secrets) -> Snapshot:
    """Only "it is not there" counts as missing. Any other failure is raised."""
    if settings.file:
        return _from_file(settings.file)
    if not settings.api_server:
        raise NeedsPerson(
            "There is no health snapshot to read. Set HEALTH_SNAPSHOT_FILE, or run this in a pod "
            "that may read HEALTH_CONFIGMAP."
        )
    return _from_configmap(settings, secrets)


def _from_file(path: Path) -> Snapshot:
    try:
        with path.open("rb") as file:
            data, more = file.read(MOST_BYTES), file.read(1)
        written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    except FileNotFoundError:
        return Snapshot(path.name)
    except OSError as error:
        raise NeedsPerson(
            f"HEALTH_SNAPSHOT_FILE cannot be read ({error.strerror}). Name a file that can."
        ) from None
    text = decoded(data)
    if more:  # half a secret would not be recognised
        text = text[:-1000] + re.sub(r"\S*\Z", "", text[-1000:])
    return Snapshot(path.name, text, written, bool(more))


def _from_configmap(settings: HealthSettings, secrets: Secrets) -> Snapshot:
    namespace, name = settings.configmap.split("/")
    where, folder = f"ConfigMap {settings.configmap}", settings.service_account
    try:
        token = decoded((folder / "token").read_bytes()).strip()
        (folder / "ca.crt").stat()
    except OSError as error:
        raise NeedsPerson(
            f"The service account cannot be read ({error}). Set automountServiceAccountToken on "
            "the digest's pod, or set HEALTH_SNAPSHOT_FILE."
        ) from None
    if not re.fullmatch(r"[!-~]+", token):
        raise NeedsPerson(f"{folder / 'token'} holds no token. Check SERVICE_ACCOUNT_DIR.")
    secrets.add(token)
    url = f"{settings.api_server}/api/v1/namespaces/{namespace}/configmaps/{name}"
    with new_session() as session:
        session.trust_env = False  # the proxy and CA for GitHub are not the cluster's
        session.headers["Authorization"] = f"Bearer {token}"
        try:
            ca = str(folder / "ca.crt")
            reply = session.get(url, verify=ca, timeout=30, allow_redirects=False)
        except requests.RequestException as error:
            if re.search("CERTIFICATE|X509|PEM", str(error)):
                raise NeedsPerson(
                    f"{ca} does not vouch for the Kubernetes API at {settings.api_server}. "
                    "Put the cluster's CA certificate there."
                ) from None
            raise TryAgain(
                f"The Kubernetes API at {settings.api_server} is unreachable "
                f"({type(error).__name__}). The next run tries again."
            ) from None
    if reply.status_code == 404:
        return Snapshot(where)
    if reply.status_code == 401:
        raise NeedsPerson("Kubernetes rejected the pod's token. Check its service account.")
    if reply.status_code == 403:
        raise NeedsPerson(
            f"The pod may not read the {where}. Bind its service account to a Role in "
            f"{namespace} that has `get` on that ConfigMap."
        )
    if reply.status_code != 200:
        raise TryAgain(f"Kubernetes answered {reply.status_code} for the {where}. Try again.")
    return _all_keys(where, reply.json())


def _all_keys(where: str, found: dict[str, Any]) -> Snapshot:
    keys = {key: decoded(text.encode()) for key, text in found.get("data", {}).items()}
    keys |= {key: decoded(base64.b64decode(b)) for key, b in found.get("binaryData", {}).items()}
    if not any(text.strip() for text in keys.values()):
        return Snapshot(where)
    text = "\n".join(f"=== {key}\n{keys[key]}" for key in sorted(keys))
    times = [
        writer["time"]
        for writer in found["metadata"].get("managedFields", ())
        # Whoever only labels or annotates it has not renewed it.
        if "time" in writer and {"f:data", "f:binaryData"} & set(writer.get("fieldsV1", ()))
    ]
    return Snapshot(where, text, max(map(parse_time, times), default=None))
