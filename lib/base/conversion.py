"""Turn our typed records into JSON's plain values, and back."""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def to_plain(record: object) -> dict[str, Any]:
    return dict(msgspec.to_builtins(record, enc_hook=_as_text))


def from_plain(data: object, kind: type[T]) -> T:
    """Raises msgspec.ValidationError if a value has the wrong type. Unknown keys are ignored."""
    return msgspec.convert(data, kind, dec_hook=lambda text_type, text: text_type(text))


def _as_text(value: object) -> str:
    """msgspec leaves subclasses of str, such as `Subject`, to us."""
    if not isinstance(value, str):
        raise NotImplementedError
    return str(value)
