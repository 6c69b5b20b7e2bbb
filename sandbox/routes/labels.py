"""A repository's labels."""

import re

from sandbox.access import lacks_role
from sandbox.messages import Json, Response, invalid, not_found
from sandbox.payloads.issues import label
from sandbox.routing import READ_EITHER, REPO, WRITE_EITHER, Call, route

MAX_NAME = 50
MAX_DESCRIPTION = 100


@route("GET", REPO + "/labels", READ_EITHER)
def list_labels(call: Call) -> list[Json]:
    found = sorted(call.repo.labels.values(), key=lambda item: item.name.lower())
    return [label(call.hub, call.repo, item) for item in call.page(found)]


@route("GET", REPO + "/labels/{name}", READ_EITHER)
def get_label(call: Call) -> Json:
    found = call.repo.find_label(call.params["name"])
    if found is None:
        raise not_found()
    return label(call.hub, call.repo, found)


@route(
    "POST",
    REPO + "/labels",
    WRITE_EITHER,
    {"name": str, "color": str, "description": str},
    required=["name"],
)
def create_label(call: Call) -> Response:
    if lacks_role(call.token, call.repo, "write"):
        raise not_found()
    name = check_name(call.body["name"])
    color, description = call.body.get("color", "ededed"), call.body.get("description", "")
    if call.repo.find_label(name):
        raise invalid("Label", "name", "already_exists")
    if not re.fullmatch("[0-9a-fA-F]{6}", color):
        raise invalid("Label", "color")
    if len(description) > MAX_DESCRIPTION:
        raise invalid("Label", "description")
    return Response(201, label(call.hub, call.repo, call.repo.add_label(name, color, description)))


def check_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
        raise invalid("Label", "name")
    return name
