"""Review threads in the GraphQL API, and the mutation that resolves one."""

from sandbox import access
from sandbox.conversations import review_threads
from sandbox.messages import Json
from sandbox.records import Pull, ReviewComment
from sandbox.routes.graphql_fields import FieldError, connection, require
from sandbox.routing import Call

SCHEMA = """
scalar BigInt
type PageInfo { hasNextPage: Boolean! endCursor: String }
extend type PullRequest {
  reviewThreads(first: Int, after: String): PullRequestReviewThreadConnection!
}
type PullRequestReviewThreadConnection { nodes: [PullRequestReviewThread] pageInfo: PageInfo! }
type PullRequestReviewThread {
  id: ID!
  isResolved: Boolean!
  resolvedBy: User
  comments(first: Int): PullRequestReviewCommentConnection!
}
type PullRequestReviewCommentConnection { nodes: [PullRequestReviewComment] }
type PullRequestReviewComment {
  fullDatabaseId: BigInt
  reactions(content: ReactionContent, first: Int): ReactionConnection!
}
enum ReactionContent { THUMBS_UP THUMBS_DOWN }
type ReactionConnection { nodes: [Reaction] pageInfo: PageInfo! }
type Reaction { user: User }
type Mutation {
  resolveReviewThread(input: ResolveReviewThreadInput!): ResolveReviewThreadPayload
}
input ResolveReviewThreadInput { threadId: ID! }
type ResolveReviewThreadPayload { thread: PullRequestReviewThread }
"""
CONTENTS = {"THUMBS_UP": "+1", "THUMBS_DOWN": "-1"}


def list_threads(pull: Pull, first: int | None = None, after: str | None = None) -> Json:
    return connection("reviewThreads", [*map(_thread, review_threads(pull))], first, after)


def resolve(call: Call, thread_id: str) -> Json:
    """It needs Contents: write too. A person must be able to write, or have opened the pull
    request. Resolving a resolved thread changes nothing."""
    found = (
        (repo, pull, thread)
        for repo in call.hub.repos
        if access.reaches(call.token, repo) and not call.hides_repositories
        for pull in repo.pulls
        for thread in review_threads(pull)
        if _id(thread) == thread_id
    )
    for repo, pull, thread in found:
        require(call, "pull_requests=write")
        require(call, "contents=write")
        login = call.token.login
        if repo.archived or (access.lacks_role(call.token, repo, "write") and pull.author != login):
            said = f"{login} does not have the correct permissions to execute `ResolveReviewThread`"
            raise FieldError("FORBIDDEN", said)
        repo.resolve_thread(thread[0], login)
        return {"thread": _thread(thread)}
    raise FieldError(
        "NOT_FOUND", f"Could not resolve to a node with the global id of '{thread_id}'"
    )


def _id(thread: list[ReviewComment]) -> str:
    return f"PRRT_{thread[0].in_reply_to_id or thread[0].id}"


def _thread(thread: list[ReviewComment]) -> Json:
    return {
        "id": _id(thread),
        "isResolved": thread[0].resolved_by is not None,
        "resolvedBy": _user(thread[0].resolved_by),
        "comments": lambda _, first=None: connection("comments", [*map(_comment, thread)], first),
    }


def _comment(comment: ReviewComment) -> Json:
    def reactions(_: object, content: str | None = None, first: int | None = None) -> Json:
        chosen = [r for r in comment.reactions if not content or r.content == CONTENTS[content]]
        return connection("reactions", [{"user": _user(r.author)} for r in chosen], first)

    return {"fullDatabaseId": str(comment.id), "reactions": reactions}


def _user(login: str | None) -> Json | None:
    """These fields are of the type User, so a bot keeps its `[bot]`. A deleted account is null."""
    return {"login": login} if login and login != "ghost" else None
