"""Read the health snapshot: a file, or a ConfigMap through the pod's service account."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import requests

from lib.clock import now, parse_time
from lib.errors import NeedsPerson, TryAgain
from lib.settings import HealthSettings
from lib.text.plain import decoded
from lib.text.secrets import Secrets

MOST_BYTES = 1 << 20  # as much as a ConfigMap holds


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
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    def unchanged_since(self, seen_digest: str, seen_since: str) -> datetime:
        """By its own time, or by an earlier digest that saw the same text."""
        times = [now(), self.written or now()]
        return min([*times, parse_time(seen_since)] if seen_digest == self.digest else times)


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
    return Snapshot(path.name, decoded(data), written, bool(more))


def _from_configmap(settings: HealthSettings, secrets: Secrets) -> Snapshot:
    namespace, name = settings.configmap.split("/")
    where, folder = f"ConfigMap {settings.configmap}", settings.service_account
    try:
        token = (folder / "token").read_text().strip()
        (folder / "ca.crt").stat()
    except OSError as error:
        raise NeedsPerson(
            f"The service account cannot be read ({error}). Set automountServiceAccountToken on "
            "the digest's pod, or set HEALTH_SNAPSHOT_FILE."
        ) from None
    secrets.add(token)
    url = f"{settings.api_server}/api/v1/namespaces/{namespace}/configmaps/{name}"
    with requests.Session() as session:
        session.trust_env = False  # the proxy and CA for GitHub are not the cluster's
        session.headers["Authorization"] = f"Bearer {token}"
        try:
            reply = session.get(url, verify=str(folder / "ca.crt"), timeout=30)
        except requests.RequestException as error:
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
    if not reply.ok:
        raise TryAgain(f"Kubernetes answered {reply.status_code} for the {where}. Try again.")
    found = reply.json()
    keys = {key: decoded(text.encode()) for key, text in found.get("data", {}).items()}
    keys |= {key: decoded(base64.b64decode(b)) for key, b in found.get("binaryData", {}).items()}
    text = "\n".join(f"=== {key}\n{keys[key]}" for key in sorted(keys) if keys[key].strip())
    times = [
        field["time"] for field in found["metadata"].get("managedFields", ()) if "time" in field
    ]
    return Snapshot(where, text, max(map(parse_time, times), default=None))
