"""Fetch from a repository on GitHub, and push to it.

We fetch as little as we can, and each commit only once in a tick.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from lib.base.errors import Wait
from lib.git.command import USUAL_SECONDS, Git, GitFailed
from lib.git.commit import Commit
from lib.github.client import Client
from lib.github.errors import UNEXPLAINED_WAIT, RateLimited
from lib.github.records import Pull
from lib.github.retries import Retries, Setback

_DEPTHS = (16, 256, 4096, 2**31 - 1)
_GONE = re.compile(r"not our ref|couldn't find remote ref|unadvertised object")
_REJECTED = re.compile(r"could not read Username|Authentication failed|returned error: 401")
_NO_ACCESS = re.compile(r"Permission to .* denied|Write access to repository not granted")
_NOT_FOUND = re.compile(r"Repository not found|not accessible by")
_AGAINST_A_RULE = re.compile(
    r"\[rejected\]|\bGH0[0-9]{2}\b|refusing to allow|hook declined|rule violations|was archived"
)
_RULE_NOT_CHECKED = re.compile(r"Unable to determine if workflow|due to timeout")
"""GitHub words this error as if the push broke a rule, but only its own check ran out of time."""


class PushRefused(Exception):
    """GitHub gave a reason that we know, and sending the push again would not help."""


class PushNotAllowed(PushRefused):
    """We may push nothing at all to this repository, until a person changes that."""


class Remote:
    def __init__(self, folder: Path, env: Mapping[str, str], url: str, reader: Client) -> None:
        """git signs in with the token of `reader` to fetch. `push` takes another client."""
        self._git, self._url, self._reader = Git(folder, env), url, reader
        self._fetched: dict[str, Commit | None] = {}
        self._names: dict[str, set[str]] = {}
        self._pulls: dict[tuple[str, ...], tuple[Commit | None, Commit]] = {}

    def commit(self, sha: str) -> Commit | None:
        """Fetch a commit. Return None if GitHub no longer has it."""
        if sha not in self._fetched and self._pulls:
            with suppress(GitFailed):  # it may have come with a pull request's history
                self._git("cat-file", "-e", f"{sha}^{{commit}}")
                self._fetched[sha] = Commit(self._git, sha)
        return self._tip(sha)

    def branch(self, name: str) -> Commit | None:
        """Fetch the tip of a branch. Return None if there is no such branch."""
        return self._tip(f"refs/heads/{name}")

    def pull(self, pull: Pull) -> tuple[Commit | None, Commit]:
        """Fetch a pull request, and return its merge base and its head.

        The merge base is None if the pull request shares no history with its base branch.
        """
        fork, head = self._with_merge_base(f"refs/pull/{pull.number}/head", pull)
        if head.sha != pull.head:
            raise Wait("its head has just moved")
        return fork, head

    def earlier_head(self, sha: str, pull: Pull) -> tuple[Commit | None, Commit | None]:
        """`pull`, for a head that it had before. Both are None if GitHub no longer has that."""
        if sha == pull.head:
            return self.pull(pull)
        return self._with_merge_base(sha, pull) if self.commit(sha) else (None, None)

    def log_between(self, old: str, new: str, most: int) -> str:
        """Describe the commits that `new` has and `old` lacks, with the files that they change.

        If there are none, the text says why.
        """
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

    def first_parents(self, new: str, old: str, most: int) -> list[tuple[Commit, Commit]]:
        """The steps by which a branch got from `old` to `new`, newest first: each commit with the
        one before it. `old` may be empty. There are none if either commit is gone."""
        try:
            self._fetch(most + 1, *filter(None, dict.fromkeys((new, old))))
        except GitFailed as error:
            if not _GONE.search(error.said):
                raise
            return []
        options = ("--first-parent", "--parents", f"--max-count={most}")
        listed = self._git.text("rev-list", *options, f"{old}..{new}" if old else new, "--")
        rows = [[Commit(self._git, sha) for sha in row.split()] for row in listed.splitlines()]
        return [(row[0], row[1]) for row in rows if row[1:]]

    def history(self, tip: str, most: int, after: str = "") -> list[tuple[Commit, int]]:
        """The latest commits that `tip` has and `after` lacks, newest first, each with its time."""
        self._fetch(most + 1, *filter(None, dict.fromkeys((tip, after))))
        span = f"{after}..{tip}" if after else tip
        options = ("--date-order", "--timestamp", f"--max-count={most}")
        rows = map(str.split, self._git.text("rev-list", *options, span, "--").splitlines())
        return [(Commit(self._git, sha), int(time)) for time, sha in rows]

    def tags(self) -> dict[str, str]:
        """Ask GitHub for the commits that have a tag, and the name of one for each."""
        listed = self._run_with_token(self._reader, "ls-remote", "--tags", "--", self._url)
        rows = (row.split("\trefs/tags/") for row in listed.decode(errors="replace").splitlines())
        return {sha: name.removesuffix("^{}") for sha, name in rows}

    def contains(self, tip: str, sha: str) -> bool:
        """Whether `sha` is in the history of the commit `tip`. False if either is gone."""
        if not (tip and sha and self.commit(tip) and self.commit(sha)):
            return False
        return tip == sha or self._fork(tip, sha)[0] == Commit(self._git, sha)

    def merge_base(self, one: str, other: str) -> Commit | None:
        """None if the two commits share no history, or if either is gone."""
        return self._fork(one, other)[0] if self.commit(one) and self.commit(other) else None

    def names(self, kind: Literal["heads", "tags"]) -> set[str]:
        """The names of all branches, or of all tags."""
        if kind not in self._names:
            command = ("ls-remote", "--refs", f"--{kind}", "--", self._url)
            rows = self._run_with_token(self._reader, *command).decode(errors="replace")
            self._names[kind] = {row.split("/", 2)[2] for row in rows.splitlines()}
        return self._names[kind]

    def heads(self, stem: str) -> dict[str, str]:
        """Ask GitHub for the branches whose names start with `stem`, and the commit of each."""
        listed = self._run_with_token(
            self._reader, "ls-remote", "--heads", "--", self._url, f"{stem}*"
        )
        rows = (row.split("\trefs/heads/") for row in listed.decode(errors="replace").splitlines())
        return {name: sha for sha, name in rows if name.startswith(stem)}

    def tips(self, name: str) -> set[str]:
        """Ask GitHub for the commits of the branch and the tag that have this name."""
        branch, tag = f"refs/heads/{name}", f"refs/tags/{name}"
        peeled = tag + "^{}"  # an annotated tag is an object of its own, and this is its commit
        command = ("ls-remote", "--", self._url, branch, tag, peeled)
        rows = self._run_with_token(self._reader, *command).decode(errors="replace").splitlines()
        found = {ref: sha for sha, _, ref in (row.partition("\t") for row in rows)}
        return set(filter(None, (found.get(branch), found.get(peeled) or found.get(tag))))

    def free_branch(self, stem: str) -> str:
        """Return an unused branch name: `stem`, or else `stem-2` and so on.

        We never reuse an existing branch, because it may be someone else's.
        """
        taken = self.heads(stem)
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(n for n in names if not any(f"{t}/".startswith(f"{n}/") for t in taken))

    def push(
        self,
        commit: Commit,
        branch: str,
        writer: Client,
        *options: str,
        before_each_try: Callable[[], None] = lambda: None,
    ) -> None:
        """Push without force, so git refuses a push that would take a commit off the branch."""
        target = ["--", self._url, f"{commit.sha}:refs/heads/{branch}"]
        try:
            self._run_with_token(
                writer, "push", "--no-verify", *options, *target, before=before_each_try
            )
        except GitFailed as error:
            if _NO_ACCESS.search(error.said) or "was archived" in error.said:
                raise PushNotAllowed(error.said) from None
            if _breaks_a_rule(error):
                raise PushRefused(error.said) from None
            raise

    def _with_merge_base(self, source: str, pull: Pull) -> tuple[Commit | None, Commit]:
        target = f"refs/heads/{pull.base_branch}" if pull.open else pull.base_sha
        if (key := (source, pull.head, target)) not in self._pulls:
            self._pulls[key] = self._fork(source, target)
        return self._pulls[key]

    def _fork(self, source: str, target: str) -> tuple[Commit | None, Commit]:
        """Fetch as deep as it takes. Return the merge base, and the commit of `source`."""
        for depth in _DEPTHS:
            head, base = self._fetch(depth, source, target)
            fork = self._merge_base(base, head)
            if not self._history_is_cut(base, head, fork):
                break
        return fork, head

    def _merge_base(self, base: Commit, head: Commit) -> Commit | None:
        try:
            return Commit(self._git, self._git.text("merge-base", base.sha, head.sha))
        except GitFailed as error:
            if error.said:
                raise
            return None

    def _history_is_cut(self, base: Commit, head: Commit, fork: Commit | None) -> bool:
        """Return whether our shallow fetch may have stopped short of the true merge base."""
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
        # We name each ref by a hash, so that the refs of branches such as `a` and `a/b` cannot
        # clash.
        refs = [f"refs/fetched/{hashlib.sha256(s.encode()).hexdigest()}" for s in sources]
        args = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", f"--depth={depth}"]
        args += ["--", self._url, *(f"+{s}:{ref}" for s, ref in zip(sources, refs, strict=True))]
        self._run_with_token(self._reader, *args)
        commits = [Commit(self._git, sha) for sha in self._git.text("rev-parse", *refs).split()]
        for source, commit in zip(sources, commits, strict=True):
            self._fetched[source] = self._fetched[commit.sha] = commit
        return commits

    def _run_with_token(
        self, client: Client, *args: str, before: Callable[[], None] = lambda: None
    ) -> bytes:
        """Run git with the client's token, and retry after a temporary failure.

        All our git commands are safe to repeat: a second push of the same commit changes nothing.
        """
        connection = client.connection
        retries = Retries(connection, client.credential)
        while True:
            pair = f"x-access-token:{client.credential.value()}"
            connection.log.secrets.add(basic := base64.b64encode(pair.encode()).decode())
            config = {"http.extraHeader": f"Authorization: Basic {basic}"}
            before()
            try:
                return self._git(*args, config=config, seconds=connection.time_limit(USUAL_SECONDS))
            except GitFailed as error:
                if "returned error: 429" in error.said:
                    client.limit.reached(refusal := RateLimited(UNEXPLAINED_WAIT, error.said))
                    raise refusal from None
                if not (setback := _setback(error)) or not retries.wait_after(setback):
                    raise


def _breaks_a_rule(error: GitFailed) -> bool:
    return bool(_AGAINST_A_RULE.search(error.said)) and not _RULE_NOT_CHECKED.search(error.said)


def _setback(error: GitFailed) -> Setback | None:
    """Classify a failure for the retry logic. Return None if another try would fail too."""
    if error.is_out_of_room or _GONE.search(error.said) or _breaks_a_rule(error):
        return None
    if _REJECTED.search(error.said):
        return Setback.REJECTED
    if _NO_ACCESS.search(error.said) or _NOT_FOUND.search(error.said):
        return Setback.DENIED
    return Setback.HICCUP
