"""The env file that holds a new App's key. GitHub gives the key once, so it must not be lost."""

import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lib.base.errors import NeedsPerson

_TRIAL_BYTES = 8192  # more than the real file will take


def check_writable(path: Path) -> None:
    try:
        _create(path, "\n" * _TRIAL_BYTES)
        path.unlink()
    except FileExistsError:
        raise NeedsPerson(
            f"{path} exists and may hold a key, so it is left alone. Name another file with "
            "--output, or move it away."
        ) from None
    except OSError as error:
        raise NeedsPerson(
            f"{path} cannot be written ({error.strerror}). Name another file with --output."
        ) from None


def save(path: Path, values: Mapping[str, str]) -> Path | None:
    """Write the env file, and return its path, or None if no folder could be written.

    If `path` was taken in the meantime, we try other places. We put no quotes around values, since
    kubectl and Docker would keep them as part of a value.
    """
    text = "".join(f"{name}={value}\n" for name, value in values.items() if value)
    spare = f"agents-{secrets.token_hex(4)}.env"
    for folder in (None, lambda: path.parent, Path.home, tempfile.gettempdir):
        with suppress(OSError, RuntimeError):
            target = Path(folder(), spare) if folder else path
            _create(target, text)
            return target
    return None


def _create(path: Path, text: str) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
    except OSError:
        path.unlink()
        raise
