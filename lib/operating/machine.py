"""The checks that need no GitHub: git, the prompts, the database and the health snapshot."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from platformdirs import user_state_path

from lib.clock import now
from lib.errors import TryAgain
from lib.health.snapshot import read_snapshot
from lib.memory.connect import open_database
from lib.memory.database import Database, Unusable, WrongFormat, format_version
from lib.memory.migrations import MIGRATIONS
from lib.memory.sqlite import FILE_NAME, Sqlite
from lib.operating.lines import Line, attempt, ok, problem, unknown
from lib.publishing.render import Renderer
from lib.settings import HealthSettings, Settings
from lib.text.secrets import Secrets

_REFUSED_US = re.compile(r"authentication failed|no password|does not exist|pg_hba|permission den")


def machine_lines(settings: Settings, secrets: Secrets) -> Iterator[Line]:
    if git := shutil.which("git", path=settings.path):
        yield ok("git", git)
    else:
        yield problem("git", "git is not on the PATH. Install it.")
    yield from attempt("prompts", _prompts(settings, secrets))
    yield from attempt("database", _database(settings))
    yield from attempt("snapshot", _snapshot(settings.health, secrets))


def _prompts(settings: Settings, secrets: Secrets) -> Iterator[Line]:
    if settings.prompts_dir:
        renderer = Renderer(secrets, settings.prompts_dir)
        renderer.check()
        yield ok("prompts", f"PROMPTS_DIR replaces {', '.join(renderer.overridden()) or 'none'}")


def _database(settings: Settings) -> Iterator[Line]:
    fix = "Check it, and AGENTS_DB_URL."
    try:
        if database := open_database(settings, read_only=True):
            with closing(database):
                yield _opened(database, settings.db_url)
        else:
            yield ok(
                "database",
                "none, so no lessons, locks or daily cap. To have them, set AGENTS_DB_URL.",
            )
    except (WrongFormat, sqlite3.Error, OSError) as error:
        yield problem("database", f"The memory database cannot be used ({error}). {fix}")
    except Unusable as error:
        message = f"The memory database cannot be used ({error}). {fix}"
        if not _REFUSED_US.search(message):
            raise TryAgain(message) from None
        yield problem("database", message)


def _opened(database: Database, url: str) -> Line:
    if isinstance(database, Sqlite):
        folder = Path(unquote(url.partition("://")[2])) if url else user_state_path("tick-agents")
        where, fix = f"SQLite in {folder}", "Set AGENTS_DB_URL to a folder that can be."
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        paths = [path for path in (nearest, folder / FILE_NAME) if path.exists()]
        writable = nearest.is_dir() and all(os.access(path, os.W_OK) for path in paths)
    else:
        from lib.memory.postgres import SCHEMA

        where, fix = "PostgreSQL", f"Grant its role CREATE on the database, or the schema {SCHEMA}."
        writable = database.run(
            "SELECT current_setting('transaction_read_only') = 'off' AND COALESCE("
            "has_schema_privilege(to_regnamespace(?)::oid, 'CREATE'), "
            "has_database_privilege(current_database(), 'CREATE'))",
            (SCHEMA,),
        )[0][0]
    if not writable:
        return problem("database", f"{where} cannot be written. {fix}")
    version = format_version(database)
    if not version:
        return ok("database", f"{where}; the first tick makes its tables")
    behind = "; the next tick updates it" * (version < len(MIGRATIONS))
    return ok("database", f"{where}, format {version}{behind}")


def _snapshot(health: HealthSettings, secrets: Secrets) -> Iterator[Line]:
    if not health.file and not (health.api_server and (health.service_account / "token").exists()):
        yield unknown(
            "snapshot",
            f"Only the digest's pod can read the ConfigMap {health.configmap}, and "
            "HEALTH_SNAPSHOT_FILE is not set. Only health-digest needs either.",
        )
        return
    snapshot = read_snapshot(health, secrets)
    variable = "HEALTH_SNAPSHOT_FILE" if health.file else "HEALTH_CONFIGMAP"
    fix = f"Check the job that writes it, and {variable}."
    if snapshot.is_missing:
        yield problem("snapshot", f"{snapshot.where} is missing or empty. {fix}")
    elif snapshot.written and now() - snapshot.written >= health.max_age:
        yield problem("snapshot", f"{snapshot.where} is older than HEALTH_MAX_AGE_HOURS. {fix}")
    else:
        yield ok("snapshot", f"{snapshot.where} can be read")
