"""The counts of a commit's checks in the GraphQL API."""

from collections import Counter
from collections.abc import Iterable

from sandbox.messages import Json
from sandbox.records import Pull
from sandbox.repo import Repo
from sandbox.routes.graphql_fields import connection, require
from sandbox.routing import Call

SCHEMA = """
extend type PullRequest { commits(last: Int): PullRequestCommitConnection! }
type PullRequestCommitConnection { nodes: [PullRequestCommit] }
type PullRequestCommit { commit: Commit! }
type Commit { oid: String! statusCheckRollup: StatusCheckRollup }
type StatusCheckRollup { contexts(first: Int): StatusCheckRollupContextConnection! }
type StatusCheckRollupContextConnection {
  checkRunCountsByState: [StateCount!]
  statusContextCountsByState: [StateCount!]
}
type StateCount { state: String! count: Int! }
"""


def last_commit(call: Call, repo: Repo, pull: Pull, last: int | None) -> Json:
    """Only the head is served."""
    require(call, "contents=read")
    commit = {"oid": pull.head, "statusCheckRollup": lambda _: _rollup(call, repo, pull.head)}
    return connection("commits", [{"commit": commit}], last)


def _rollup(call: Call, repo: Repo, sha: str) -> Json | None:
    """It is null for a commit that has no checks."""
    if repo.private and call.token.kind != "user":
        require(call, "checks=read")
        require(call, "statuses=read")
    jobs = [job.conclusion for run in repo.runs if run.sha == sha for job in run.jobs]
    runs = {(run.app, run.name): run.conclusion for run in repo.check_runs if run.head_sha == sha}
    statuses = {each.context.lower(): each.state for each in repo.statuses if each.sha == sha}
    contexts = {
        "checkRunCountsByState": _counted([*jobs, *runs.values()]),
        "statusContextCountsByState": _counted(statuses.values()),
    }
    return {"contexts": lambda _, first: contexts} if jobs or runs or statuses else None


def _counted(states: Iterable[str | None]) -> list[Json]:
    counts = Counter((state or "in_progress").upper() for state in states)
    return [{"state": state, "count": count} for state, count in counts.items()]
