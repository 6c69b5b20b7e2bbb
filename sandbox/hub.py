"""Everything the stand-in knows: the App, its installations, repositories and tokens."""

import itertools
import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path

from sandbox import keys
from sandbox.clock import Clock
from sandbox.git import Files
from sandbox.messages import Json
from sandbox.repo import Repo
from sandbox.tokens import DEFAULT_PERMISSIONS, Token, short_value


class Hub:
    app_id = 4242
    client_id = "Iv23sandbox"
    slug = "tick-agents"

    def __init__(self, folder: Path, prefix: str) -> None:
        self.folder = folder.resolve()
        self.prefix = prefix
        self.origin = ""  # the two origins are known once the servers listen
        self.storage_origin = ""
        self.clock = Clock()
        self.created_at = self.clock.now()
        self.ids = itertools.count(1001)
        self.permissions = dict(DEFAULT_PERMISSIONS)
        self.suspended = False
        self.max_per_page = 100
        self.jwt_skew: float = 0
        self.jwts_follow_clock = False  # for a client whose own clock moves with `advance`
        self.bots = {"Copilot"}  # accounts of type Bot whose login has no `[bot]` suffix
        self.old_schema = False  # GraphQL does not know `isInMergeQueue`
        # These four lags are in seconds of the sandbox's clock, so `advance` ends them.
        self.token_lag: float = 0  # for which a new installation token is refused
        self.list_lag: float = 0  # until lists show a new issue, comment, review or event
        self.log_lag: float = 0  # until the log of a job that has ended is found
        self.run_index_lag: float = 0  # by which filtered lists of runs are behind
        self.shifting_lists = False  # after its first page, a list skips or repeats an item
        self.quota: dict[str, int] = {}  # the requests left to an owner's installation
        self.quota_limit = 5000  # what it gets when the quota is reset
        self.quota_resets_in: float = 3600  # counted from the first request that it pays for
        self.quota_counted_since: dict[str, datetime] = {}
        self.young_token_statuses = itertools.cycle((401, 404, 403))
        self.list_shifts: dict[str, int] = {}
        self._by_id: dict[int, Repo] = {}
        self._by_name: dict[str, Repo] = {}
        self.descriptions: dict[tuple[int, str | None], Json] = {}  # kept for one request
        self.credentials: dict[str, Token] = {}
        self.log_links: dict[str, tuple[bytes, datetime]] = {}
        self.manifests: dict[str, tuple[Json, str]] = {}
        self._account_ids: dict[str, int] = {}

    @property
    def url(self) -> str:
        return self.origin + self.prefix

    @property
    def bot(self) -> str:
        return f"{self.slug}[bot]"

    @property
    def private_key_pem(self) -> str:
        return keys.pem(keys.app_key()).decode()

    @property
    def repos(self) -> list[Repo]:
        """Oldest first. The list is a copy, so assign to it to take a repository away."""
        return list(self._by_id.values())

    @repos.setter
    def repos(self, repos: list[Repo]) -> None:
        self._by_id = {repo.id: repo for repo in repos}
        former = {name: repo for repo in reversed(repos) for name in repo.former_names}
        self._by_name = former | {repo.full_name.lower(): repo for repo in repos}

    @property
    def tokens(self) -> list[Token]:
        """The installation tokens minted so far, oldest first."""
        return [token for token in self.credentials.values() if token.kind == "installation"]

    def advance(self, seconds: float) -> None:
        """Move the clock of timestamps and token expiry. JWTs go by `jwt_skew` alone, unless
        `jwts_follow_clock` is set."""
        self.clock.offset += timedelta(seconds=seconds)

    def add_repo(
        self,
        full_name: str,
        files: Files | None = None,
        private: bool = True,
        default_branch: str = "main",
    ) -> Repo:
        repo = Repo(full_name, self.folder, self.clock, self.ids, private, default_branch)
        files = {"README.md": f"# {repo.name}\n"} if files is None else files
        ref = f"refs/heads/{default_branch}"
        repo.store.commit(ref, None, files, "First commit", self.clock.now())
        self._by_id[repo.id] = self._by_name[full_name.lower()] = repo
        return repo

    def rename(self, repo: Repo, full_name: str) -> None:
        repo.former_names.append(repo.full_name.lower())
        repo.full_name = full_name
        self._by_name[full_name.lower()] = repo

    def find_repo(self, full_name: str) -> Repo | None:
        """By its name in any case, or failing that by a name it once had."""
        return self._by_name.get(full_name.lower())

    def repo_with_id(self, number: int) -> Repo | None:
        return self._by_id.get(number)

    def clone_url(self, repo: Repo) -> str:
        return f"{self.origin}/{repo.full_name}.git"

    def is_bot(self, login: str) -> bool:
        return login.endswith("[bot]") or login.lower() in map(str.lower, self.bots)

    def account_id(self, login: str) -> int:
        return self._account_ids.setdefault(login.lower(), 501 + len(self._account_ids))

    def installation_id(self, owner: str) -> int:
        """Each owner has an installation of its own."""
        return 70_000 + self.account_id(owner)

    def confirm_manifest(self, manifest: Json, owner: str = "maintainer") -> str:
        """A person creates the App on GitHub's page. Returns the code for its key."""
        code = secrets.token_hex(20)
        self.manifests[code] = (manifest, owner)
        return code

    def user_token(self, login: str, permissions: Mapping[str, str] | None = None) -> str:
        """A person's token, limited by their role in each repository and by `permissions`."""
        return self.issue(Token(short_value("ghp"), "user", login, _or_default(permissions)))

    def actions_token(self, repo: Repo, permissions: Mapping[str, str] | None = None) -> str:
        """The `GITHUB_TOKEN` of a workflow in `repo`."""
        value, granted = short_value("ghs"), _or_default(permissions)
        return self.issue(
            Token(value, "actions", "github-actions[bot]", granted, [repo.name], [repo.id])
        )

    def issue(self, token: Token) -> str:
        self.credentials[token.value] = token
        return token.value


def _or_default(permissions: Mapping[str, str] | None) -> dict[str, str]:
    return {"metadata": "read", **(DEFAULT_PERMISSIONS if permissions is None else permissions)}
