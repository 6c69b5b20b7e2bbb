"""The mutations that make a pull request a draft, or ready for review."""

from sandbox import access
from sandbox.messages import Json
from sandbox.payloads import pulls as payloads
from sandbox.routes.graphql_fields import FieldError, require
from sandbox.routing import Call

SCHEMA = """
extend type Mutation {
  convertPullRequestToDraft(input: PullRequestIdInput!): DraftPayload
  markPullRequestReadyForReview(input: PullRequestIdInput!): DraftPayload
}
input PullRequestIdInput { pullRequestId: ID! }
type DraftPayload { pullRequest: PullRequest }
extend type PullRequest { isDraft: Boolean! }
"""
NO_DRAFTS = "Draft pull requests are not supported in this repository."


def set_draft(call: Call, node_id: str, draft: bool) -> Json:
    """Both mutations need Contents: write too."""
    found = (
        (repo, pull)
        for repo in call.hub.repos
        if access.reaches(call.token, repo) and not call.hides_repositories
        for pull in repo.pulls
        if payloads.summary(call.hub, repo, pull)["node_id"] == node_id
    )
    for repo, pull in found:
        require(call, "pull_requests=write")
        require(call, "contents=write")
        login = call.token.login
        if repo.archived or (access.lacks_role(call.token, repo, "write") and pull.author != login):
            raise FieldError("FORBIDDEN", f"{login} does not have the correct permissions")
        if draft and not repo.has_drafts:
            raise FieldError("UNPROCESSABLE", NO_DRAFTS)
        repo.set_draft(pull, draft, login)
        return {"pullRequest": {"isDraft": draft}}
    raise FieldError("NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'")
