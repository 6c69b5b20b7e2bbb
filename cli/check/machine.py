"""The checks that need no GitHub: git, the runner, prompts, the database and the snapshot."""

import shutil
from collections.abc import Iterator

from agents.health_digest.snapshot import read_snapshot
from cli.check.spending import spending_lines
from lib.base.check_lines import CheckLine, attempt, ok, problem, unknown
from lib.base.clock import now
from lib.base.secrets import Secrets
from lib.config.settings import HealthSettings, Settings
from lib.isolation.choice import chosen_runner
from lib.memory.probe import probe_memory
from lib.publishing.render import Renderer
from prompts.additions import ADDITIONS


def machine_lines(settings: Settings, secrets: Secrets) -> Iterator[CheckLine]:
    if git := shutil.which("git", path=settings.path):
        yield ok("git", git)
    else:
        yield problem("git", "git is not on the PATH. Install it.")
    yield from attempt("runner", _runner(settings))
    yield from attempt("prompts", _prompts(settings, secrets))
    yield from attempt("database", _database(settings))
    yield from attempt("snapshot", _snapshot(settings.health, secrets))


def _runner(settings: Settings) -> Iterator[CheckLine]:
    if runner := chosen_runner(settings):
        yield from runner.inspect()


def _prompts(settings: Settings, secrets: Secrets) -> Iterator[CheckLine]:
    if settings.prompts_dir:
        renderer = Renderer(secrets, settings.prompts_dir)
        renderer.check()
        yield ok("prompts", f"PROMPTS_DIR replaces {', '.join(renderer.overridden()) or 'none'}")
        lacking = renderer.lacking(each for of_post in ADDITIONS.values() for each in of_post)
        for file, words in lacking.items():
            yield ok(
                "prompts",
                f"Your {file} does not use {', '.join(words)}, so the built-in one is used for "
                "a post that needs that. See docs/upgrading.md.",
            )


def _database(settings: Settings) -> Iterator[CheckLine]:
    none = "none, so no lessons, locks or daily cap. To have them, set AGENTS_DB_URL."
    memory = probe_memory(settings)
    yield ok("database", memory or none)
    yield from spending_lines(settings.model, has_memory=bool(memory))


def _snapshot(health: HealthSettings, secrets: Secrets) -> Iterator[CheckLine]:
    if not health.file and not (health.api_server and (health.service_account / "token").exists()):
        yield unknown(
            "snapshot",
            "Ignore this unless you run health-digest. It reads HEALTH_SNAPSHOT_FILE, which is "
            f"not set, or the ConfigMap {health.configmap}, which only its pod can read.",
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
