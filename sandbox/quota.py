"""The hourly limit on requests, which all the tokens of an installation share."""

from datetime import timedelta

from sandbox.hub import Hub
from sandbox.messages import Refusal, Request


def charge(hub: Hub, request: Request) -> dict[str, str]:
    """Count the request, or refuse it if none is left. Returns the headers for its reply.

    Only the owners in `hub.quota` are counted. GraphQL has a limit of its own, which never runs
    out here, and minting a token costs nothing.
    """
    if request.token is None:
        return {}
    owner, now = request.token.owner or "", hub.clock.now()
    window = timedelta(seconds=hub.quota_resets_in)
    resource = "graphql" if request.template == "/graphql" else "core"
    if resource != "core" or owner not in hub.quota:
        return _headers(hub, resource, hub.quota_limit - 1, (now + window).timestamp())
    if now >= hub.quota_counted_since.setdefault(owner, now) + window:
        hub.quota[owner], hub.quota_counted_since[owner] = hub.quota_limit, now
    reset = (hub.quota_counted_since[owner] + window).timestamp()
    if hub.quota[owner] <= 0:
        message = f"API rate limit exceeded for installation ID {hub.installation_id(owner)}."
        raise Refusal(403, message, headers=_headers(hub, resource, 0, reset))
    hub.quota[owner] -= 1
    return _headers(hub, resource, hub.quota[owner], reset)


def _headers(hub: Hub, resource: str, remaining: int, reset: float) -> dict[str, str]:
    limit = max(hub.quota_limit, remaining)
    return {
        "X-RateLimit-Limit": str(limit),
        "X-RateLimit-Remaining": str(remaining),
        "X-RateLimit-Used": str(limit - remaining),
        "X-RateLimit-Reset": str(int(reset)),
        "X-RateLimit-Resource": resource,
    }
