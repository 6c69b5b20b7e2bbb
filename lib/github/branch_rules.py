"""The rules that rulesets put on a branch. Classic protection is hidden from us."""

from urllib.parse import quote

from lib.github.client import Client
from lib.github.errors import Forbidden, Missing
from lib.github.records import Json


def branch_rules(client: Client, repo: str, branch: str) -> list[Json]:
    """The branch need not exist."""
    try:
        return client.all(f"/repos/{repo}/rules/branches/{quote(branch, safe='')}")
    except Missing:  # an Enterprise Server from before rulesets
        return []
    except Forbidden as refusal:
        if "Upgrade to GitHub" in str(refusal):  # a private repository on a free plan has none
            return []
        raise


def require_signatures(rules: list[Json]) -> bool:
    return any(rule["type"] == "required_signatures" for rule in rules)


def signs_for(login: str) -> bool:
    """GitHub signs the commits that it makes for an App or an Action, and never for a person."""
    return login.endswith("[bot]")
