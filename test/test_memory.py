"""One set of tests for SQLite and PostgreSQL, and where the memory lives."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.cases import ERROR, diagnosis, failed_deploy
from support.ticks import logless_deploy, sql

from lib.memory import database
from lib.memory.migrations import MIGRATIONS
from lib.memory.postgres import Postgres
from lib.memory.sqlite import Sqlite

each_database = pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
WARNING = "the memory database cannot be used"


@pytest.fixture
def world(world):
    """Agents that store nothing in an idle tick, so that every row is some test's work."""
    world.env["TICK_AGENTS"] = "deploy-doctor pr-reviewer"
    return world


@each_database
def test_a_report_is_kept_with_what_it_cost(world, memory_url):
    run = failed_deploy(world.repo)
    world.model.play(diagnosis() | {"usage": {"input_tokens": 1234, "output_tokens": 56}})

    assert world.tick(AGENTS_DB_URL=memory_url).code == 0

    assert sql(memory_url, "SELECT repo, agent, subject, model, calls FROM reports") == [
        ("acme/shop", "deploy-doctor", f"run/{run.id}", "claude-sonnet-5-5", 1)
    ]
    assert sql(memory_url, "SELECT input_tokens, output_tokens FROM reports") == [(1234, 56)]
    ((answer, *measures),) = sql(memory_url, "SELECT answer, turns, seconds, cost_usd FROM reports")
    assert json.loads(answer) == diagnosis()["answer"]
    assert min(measures) > 0
    work = "SELECT state, effects FROM subjects WHERE subject NOT IN ('horizon', 'config')"
    assert sql(memory_url, work) == [("done", None)]


@each_database
def test_a_new_step_is_applied_once_and_a_broken_one_not_at_all(memory_url, tmp_path, monkeypatch):
    db = Sqlite(tmp_path / "memory") if memory_url.startswith("file:") else Postgres(memory_url)
    database.migrate(db)
    db.run("INSERT INTO calls (day, repo, agent, stranger) VALUES ('day', 'repo', 'agent', 0)")
    step = "ALTER TABLE calls ADD COLUMN note TEXT"

    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, (step, "NOT SQL")))
    with pytest.raises(db.errors):
        database.migrate(db)
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, (step,)))
    database.migrate(db)
    database.migrate(db)

    assert database.format_version(db) == len(MIGRATIONS) + 1
    assert db.run("SELECT day, note FROM calls") == [("day", None)]
    db.close()


@each_database
def test_a_newer_format_is_left_alone(world, memory_url):
    world.tick(AGENTS_DB_URL=memory_url)
    sql(memory_url, "INSERT INTO migrations VALUES (999, 'later')")
    logless_deploy(world.repo)
    before = sql(memory_url, "SELECT * FROM subjects")

    result = world.tick(AGENTS_DB_URL=memory_url)

    assert (result.code, len(world.repo.issues)) == (0, 1), result
    assert "format 999; upgrade" in result.err
    assert sql(memory_url, "SELECT * FROM subjects") == before


@each_database
def test_a_second_tick_says_that_the_agent_is_locked_and_moves_on(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    logless_deploy(world.repo)
    others = []

    def overlap():
        others.extend([world.tick(REPO="ACME/shop"), world.tick("--dry-run")])

    world.hub.fault("GET", "/jobs$", status=None, call=overlap)

    assert (world.tick().code, len(world.repo.issues)) == (0, 1)
    second, dry = others
    assert second.code == 0
    assert second.out.splitlines() == [
        "ACME/shop deploy-doctor: skipped: another run holds the lock",
        "ACME/shop pr-reviewer: nothing to do",
    ]
    assert "1 previewed" in dry.out


@each_database
def test_a_dry_run_changes_neither_github_nor_memory(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    world.tick()
    queries = [f"SELECT * FROM {table}" for table in ("subjects", "reports", "calls")]
    stored = [sql(memory_url, query) for query in queries]
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    result = world.tick("--dry-run")

    assert result.code == 0, result
    assert "would open an issue" in result.out
    assert ERROR in result.out
    assert world.hub.writes() == []
    assert not any("write" in token.permissions.values() for token in world.hub.tokens)
    assert [sql(memory_url, query) for query in queries] == stored


def test_tables_get_a_schema_of_their_own_but_not_from_a_dry_run(world, postgres_url):
    schemas = "SELECT DISTINCT schemaname FROM pg_stat_user_tables"

    assert world.tick("--dry-run", AGENTS_DB_URL=postgres_url).err == ""
    assert sql(postgres_url, "SELECT to_regnamespace('tick_agents')") == [(None,)]
    assert world.tick(AGENTS_DB_URL=postgres_url.replace("postgresql:", "postgres:")).err == ""
    assert sql(postgres_url, schemas) == [("tick_agents",)]


def test_a_tick_reports_when_postgres_stops_midway_or_is_down(world, own_postgres):
    world.hub.fault("GET", "/jobs$", status=None, call=own_postgres.stop)

    for issues in (1, 2):
        logless_deploy(world.repo)
        result = world.tick(AGENTS_DB_URL=own_postgres.url + "?connect_timeout=1")

        assert (result.code, len(world.repo.issues)) == (0, issues), result
        assert result.err.count(WARNING) == 1
        assert own_postgres.password not in result.err

    own_postgres.start()
    result = world.tick(AGENTS_DB_URL=own_postgres.url + "?connect_timeout=1")
    assert (result.code, result.err, len(world.repo.issues)) == (0, "", 2)


def test_a_tick_reports_when_the_sqlite_file_is_spoilt_midway_or_before(world):
    file = world.folder / "memory/memory.sqlite3"

    def spoil():
        sql(world.env["AGENTS_DB_URL"], "PRAGMA wal_checkpoint(TRUNCATE)")  # or the log mends it
        file.write_text("spoilt" * 999)

    world.hub.fault("GET", "/jobs$", status=None, call=spoil)

    for issues in (1, 2):
        logless_deploy(world.repo)
        result = world.tick()

        assert (result.code, len(world.repo.issues)) == (0, issues), result
        assert result.err.count(WARNING) == 1


def test_a_reader_that_holds_a_transaction_open_does_not_block_a_tick(world):
    world.tick()
    logless_deploy(world.repo)
    url = world.env["AGENTS_DB_URL"]

    with closing(sqlite3.connect(world.folder / "memory/memory.sqlite3")) as reader:
        reader.executescript("BEGIN; SELECT * FROM subjects")
        result = world.tick()

    assert (result.code, WARNING in result.err) == (0, False), result
    assert sql(url, "SELECT COUNT(*) FROM reports") == [(1,)]


def test_runs_that_start_together_on_a_new_folder_all_get_the_memory(tmp_path):
    def open_and_migrate(folder):
        with closing(Sqlite(folder)) as db:
            database.migrate(db)
            return database.format_version(db)

    with ThreadPoolExecutor(8) as pool:
        folders = [tmp_path / str(number // 8) for number in range(160)]
        assert set(pool.map(open_and_migrate, folders)) == {len(MIGRATIONS)}


def test_the_default_is_the_state_folder_where_the_disk_lasts(world):
    world.env |= {"AGENTS_DB_URL": None, "XDG_STATE_HOME": world.home / "state"}

    assert world.tick(KUBERNETES_SERVICE_HOST="127.0.0.1").code == 0
    assert world.tick(GITHUB_ACTIONS="true").code == 0
    assert world.tick("--dry-run").code == 0
    assert list(world.home.iterdir()) == []

    assert world.tick().code == 0
    (file,) = world.home.rglob("tick-agents/memory.sqlite3")
    assert file.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("url", ["file://relative", "postgresql://127.0.0.1/db?colour=red"])
def test_an_address_that_is_not_understood_stops_the_run(world, url):
    result = world.tick(AGENTS_DB_URL=url)

    assert (result.code, world.hub.requests) == (2, [])
    assert "postgresql://user:password@host/database" in result.err
