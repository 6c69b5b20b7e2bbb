"""Gemfile.lock."""

import re
from collections import defaultdict
from collections.abc import Iterator

from lib.pulls.versions.pins import LOCAL, Pin, address, registry

_SOURCES = ("GEM", "GIT", "PATH", "PLUGIN SOURCE")
# A gem's version holds no dash, so what follows one is a platform: nokogiri (1.16.0-arm64-darwin).
_GEM = r"(\S+) \(([^-)\s]+)-?([^)\s]*)\)"


def read(text: str) -> Iterator[Pin]:
    parts = re.split(r"(?m)^(\S.*)", text)
    sections = [(title.strip(), body) for title, body in zip(parts[1::2], parts[2::2], strict=True)]
    named = dict(sections)
    if not named.keys() & {*_SOURCES, "DEPENDENCIES"}:
        raise ValueError
    direct = set(re.findall(r"(?m)^  ([^\s!]+)", named.get("DEPENDENCIES", "")))
    hashes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    checksums = re.findall(rf"(?m)^  {_GEM} (\S+)", named.get("CHECKSUMS", ""))
    for name, version, platform, digest in checksums:
        hashes[name, version][platform] = digest
    for title, body in sections:
        if title == "BUNDLED WITH":
            yield Pin("bundler", body.strip())
        elif title == "RUBY VERSION":
            yield Pin("ruby", body.split()[1].partition("p")[0])
        elif title in _SOURCES:
            remotes = sorted(re.findall(r"(?m)^  remote: (\S+)", body)[:10])
            source = ", ".join(map(registry if title == "GEM" else address, remotes))
            commit = "".join(re.findall(r"(?m)^  revision: (\S+)", body)[:1])
            for name, version, _ in re.findall(rf"(?m)^    {_GEM}", body):
                users = frozenset(["Gemfile"] if name in direct else [])
                number = LOCAL if title == "PATH" else version
                yield Pin(name, number, source, commit, hashes.pop((name, version), {}), users)
