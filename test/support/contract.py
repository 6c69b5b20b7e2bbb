"""Check recorded traffic, both ways, against GitHub's published OpenAPI description."""

import functools
import json
import re
from pathlib import Path

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

REPO = "/repos/{owner}/{repo}"

# Replies that GitHub gives and the description leaves out, as (status, path or None for any).
UNDECLARED = {
    (301, None): "any read of a renamed repository is redirected",
    (307, None): "any write to a renamed repository is redirected",
    (401, None): "any call can carry a bad or expired credential",
    (403, None): "any call can lack a permission",
    (404, None): "whatever is out of a token's reach is not found",
    (410, REPO + "/actions/jobs/{job_id}/logs"): "logs expire",
    (
        410,
        REPO + "/issues/{issue_number}/reactions",
    ): "the issue is deleted, or issues are disabled",
    (410, REPO + "/issues/{issue_number}/reactions/{reaction_id}"): "likewise",
    (422, REPO + "/pulls/comments/{comment_id}"): "a lock, or a bad body",
    (502, REPO + "/issues/comments"): "the list times out in a large repository",
    (502, REPO + "/pulls/comments"): "likewise",
    (422, REPO + "/pulls/{pull_number}/comments/{comment_id}/replies"): "a lock, or a bad body",
    (422, REPO + "/commits/{commit_sha}/pulls"): "the commit is unknown",
    (422, REPO + "/commits/{ref}/check-runs"): "likewise",
    (422, REPO + "/check-runs"): "likewise, or a bad body",
    (422, REPO + "/check-runs/{check_run_id}"): "a bad body",
}

# Fields that GitHub sends as null although the description forbids it.
NULLABLE = {
    # The fork was deleted.
    *(
        (schema, "head", name)
        for schema in ("pull-request", "pull-request-simple")
        for name in ("repo", "user", "label")
    ),
    ("pull-request", "user"),  # the account was deleted
    ("labeled-issue-event", "actor"),  # likewise
    ("pull-request-review-comment", "line"),  # the comment is outdated
}

# Text that differs between tests and that no schema tells apart: ports, times, shas and tokens.
VOLATILE = re.compile(r"(?<=127\.0\.0\.1:)\d+|\d{4}-\d\d-\d\dT[\d:]{8}Z|[0-9a-f]{40}|ghs_[\w.-]+")
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)")


def violations(requests, spec_path):
    """One line for each way in which a request or its reply departs from the description."""
    contract = _contract(Path(spec_path))
    return [
        f"{request.method} {request.path}: {problem}"
        for request in list(requests)
        if request.kind == "api" and request.template != "/graphql"
        for problem in contract.problems(request)
    ]


class Contract:
    def __init__(self, path):
        self.spec = json.loads(path.read_bytes(), object_hook=_allow_null)
        for schema, *parents, name in NULLABLE:
            properties = self.spec["components"]["schemas"][schema]["properties"]
            for parent in parents:
                properties = properties[parent]["properties"]
            properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        # The description has an installation's account be a user and an enterprise at once.
        account = self.spec["components"]["schemas"]["installation"]["properties"]["account"]
        account["anyOf"][:1] = account["anyOf"][0]["allOf"]
        # It says that GitHub may end a check run as stale, and leaves that out of the replies.
        check_run = self.spec["components"]["schemas"]["check-run"]["properties"]
        check_run["conclusion"]["anyOf"].append({"enum": ["stale"]})
        self.validators = {}
        self.valid = set()

    def problems(self, request):
        if request.template is None:
            yield "the sandbox has no such route"
            return
        operation = self.spec["paths"].get(request.template, {}).get(request.method.lower())
        if operation is None:
            yield f"GitHub has no {request.method} {request.template}"
            return
        yield from self.check_query(operation, request.query)
        yield from self.check_body(operation, request)
        if request.status is not None and not request.injected:
            yield from self.check_reply(operation, request)

    def check_query(self, operation, query):
        parameters = map(self.resolve, operation.get("parameters", []))
        declared = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        for name, text in query.items():
            if name not in declared:
                yield f"query parameter {name} is not declared"
            elif name == "since" and not TIMESTAMP.fullmatch(text):
                yield f"query parameter since is not a timestamp: {text}"
            else:
                value = _typed(text, self.resolve(declared[name]))
                yield from self.check(f"query parameter {name}", value, declared[name])

    def check_body(self, operation, request):
        declared = self.resolve(operation.get("requestBody", {}))
        if not request.raw:
            if declared.get("required"):
                yield "the request has no body"
        elif not declared:
            yield "the request takes no body"
        else:
            schema = declared["content"]["application/json"]["schema"]
            yield from self.check("request", request.body, schema)
            yield from (
                f"request key {key} is not declared" for key in self.extra(request.body, schema)
            )

    def check_reply(self, operation, request):
        status = request.status
        declared = operation["responses"].get(str(status))
        if status == 500:
            yield request.reply["message"]
        elif declared is None:
            if not {(status, None), (status, request.template)} & UNDECLARED.keys():
                yield f"status {status} is not declared: {request.reply}"
        elif not isinstance(request.reply, bytes):
            content = self.resolve(declared).get("content", {}).get("application/json")
            if content:
                yield from self.check(f"reply {status}", request.reply, content["schema"])

    def check(self, what, value, schema):
        key = (id(schema), VOLATILE.sub("", json.dumps(value)))
        if key in self.valid:
            return
        if id(schema) not in self.validators:
            root = {"allOf": [schema], "components": self.spec["components"]}
            self.validators[id(schema)] = Draft4Validator(root)
        error = best_match(self.validators[id(schema)].iter_errors(value))
        if error is None:
            self.valid.add(key)
        else:
            yield f"{what} at {error.json_path}: {error.message[-300:]}"

    def extra(self, value, schema):
        """Keys that the schema does not name. It lets them pass, and so hides a misspelling."""
        schema = self.resolve(schema)
        if isinstance(value, list) and "items" in schema:
            for item in value:
                yield from self.extra(item, schema["items"])
        elif isinstance(value, dict) and "properties" in schema:
            for key, item in value.items():
                if key in schema["properties"]:
                    yield from self.extra(item, schema["properties"][key])
                else:
                    yield key

    def resolve(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self.spec["components"][section][name]


_contract = functools.cache(Contract)


def _allow_null(node):
    """JSON Schema knows nothing of OpenAPI 3.0's `nullable`."""
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


def _typed(text, schema):
    if schema.get("type") == "integer" and text.isdecimal():
        return int(text)
    if schema.get("type") == "boolean":
        return {"true": True, "false": False}.get(text, text)
    return text
