"""Take an API request through the checks that every route shares, and on to its route."""

import contextlib
import json
import re
from urllib.parse import unquote

import sandbox.routes  # noqa: F401  (importing the routes registers them)
from sandbox import access, quota
from sandbox.hub import Hub
from sandbox.messages import Refusal, Request, Response, not_found
from sandbox.routing import ANY_TOKEN, ANYONE, APP_JWT, ROUTES, Call, Route, check_shape

VERSION = "2022-11-28"


def identify(hub: Hub, request: Request) -> None:
    """Fill in the record, so that it is whole even if a fault answers in our place."""
    if request.path == hub.prefix.removesuffix("/v3") + "/graphql":
        request.path = request.template = "/graphql"
    elif request.path.startswith(hub.prefix + "/"):
        request.path = request.path.removeprefix(hub.prefix)
        if request.path != "/graphql" and (found := _match(hub, request)):
            request.template = found[0].template
    with contextlib.suppress(ValueError):
        request.body = json.loads(request.raw)


def answer(hub: Hub, request: Request) -> Response:
    _check_headers(request)
    hub.descriptions.clear()
    too_young = access.young_token_refusal(hub, request)
    # GraphQL has no 404. It answers that it cannot resolve the repository.
    if too_young and (request.template, too_young.response.status) != ("/graphql", 404):
        raise too_young
    rate_limit = quota.charge(hub, request)
    try:
        response = _dispatch(hub, request, hides_repositories=too_young is not None)
    except Refusal as refusal:
        response = refusal.response
    response.headers |= rate_limit
    return response


def _dispatch(hub: Hub, request: Request, hides_repositories: bool) -> Response:
    found = _match(hub, request) if request.template else None
    if found is None:
        raise not_found()
    route, params = found
    name = f"{params['owner']}/{params['repo']}" if "repo" in params else ""
    call = Call(hub, request, params, hub.find_repo(name), hides_repositories)
    if route.permission == APP_JWT:
        access.check_jwt(hub, request)
    elif route.permission != ANYONE or "Authorization" in request.headers:
        token = access.check_token(hub, request)
        if name:
            access.check_reach(token, call.repo)
        if route.permission not in (ANY_TOKEN, ANYONE):
            access.check_permission(hub, token, route.permission)
    if name and name.lower() != call.repo.full_name.lower():
        raise call.moved(call.url_by_id(call.query))
    if "/pulls" in route.template and not call.repo.has_pull_requests:
        raise not_found()
    if request.method != "GET":
        _check_write(call, route)
    result = route.handler(call)
    return result if isinstance(result, Response) else Response(200, result, call.headers)


def _match(hub: Hub, request: Request) -> tuple[Route, dict[str, str]] | None:
    path = request.path
    if by_id := re.match(r"/repositories/([0-9]+)", path):
        repo = hub.repo_with_id(int(by_id[1]))
        path = f"/repos/{repo.full_name if repo else '-/-'}{path[by_id.end() :]}"
    for route in ROUTES:
        if route.method == request.method and (match := route.pattern.fullmatch(path)):
            return route, {name: unquote(value) for name, value in match.groupdict().items()}
    return None


def _check_headers(request: Request) -> None:
    if not request.headers.get("User-Agent"):
        raise Refusal(403, "Please make sure your request has a User-Agent header.")
    if request.headers.get("X-GitHub-Api-Version", VERSION) != VERSION:
        raise Refusal(400, f"The only supported X-GitHub-Api-Version is {VERSION}.")


def _check_write(call: Call, route: Route) -> None:
    if call.target and call.target.archived:
        raise Refusal(403, access.ARCHIVED)
    if call.request.raw and call.request.body is None:
        raise Refusal(400, "Problems parsing JSON")
    check_shape(call.request.body if call.request.raw else {}, route.keys, route.required)
