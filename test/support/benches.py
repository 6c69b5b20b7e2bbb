"""Run Python beside the scripts of bench/, so that a test can import one and damage the agents."""

import os
import subprocess
import sys

from support import CACHE, ROOT


def in_bench(script, *args, timeout):
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, args)],
        cwd=ROOT / "bench",
        env={"PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": str(CACHE / "pycache")},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
