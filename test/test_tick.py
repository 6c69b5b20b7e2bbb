"""`agent tick` from end to end: its order, its results, and what an idle one costs."""

import json
import re
from datetime import timedelta

import pytest
from support.cases import BUG, ERROR, diagnosis, failed_deploy, finding, open_pull, review
from support.ticks import logless_deploy, merged_pull

from lib.github.marker import Marker

TICK = (
    "deploy-doctor",
    "pr-reviewer",
    "mentions",
    "mirror-keeper",
    "flake-annotator",
    "custom",
    "feedback",
)


@pytest.mark.no_shortcuts
def test_a_tick_reports_once_and_the_next_does_nothing(world, memory_url):
    failed_deploy(world.repo)
    pull = open_pull(world.repo)
    world.model.play(diagnosis(), review(finding()))

    first = world.tick(AGENTS_DB_URL=memory_url)

    assert first.code == 0, first
    (issue,), (comment,), (inline,) = world.repo.issues, pull.comments, pull.review_comments
    assert ERROR in issue.body
    assert BUG in comment.body
    assert (inline.path, inline.line) == ("app.py", 6)
    writes = len(world.hub.writes())

    for url in (memory_url, "none"):
        again = world.tick(AGENTS_DB_URL=url)

        assert again.code == 0, again
        *others, feedback = again.out.splitlines()
        assert others == [f"acme/shop {agent}: nothing to do" for agent in TICK[:-1]]
        assert feedback.startswith("acme/shop feedback: ")
        assert ("needs a memory" if url == "none" else "nothing to do") in feedback
    assert (len(world.hub.writes()), world.model.calls) == (writes, 2)
    assert list(world.tmp.iterdir()) == []


def test_an_idle_tick_is_cheap_with_100_open_pull_requests(world):
    merged_pull(world.repo)
    logless_deploy(world.repo)
    world.repo.commit({"more.py": "more = 1\n"}, branch="more")
    for _ in range(100):
        pull = world.repo.add_pull("more", age=timedelta(hours=1))
        reviewed = Marker("pr-reviewer", f"pull/{pull.number}", {"head": pull.head})
        world.repo.add_comment(pull.number, reviewed.line(), world.hub.bot, timedelta(minutes=30))
    assert world.agent("deploy-doctor").code == 0
    world.hub.advance(2)  # a change is remembered only once its second is over
    assert world.tick().code == 0

    # With no memory, the force-pushes to main are read again, and so are the reviews of the ten
    # pull requests that changed last.
    # Each bound allows for one more look at what changed only seconds ago.
    for memory, most in (({}, 12), ({"AGENTS_DB_URL": "none"}, 27)):
        world.hub.requests.clear()
        result = world.tick(PYTHONPROFILEIMPORTTIME=1, **memory)

        assert result.out.count("nothing to do") == len(TICK) - bool(memory)  # feedback is off
        assert {request.kind for request in world.hub.requests} == {"api"}
        assert len(world.hub.requests) <= most
        imported = set(re.findall(r"\| +(\w+)", result.err))
        assert "requests" in imported
        assert not imported & {"jinja2", "jsonschema", "psycopg", "slack_sdk"}
        assert memory or "yaml" not in imported  # with none, the reviewer's work module is loaded


def test_a_failing_repository_agent_or_item_stops_no_other(world):
    other = world.hub.add_repo("globex/site")
    bad, _, _ = logless_deploy(world.repo), logless_deploy(world.repo), logless_deploy(other)
    world.hub.fault("GET", f"/runs/{bad.id}/jobs", status=400, times=None)
    world.hub.fault("GET", "/acme/shop/pulls$", status=400, times=None)
    repos = ("--repo", "acme/gone", "--repo", "acme/shop,globex/site")

    result = world.tick("--json", *repos, TICK_AGENTS="pr-reviewer deploy-doctor")

    assert result.code == result.json["exit_code"] == 2
    assert [
        (each["repo"], each["agent"], each["exit_code"], [item["status"] for item in each["items"]])
        for each in result.json["agents"]
    ] == [
        ("acme/gone", "pr-reviewer", 2, []),
        ("acme/gone", "deploy-doctor", 2, []),
        ("acme/shop", "pr-reviewer", 1, []),
        ("acme/shop", "deploy-doctor", 1, ["failed", "posted"]),
        ("globex/site", "pr-reviewer", 0, []),
        ("globex/site", "deploy-doctor", 0, ["posted"]),
    ]
    assert (len(world.repo.issues), len(other.issues)) == (1, 1)
    assert result.json["agents"][-1]["items"][0]["urls"][0].endswith("/globex/site/issues/1")


def test_a_dry_run_gives_its_effects_as_json_and_logs_in_json_lines(world):
    logless_deploy(world.repo)

    result = world.agent("deploy-doctor", "--dry-run", "--json", LOG_FORMAT="json")

    ((item,),) = [agent["items"] for agent in result.json["agents"]]
    assert (result.json["dry_run"], item["status"]) == (True, "previewed")
    assert [effect["kind"] for effect in item["effects"]] == ["label", "label", "issue"]
    assert {json.loads(line)["agent"] for line in result.err.splitlines()} == {"deploy-doctor"}


def test_an_unknown_agent_stops_the_tick_before_any_request(world):
    result = world.tick("--json", TICK_AGENTS="deploy-doctor reviewer")

    assert (result.code, world.hub.requests) == (2, [])
    assert "Choose from: deploy-doctor, pr-reviewer" in result.json["error"]


def test_naming_a_subject_looks_at_it_afresh_and_at_no_other(world):
    named, _ = logless_deploy(world.repo), logless_deploy(world.repo)
    world.hub.fault("POST", "/issues$", skip=1)
    assert world.tick().code == 1
    world.repo.issues.clear()

    assert world.agent("deploy-doctor", "--run", named.id).code == 0
    (issue,) = world.repo.issues
    assert f'"run/{named.id}"' in issue.body


def test_sigterm_cleans_up_and_the_next_tick_goes_on(world):
    logless_deploy(world.repo)
    world.hub.fault("POST", "/issues$", delay=600, call=lambda: process.terminate())
    process = world.start("tick")

    stopped = world.finish(process)

    assert (stopped.code, list(world.tmp.iterdir())) == (1, [])
    assert "stopped by SIGTERM" in stopped.err
    assert (world.tick().code, len(world.repo.issues)) == (0, 1)
