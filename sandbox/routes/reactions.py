"""Reactions to issues, to their comments and to inline comments."""

from collections.abc import Callable

from sandbox.access import check_permission
from sandbox.messages import Json, Refusal, Response, invalid
from sandbox.payloads.issues import reaction
from sandbox.records import REACTIONS, Comment, Issue, ReviewComment
from sandbox.routes.issues import find_comment, find_thread, locked_out, needs
from sandbox.routes.reviews import find_review_comment
from sandbox.routing import REPO, Call, route

Found = tuple[Issue, Issue | Comment | ReviewComment]  # a thread, and what is reacted to in it


def _serve(path: str, permission: str, find: Callable[[Call], Found]) -> None:
    """A pull request's conversation needs both permissions.

    GitHub lists these routes under Issues, yet in practice the target decides.
    """
    template = f"{REPO}{path}/reactions"

    def target(call: Call, level: str) -> Issue | Comment | ReviewComment:
        thread, item = find(call)
        check_permission(call.hub, call.token, needs(thread, level))
        if level == "write" and locked_out(call, thread):
            raise Refusal(403, "Unable to react because issue is locked.")
        return item

    @route("GET", template, f"{permission}=read")
    def list_reactions(call: Call) -> list[Json]:
        found = target(call, "read").reactions
        content = call.choice("content", "", *REACTIONS)
        page = call.page([item for item in found if content in ("", item.content)])
        return [reaction(call.hub, item) for item in page]

    @route("POST", template, f"{permission}=write", {"content": str}, ["content"])
    def create_reaction(call: Call) -> Response:
        item = target(call, "write")
        if call.body["content"] not in REACTIONS:
            raise invalid("Reaction", "content")
        before = len(item.reactions)
        made = call.repo.react(item, call.body["content"], call.token.login)
        return Response(201 if len(item.reactions) > before else 200, reaction(call.hub, made))

    @route("DELETE", template + "/{reaction_id}", f"{permission}=write")
    def delete_reaction(call: Call) -> Response:
        found = target(call, "write").reactions
        item = call.lookup("reaction_id", {item.id: item for item in found})
        if item.author != call.token.login:
            raise Refusal(403, "Only its author can delete a reaction.")
        found.remove(item)
        return Response(204)


def _find_issue(call: Call) -> Found:
    thread = find_thread(call, "read")
    return thread, thread


_serve("/issues/{issue_number}", "issues", _find_issue)
_serve("/issues/comments/{comment_id}", "issues", find_comment)
_serve("/pulls/comments/{comment_id}", "pull_requests", find_review_comment)
