"""A repository on GitHub: fetch just enough, once for each commit in a tick, and push."""

import base64
import hashlib
import re
from itertools import count

from lib.errors import Wait
from lib.git.command import Git, GitFailed
from lib.git.commit import Commit
from lib.github.client import Credential
from lib.github.records import Pull
from lib.text.secrets import Secrets

_DEPTHS = (16, 256, 4096, 2**31 - 1)
_GONE = re.compile(r"not our ref|couldn't find remote ref|unadvertised object")
_REJECTED = re.compile(r"could not read Username|Authentication failed|returned error: 401")
_REFUSED = re.compile(r"\[(?:remote )?rejected\]|returned error: 403")


class PushRefused(Exception):
    """Sending it again would not help."""


class Remote:
    def __init__(self, git: Git, url: str, credential: Credential, secrets: Secrets) -> None:
        self._git, self._url, self._credential, self._secrets = git, url, credential, secrets
        self._fetched: dict[str, Commit | None] = {}
        self._pulls: dict[tuple[str, str], tuple[Commit | None, Commit]] = {}

    def commit(self, sha: str) -> Commit | None:
        """None if GitHub no longer has it."""
        return self._tip(sha)

    def branch(self, name: str) -> Commit | None:
        return self._tip(f"refs/heads/{name}")

    def pull(self, pull: Pull) -> tuple[Commit | None, Commit]:
        """Where a pull request left its base (None if they share no history), and its head."""
        target = f"refs/heads/{pull.base_branch}" if pull.open else pull.base_sha
        if (pull.head, target) not in self._pulls:
            for depth in _DEPTHS:
                head, base = self._fetch(depth, f"refs/pull/{pull.number}/head", target)
                if head.sha != pull.head:
                    raise Wait("its head has just moved")
                fork = self._merge_base(base, head)
                if not self._history_is_cut(base, head, fork):
                    break
            self._pulls[pull.head, target] = fork, head
        return self._pulls[pull.head, target]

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

    def heads(self, stem: str) -> dict[str, str]:
        """The branches whose names start with `stem`, as they are now."""
        listed = self._signed(self._credential, "ls-remote", "--heads", "--", self._url, f"{stem}*")
        rows = (row.split("\trefs/heads/") for row in listed.decode(errors="replace").splitlines())
        return {name: sha for sha, name in rows if name.startswith(stem)}

    def free_branch(self, stem: str) -> str:
        """A branch that exists may be anyone's, so a number is added until the name is new."""
        taken = self.heads(stem)
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(n for n in names if not any(f"{t}/".startswith(f"{n}/") for t in taken))

    def push(self, commit: Commit, branch: str, credential: Credential, *options: str) -> None:
        """Only ever forwards: git refuses whatever would take a commit off the branch."""
        refspec = f"{commit.sha}:refs/heads/{branch}"
        try:
            self._signed(credential, "push", "--no-verify", *options, "--", self._url, refspec)
        except GitFailed as error:
            if _REFUSED.search(error.said):
                raise PushRefused(error.said) from None
            raise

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
        self._signed(self._credential, *args)
        commits = [Commit(self._git, sha) for sha in self._git.text("rev-parse", *refs).split()]
        for source, commit in zip(sources, commits, strict=True):
            self._fetched[source] = self._fetched[commit.sha] = commit
        return commits

    def _signed(self, credential: Credential, *args: str) -> bytes:
        def run() -> bytes:
            basic = base64.b64encode(f"x-access-token:{credential.value()}".encode()).decode()
            self._secrets.add(basic)
            return self._git(*args, config={"http.extraHeader": f"Authorization: Basic {basic}"})

        try:
            return run()
        except GitFailed as error:
            if not _REJECTED.search(error.said) or not credential.renew():
                raise
            return run()
