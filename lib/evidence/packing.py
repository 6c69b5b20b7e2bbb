"""A dossier as plain data, for memory to keep, and back. The code is kept as its commit alone."""

from typing import Any

from lib.base.conversion import from_plain, to_plain
from lib.evidence.dossier import Dossier, Source
from lib.git.remote import Remote

_LARGEST_INPUT = 5 << 20


def pack(dossier: Dossier) -> dict[str, Any]:
    def text(name: str) -> str:
        """A log too large to keep is replaced by its excerpt and tail; any other file is cut."""
        path, views = dossier.folder / name, [v for v, of in dossier.views.items() if name in of]
        if views and path.stat().st_size > _LARGEST_INPUT:
            return "".join(map(text, views))
        with path.open("rb") as file:
            return file.read(_LARGEST_INPUT).decode(errors="replace")

    return {
        "inputs": {
            name: [text(name), dossier.secrets.scrub_data(to_plain(source))]
            for name, source in dossier.sources.items()
        },
        "views": {name: [text(name), whole] for name, whole in dossier.views.items()},
        "commits": dossier.commits,
    }


def unpack(packed: dict[str, Any], dossier: Dossier, remote: Remote) -> None:
    for name, (text, source) in packed["inputs"].items():
        dossier.add(name, text, from_plain(source, Source))
    for name, (text, whole) in packed["views"].items():
        dossier.add_view(name, text, *whole)
    for part, add in (("tree", dossier.add_tree), ("guidance", dossier.add_guidance)):
        if part in packed["commits"]:
            if commit := remote.commit(packed["commits"][part]):
                add(commit)
            else:
                dossier.notes.append(f"The commit of its {part} is gone, so it ran without.")
