"""Fetch just enough of a repository on GitHub, once for each commit in a tick."""

import base64
import hashlib
import re

from lib.errors import Wait
from lib.git.command import Git, GitFailed
from lib.git.commit import Commit
from lib.github.client import Credential
from lib.github.records import Pull
from lib.text.secrets import Secrets

_DEPTHS = (16, 256, 4096, 2**31 - 1)
_GONE = re.compile(r"not our ref|couldn't find remote ref|unadvertised object")
_REJECTED = re.compile(r"could not read Username|Authentication failed|returned error: 401")


class Remote:
    def __init__(self, git: Git, url: str, credential: Credential, secrets: Secrets) -> None:
        self._git, self._url, self._credential, self._secrets = git, url, credential, secrets
        self._fetched: dict[str, Commit | None] = {}

    def commit(self, sha: str) -> Commit | None:
        """None if GitHub no longer has it."""
        return self._tip(sha)

    def branch(self, name: str) -> Commit | None:
        return self._tip(f"refs/heads/{name}")

    def pull(self, pull: Pull) -> tuple[Commit | None, Commit]:
        """Where a pull request left its base (None if they share no history), and its head."""
        target = f"refs/heads/{pull.base_branch}" if pull.open else pull.base_sha
        for depth in _DEPTHS:
            head, base = self._fetch(depth, f"refs/pull/{pull.number}/head", target)
            if head.sha != pull.head:
                raise Wait("its head has just moved")
            fork = self._merge_base(base, head)
            if not self._history_is_cut(base, head, fork):
                break
        return fork, head

    def log_between(self, old: str, new: str, most: int) -> str:
        """The commits that `new` has and `old` lacks, with their files, in words if none."""
        if old == new:
            return "None: the same commit passed."
        try:
            head, base = self._fetch(most + 1, new, old)
        except GitFailed as error:
            if not _GONE.search(error.said):
                raise
            return "Not known: one of the two commits is gone."
        log = head.log_since(base, most, "--name-status") or "None: this commit is an older one."
        return f"At most the last {most}, newest first.\n\n{log}"

    def _merge_base(self, base: Commit, head: Commit) -> Commit | None:
        try:
            return Commit(self._git, self._git.text("merge-base", base.sha, head.sha))
        except GitFailed as error:
            if error.said:
                raise
            return None

    def _history_is_cut(self, base: Commit, head: Commit, fork: Commit | None) -> bool:
        """Whether a line of history ends short of the fork: more of it could change the answer."""
        known = [f"^{fork.sha}"] if fork else []
        return bool(self._git.text("rev-list", "--max-parents=0", base.sha, head.sha, *known))

    def _tip(self, source: str) -> Commit | None:
        if source not in self._fetched:
            try:
                self._fetch(1, source)
            except GitFailed as error:
                if not _GONE.search(error.said):
                    raise
                self._fetched[source] = None
        return self._fetched[source]

    def _fetch(self, depth: int, *sources: str) -> list[Commit]:
        # Named by hash, so that the ref of one branch cannot clash with that of another.
        refs = [f"refs/fetched/{hashlib.sha256(s.encode()).hexdigest()}" for s in sources]
        args = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", f"--depth={depth}"]
        args += ["--", self._url, *(f"+{s}:{ref}" for s, ref in zip(sources, refs, strict=True))]
        try:
            self._git(*args, config=self._authorization())
        except GitFailed as error:
            if not _REJECTED.search(error.said) or not self._credential.renew():
                raise
            self._git(*args, config=self._authorization())
        commits = [Commit(self._git, sha) for sha in self._git.text("rev-parse", *refs).split()]
        for source, commit in zip(sources, commits, strict=True):
            self._fetched[source] = self._fetched[commit.sha] = commit
        return commits

    def _authorization(self) -> dict[str, str]:
        basic = base64.b64encode(f"x-access-token:{self._credential.value()}".encode()).decode()
        self._secrets.add(basic)
        return {"http.extraHeader": f"Authorization: Basic {basic}"}
