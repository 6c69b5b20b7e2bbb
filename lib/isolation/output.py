"""Keep the start and the end of what a command prints, in a fixed amount of memory."""

from lib.isolation.interface import MOST_OUTPUT

FLOOD = 64 << 20
"""A command that prints more bytes than this is ended."""
_START = MOST_OUTPUT // 8
_GAP = b"\n[some output is left out here]\n"


class Output:
    def __init__(self) -> None:
        self._kept, self._total = bytearray(), 0

    @property
    def is_flood(self) -> bool:
        return self._total > FLOOD

    def add(self, more: bytes) -> None:
        self._total += len(more)
        self._kept += more
        if len(self._kept) > 2 * MOST_OUTPUT:
            del self._kept[_START:-MOST_OUTPUT]

    def kept(self) -> bytes:
        if self._total <= MOST_OUTPUT:
            return bytes(self._kept)
        return bytes(self._kept[:_START] + _GAP + self._kept[_START + len(_GAP) - MOST_OUTPUT :])
