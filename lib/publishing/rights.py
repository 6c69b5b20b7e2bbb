"""Whether a write would be allowed, found out before a model is paid for."""

from lib.base.errors import NeedsPerson, Off
from lib.github.errors import Forbidden, Invalid, Missing, MissingPermission, missing_permission
from lib.github.tokens import Access
from lib.publishing.proposals import may_push
from lib.publishing.writer import Writer
from lib.repo.repo import CANNOT_PUSH, Repo


class Rights:
    def __init__(self, repo: Repo, access: Access, writer: Writer) -> None:
        self._repo, self._access, self._writer = repo, access, writer
        self._push_is_allowed: bool | None = None
        self._checked: set[str] = set()

    def check(self, permission: str, agent: str) -> None:
        """Raise unless we may write with this permission. Nothing is changed."""
        repo = self._repo
        if permission == "contents":
            repo.check_may_push()
            if not self._access.knows_permissions and not self._may_push():
                raise Off(CANNOT_PUSH)
            return
        if not repo.may(permission, "write"):
            raise missing_permission(f"{permission}: write", agent)
        if repo.info.read_only:
            raise NeedsPerson(
                f"The token's owner cannot write to {repo.name}. Use the token of someone who "
                "can, or pass --dry-run."
            )
        if permission == "issues" and not repo.info.has_issues:
            raise NeedsPerson(
                f"Issues are disabled in {repo.name}. Turn them on in its settings, or take "
                f"{agent} out of TICK_AGENTS."
            )
        if not self._access.knows_permissions and permission not in self._checked:
            if self._is_denied(permission):
                raise missing_permission(f"{permission}: write", agent)
            self._checked.add(permission)

    def _may_push(self) -> bool:
        if self._push_is_allowed is None:
            can_push = may_push(self._repo, self._access)
            self._push_is_allowed = can_push and not self._is_denied("pull_requests")
        return self._push_is_allowed

    def _is_denied(self, permission: str) -> bool:
        """Send a request whose content GitHub always refuses. It checks the permission first, so
        its error tells us whether we have that."""
        branch = self._repo.info.default_branch
        try:
            if permission == "issues":
                self._writer.once("POST", "issues", title="")
            elif permission == "pull_requests":
                self._writer.once("POST", "pulls", title="", head=branch, base=branch)
        except (Invalid, Missing, Forbidden) as refusal:
            return isinstance(refusal, MissingPermission)
        return False
