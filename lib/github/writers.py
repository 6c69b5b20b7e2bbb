"""Ask GitHub who can write to a repository."""

from contextlib import suppress
from functools import cached_property
from itertools import islice
from urllib.parse import quote

from lib.base.log import Log
from lib.github.client import Client
from lib.github.errors import Forbidden, Missing, MissingPermission
from lib.github.records import Repository

_MOST_PAGES = 20


class Writers:
    """It asks each question once. Logins must be in lower case."""

    def __init__(self, client: Client, repo: str, info: Repository, log: Log) -> None:
        self._client, self._info, self._log = client, info, log
        self._path = f"/repos/{repo}/collaborators"
        self._answers: dict[str, bool] = {}
        self._sees_permissions = True

    def ask_about(self, login: str) -> bool:
        """Whether this person can write. It costs one request for each person."""
        if login not in self._answers:
            self._answers[login] = self._has_write_role(login)
        return self._answers[login]

    def look_up(self, login: str) -> bool:
        """Whether this person is known to write, at no cost for each person.

        GitHub's list may lack an organisation's private members, so a no is not certain.
        """
        if login in self._answers:
            return self._answers[login]
        return login in self._listed

    @cached_property
    def _listed(self) -> set[str]:
        listed: set[str] = set()
        with suppress(Forbidden, Missing):
            for page, _ in islice(self._client.pages(self._path, permission="push"), _MOST_PAGES):
                # An older Enterprise Server ignores the filter, and lists readers too.
                writers = (each for each in page if each.get("permissions", {}).get("push"))
                listed.update(each["login"].lower() for each in writers)
        return listed

    def _has_write_role(self, login: str) -> bool:
        if not self._sees_permissions:
            return False
        try:
            found = self._client.get(f"{self._path}/{quote(login)}/permission")
        except Missing:
            return False
        except Forbidden as refusal:  # GitHub tells only those who can write
            if not self._info.read_only and not isinstance(refusal, MissingPermission):
                raise
            self._sees_permissions = False
            self._log.warn("this token may not see who can write here, so only TRUSTED_USERS count")
            return False
        return found["permission"] in ("admin", "write")
