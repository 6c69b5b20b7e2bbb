"""How many checks are in each state, for the heads of a hundred pull requests in one request."""

from dataclasses import dataclass

from lib.github.client import Client
from lib.github.endpoints import CHECK_COUNTS
from lib.github.records import Json

_FAILED = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE")


@dataclass(frozen=True)
class CheckCounts:
    """It covers the jobs of Actions, the check runs of any App, and commit statuses."""

    by_state: dict[str, int]

    @property
    def failed(self) -> int:
        return sum(self.by_state.get(state, 0) for state in _FAILED)


def check_counts(client: Client, repo: str, most: int) -> dict[str, CheckCounts]:
    """By commit, for at least the `most` open pull requests that changed last. It raises
    MissingPermission if the token may not see all kinds of checks."""
    owner, name = repo.split("/")
    counted, after, read = dict[str, CheckCounts](), None, 0
    while read < most:
        data = client.whole_graphql(CHECK_COUNTS, owner=owner, name=name, after=after)
        pulls = data["repository"]["pullRequests"]
        heads = (node["commit"] for pull in pulls["nodes"] for node in pull["commits"]["nodes"])
        counted |= {head["oid"]: _read(head["statusCheckRollup"]) for head in heads}
        after, read = pulls["pageInfo"]["endCursor"], read + len(pulls["nodes"])
        if not pulls["pageInfo"]["hasNextPage"]:
            break
    return counted


def _read(rollup: Json | None) -> CheckCounts:
    """A commit with no checks has no rollup."""
    counts: dict[str, int] = {}
    for listed in rollup["contexts"].values() if rollup else ():
        for each in listed or ():
            counts[each["state"]] = counts.get(each["state"], 0) + each["count"]
    return CheckCounts({state: counts[state] for state in sorted(counts) if counts[state]})
