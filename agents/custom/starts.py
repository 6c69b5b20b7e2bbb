"""Since when an agent's trigger counts. Nothing that happened before that is paid for."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from agents.custom.agent import STARTS
from lib.base.clock import BEGINNING, now, parse_time, stamp
from lib.config.config_file import ConfigFile
from lib.config.repository import RepoConfig, Trigger
from lib.memory.store import Memory
from lib.repo.repo import Repo

_MOST_COMMITS = 30


def starts_of(repo: Repo, memory: Memory) -> dict[str, datetime]:
    """By the agent's name. The time is settled when we first see an agent, or its new trigger."""
    record = memory.recall([STARTS]).get(STARTS)
    known = json.loads(record.version) if record and record.version else {}
    keys = {name: f"{name} {_essence(agent.when)}" for name, agent in repo.config.custom.items()}
    kept = {key: known.get(key) or stamp(_start(name, repo, memory)) for name, key in keys.items()}
    if kept != known:
        memory.settle(STARTS, json.dumps(kept))
    oldest = repo.settings.ignore_before or BEGINNING
    return {name: max(parse_time(kept[key]), oldest) for name, key in keys.items()}


def committed_at(name: str, repo: Repo) -> datetime:
    """When the default branch got this agent with its present trigger. BEGINNING if that is further
    back than we look."""
    tip, wanted = repo.default_tip(), _essence(repo.config.custom[name].when)
    for commit, before in repo.remote.first_parents(tip.sha, "", _MOST_COMMITS) if tip else ():
        if repo.config.file.path in commit.changed_since(before):
            file = ConfigFile.find(before.read)
            was = (
                None
                if file.error
                else RepoConfig.from_settings(repo.settings, file).custom.get(name)
            )
            if not was or _essence(was.when) != wanted:
                # The committer's clock may be ahead.
                return min(datetime.fromtimestamp(commit.time(), UTC), repo.info.pushed_at or now())
    return BEGINNING


def _start(name: str, repo: Repo, memory: Memory) -> datetime:
    """With no earlier turn here, this is an upgrade, a first run or a new memory."""
    if not (last_turn := memory.horizon()):
        return repo.opened_at
    return min(max(last_turn, committed_at(name, repo)), repo.opened_at)


def _essence(when: Trigger) -> str:
    """Other paths do not make a new trigger, so the comments that it has made are still kept up."""
    kind = replace(when, pull_request=None if when.pull_request is None else ())
    return " ".join(
        f"{key}={value}" for key, value in vars(kind).items() if value not in ("", None)
    )
