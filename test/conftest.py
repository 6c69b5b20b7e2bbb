import contextlib
import functools
import gc
import itertools
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from support import OPENAPI, kubernetes, quick_claude
from support import bubblewrap as bwrap
from support import no_network as namespace
from support.browser import Browser, find_chromium
from support.cases import ready_issue, rounding
from support.contract import violations
from support.forks import Forks
from support.pgbouncer import PgBouncer, find_pgbouncer
from support.postgres import Postgres, find_programs
from support.world import PYTHON_ENV, World

pytest_plugins = ["support.request_gate"]

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def is_on(variable):
    return os.environ.get(variable, "").lower() not in ("", "0", "false")


@pytest.fixture(scope="session")
def shared_forks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forks")
    quick_claude.install(folder)
    with Forks(folder, PYTHON_ENV) as forks:
        yield forks


@pytest.fixture
def forks(request):
    """What starts `agent` quickly, or None if this test is to start it as a user does."""
    if is_on("NO_SHORTCUTS") or request.node.get_closest_marker("no_shortcuts"):
        return None
    return request.getfixturevalue("shared_forks")


@pytest.fixture
def make_world(request, tmp_path, forks):
    """Builds a World from `Sandbox` arguments, and checks its traffic when the test ends."""
    numbers = itertools.count(1)
    worlds = []
    with contextlib.ExitStack() as stack:

        def make(**sandbox_options):
            world = World(tmp_path / f"world{next(numbers)}", forks, **sandbox_options)
            world.real_claude = bool(request.node.get_closest_marker("real_claude"))
            worlds.append(stack.enter_context(world))
            return world

        yield make
    if OPENAPI.exists():
        for world in worlds:
            assert violations(world.hub.requests, OPENAPI) == []


@pytest.fixture
def world(make_world):
    return make_world()


@pytest.fixture
def pull(world):
    """The pull request that the issue-worker has opened. Some modules have their own `pull`."""
    ready_issue(world.repo)
    world.model.play(*rounding())
    result = world.agent("issue-worker")
    assert result.code == 0, result
    return world.repo.pulls[0]


@pytest.fixture
def issue(world, pull):
    """The issue that `pull` is for."""
    return world.repo.issues[0]


@pytest.fixture(scope="session")
def openapi_path():
    """GitHub's published OpenAPI description, which test/run.sh fetches."""
    return OPENAPI


@pytest.fixture(scope="session")
def postgres_programs():
    return find_programs() or pytest.skip(f"needs {NO_POSTGRES}")


@pytest.fixture(scope="session")
def shared_postgres(postgres_programs):
    with Postgres(postgres_programs) as server:
        yield server


@pytest.fixture
def postgres_url(shared_postgres):
    """A new, empty database."""
    url = shared_postgres.create_database()
    yield url
    shared_postgres.drop_database(url)


@pytest.fixture
def own_postgres(postgres_programs):
    """A running server for this test alone, with `url`, `stop()` and `start()`."""
    with Postgres(postgres_programs) as server:
        yield server


@pytest.fixture
def make_pgbouncer(postgres_programs):
    """Starts a PgBouncer in transaction mode before a database's URL, with any other settings."""
    program = find_pgbouncer() or pytest.skip(f"needs {NO_PGBOUNCER}")
    with contextlib.ExitStack() as stack:
        yield lambda url, **settings: stack.enter_context(PgBouncer(program, url, **settings))


@pytest.fixture
def pgbouncer(postgres_url, make_pgbouncer):
    """A new, empty database at `url`, behind a pool of three. `server_url` goes around the pool."""
    return make_pgbouncer(postgres_url)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A Kubernetes API server, with `kubectl()`, `helm()`, `kubeconfig` and `token()`."""
    programs = kubernetes.find_programs() or pytest.skip(f"needs {NO_KUBERNETES}")
    with kubernetes.Cluster(programs, tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture
def browser(tmp_path):
    """Headless Chromium, with `open()`, `evaluate()`, `screenshot()` and `requests`."""
    program = find_chromium() or pytest.skip(f"needs {NO_CHROMIUM}")
    with Browser(program, tmp_path / "chromium") as running:
        yield running


@pytest.fixture
def no_network():
    """A function that runs a command where there is nothing but loopback."""
    return namespace.run


@pytest.fixture
def bubblewrap(world):
    """The `world`, with RUNNER=bubblewrap."""
    bwrap.turn_on(world)
    return world


@pytest.fixture
def npm():
    return shutil.which("npm")


@pytest.fixture(params=["sqlite", "postgres", "none"])
def memory_url(request, tmp_path):
    """Each kind of AGENTS_DB_URL in turn."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return (tmp_path / "memory").as_uri() if request.param == "sqlite" else "none"


# Tests that need a part which this machine lacks are left out and named. CI leaves none out.

NO_POSTGRES = "a PostgreSQL server (install it, or micromamba, and run test/run.sh)"
NO_PGBOUNCER = "PgBouncer (install it, or run test/run.sh where there is apt-get)"
NO_OPENAPI = "GitHub's OpenAPI description (install npm and run test/run.sh)"
NO_KUBERNETES = "etcd, kube-apiserver, kubectl and helm (install micromamba and run test/run.sh)"
NO_CHROMIUM = "Chromium or Chrome (install it, or run test/run.sh where there is apt-get)"
NO_NAMESPACE = "network namespaces (Linux, with unshare and unprivileged user namespaces)"
NO_BUBBLEWRAP = "bubblewrap 0.8 or newer, with user namespaces (see docs/runners.md)"
NO_NPM = "npm"
IN_CI = is_on("CI")
left_out = {}


@functools.cache
def missing_parts():
    present = {
        NO_POSTGRES: find_programs(),
        NO_PGBOUNCER: find_pgbouncer(),
        NO_OPENAPI: OPENAPI.exists(),
        NO_KUBERNETES: kubernetes.find_programs(),
        NO_CHROMIUM: find_chromium(),
        NO_NAMESPACE: namespace.is_possible(),
        NO_BUBBLEWRAP: bwrap.is_possible(),
        NO_NPM: shutil.which("npm"),
    }
    return [part for part, found in present.items() if not found]


def needs(item, part):
    fixtures = {
        NO_OPENAPI: "openapi_path",
        NO_PGBOUNCER: "make_pgbouncer",
        NO_KUBERNETES: "cluster",
        NO_CHROMIUM: "browser",
        NO_NAMESPACE: "no_network",
        NO_BUBBLEWRAP: "bubblewrap",
        NO_NPM: "npm",
    }
    if part in fixtures:
        return fixtures[part] in item.fixturenames
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "postgres_programs" in item.fixturenames or "postgres" in map(str, parameters.values())


def pytest_configure(config):
    config.addinivalue_line("markers", "no_shortcuts: start `agent` and Claude Code as a user does")
    config.addinivalue_line("markers", "real_claude: fork `agent`, but run the real Claude Code")
    if IN_CI and missing_parts():
        raise pytest.UsageError("CI leaves no test out, and needs " + " and ".join(missing_parts()))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    for part in missing_parts():
        dropped = [item for item in items if needs(item, part)]
        items[:] = [item for item in items if not needs(item, part)]
        left_out[part] = [item.nodeid for item in dropped]
        config.hook.pytest_deselected(items=dropped)
    if hasattr(config, "workeroutput"):  # under xdist only the workers collect
        config.workeroutput["left_out"] = left_out


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    left_out.update(getattr(node, "workeroutput", {}).get("left_out", {}))


def skipped_in_ci(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    return reporter.stats.get("skipped", []) if IN_CI and reporter else []


def pytest_collection_finish():
    """Spare the collector from going through all that is imported, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish(session):
    if skipped_in_ci(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    for part in missing_parts():
        terminalreporter.section("left out", yellow=True)
        terminalreporter.line(f"This machine lacks {part}.")
        if part == NO_OPENAPI:
            terminalreporter.line("The contract check was off: no request or reply was validated.")
        for name in left_out.get(part, []):
            terminalreporter.line(f"  {name}")
    for report in skipped_in_ci(config):
        terminalreporter.line(f"FAILED {report.nodeid} - CI allows no skipped test", red=True)
