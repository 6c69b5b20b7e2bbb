"""Quick work for a tick, and ways to interrupt one and to look into its memory."""

import contextlib
import json
import sqlite3
from urllib.parse import unquote, urlsplit

import psycopg

from lib.base.clock import now, stamp
from lib.base.conversion import to_plain
from support.cases import failed_deploy, failed_job, open_pull


def logless_deploy(repo, **changes):
    """Its log has expired, so it gets an issue with no model call."""
    return failed_deploy(repo, jobs=[failed_job(log_status=410)], **changes)


def merged_pull(repo):
    """A deploy that fails after this leaves a note on it."""
    pull = open_pull(repo)
    repo.merge(pull)
    return pull


def as_token(token):
    """The variables that put a token in place of the App."""
    return {"GH_TOKEN": token, "GH_APP_ID": None, "GH_APP_PRIVATE_KEY_B64": None}


def killed_tick(world, method, path, when, skip=0, command="tick", **env):
    """A run that gets SIGKILL just before or just after GitHub applies a request."""
    started = []

    def kill():
        started[0].kill()
        started[0].wait()

    world.hub.fault(method, path, when=when, drop=True, call=kill, skip=skip)
    started.append(world.start(command, **env))
    result = world.finish(started[0])
    assert result.code == -9, result


def sql(url, statement):
    """Run one statement in the memory at `url`, and return its rows."""
    if url.startswith("file:"):
        file = f"{unquote(urlsplit(url).path)}/memory.sqlite3"
        connection = sqlite3.connect(file, isolation_level=None)
    else:
        connection = psycopg.connect(url, autocommit=True, options="-c search_path=tick_agents")
    with contextlib.closing(connection):
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def store_effects(world, *effects):
    """Leave effects in memory as a run that was killed does. `agent triage` publishes them."""
    url = world.env["AGENTS_DB_URL"]
    if not (world.folder / "memory").exists():
        assert world.agent("triage").code == 0
    stored = json.dumps([*map(to_plain, effects)]).replace("'", "''")
    sql(
        url,
        "REPLACE INTO subjects (repo, agent, subject, version, state, effects, failures, error, "
        f"updated_at) VALUES ('acme/shop', 'triage', 'issue/99', '', 'open', '{stored}', 0, '', "
        f"'{stamp(now())}')",
    )


def publish(world, *effects, code=0, **env):
    """Have the command publish these effects, and return the status and `urls` of each item."""
    store_effects(world, *effects)
    result = world.agent("triage", "--json", **env)
    assert result.code == code, result
    return [(item["status"], item["urls"]) for item in result.json["agents"][0]["items"]]
