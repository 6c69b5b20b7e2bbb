"""Resolve a review thread."""

from lib.base.log import Log
from lib.effects.kinds import ResolveThread
from lib.github.endpoints import RESOLVE_THREAD
from lib.github.errors import Missing, MissingPermission
from lib.github.review_threads import ReviewThread
from lib.github.tokens import Access
from lib.repo.repo import Repo

TO_RESOLVE = {"contents": "write", "pull_requests": "write"}
"""GitHub demands both. Such a token can push, so each is minted for one request."""


class Resolver:
    def __init__(self, repo: Repo, access: Access, log: Log) -> None:
        self._repo, self._access, self._log = repo, access, log
        self._is_refused = False

    def resolve(self, effect: ResolveThread) -> bool:
        """Returns whether anything was written."""
        may = all(self._repo.may(*permission) for permission in TO_RESOLVE.items())
        if self._is_refused or not may or not (thread := self._unresolved(effect)):
            return False
        try:
            self._access.client(TO_RESOLVE).mutate(RESOLVE_THREAD, thread=thread.node_id)
        except MissingPermission:
            self._is_refused = True
            self._log.info("no thread is resolved, since that needs write access to Contents")
            return False
        except Missing:
            if self._unresolved(effect):
                raise
            return False  # someone has just deleted it
        return True

    def _unresolved(self, effect: ResolveThread) -> ReviewThread | None:
        threads = self._repo.review_threads(effect.number)
        return next((t for t in threads if t.comment == effect.comment and not t.resolved_by), None)
