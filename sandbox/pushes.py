"""Pushes that GitHub receives and then rejects, which git shows as `! [remote rejected]`."""

import re
from dataclasses import dataclass

from sandbox.messages import Request, Response
from sandbox.repo import Repo

WORKFLOW_TIMEOUT = (
    "Unable to determine if workflow can be created or updated due to timeout; "
    "`workflows` scope may be required."
)
IN_MERGE_QUEUE = """\
error: GH006: Protected branch update failed for {ref}.
error: A pull request for this branch has been added to a merge queue. Branches that
are queued for merging cannot be updated. To modify this branch, dequeue the
associated pull request.
"""
PROTECTED = """\
error: GH006: Protected branch update failed for {ref}.
error: Changes must be made through a pull request.
"""
RULE_BROKEN = """\
error: GH013: Repository rule violations found for {ref}.
- Changes must be made through a pull request.
"""
UNSIGNED = """\
error: GH013: Repository rule violations found for {ref}.
Review all repository rules at https://github.example/rules?ref={ref}

- Commits must have verified signatures.
  Found 1 violation:
"""
RULE_DECLINED = "push declined due to repository rule violations"
HOOK_DECLINED = "protected branch hook declined"
# Only git can tell what the pushed commits change, so this check is a hook.
WORKFLOW_HOOK = """\
#!/bin/sh
[ -n "$GUARD_WORKFLOWS" ] || exit 0
while read -r old new ref; do
  case $new in *[!0]*) ;; *) continue ;; esac
  path=$(git log -c --format= --name-only "$new" --not --branches -- .github/workflows/ |
    grep . | head -n 1)
  [ -n "$path" ] || continue
  printf %s "$path" >refused-workflow
  exit 1
done
"""


@dataclass(frozen=True)
class Rejection:
    reason: str  # git shows it in parentheses after the branch
    explanation: str = ""  # git shows each line after "remote:"

    def response(self, request: Request) -> Response:
        """Git's report on channel 1 and the explanation on channel 2, as its protocol has them."""
        lines = ["unpack ok\n", *(f"ng {ref} {self.reason}\n" for ref in refs(request))]
        report = b"".join(_packet(line.encode()) for line in lines) + b"0000"
        said = _packet(b"\2" + self.explanation.encode()) if self.explanation else b""
        headers = {"Content-Type": "application/x-git-receive-pack-result"}
        return Response(200, said + _packet(b"\1" + report) + b"0000", headers)


def refs(request: Request) -> list[str]:
    """The refs that a request would change. Git starts a large push with one that names none."""
    found: list[str] = []
    position = 0
    is_push = request.kind == "git" and request.path.endswith("/git-receive-pack")
    while is_push and (size := int(request.raw[position : position + 4] or b"0", 16)):
        line = request.raw[position + 4 : position + size].decode()
        found += re.findall(r"^[0-9a-f]+ [0-9a-f]+ ([^\0\n]+)", line)
        position += size
    return found


def rejection(repo: Repo, request: Request) -> Rejection | None:
    """Why this push is rejected, whatever its commits hold. No commit that is pushed is signed."""
    return next(filter(None, (rejection_of(repo, ref, False) for ref in refs(request))), None)


def rejection_of(repo: Repo, ref: str, is_signed: bool) -> Rejection | None:
    queued = {pull.source for pull in repo.pulls if pull.state == "open" and pull.in_merge_queue}
    ruled = any(ruleset.bypass != "always" for ruleset in repo.rulesets)
    branch = ref.removeprefix("refs/heads/")
    if repo.push_rejections:
        return Rejection(repo.push_rejections.pop(0))
    if ref in queued:
        return Rejection(HOOK_DECLINED, IN_MERGE_QUEUE.format(ref=ref))
    if branch in repo.protected_branches:
        return Rejection(HOOK_DECLINED, PROTECTED.format(ref=ref))
    if ruled and branch == repo.default_branch:
        return Rejection(RULE_DECLINED, RULE_BROKEN.format(ref=ref))
    if repo.requires_signatures(branch) and not is_signed:
        return Rejection(RULE_DECLINED, UNSIGNED.format(ref=ref))
    return None


def install_workflow_hook(repo: Repo) -> None:
    hook = repo.store.path / "hooks/pre-receive"
    if not hook.exists():
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(WORKFLOW_HOOK, encoding="utf-8")
        hook.chmod(0o755)


def workflow_rejection(repo: Repo) -> Rejection | None:
    """GitHub's words, if the hook has just declined a push."""
    note = repo.store.path / "refused-workflow"
    if not note.exists():
        return None
    path = note.read_text(encoding="utf-8")
    note.unlink()
    return Rejection(
        f"refusing to allow a GitHub App to create or update workflow `{path}` without "
        "`workflows` permission"
    )


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)
