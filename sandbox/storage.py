"""The other host, which job logs redirect to."""

import secrets
from datetime import timedelta

from sandbox.hub import Hub
from sandbox.messages import Request, Response
from sandbox.records import Job

LINK_LIFETIME = timedelta(minutes=1)


def link(hub: Hub, job: Job) -> str:
    signature = secrets.token_hex(16)
    log = job.log.encode() if isinstance(job.log, str) else job.log
    hub.log_links[signature] = (log, hub.clock.now() + LINK_LIFETIME)
    return f"{hub.storage_origin}/storage/{job.id}/job-logs.txt?sig={signature}"


def answer(hub: Hub, request: Request) -> Response:
    if "Authorization" in request.headers:
        return error(401, "InvalidAuthenticationInfo")
    log, expires_at = hub.log_links.get(request.query.get("sig", ""), (b"", None))
    if expires_at is None or expires_at <= hub.clock.now():
        return error(403, "AuthenticationFailed")
    return Response(200, log, {"Content-Type": "text/plain"})


def error(status: int, code: str) -> Response:
    body = f'<?xml version="1.0" encoding="utf-8"?><Error><Code>{code}</Code></Error>'
    return Response(status, body.encode(), {"Content-Type": "application/xml"})
