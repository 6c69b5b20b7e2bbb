"""Turn a PostgreSQL URL, as a hosting service hands it out, into connection options."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lib.base.errors import NeedsPerson

_CONNECT_SECONDS = 30  # a serverless database can take this long to wake up
# Services add these to the URL for Prisma and other clients, and libpq would refuse them.
_FOR_OTHER_CLIENTS = ("pgbouncer", "connection_limit", "pool_timeout", "schema", "supa")
_FORM = "Write it as postgresql://user:password@host/database, with the password percent-encoded."


def connection_options(url: str) -> dict[str, Any]:
    address, _, query = url.partition("?")
    ours = [pair for pair in query.split("&") if pair.partition("=")[0] not in _FOR_OTHER_CLIENTS]
    try:
        given = conninfo_to_dict(f"{address}?{'&'.join(ours)}".removesuffix("?"))
    except psycopg.Error as error:
        # The library's own message can repeat the password, so only a parameter's name is shown.
        unknown = re.search(r'invalid URI query parameter: "(\w+)"', str(error))
        fault = f"has the unknown parameter {unknown[1]}" if unknown else "is not a valid URL"
        raise NeedsPerson(f"AGENTS_DB_URL {fault}. {_FORM}") from None
    options: dict[str, Any] = {"client_encoding": "UTF8", **given}
    if not re.fullmatch(r"[0-9]{1,6}", seconds := options.get("connect_timeout", "0")):
        raise NeedsPerson("connect_timeout in AGENTS_DB_URL must be a whole number of seconds.")
    options["connect_timeout"] = int(seconds) or _CONNECT_SECONDS  # to libpq, 0 means for ever
    if "," in options.get("host", ""):  # of several servers, only the primary is of use
        options.setdefault("target_session_attrs", "read-write")
    return options
