"""The small print under a report: who wrote it, at what cost, and where."""

import getpass
import os
import platform
from contextlib import suppress
from pathlib import Path

from lib.base.markdown import inline
from lib.base.text import count
from lib.base.usage import Usage
from lib.config.settings import Settings

_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def signature(agent: str, usage: Usage, settings: Settings, private: bool) -> str:
    work = [agent, "no model call"]
    if usage.calls:
        spent = [count(usage.turns, "turn"), f"{usage.seconds:.0f} s", usage.named_cost]
        tokens = (
            usage.input_tokens and f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        )
        work = [agent, usage.model, usage.engine, *spent, tokens or ""]
    full = settings.signature == "full" if settings.signature else private
    lines = [work, _machine(settings)] if full else [work]
    return f"<sub>{'<br>'.join(inline(' · '.join(filter(None, line))) for line in lines)}</sub>"


def _machine(settings: Settings) -> list[str]:
    user, system = f"uid {os.getuid()}", platform.system()
    with suppress(KeyError, OSError):  # a pod's user often has no name
        user = getpass.getuser()
    with suppress(OSError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    ram = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _memory_limit()
    return [
        f"user {user}",
        f"{'pod' if settings.in_pod else 'host'} {platform.node()}",
        system,
        f"kernel {platform.release()}",
        count(os.cpu_count() or 1, "CPU"),
        f"{_size(ram)} RAM",
        f"memory limit {_size(limit)}" if 0 < limit < ram else "no memory limit",
        f"image {settings.image}" if settings.image else "",
    ]


def _memory_limit() -> int:
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            return int(Path(path).read_text())
    return 0


def _size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size >> 20} MiB"
