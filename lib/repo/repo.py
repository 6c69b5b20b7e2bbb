"""A watched repository as agents see it: read-only, and each thing read once in a tick."""

import base64
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from lib.base.clock import now, parse_time, stamp
from lib.base.errors import NeedsPerson, Off
from lib.base.log import Log
from lib.config.config_file import ConfigFile
from lib.config.repository import RepoConfig
from lib.config.rules import Rules
from lib.config.settings import Settings
from lib.github.actions import Actions
from lib.github.auto_merge import SetToMerge, set_to_merge
from lib.github.client import Client
from lib.github.errors import Missing, MissingPermission, Moved
from lib.github.lag import Lag, PostMemory
from lib.github.lists import Lists
from lib.github.posts import Posts
from lib.github.records import Json, Pull, Repository, author
from lib.github.review_threads import ReviewThread, review_threads
from lib.github.threads import Threads
from lib.github.tokens import READ_ONLY, Access
from lib.github.writers import Writers
from lib.repo.config_reading import current_config

if TYPE_CHECKING:  # an idle tick runs no git
    from lib.git.commit import Commit
    from lib.git.remote import Remote

CANNOT_PUSH = "no change can be proposed without write access to Contents and Pull requests"
_MOST_ASKED = 30


def read_repository(name: str, client: Client) -> tuple[Repository, datetime | None]:
    """Also the time of the reply, by GitHub's clock."""
    found, found_at = client.get_dated(f"/repos/{name}")
    return Repository.read(found), found_at


class Repo:
    """It holds no token that can write, and all the agents of a tick share it."""

    def __init__(
        self,
        name: str,
        access: Access,
        settings: Settings,
        log: Log,
        own_posts: PostMemory,
        scratch: Path,
        remembered_config: ConfigFile | None = None,
        read: tuple[Client, Repository, datetime | None] | None = None,
    ) -> None:
        """`read` is a client that can only read, with what `read_repository` has got through it."""
        self.name, self.settings, self.scratch = name, settings, scratch
        self._access, self._log = access, log
        self.opened_at = now()
        """All the lists that this object has read from GitHub were read after this time."""
        self.changed_at: datetime | None = None
        """When anything here last changed, if a quick look has shown that."""
        self.client = read[0] if read else access.client(READ_ONLY)
        self.info, found_at = read[1:] if read else read_repository(name, self.client)
        pushed_at = self.info.pushed_at
        is_settled = pushed_at and found_at and found_at > pushed_at
        self.last_push = stamp(pushed_at) if pushed_at and is_settled else ""
        """It changes whenever a file does. It is empty until the second of that push is over."""
        if self.info.archived:
            raise NeedsPerson(f"{name} is archived, so nothing can be posted. Take it out of REPO.")
        self.config_file = current_config(
            name, access, self.client, self.info, found_at, remembered_config
        )
        self.actions = Actions(self.client, name)
        self.lag = Lag(self.client, name, own_posts)
        self.threads = Threads(self.client, name, self.lag)
        self.lists = Lists(self.client, name)
        self.posts = Posts(self.lists, self.threads, self.lag, access)
        self.rules = Rules(self._on_default_branch)
        self._writers = Writers(self.client, name, self.info, log)
        self._committer = ""
        self._paths: dict[str, set[str]] = {}
        self._files: dict[tuple[str, str], bytes | None] = {}

    @cached_property
    def config(self) -> RepoConfig:
        """It raises BrokenConfig if the repository's config.yml cannot be understood."""
        return RepoConfig.from_settings(self.settings, self.config_file)

    @cached_property
    def remote(self) -> "Remote":
        """The repository through git. Nothing is fetched until a commit is asked for."""
        from lib.git.remote import Remote  # noqa: PLC0415 - an idle tick runs no git

        env = {"PATH": self.settings.path, **self.settings.network.child_env}
        return Remote(self.scratch / "git", env, self.info.clone_url, self.client)

    def move_to(self, scratch: Path) -> None:
        """The last folder is gone, so what is needed from git will be fetched again."""
        self.scratch = scratch
        vars(self).pop("remote", None)

    @property
    def login(self) -> str:
        """The account that we post as."""
        return self._access.login

    @cached_property
    def mention_names(self) -> list[str]:
        """A person's token, or an Action's, has no name that is ours to answer to."""
        slug, is_bot, _ = self.login.partition("[bot]")
        own = slug if is_bot and slug != "github-actions" else ""
        return [name for name in (self.settings.mention_name, own) if name]

    def committer(self) -> str:
        """Our name and address, in the form by which GitHub links a commit to our account."""
        if not self._committer:
            number = self.client.get(f"/users/{quote(self.login)}")["id"]
            self._committer = f"{self.login} <{number}+{self.login}@users.noreply.github.com>"
        return self._committer

    def commit_message(self, text: str) -> str:
        """Add the sign-off, if the repository asks for one. A DCO check wants the author's."""
        return (
            f"{text}\n\nSigned-off-by: {self.committer()}" if self.config.changes.sign_off else text
        )

    def check_has_pull_requests(self) -> None:
        if not self.info.has_pull_requests:
            raise Off("pull requests are turned off in this repository's settings")

    def check_may_push(self) -> None:
        self.check_has_pull_requests()
        if not (self.may("contents", "write") and self.may("pull_requests", "write")):
            raise Off(CANNOT_PUSH)

    def paths(self, branch: str) -> set[str]:
        """Every file's path. git is used only where GitHub's API cannot list them all."""
        if branch not in self._paths:
            try:
                tree = f"/repos/{self.name}/git/trees/{quote(branch, safe='')}"
                listed = self.client.get(tree, recursive=1)
            except Missing:
                listed = None
            if listed and not listed["truncated"]:
                self._paths[branch] = {entry["path"] for entry in listed["tree"]}
            else:
                tip = self.remote.branch(branch)
                self._paths[branch] = set(tip.modes() if tip else ())
        return self._paths[branch]

    def default_tip(self) -> "Commit | None":
        """None without the Contents permission, and in an empty repository."""
        may_read = self.may("contents", "read")
        return self.remote.branch(self.info.default_branch) if may_read else None

    def remarks_since(self, since: datetime) -> list[Json]:
        """The comments, inline ones too, that were written or edited from `since` on."""
        items = self.lists.comments.back_to(since)
        if self.may("pull_requests", "read"):
            items += self.lists.inline_comments.back_to(since)
        return [item for item in items if parse_time(item["updated_at"]) >= since]

    def may(self, permission: str, level: str) -> bool:
        if permission == "pull_requests" and not self.info.has_pull_requests:
            return False
        return self._access.allows(permission, level)

    def ticks(self, agent: str) -> bool:
        """Whether a tick here runs this agent, which is one of those that it runs by default."""
        return self.config.allows(agent) and agent in (self.settings.tick_agents or [agent])

    def may_run_checks(self) -> bool:
        """An Action's token does not say what it may do, so for one this is only a hope."""
        return self.may("checks", "write")

    def may_rerun(self) -> bool:
        """A token does not say what it may do, so for one this is only a hope."""
        return self.may("actions", "write") and not self.info.read_only

    def review_threads(self, number: int) -> list[ReviewThread]:
        """The inline threads of a pull request, as of now."""
        return review_threads(self.client, self.name, number)

    def is_gone(self, path: str) -> bool:
        """Whether an issue or a comment was deleted or moved, while its repository is as it was."""
        try:
            self.client.get(f"/repos/{self.name}/{path}")
        except (Missing, Moved):
            self.client.get(f"/repos/{self.name}")
            return True
        except MissingPermission:  # it is a pull request, and nobody can delete those
            pass
        return False

    def set_to_merge(self, branch: str, number: int) -> SetToMerge | None:
        """The pull request that would merge a push to this branch by itself, as of now.

        `number` is the one that the push is for. A branch can have more, each with another base.
        """
        others = (
            item["number"] for item in self.threads.pulls_from(branch) if item["state"] == "open"
        )
        numbers = [*(other for other in others if other != number), number]
        return next(filter(None, (set_to_merge(self.client, self.name, n) for n in numbers)), None)

    def trusts(self, login: str) -> bool:
        """It may cost a request. For the authors of a list of any length, use `trust_among`."""
        return self._trusts(login.lower(), self._writers.ask_about)

    def trust_among(self, logins: Iterable[str]) -> Callable[[str], bool]:
        """Return a `trusts` for these people, oldest first, that does not cost more for a crowd.

        GitHub is asked about each of the latest. The others must be in its list of writers.
        """
        latest_first = dict.fromkeys(login.lower() for login in reversed([*logins]))
        latest = set([*latest_first][:_MOST_ASKED])

        def trusts(login: str) -> bool:
            if login.lower() in latest:
                return self.trusts(login)
            return self._trusts(login.lower(), self._writers.look_up)

        return trusts

    def by_trusted(self, posts: Iterable[Json]) -> list[Json]:
        """Those of these posts or reactions, oldest first, whose authors are trusted."""
        posts = list(posts)
        trusts = self.trust_among(map(author, posts))
        return [item for item in posts if trusts(author(item))]

    def can_write(self, login: str) -> bool:
        return self._writers.ask_about(login.lower())

    def may_edit(self, login: str) -> bool:
        """Whether an issue that this account has edited can still instruct a model. We edit the
        first lines of our own."""
        return login.lower() == self.login.lower() or self.trusts(login)

    def is_from_stranger(self, pull: Pull) -> bool:
        """A bot that pushed its branch here was let in by the owner."""
        own_bot = pull.author.endswith("[bot]") and not pull.from_fork
        return not own_bot and not self.trusts(pull.author)

    def file(self, path: str, sha: str) -> bytes | None:
        """One small file, without git. None also without the Contents permission."""
        if not path or not self.may("contents", "read"):
            return None
        if (path, sha) not in self._files:
            try:
                found = self.client.get(f"/repos/{self.name}/contents/{quote(path)}", ref=sha)
                self._files[path, sha] = base64.b64decode(found["content"])
            except Missing:
                self._files[path, sha] = None
            except MissingPermission:  # a plain token's permissions are known only by trying
                if self._access.knows_permissions:
                    raise
                self._files[path, sha] = None
        return self._files[path, sha]

    def _trusts(self, login: str, can_write: Callable[[str], bool]) -> bool:
        """A bot is never trusted, even if TRUSTED_USERS names it."""
        if login.endswith("[bot]") or login == "ghost":
            return False
        return login in self.settings.trusted_users or can_write(login)

    def _on_default_branch(self, path: str) -> bytes | None:
        listed = self._paths.get(self.info.default_branch)
        if listed is not None and path not in listed:
            return None
        tip = self.default_tip()
        return tip.read(path) if tip else None
