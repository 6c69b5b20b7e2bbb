"""Memory in PostgreSQL as services host it: behind a pooler, restarted, asleep, full."""

import hashlib
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
from support.cases import ERROR, diagnosis, failed_deploy
from support.relay import Relay
from support.ticks import killed_tick, logless_deploy, sql

from lib.memory import postgres
from lib.memory.database import Hold
from lib.memory.postgres import Postgres

WARNING = "the memory database cannot be used"
LOCKED = "skipped: another run holds the lock"
TAKEN_OVER = "another run took over"
LOCKS = """SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
# As the first release makes it, which holds it as a session's lock.
DOCTORS_KEY = int.from_bytes(
    hashlib.sha256(b"tick_agents acme/shop deploy-doctor").digest()[:8], signed=True
)


@pytest.fixture
def world(world):
    world.env["TICK_AGENTS"] = "deploy-doctor"
    return world


def until(condition):
    ends = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < ends
        time.sleep(0.02)


def drop_connections(url):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    sql(url, f"SELECT pg_terminate_backend(pid) {others}")
    until(lambda: sql(url, LOCKS) == [(0,)])


def alter(url, setting):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} {setting}")


def counts(url):
    return sql(url, "SELECT (SELECT COUNT(*) FROM calls), (SELECT COUNT(*) FROM reports)")[0]


def while_paused(process, action):
    """A paused run cannot take its lock back, however long the action takes on this machine."""
    process.send_signal(signal.SIGSTOP)
    try:
        action()
    finally:
        process.send_signal(signal.SIGCONT)


def test_through_a_pooler_a_second_tick_is_locked_out_and_nothing_is_left_behind(world, pgbouncer):
    world.env["AGENTS_DB_URL"] = pgbouncer.url
    failed_deploy(world.repo)
    others = []
    world.model.play({"call": lambda: others.append(world.tick())}, diagnosis())

    first = world.tick()

    assert (first.code, len(world.repo.issues), WARNING in first.err) == (0, 1, False), first
    assert LOCKED in others[0].out
    assert counts(pgbouncer.server_url) == (1, 1)
    assert sql(pgbouncer.server_url, LOCKS) == [(0,)]
    assert "PostgreSQL, format" in world.agent("check").out
    with ExitStack() as stack:  # one open transaction on each session of the pool
        for _ in range(3):
            client = stack.enter_context(psycopg.connect(pgbouncer.url))
            changed = client.execute("SELECT name FROM pg_settings WHERE source = 'session'")
            assert {name for (name,) in changed} <= {"client_encoding"}
            assert client.execute("SELECT * FROM pg_prepared_statements").fetchall() == []


def test_through_a_pooler_a_lock_ends_with_its_process(world, pgbouncer):
    world.env["AGENTS_DB_URL"] = pgbouncer.url
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    killed_tick(world, "POST", "/issues$", "before")
    result = world.tick()

    assert ("1 posted" in result.out, len(world.repo.issues), world.model.calls) == (True, 1, 1)


def test_one_connection_serves_a_fleet_and_a_run_that_gets_none_does_nothing(
    world, postgres_url, make_pgbouncer
):
    pooler = make_pgbouncer(postgres_url, default_pool_size=1)
    world.env |= {"AGENTS_DB_URL": pooler.url, "REPO": "acme/*"}
    repos = [world.repo, *(world.hub.add_repo(f"acme/r{number}") for number in range(3))]
    for repo in repos[1:]:
        repo.add_workflow("deploy", ".github/workflows/deploy.yml")
    for repo in repos:
        failed_deploy(repo)
    seen = []

    def overlap():
        seen.append(sql(postgres_url, LOCKS))
        seen.append(world.tick(AGENTS_DB_URL=f"{pooler.url}?connect_timeout=1"))

    world.model.play({"call": overlap}, diagnosis() | {"repeat": 4})

    result = world.tick()

    assert (result.code, [len(repo.issues) for repo in repos]) == (0, [1] * 4), result
    locks, second = seen
    assert (locks, counts(postgres_url)) == ([(1,)], (4, 4))
    assert (second.code, "no free connection" in second.err, second.out) == (1, True, ""), second


def test_threads_take_and_release_locks_in_any_order_with_no_gap_in_another(pgbouncer):
    with closing(Postgres(pgbouncer.url)) as ours, closing(Postgres(pgbouncer.url)) as theirs:
        assert ours.try_lock("kept") and not ours.try_lock("kept")

        def visit(number):
            name = f"repository {number}"
            taken = ours.try_lock(name), theirs.try_lock(name), theirs.try_lock("kept")
            ours.unlock(name)
            return *taken, theirs.try_lock(name)

        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(visit, range(100))) == {(True, False, False, True)}
        assert ours.hold("kept") is Hold.KEPT
        # An open transaction that held a snapshot would keep VACUUM from its work.
        pinned = (
            "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE state LIKE 'idle in%'"
        )
        assert set(sql(pgbouncer.server_url, pinned)) == {(None, None)}


def test_a_run_of_the_first_release_and_a_new_one_exclude_each_other(world, postgres_url):
    world.env["AGENTS_DB_URL"] = postgres_url
    logless_deploy(world.repo)
    take, taken = f"SELECT pg_try_advisory_lock({DOCTORS_KEY})", []
    with psycopg.connect(postgres_url, autocommit=True) as old:
        old.execute(take)
        assert LOCKED in world.tick().out
    world.hub.fault("POST", "/issues$", None, call=lambda: taken.append(sql(postgres_url, take)))

    assert (world.tick().code, len(world.repo.issues), taken) == (0, 1, [[(False,)]])


@pytest.mark.parametrize("is_pooled", [False, True], ids=["direct", "pooled"])
def test_after_a_restart_the_lock_is_held_again_before_publishing(
    world, own_postgres, make_pgbouncer, is_pooled
):
    direct = own_postgres.url
    url = make_pgbouncer(direct, server_login_retry=1).url if is_pooled else direct
    failed_deploy(world.repo)
    back, locks = threading.Timer(1.5, own_postgres.start), []

    def restart():
        own_postgres.stop()
        back.start()

    world.model.play({"call": restart}, diagnosis())
    world.hub.fault("POST", "/issues$", None, call=lambda: locks.extend(sql(direct, LOCKS)))

    result = world.tick(AGENTS_DB_URL=url)

    back.join()
    assert (result.code, len(world.repo.issues), WARNING in result.err) == (0, 1, False), result
    assert (locks, counts(direct)) == ([(1,)], (1, 1))


def test_a_run_whose_lock_was_taken_keeps_its_report_for_the_next(world, postgres_url):
    world.env["AGENTS_DB_URL"] = postgres_url
    failed_deploy(world.repo)
    with ExitStack() as stack:

        def take_over():
            drop_connections(postgres_url)
            other = stack.enter_context(psycopg.connect(postgres_url, autocommit=True))
            other.execute(f"SELECT pg_advisory_lock({DOCTORS_KEY})")

        world.model.play({"call": lambda: while_paused(first, take_over)}, diagnosis())
        result = world.finish(first := world.start("tick"))

    assert (result.code, world.repo.issues, TAKEN_OVER in result.err) == (0, [], True), result
    assert sql(postgres_url, "SELECT SUM(failures) FROM subjects") == [(0,)]
    assert (world.tick().code, len(world.repo.issues), world.model.calls) == (0, 1, 1)


def test_what_another_run_did_meanwhile_is_neither_posted_nor_paid_for_again(world, postgres_url):
    world.env["AGENTS_DB_URL"] = postgres_url
    failed_deploy(world.repo)
    failed_deploy(world.repo, ERROR, "ValueError: another failure")

    def take_over():
        drop_connections(postgres_url)
        assert "2 posted" in world.tick().out

    world.model.play({"call": lambda: while_paused(first, take_over)}, diagnosis() | {"repeat": 3})
    result = world.finish(first := world.start("tick"))

    assert (result.code, result.err.count(TAKEN_OVER)) == (0, 1), result
    assert (len(world.repo.issues), world.model.calls, counts(postgres_url)) == (2, 3, (3, 3))
    assert sql(postgres_url, "SELECT DISTINCT state FROM subjects") == [("done",)]


def test_a_report_that_another_run_stored_outlives_a_failure_of_the_lock_holder(
    world, postgres_url
):
    failed_deploy(world.repo)
    run = world.repo.runs[0]
    row = f"'acme/shop', 'deploy-doctor', 'run/{run.id}', '1', 'open', '[]', 0, '', '2026'"

    def store():
        sql(postgres_url, f"INSERT INTO subjects VALUES ({row})")

    world.model.play({"call": store}, diagnosis())
    (world.cwd / "deploy-doctor.report.md").write_text("{{ no_such_value }}")

    result = world.tick(AGENTS_DB_URL=postgres_url, PROMPTS_DIR=world.cwd)

    assert (result.code > 0, world.model.calls) == (True, 1), result
    assert sql(postgres_url, "SELECT effects FROM subjects WHERE subject LIKE 'run/%'") == [("[]",)]


def test_a_lock_outlasts_the_servers_idle_limits_and_comes_back_by_itself(
    postgres_url, monkeypatch
):
    alter(postgres_url, "SET idle_in_transaction_session_timeout = 300")
    alter(postgres_url, "SET idle_session_timeout = 300")
    with closing(Postgres(postgres_url)) as database:
        time.sleep(0.5)
        assert database.try_lock("a")
        time.sleep(0.5)
        assert database.hold("a") is Hold.KEPT
    alter(postgres_url, "RESET ALL")

    monkeypatch.setattr(postgres, "_HEARTBEAT_SECONDS", 0.2)
    with closing(Postgres(postgres_url)) as database:
        assert database.try_lock("a")
        holder = LOCKS.replace("COUNT(*)", "pid")
        before = sql(postgres_url, holder)
        sql(postgres_url, f"SELECT pg_terminate_backend({before[0][0]})")
        until(lambda: sql(postgres_url, holder) not in ([], before))
        assert database.hold("a") is Hold.RETAKEN


@pytest.mark.parametrize("is_applied", [True, False], ids=["reply lost", "commit lost"])
def test_a_write_whose_connection_breaks_is_applied_once(world, postgres_url, is_applied):
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    statements = ["pg_try_advisory_xact_lock", "INSERT INTO calls", "INSERT INTO reports"]

    with Relay(postgres_url, statements, is_applied) as relay:
        result = world.tick(AGENTS_DB_URL=relay.url)

    assert (result.code, len(world.repo.issues), WARNING in result.err) == (0, 1, False), result
    assert (relay.statements, counts(postgres_url)) == ([], (1, 1))


def test_a_database_that_is_asleep_is_waited_for(own_postgres):
    own_postgres.stop()
    wake = threading.Timer(0.5, own_postgres.start)
    wake.start()
    try:
        with closing(Postgres(own_postgres.url)) as database:
            assert database.try_lock("a")
    finally:
        wake.join()


@pytest.mark.parametrize("when", ["before the tick", "during the call"])
def test_a_failover_that_leads_to_a_replica_for_a_while_loses_nothing(world, own_postgres, when):
    url = own_postgres.url
    failed_deploy(world.repo)
    promote = threading.Timer(3, sql, (url, "SELECT pg_promote()"))

    def fail_over():
        own_postgres.stop()
        own_postgres.start(as_replica=True)
        promote.start()

    if when == "before the tick":
        fail_over()
    else:
        world.model.play({"call": fail_over})
    world.model.play(diagnosis())

    result = world.tick(AGENTS_DB_URL=url)

    promote.join()
    assert (result.code, len(world.repo.issues), WARNING in result.err) == (0, 1, False), result
    assert counts(url) == (1, 1)


def test_another_client_that_left_the_pool_read_only_does_not_turn_memory_off(world, pgbouncer):
    with psycopg.connect(pgbouncer.url, autocommit=True) as careless:
        careless.execute("SET default_transaction_read_only = on")

    assert world.tick(AGENTS_DB_URL=pgbouncer.url).err == ""
    assert sql(pgbouncer.server_url, "SELECT agent FROM turns") == [("deploy-doctor",)]


def test_a_tick_goes_on_when_the_server_behind_a_pooler_is_down(
    world, own_postgres, make_pgbouncer
):
    url = make_pgbouncer(own_postgres.url).url + "?connect_timeout=3"
    assert world.tick(AGENTS_DB_URL=url).err == ""
    own_postgres.stop()
    logless_deploy(world.repo)

    result = world.tick(AGENTS_DB_URL=url)

    assert (result.code, len(world.repo.issues), result.err.count(WARNING)) == (0, 1, 1), result


def test_a_server_with_no_connection_to_spare_is_not_taken_for_one_that_is_down(
    world, postgres_url
):
    role = postgres_url.rpartition("/")[2]
    sql(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD 'a-password' CONNECTION LIMIT 0")
    logless_deploy(world.repo)
    address = postgres_url.partition("@")[2]

    result = world.tick(AGENTS_DB_URL=f"postgres://{role}:a-password@{address}?connect_timeout=1")

    assert (result.code, world.repo.issues, "too many connections" in result.err) == (1, [], True)


def test_a_url_may_hold_what_services_add_for_other_clients(world, postgres_url):
    extras = "?pgbouncer=true&sslmode=prefer&connection_limit=1&supa=base-pooler.x"

    assert world.tick(AGENTS_DB_URL=postgres_url + extras).err == ""
    assert sql(postgres_url, "SELECT agent FROM turns") == [("deploy-doctor",)]
    assert "unknown parameter colour" in world.tick(AGENTS_DB_URL=postgres_url + "?colour=red").err
