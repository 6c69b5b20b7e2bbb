"""Write an image of one layer, in the form that `docker save` writes and `docker load` reads."""

import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path


def write_archive(target: Path, name: str, layer: Path, config: Mapping[str, object]) -> None:
    """`layer` is a tar file of the root. `config` has an image's Env, User, Cmd and so on."""
    with layer.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    documents = {
        "config.json": {
            "architecture": architecture,
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        },
        "manifest.json": [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}],
    }
    with tarfile.open(target, "w") as archive:
        archive.add(layer, "layer.tar")
        for path, document in documents.items():
            content = json.dumps(document).encode()
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
