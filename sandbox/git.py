"""A bare git repository, driven with plumbing and blind to the user's git configuration."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

NAME = "maintainer"
EMAIL = "maintainer@github.example"
SHA = re.compile(r"[0-9a-f]{40}")
BRANCH = re.compile(r"refs/heads(/[\w-]+)+")
CONFIG = """\
[core]
    repositoryformatversion = 0
    bare = true
[gc]
    auto = 0
[http]
    receivepack = true
[receive]
    autogc = false
    hideRefs = refs/pull
[transfer]
    hideRefs = refs/forks
[uploadpack]
    allowFilter = true
    allowReachableSHA1InWant = true
"""


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Submodule:
    sha: str


@dataclass(frozen=True)
class Executable:
    content: str | bytes


Content = str | bytes | Link | Submodule | Executable | None
Files = Mapping[str, Content]


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    time: datetime
    message: str


class GitError(Exception):
    pass


class Git:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        self._commits: dict[str, Commit] = {}
        self._facts: dict[tuple[str, ...], str] = {}
        # This is all that git needs of a repository, and it saves each test a process.
        for folder in ("objects", "refs"):
            (path / folder).mkdir(parents=True)
        (path / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n", encoding="utf-8")
        (path / "config").write_text(CONFIG, encoding="utf-8")

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> bytes:
        done = subprocess.run(
            ["git", *args],
            input=stdin,
            capture_output=True,
            cwd=self.path,
            timeout=120,
            env={
                "PATH": os.environ.get("PATH", os.defpath),
                "GIT_DIR": str(self.path),
                "GIT_CONFIG_GLOBAL": os.devnull,
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_LITERAL_PATHSPECS": "1",
                "GIT_AUTHOR_NAME": NAME,
                "GIT_AUTHOR_EMAIL": EMAIL,
                "GIT_COMMITTER_NAME": NAME,
                "GIT_COMMITTER_EMAIL": EMAIL,
                **(env or {}),
            },
        )
        if check and done.returncode:
            reason = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise GitError(f"git {' '.join(args)}: {reason}")
        return done.stdout

    def text(self, *args: str) -> str:
        return self.run(*args).decode(errors="replace").removesuffix("\n")

    def fact(self, *args: str, about: tuple[str, ...]) -> str:
        """Like `text`, for a question about commits. It is asked once if shas name them all."""
        if not all(map(SHA.fullmatch, about)):
            return self.text(*args)
        if args not in self._facts:
            self._facts[args] = self.text(*args)
        return self._facts[args]

    def resolve(self, name: str) -> str | None:
        """The commit that a branch, ref or sha names."""
        if name in self._commits and SHA.fullmatch(name):
            return name
        if BRANCH.fullmatch(name) and not (self.path / "packed-refs").exists():
            try:  # most calls ask for a branch, whose file is far cheaper than a process
                return (self.path / name).read_text(encoding="ascii").strip()
            except OSError:
                return None
        try:
            return self.text("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            return None

    def describe(self, sha: str) -> Commit | None:
        if sha not in self._commits:
            try:
                fields = self.text("log", "-1", "--format=%T%n%ct%n%B", "--end-of-options", sha)
            except GitError:
                return None
            tree, seconds, message = fields.split("\n", 2)
            time = datetime.fromtimestamp(int(seconds), UTC)
            self._commits[sha] = Commit(sha, tree, time, message.strip())
        return self._commits[sha]

    def contains(self, tip: str, sha: str) -> bool:
        return not self.fact("rev-list", "-1", sha, f"^{tip}", "--", about=(tip, sha))

    def commit(
        self, ref: str, parent: str | None, files: Files, message: str, time: datetime
    ) -> str:
        """Point `ref` at a new commit on `parent`, wherever it pointed before."""
        script = [
            f"commit {ref}\nmark :1\n".encode(),
            f"committer {NAME} <{EMAIL}> {int(time.timestamp())} +0000\n".encode(),
            _data(message),
            f"from {parent}\n".encode() if parent else b"",
            *(_change(path, content) for path, content in files.items()),
            b"\nget-mark :1\n",
        ]
        output = self.run("fast-import", "--quiet", "--force", stdin=b"".join(script))
        return output.decode().strip()

    def merges_cleanly(self, ref: str, head: str) -> bool | None:
        """None if git cannot tell, as before 2.38 when the two sides have diverged."""
        if self.resolve(ref) is None:
            return None
        if self.contains(head, ref):
            return True
        # The merged tree is the first line. Any more describe conflicts.
        lines = self.run("merge-tree", "--write-tree", ref, head, check=False).splitlines()
        return len(lines) == 1 if lines else None

    def merge(self, ref: str, head: str, message: str, time: datetime, squash: bool = False) -> str:
        """Add a merge commit to `ref`. If the two sides have diverged, this needs git 2.38."""
        if self.contains(head, ref):
            tree = f"{head}^{{tree}}"
        else:
            tree = self.text("merge-tree", "--write-tree", ref, head)
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), time.isoformat())
        parents = ["-p", ref] if squash else ["-p", ref, "-p", head]
        output = self.run("commit-tree", tree, *parents, "-m", message, env=dates)
        sha = output.decode().strip()
        self.text("update-ref", ref, sha)
        return sha

    def rebase(self, ref: str, head: str, time: datetime) -> list[str]:
        """Copy the commits of `head` onto `ref`, and return the copies, oldest first. As on GitHub,
        they are new commits even where `ref` could simply move on, and empty ones are dropped."""
        old = self.text("rev-parse", ref)
        env = {"GIT_COMMITTER_NAME": "GitHub", "GIT_COMMITTER_DATE": time.isoformat()}
        with TemporaryDirectory(dir=self.path.parent) as folder:
            git = ("-C", folder, "--git-dir=.git")
            self.run(*git, "init", "--quiet", "--template=")
            alternates = Path(folder, ".git/objects/info/alternates")
            alternates.write_text(str(self.path.absolute() / "objects"), encoding="utf-8")
            self.run(*git, "checkout", "--quiet", head)
            self.run(*git, "rebase", "--quiet", "--force-rebase", "--no-keep-empty", old, env=env)
            self.run("fetch", "--quiet", folder, f"HEAD:{ref}")
        return self.text("rev-list", "--reverse", f"{old}..{ref}").split()


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(raw), raw)


def _change(path: str, content: Content) -> bytes:
    quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    match content:
        case None:
            return b"D %s\n" % quoted
        case Submodule(sha):
            return b"M 160000 %s %s\n" % (sha.encode(), quoted)
        case Link(target):
            return b"M 120000 inline %s\n%s" % (quoted, _data(target))
        case Executable(script):
            return b"M 100755 inline %s\n%s" % (quoted, _data(script))
        case _:
            return b"M 100644 inline %s\n%s" % (quoted, _data(content))
