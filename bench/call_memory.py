"""Measure what each further concurrent call of Claude Code adds in memory. It needs Linux.

    python bench/call_memory.py [CALLS ...]

Each call is a real review by an `agent` of its own, whose model reads a file ten times. All of them
are held before their answer, and measured together. The chart and `agent setup` rest on the result.
"""

import argparse
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "test"))

from support.cases import open_pull, review
from support.world import TIMEOUT, World

MIB = 1 << 20
TEXT = "".join(f"value_{number} = {number**7}\n" for number in range(1000))


def largest_child(parent):
    """The bytes that it shares with no other process."""
    with suppress(psutil.NoSuchProcess):
        sizes = [child.memory_info() for child in parent.children(recursive=True)]
        return max((size.rss - size.shared for size in sizes), default=0)
    return 0


def measure(folder, calls):
    """The MiB of all Claude Code processes, of one at its peak, of one `agent`, and of files."""
    arrived, measured = threading.Barrier(calls + 1), threading.Event()
    hold = {"call": lambda: (arrived.wait(5 * TIMEOUT), measured.wait(TIMEOUT))}
    reads = [{"tool": "Read", "input": {"file_path": f"repo/long{n}.py"}} for n in range(10)]
    with ExitStack() as stack:
        worlds = [stack.enter_context(World(folder / str(n))) for n in range(calls)]
        for world in worlds:
            world.repo.commit({f"long{number}.py": TEXT for number in range(10)})
            open_pull(world.repo)
            world.model.play(*reads, hold, review())
        agents = [world.start("pr-reviewer") for world in worlds]
        parents = [psutil.Process(agent.pid) for agent in agents]
        peak = 0
        while arrived.n_waiting < calls and all(agent.poll() is None for agent in agents):
            peak = max(peak, *map(largest_child, parents))
            time.sleep(0.05)
        arrived.wait(TIMEOUT)
        children = [child for parent in parents for child in parent.children(recursive=True)]
        sizes = [child.memory_info() for child in children]
        # The program's own pages are shared, so they count once.
        held = sum(size.rss - size.shared for size in sizes) + max(size.shared for size in sizes)
        ours = parents[0].memory_info().rss
        files = sum(p.lstat().st_size for world in worlds for p in world.tmp.rglob("*"))
        measured.set()
        for world, agent in zip(worlds, agents, strict=True):
            if (result := world.finish(agent)).code:
                sys.exit(repr(result))
            if any(read.get("is_error") for read in world.model.tool_results()):
                sys.exit("A file was not read, so the conversation was too short.")
    return held / MIB, peak / MIB, ours / MIB, files / MIB


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("calls", nargs="*", type=int, default=[1, 2, 4])
    print("calls  Claude Code  own peak of one  one agent  temp folders  (MiB)")
    for calls in parser.parse_args().calls:
        with TemporaryDirectory() as folder:
            held, peak, ours, files = measure(Path(folder), calls)
        print(f"{calls:5} {held:12.0f} {peak:15.0f} {ours:10.0f} {files:13.1f}", flush=True)


if __name__ == "__main__":
    main()
