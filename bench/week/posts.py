"""The agents' posts and the repository's commits, read with none of the agents' code."""

import functools
import json
import re
from dataclasses import dataclass
from typing import Any

from sandbox.records import Issue, Pull
from sandbox.repo import Repo
from week.record import LINE

_MARKER = re.compile(r"<!-- tick-agents:v1 (\{.*\}) -->")


@dataclass(frozen=True)
class Post:
    kind: str
    thread: Issue
    source: Any
    body: str
    marker: dict[str, Any]

    @property
    def agent(self) -> str:
        return self.marker.get("agent", "")

    @property
    def subject(self) -> str:
        return self.marker.get("subject", "")

    @property
    def first_line(self) -> str:
        return self.body.partition("\n")[0]

    def __str__(self) -> str:
        return f"the {self.kind} of {self.agent} about {self.subject} in #{self.thread.number}"


def posts_by(bot: str, repo: Repo) -> list[Post]:
    posts = []
    for thread in repo.threads:
        is_pull = isinstance(thread, Pull)
        sources = {"pull request" if is_pull else "issue": [thread], "comment": thread.comments}
        if is_pull:
            sources |= {"review": thread.reviews, "inline comment": thread.review_comments}
        posts += [
            Post(kind, thread, each, each.body, _marker(each.body))
            for kind, listed in sources.items()
            for each in listed
            if each.author == bot and each.body
        ]
    return posts


def _marker(body: str) -> dict[str, Any]:
    found = _MARKER.findall(body)
    return json.loads(found[-1]) if found else {}


class Code:
    """What commits hold. No answer ever changes, so each is kept."""

    def __init__(self, repo: Repo) -> None:
        self._git = functools.cache(lambda *args: repo.store.run(*args, check=False).decode())

    def file(self, sha: str, path: str) -> str:
        return self._git("show", f"{sha}:{path}")

    def lines(self, sha: str | None) -> set[str]:
        return set(LINE.findall(self._git("grep", "-h", "_", sha))) if sha else set()

    def added(self, base: str, head: str, *paths: str) -> set[str]:
        """The lines that a pull request shows as added."""
        rows = self._git("diff", f"{base}...{head}", "--", *paths).splitlines()
        return {name for row in rows if row.startswith("+") for name in LINE.findall(row)}

    def everything(self, *shas: str) -> str:
        return self._git("log", "-p", *shas)
