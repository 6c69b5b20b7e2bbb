"""Whether the default branch would let us push or merge unreviewed, as far as a reader can see."""

from collections.abc import Iterator
from urllib.parse import quote

from lib.base.check_lines import CheckLine, ok, problem, unknown
from lib.github.branch_rules import branch_rules, require_signatures, signs_for
from lib.github.client import Client
from lib.github.errors import Missing, MissingPermission
from lib.github.records import Json, Repository
from lib.github.tokens import Access

_FIX = (
    "Add a ruleset (Settings, Rules) that requires a pull request with an approval and does not "
    "let the App bypass it, or grant only Contents: read."
)


def branch_lines(
    repo: str, access: Access, client: Client, info: Repository
) -> Iterator[CheckLine]:
    branch, who = info.default_branch, "the App" if access.knows_permissions else "the token"
    if info.read_only or not access.allows("contents", "write"):
        yield ok("branch", f"{who} cannot push to {branch} or merge: it has no Contents: write")
        return
    path = quote(branch, safe="")
    rules = branch_rules(client, repo, branch)
    if require_signatures(rules) and not signs_for(access.login):
        yield unknown(
            "signatures",
            f"{branch} requires signed commits, which GitHub makes only for an App or an Action. "
            "With a person's token the commits are unsigned, so use an App to get changes merged.",
        )
    ids = dict.fromkeys(rule["ruleset_id"] for rule in rules if _needs_a_person(rule))
    rulesets = [client.get(f"/repos/{repo}/rulesets/{number}") for number in ids]
    bypass = {each["name"]: each.get("current_user_can_bypass") for each in rulesets}
    if binding := [name for name, mode in bypass.items() if mode == "never"]:
        yield ok("branch", f"the ruleset {binding[0]!r} keeps {who} from changing {branch} alone")
        return
    if None in bypass.values():
        yield unknown("branch", f"GitHub does not say whether {who} may bypass {branch}'s ruleset.")
        return
    try:
        found = client.get(f"/repos/{repo}/branches/{path}")
    except (Missing, MissingPermission):
        yield unknown(
            "branch", f"{branch} cannot be read: it has no commit, or Contents: read is missing."
        )
        return
    if found["protection"].get("enabled", found["protected"]):
        yield unknown(
            "branch",
            f"{branch} has classic protection, which only an administrator can read. See in "
            f"Settings, Branches that it requires an approval and that {who} cannot bypass it.",
        )
        return
    needs_pull = not bypass and any(rule["type"] == "pull_request" for rule in rules)
    deed = f"merge into {branch}" if needs_pull or "pull_requests_only" in bypass.values() else ""
    risk = f"{who} could {deed or f'push to {branch} or merge'} unreviewed"
    if bypass:
        risk += f", since it may bypass {', '.join(map(repr, bypass))}"
    if access.knows_permissions:
        yield problem("branch", f"No agent does so, but {risk}. {_FIX}")
    else:
        yield unknown("branch", f"If it has Contents: write, {risk}. {_FIX}")


def _needs_a_person(rule: Json) -> bool:
    asks = rule.get("parameters") or {}
    approval = asks.get("required_approving_review_count") or asks.get("require_last_push_approval")
    return rule["type"] == "update" or (rule["type"] == "pull_request" and bool(approval))
