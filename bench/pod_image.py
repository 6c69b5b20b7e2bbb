"""The image for bench/pod.py. It is built again only when something that goes into it changes."""

import hashlib
import subprocess
import sys

from node import KEPT
from support import ROOT

sys.path.append(str(ROOT / "deploy"))
from check_image import SAVED_NAME, context_files

IMAGE = SAVED_NAME
_RECIPE = ("Dockerfile", "deploy/check_image.py", "deploy/image_archive.py")


def built_image():
    """The archive's path. Building needs the network, so call this before entering the node."""
    inputs = hashlib.sha256()
    for name in (*_RECIPE, *context_files()):
        inputs.update(name.encode() + b"\0" + (ROOT / name).read_bytes())
    archive = KEPT / f"image-{inputs.hexdigest()[:16]}.tar"
    if not archive.exists():
        KEPT.mkdir(exist_ok=True)
        for old in KEPT.glob("image-*"):
            old.unlink()
        unfinished = archive.with_suffix(".part")
        options = [f"--base={KEPT / 'debian'}", f"--save={unfinished}"]
        subprocess.run([sys.executable, ROOT / "deploy/check_image.py", *options], check=True)
        unfinished.rename(archive)
    return archive
