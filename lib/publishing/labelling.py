"""Create labels, and change those of an issue."""

from contextlib import suppress
from urllib.parse import quote

from msgspec.structs import asdict

from lib.base.errors import TryAgain
from lib.effects.kinds import (
    Label,
    Relabel,
)
from lib.github.errors import (
    Missing,
    RateLimited,
)
from lib.publishing.writer import Writer
from lib.repo.repo import Repo


class Labeller:
    def __init__(self, repo: Repo, writer: Writer) -> None:
        self._repo, self._writer = repo, writer
        self._labels: set[str] = set()

    def relabel(self, effect: Relabel) -> None:
        """Labels are added before others are removed. If we are killed in between, the issue then
        has both, and is not lost with neither."""
        path = f"issues/{effect.number}/labels"
        if effect.add:
            self._writer.repeatable("POST", path, labels=effect.add)
        for name in effect.remove:
            with suppress(Missing):
                self._writer.repeatable("DELETE", f"{path}/{quote(name, safe='')}")

    def create(self, label: Label) -> None:
        if label.name not in self._labels and not self._has_label(label):
            try:
                self._writer.once("POST", "labels", **asdict(label))
            except TryAgain as error:  # someone made it meanwhile, or the reply was lost
                if isinstance(error, RateLimited) or not self._has_label(label):
                    raise
        self._labels.add(label.name)

    def _has_label(self, label: Label) -> bool:
        try:
            self._repo.client.get(f"/repos/{self._repo.name}/labels/{quote(label.name, safe='')}")
        except Missing:
            return False
        return True
