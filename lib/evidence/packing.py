"""Turn a dossier into plain data that memory can keep, and back.

The code and the guidance are kept only as the ids of their commits.
"""

from typing import Any

from lib.base.conversion import from_plain, to_plain
from lib.evidence.dossier import Dossier, Source
from lib.evidence.guidance_choice import Scope
from lib.evidence.guidance_files import GuidanceFiles
from lib.git.commit import Commit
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
        "guidance_scope": dossier.secrets.scrub_data(to_plain(dossier.guidance_scope or Scope())),
    }


def unpack(packed: dict[str, Any], dossier: Dossier, remote: Remote) -> None:
    for name, (text, source) in packed["inputs"].items():
        dossier.add(name, text, from_plain(source, Source))
    for name, (text, whole) in packed["views"].items():
        dossier.add_view(name, text, *whole)

    def fetch(part: str) -> Commit | None:
        if part not in packed["commits"]:
            return None
        if not (commit := remote.commit(packed["commits"][part])):
            dossier.notes.append(f"The commit of its {part} is gone, so it ran without.")
        return commit

    if tree := fetch("tree"):
        dossier.add_tree(tree)
    # A case from an earlier release has no scope, so the model is offered all the guidance.
    scope, base = from_plain(packed.get("guidance_scope", {}), Scope), fetch("guidance")
    dossier.add_guidance(GuidanceFiles.in_commit(base) if base else None, scope)
