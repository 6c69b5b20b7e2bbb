"""Read what starts a workflow, and what its jobs are called."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lib.base.conversion import from_plain, to_plain
from lib.memory.drafts import Drafts
from lib.repo.repo import Repo

_DEEPEST_CALL = 3
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")


@dataclass(frozen=True)
class Triggers:
    is_called: bool = False
    """Other workflows can call it."""
    on_close: bool = False
    """Closing a pull request starts it."""
    before_close: bool = False
    """So does something that happens to an open one."""


@dataclass(frozen=True)
class DeclaredJob:
    names: str
    """A regular expression for the names that it has in a run."""
    spec: dict[str, Any]
    key: str = ""
    """What `needs` calls it. It is empty for a job of a called workflow."""

    @property
    def calls(self) -> str:
        """The path of the reusable workflow that it stands for, if it does."""
        found = re.search(r"\.github/workflows/[^@]+", str(self.spec.get("uses", "")))
        return found[0] if found else ""


def triggers(path: str, repo: Repo, drafts: Drafts | None) -> Triggers:
    """What the default branch's file says. `drafts` keeps that until the next push."""
    name = f"triggers {path}"
    if drafts and (kept := drafts.read(name)) and kept["as_of"] == repo.last_push:
        return from_plain(kept["triggers"], Triggers)
    found = _triggers_in(repo.file(path, repo.info.default_branch) or b"")
    if drafts and repo.last_push:
        drafts.keep(name, {"as_of": repo.last_push, "triggers": to_plain(found)})
    return found


def declared_jobs(repo: Repo, path: str, sha: str, depth: int = 0) -> Iterator[DeclaredJob]:
    """The jobs in a workflow file, and in this repository's files that it calls."""
    for key, spec in _mapping(_parsed(repo.file(path, sha)).get("jobs")).items():
        names = names_in_a_run(str(_mapping(spec).get("name", key)))
        yield (job := DeclaredJob(names, _mapping(spec), str(key)))
        if str(job.spec.get("uses")).startswith("./") and depth < _DEEPEST_CALL:
            for inner in declared_jobs(repo, job.calls, sha, depth + 1):
                yield DeclaredJob(f"{names} / {inner.names}", inner.spec)


def names_in_a_run(declared: str) -> str:
    """A regular expression for what a job's name can become. A matrix adds its values."""
    return ".*".join(map(re.escape, _EXPRESSION.split(declared))) + r"(?: \(.*\))?"


def follows_from(name: str, failed: Sequence[str], declared: Sequence[DeclaredJob]) -> bool:
    """Whether the job of this name needs one of the `failed` jobs."""
    own = [job for job in declared if re.fullmatch(job.names, name)]
    needed = {key for job in own for key in _names(job.spec.get("needs"))}
    patterns = [f"{job.names}(?: / .*)?" for job in declared if job.key in needed]
    others = [other for other in failed if other != name]
    return len(own) == 1 and any(re.fullmatch(p, other) for p in patterns for other in others)


def _triggers_in(file: bytes) -> Triggers:
    if b"workflow_call" not in file and b"closed" not in file:
        return Triggers()
    workflow = _parsed(file)
    events = workflow.get(True, workflow.get("on"))  # YAML reads a bare `on` as true
    types = {
        kind
        for event in ("pull_request", "pull_request_target")
        if event in _names(events)
        for kind in _names(_mapping(_mapping(events).get(event)).get("types", "opened"))
    }
    return Triggers("workflow_call" in _names(events), "closed" in types, bool(types - {"closed"}))


def _parsed(file: bytes | None) -> dict[Any, Any]:
    import yaml  # noqa: PLC0415 - an idle tick reads no workflow file

    try:
        return _mapping(yaml.safe_load(file or b""))
    except (yaml.YAMLError, ValueError):
        return {}


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _names(value: object) -> list[str]:
    """A workflow file may give one name, a list of them, or a mapping."""
    listed = value if isinstance(value, list | dict) else [value]
    return [name for name in listed if isinstance(name, str)]
