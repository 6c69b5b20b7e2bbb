"""Branches and their rules, as a caller without Administration sees them."""

from urllib.parse import quote

from sandbox.clock import stamp
from sandbox.messages import Json, Refusal, not_found
from sandbox.payloads.accounts import identity, user
from sandbox.payloads.repos import api_url, web_url
from sandbox.routing import REPO, Call, route

NO_PLAN = "Upgrade to GitHub Pro or make this repository public to enable this feature."
ASKS_NOTHING_ELSE = """
    dismiss_stale_reviews_on_push require_code_owner_review require_last_push_approval
    required_review_thread_resolution
"""


@route("GET", REPO + "/branches", "contents=read")
def list_branches(call: Call) -> list[Json]:
    names = call.repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
    return [_branch(call, name) for name in call.page(names)]


@route("GET", REPO + "/branches/{branch}", "contents=read")
def get_branch(call: Call) -> Json:
    """Of classic protection it shows that there is some, and not what it asks for."""
    name = call.params["branch"]
    branch = _branch(call, name)
    url, html = f"{api_url(call.hub, call.repo)}/branches/{quote(name)}", web_url(call.repo)
    commit = branch["commit"]
    people = dict.fromkeys(("author", "committer"))
    inner = {**people, "url": commit["url"], "message": "", "comment_count": 0, "tree": {**commit}}
    commit |= {**people, "commit": inner, "parents": [], "node_id": f"C_{commit['sha']}"}
    commit |= {"html_url": html, "comments_url": f"{commit['url']}/comments"}
    return {
        **branch,
        "_links": {"self": url, "html": f"{html}/tree/{quote(name)}"},
        "protection": {"enabled": name in call.repo.protected_branches},
        "protection_url": f"{url}/protection",
    }


@route("GET", REPO + "/activity", "contents=read")
def list_activity(call: Call) -> list[Json]:
    repo, ref, found = call.repo, call.query.get("ref"), []
    if not repo.lists_activity:
        raise not_found()
    for push in reversed(call.listed(repo.pushes)):
        if ref and push.ref not in (ref, f"refs/heads/{ref}"):
            continue
        kind = "branch_creation"
        if push.before:
            kind = "push" if repo.store.contains(push.after, push.before) else "force_push"
        if call.query.get("activity_type", kind) == kind:
            found.append(
                {
                    **identity("PSH", push.id),
                    "ref": push.ref,
                    "before": push.before or "0" * 40,
                    "after": push.after,
                    "timestamp": stamp(push.created_at),
                    "activity_type": kind,
                    "actor": user(call.hub, push.actor),
                }
            )
    return found[: call.page_size]


@route("GET", REPO + "/rules/branches/{branch}", "metadata=read")
def list_rules(call: Call) -> list[Json]:
    if not call.repo.plan_has_rules:
        raise Refusal(403, NO_PLAN)
    rules: list[Json] = [
        {
            "type": "pull_request",
            "parameters": {
                **dict.fromkeys(ASKS_NOTHING_ELSE.split(), False),
                "required_approving_review_count": ruleset.approvals,
            },
            "ruleset_id": number,
            "ruleset_source_type": "Repository",
            "ruleset_source": call.repo.full_name,
        }
        for number, ruleset in enumerate(call.repo.rulesets, 1)
        if call.params["branch"] == call.repo.default_branch
    ]
    if call.repo.requires_signatures(call.params["branch"]) and not call.repo.hides_signing_rule:
        rules.append({"type": "required_signatures", "ruleset_id": len(call.repo.rulesets) + 1})
    return list(call.page(rules))


@route("GET", REPO + "/rulesets/{ruleset_id}", "metadata=read")
def get_ruleset(call: Call) -> Json:
    """`bypass_actors` is only for those who may edit it."""
    ruleset = call.lookup("ruleset_id", dict(enumerate(call.repo.rulesets, 1)))
    return {
        "id": int(call.params["ruleset_id"]),
        "name": ruleset.name,
        "source": call.repo.full_name,
        "enforcement": "active",
        **({"current_user_can_bypass": ruleset.bypass} if ruleset.bypass else {}),
    }


def _branch(call: Call, name: str) -> Json:
    repo = call.repo
    sha = repo.store.resolve(f"refs/heads/{name}")
    if sha is None:
        raise not_found()
    ruled = bool(repo.rulesets) and name == repo.default_branch
    return {
        "name": name,
        "commit": {"sha": sha, "url": f"{api_url(call.hub, repo)}/commits/{sha}"},
        "protected": ruled or name in repo.protected_branches,
    }
