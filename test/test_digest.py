"""The daily digest, from a snapshot file."""

import json
import os
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from support.cases import INVENTED
from support.ticks import as_token, sql

DISK = "disk /var is 97% full"
NO_MEMORY = {"AGENTS_DB_URL": "none"}
MEMORY = pytest.mark.parametrize("memory", [{}, NO_MEMORY], ids=["memory", "none"])


@pytest.fixture(autouse=True)
def snapshot(world):
    path = world.folder / "health.txt"
    path.write_text(f"all units are running\n{DISK}\n")
    world.env["HEALTH_SNAPSHOT_FILE"] = path
    return path


def answer(*items, status="ok", summary="All is quiet."):
    return {"answer": {"status": status, "summary": summary, "items": list(items)}}


def item(quote=DISK, file="snapshot.txt", kind="changed", text="The disk is filling."):
    return {"text": text, "file": file, "quote": quote, "kind": kind}


def digest(world, *args, code=0, **env):
    result = world.agent("health-digest", *args, **env)
    assert result.code == code, result
    return result


def latest(world):
    return world.repo.issues[-1].comments[-1].body


def kept(world, name, folder="kept"):
    (path,) = world.cwd.glob(f"{folder}/*/{name}")
    return path.read_text()


def backdate(world, hours):
    """Make the last digest an earlier day's, which first saw its snapshot `hours` ago."""
    comment, now = world.repo.issues[-1].comments[-1], datetime.now(UTC)
    body = comment.body.replace(str(now.date()), str(now.date() - timedelta(days=1)))
    since = "never" if hours is None else (now - timedelta(hours=hours)).isoformat()
    comment.body = re.sub(r'"since":"[^"]*"', f'"since":"{since}"', body)


@pytest.mark.no_shortcuts
def test_a_digest_has_a_status_evidence_and_figures_and_comes_once_a_day(world, snapshot):
    snapshot.write_bytes(f"all units are running\r\n\x1b[31m{DISK}\x1b[0m\r\n".encode("utf-16"))
    for days, conclusion in [(9, "failure"), (2, "failure"), (0, "success"), (0, "success")]:
        world.repo.add_run(conclusion=conclusion, age=timedelta(days=days))
    world.repo.add_run(event="pull_request")
    items = item("all units are running"), item(kind="needs_person", text="Ask @acme/everyone")
    world.model.play(answer(*items))

    digest(world, KEEP_DOSSIER="kept")
    assert "nothing to do" in digest(world).out
    assert "nothing to do" in digest(world, **NO_MEMORY).out

    (issue,) = world.repo.issues
    (body,) = (comment.body for comment in issue.comments)
    assert list(issue.labels) == ["health-digest"]
    assert body.startswith("🟠 **warn**")  # what needs a person is never ok
    assert body.index("### Needs a person") < body.index(DISK) < body.index("### What changed")
    assert "`health.txt`, line 2" in body
    assert "Ask @acme/everyone" not in body
    assert "| Passed | 2 | `······█` |\n| Failed | 1 | `····▄··` |" in body
    assert kept(world, "deploys.txt").count("deploy on main") == 3
    (request,) = (request["body"] for request in world.model.requests)
    assert {tool["name"] for tool in request["tools"]} == {"Read", "StructuredOutput"}
    assert "haiku" in request["model"]


def test_force_posts_another_that_knows_the_week_but_not_what_was_dropped(world):
    world.model.play(answer(item(), item(INVENTED), summary="UNPROVEN") | {"repeat": 2})
    digest(world)
    first = latest(world)
    assert first.startswith("🟠 **warn**")
    assert "Dropped 1 item" in first
    assert INVENTED not in first
    assert "UNPROVEN" not in first
    world.repo.react(world.repo.issues[0].comments[0], "-1")
    assert world.agent("feedback").code == 0
    sql(world.env["AGENTS_DB_URL"], "UPDATE reports SET cost_usd = 1.25")
    world.model.play(answer(item(file="last-week.md")), answer(item(file="previous.md")))

    digest(world, "--force", KEEP_DOSSIER="kept")

    assert latest(world).startswith("🟢 **ok**")
    assert "last time: warn" in latest(world)
    assert "| health-digest | 1 | 2 | 1 | $1.25 |" in latest(world).replace("\\", "")
    assert world.model.calls == 4
    for name in ("previous.md", "last-week.md"):
        assert DISK in kept(world, name)
        assert not re.search(f"{INVENTED}|<!--|<sub>", kept(world, name))


def test_a_missing_or_blank_snapshot_is_the_headline_and_needs_no_model(world, snapshot):
    snapshot.write_text("\ufeff \r\n")
    digest(world, ANTHROPIC_API_KEY=None)
    world.repo.close(world.repo.issues[0])
    assert "nothing to do" in digest(world, **NO_MEMORY).out
    snapshot.unlink()
    digest(world, "--force", **NO_MEMORY)

    for (comment,) in (issue.comments for issue in world.repo.issues):
        assert comment.body.startswith("🟠 **warn: the snapshot is missing**")
    assert (len(world.repo.issues), world.model.calls) == (2, 0)
    assert "need a memory" in latest(world)


def test_an_unchanged_snapshot_is_the_headline_by_its_time_or_its_text(world, snapshot):
    def next_day(hours, **env):
        backdate(world, hours)
        digest(world, **NO_MEMORY, **env)
        return latest(world).split("**")[1]

    world.model.play(answer(status="critical"), answer() | {"repeat": "forever"})
    os.utime(snapshot, (time.time() - 30 * 3600,) * 2)
    digest(world, **NO_MEMORY)
    assert "**critical: the snapshot has not changed for 30 hours**" in latest(world)
    snapshot.touch()

    assert next_day(26) == "warn: the snapshot has not changed for 26 hours"
    assert next_day(26, HEALTH_MAX_AGE_HOURS=27) == "ok"
    assert next_day(None) == "ok"
    snapshot.write_text("something new")
    assert next_day(99) == "ok"
    assert len(world.repo.issues) == 1


def test_a_huge_line_of_json_can_be_read_and_holds_no_secret(world, snapshot):
    token = "ghp_" + "a1B2" * 9
    units = {f"unit{n}": token if n < 200 else "running" for n in range(60_000)}
    snapshot.write_text(json.dumps(units, separators=(",", ":")))
    read = {"tool": "Read", "input": {"file_path": "snapshot.txt", "offset": 20, "limit": 20}}
    world.model.play(read, answer(item('"unit900":"running"')))

    digest(world, KEEP_DOSSIER="kept")

    assert "running" in str(world.model.tool_results()[0]["content"])
    assert "a1B2" not in kept(world, "snapshot.txt")
    assert "first megabyte" in latest(world)
    assert '"unit900":"running"' in latest(world)


def test_what_a_person_must_fix_is_said_before_the_model_is_asked(world):
    assert "Set HEALTH_SNAPSHOT_FILE" in digest(world, code=2, HEALTH_SNAPSHOT_FILE=None).err
    assert "cannot be read" in digest(world, code=2, HEALTH_SNAPSHOT_FILE=world.cwd).err
    world.repo.private = False
    assert "DIGEST_PUBLIC=1" in repr(digest(world, code=2))
    issue = world.repo.add_issue(labels=["health-digest"])
    issue.locked = True
    assert "#1 is locked" in digest(world, code=2, DIGEST_PUBLIC=1).err
    issue.locked = False

    digest(world, DIGEST_PUBLIC="True", HEALTH_SNAPSHOT_FILE="absent")

    assert (len(world.repo.issues), len(issue.comments), world.model.calls) == (1, 1, 0)


def test_two_broken_answers_fail_the_run_and_a_refusal_posts_the_figures(world):
    world.model.play(answer(status="fine") | {"repeat": "forever"})
    assert "nothing was posted" in digest(world, code=1).err
    assert (world.repo.issues, world.model.calls) == ([], 2)
    world.model.play({"text": "No.", "stop_reason": "refusal", "repeat": "forever"})

    digest(world)

    assert latest(world).startswith("🟠 **warn**")
    assert "did not assess the snapshot" in latest(world)


@pytest.mark.parametrize("plain_token", [False, True])
def test_deploys_that_cannot_be_seen_are_not_called_none(world, plain_token):
    del world.hub.permissions["actions"]
    token = world.hub.user_token("maintainer", world.hub.permissions)
    world.model.play(answer())

    result = digest(
        world, "--dry-run", KEEP_DOSSIER="kept", **as_token(token) if plain_token else {}
    )

    assert "Deploys cannot be seen" in result.out
    assert "cannot be seen" in kept(world, "deploys.txt")
    assert world.repo.issues == []


@MEMORY
@pytest.mark.parametrize("path", ["/issues$", "/comments$"])
def test_a_kill_after_either_write_neither_repeats_nor_loses(world, memory, path):
    def kill():
        process.kill()
        process.wait()

    world.model.play(answer() | {"repeat": 2})
    world.hub.fault("POST", path, when="after", drop=True, call=kill)
    process = world.start("health-digest")
    assert world.finish(process).code == -9

    digest(world, **memory)
    digest(world)

    assert [len(issue.comments) for issue in world.repo.issues] == [1]
    assert world.model.calls == (2 if memory and path == "/issues$" else 1)
