"""The `uses` of a workflow or of a composite action."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lib.pulls.versions.formats.plain_yaml import documents
from lib.pulls.versions.pins import Pin

_SHA = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_COMMENT = re.compile(r"""@([0-9a-fA-F]{40,64})["' \t},]*+#(.{0,200})""")
# Tools write `# v4.1.0`, `# tag=v4.1.0`, `# pin@v4` and `# ratchet:actions/checkout@v4`.
_VERSION = re.compile(r"(?:^\s*|[=@]|\s(?=v))(v?\d+(?:\.\d+)*(?:-[\w.]+)?)(?!\S)")


def read(text: str) -> Iterator[Pin]:
    claims: dict[str, list[str]] = defaultdict(list)
    for sha, comment in _COMMENT.findall(text):
        claims[sha.lower()] += _VERSION.findall(comment)[:1]
    for user, uses in (found for file in documents(text) for found in _uses(file)):
        if uses.startswith("docker://"):
            image, _, digest = uses.removeprefix("docker://").partition("@")
            name, tag = image.rsplit(":", 1) if ":" in image.rpartition("/")[2] else (image, "")
            sha = digest.rpartition(":")[2]
            yield Pin(name, tag or ("" if sha else "latest"), revision=sha, is_tag=True)
        elif "@" in uses and not uses.startswith("./"):
            name, _, ref = uses.partition("@")
            sha = ref.lower() if _SHA.fullmatch(ref) else ""
            version = next(iter(claims[sha]), "") if sha else ref
            users, is_claim = frozenset([user]), bool(sha and version)
            yield Pin(name.lower(), version, "", sha, {}, users, is_tag=True, is_claim=is_claim)


def _uses(file: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each job's name with what it uses. An alias, which is None, is read where it is defined."""
    for name, job in {**(file.get("jobs") or {}), "": file.get("runs")}.items():
        for step in [job, *(job.get("steps") or [])] if job else []:
            if step and step.get("uses"):
                yield name, step["uses"].strip()
