"""A check run says what an agent wants, once, and never stands in the way of a post."""

import pytest
from support.cases import open_pull
from support.ticks import as_token, killed_tick, publish, store_effects

from lib.base.secrets import Secrets
from lib.effects.kinds import CheckRun, Comment
from lib.effects.preview import text_of
from lib.effects.sealing import seal
from lib.github.marker import Marker
from sandbox import records

APPLIED = [("applied", [])]


@pytest.fixture
def pull(world):
    world.hub.permissions["checks"] = "write"
    return open_pull(world.repo)


def check(pull, conclusion, title="Reviewed", summary="All of it.", url=""):
    return CheckRun(pull.number, pull.head, "review", conclusion, title, summary, url)


def note(pull):
    comment = Comment(Marker("triage", "issue/99"), pull.number, "Done.", is_report=False)
    return seal(comment, Secrets([]), "")


def conclusions(world):
    return [run.conclusion or run.status for run in world.repo.check_runs]


def test_a_run_is_queued_completed_and_queued_again(world, pull):
    assert publish(world, check(pull, "", "Waiting")) == APPLIED
    done = check(pull, "success", url="https://github.example/acme/shop/pull/1")
    assert publish(world, done) == APPLIED
    (run,) = world.repo.check_runs
    assert (run.name, run.head_sha, run.status) == ("review", pull.head, "completed")
    assert (run.title, run.summary, run.details_url) == ("Reviewed", "All of it.", done.url)

    assert (publish(world, done), len(world.hub.writes())) == ([], 2)

    publish(world, check(pull, "success", "Reworded"), check(pull, "failure"), check(pull, ""))
    assert (conclusions(world), run.title) == (["success", "failure", "queued"], "Reworded")
    held = [r.token.permissions for r in world.hub.requests if "check-runs" in r.path]
    assert held == [{"metadata": "read", "checks": "write"}] * len(held)


def test_only_our_own_run_counts_however_many_there_are(world, pull):
    publish(world, check(pull, ""))
    (ours,) = world.repo.check_runs
    world.hub.max_per_page = 2
    for app, external_id in [("other", ours.external_id), (ours.app, ""), (ours.app, "pull/1")]:
        made = {"id": next(world.hub.ids), "created_at": ours.created_at, "head_sha": pull.head}
        world.repo.check_runs.append(
            records.CheckRun(name="review", app=app, external_id=external_id, **made)
        )

    publish(world, check(pull, "neutral"))

    assert conclusions(world) == ["neutral", "queued", "queued", "queued"]


def test_a_run_that_github_ended_as_stale_is_queued_anew(world, pull):
    publish(world, check(pull, ""))
    world.repo.check_runs[0].status, world.repo.check_runs[0].conclusion = "completed", "stale"

    publish(world, check(pull, ""))

    assert conclusions(world) == ["stale", "queued"]


def test_neither_a_lost_reply_nor_a_kill_makes_a_second_run(world, pull):
    world.hub.fault("POST", "/check-runs", when="after")
    assert publish(world, check(pull, "failure")) == APPLIED

    store_effects(world, check(pull, "success"))
    killed_tick(world, "POST", "/check-runs", "after", command="triage")
    assert world.agent("triage").code == 0

    assert conclusions(world) == ["failure", "success"]


def test_a_write_or_a_look_that_failed_is_left_to_the_next_run(world, pull):
    world.hub.fault("POST", "/check-runs", 500)
    assert publish(world, check(pull, "failure"), code=1) == [("failed", [])]
    world.hub.fault("GET", "/check-runs", 500, times=3)
    assert (world.agent("triage").code, conclusions(world)) == (1, [])

    assert (world.agent("triage").code, conclusions(world)) == (0, ["failure"])


def test_a_pass_does_not_hide_another_pull_request_with_the_same_head(world, pull):
    world.repo.commit({"notes.txt": "1.0\n"}, branch="release")
    twin = world.repo.add_pull(pull.branch, base="release")

    publish(world, check(pull, "failure"), check(twin, "success"))

    first, second = world.repo.check_runs
    assert (conclusions(world), first.title) == (["failure", "failure"], "Reviewed")
    assert second.title == "#1 has the same commit, and its check has failed"
    assert publish(world, check(pull, "failure"), check(twin, "success")) == []

    publish(world, check(pull, "success"))
    assert conclusions(world)[-1] == "success"

    publish(world, check(pull, ""), check(twin, "success"))
    assert conclusions(world)[-1] == "queued"

    world.repo.close(pull)
    publish(world, check(twin, "success"))
    assert conclusions(world)[-1] == "success"


def test_a_failure_is_not_hidden_by_a_newer_pass(world, pull):
    twin = world.repo.add_pull(pull.branch)
    world.repo.close(pull)
    publish(world, check(pull, "failure"), check(twin, "success"))
    world.repo.reopen(pull)

    publish(world, check(pull, "failure"))

    assert conclusions(world) == ["failure", "success", "failure"]


@pytest.mark.parametrize(
    ("holder", "requests"),
    [("old app", 0), ("person", 0), ("action", 1), ("action that reads", 2)],
)
def test_without_the_permission_it_is_skipped_and_the_post_goes_out(world, holder, requests):
    pull, hub = open_pull(world.repo), world.hub
    reads = {**hub.permissions, "checks": "read"}
    env = {
        "old app": {},
        "person": as_token(hub.user_token("maintainer")),
        "action": as_token(hub.actions_token(world.repo)),
        "action that reads": as_token(hub.actions_token(world.repo, reads)),
    }[holder]

    ((status, urls),) = publish(world, check(pull, ""), check(pull, "success"), note(pull), **env)

    assert (status, len(urls), len(pull.comments), conclusions(world)) == ("posted", 1, 1, [])
    asked = {(r.method, r.path) for r in hub.requests if "check-runs" in r.path}
    assert len(asked) == requests


def test_an_action_that_may_not_change_its_run_makes_a_new_one(world, pull):
    env = as_token(world.hub.actions_token(world.repo, world.hub.permissions))
    said = "Check run status and conclusions can only be updated internally by GitHub Actions."
    world.hub.fault("PATCH", "/check-runs", 403, message=said, times=None)
    done = check(pull, "success", url="https://github.example/acme/shop/pull/1")

    publish(world, check(pull, ""), done, done, **env)

    assert conclusions(world) == ["queued", "success"]


def test_a_head_that_is_gone_stops_nothing(world, pull):
    gone = CheckRun(pull.number, "1" * 40, "review", "success", "Reviewed", "All of it.")

    ((status, urls),) = publish(world, gone, check(pull, "skipped"), note(pull))

    assert (status, len(urls), conclusions(world)) == ("posted", 1, ["skipped"])


@pytest.mark.parametrize("line", ["plain words", "🔴 遅い", "```\né\n```"])
def test_its_text_is_scrubbed_and_fits_in_bytes(line):
    secret = "a-value-that-is-secret"
    summary = f"{secret}\n" + f"{line}\n" * 30_000
    effect = CheckRun(1, "a" * 40, secret, "", f"{secret}\n" * 99, summary, f"https://x/{secret}")

    sealed = seal(effect, Secrets([], {secret}), "")

    assert secret not in repr(sealed)
    assert 60_000 < len(sealed.summary.encode()) <= 65_000
    assert "\n" not in sealed.title and len(sealed.title) <= 240
    assert "at aaaaaaa to queued" in text_of(sealed)
