"""An agent's prompt. It comes from the default branch, and is text and never a template."""

from pathlib import Path

from lib.base.errors import NeedsPerson
from lib.base.text import decoded
from lib.config.repository import CustomAgent
from lib.config.rules import REPO_FOLDER
from lib.repo.repo import Repo
from lib.task.task import Task

LONGEST = 64_000


class NoPrompt(NeedsPerson):
    """The file of a prompt cannot be used."""


def prompt_of(agent: CustomAgent, repo: Repo, folder: Path | None = None) -> str:
    """`folder` has the file, for a config.yml that is not committed."""
    if not agent.prompt_file:
        return agent.prompt
    if folder:
        return local_prompt(folder / agent.prompt_file)
    path, tip = f"{REPO_FOLDER}/{agent.prompt_file}", repo.default_tip()
    return prompt_in(path, tip.read(path) if tip else None)


def local_prompt(path: Path) -> str:
    return prompt_in(str(path), path.read_bytes() if path.is_file() else None)


def prompt_in(path: str, content: bytes | None) -> str:
    if content is None:
        raise NoPrompt(f"The prompt {path} does not exist. Add it, or correct its name.")
    text = decoded(content).replace("\r\n", "\n").strip()
    if not 0 < len(text) <= LONGEST:
        raise NoPrompt(f"The prompt {path} must have from 1 to {LONGEST:,} characters. Correct it.")
    return text


def replay_values(name: str, repo: Repo, task: Task) -> dict[str, str]:
    """An agent that is gone is replayed with the prompt that it had."""
    agent = repo.config.custom.get(name)
    return {"instructions": task.secrets.scrub(prompt_of(agent, repo))} if agent else {}
