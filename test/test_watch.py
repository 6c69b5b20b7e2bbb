"""`agent watch`, and the summary that a tick leaves on an Action's page."""

import re

from support.cases import diagnosis, failed_deploy
from support.ticks import logless_deploy

FIRST_LOOK = "/repos/acme/shop$"


def test_it_finds_new_work_and_ends_quietly_on_sigterm(world):
    world.hub.fault("GET", FIRST_LOOK, None, skip=1, call=lambda: logless_deploy(world.repo))
    world.hub.fault("GET", FIRST_LOOK, skip=1, delay=600, call=lambda: process.terminate())
    process = world.start("watch", "--every", "1s", TICK_AGENTS="deploy-doctor")

    result = world.finish(process)

    assert re.findall(r": (.*)", result.out) == ["nothing to do", "1 posted"]
    assert (result.code, len(world.repo.issues), list(world.tmp.iterdir())) == (0, 1, [])


def test_it_backs_off_on_1_recovers_and_stops_on_2(world):
    for status in (400, 400, None, 400, 404):
        world.hub.fault("GET", FIRST_LOOK, status)

    result = world.agent("watch", "--every", "1", TICK_AGENTS="deploy-doctor")

    assert re.findall(r"the next is in (\d+) s", result.err) == ["2", "4", "2"]
    assert (result.code, len(result.out.splitlines())) == (2, 5)
    assert "watch stops here" in result.err


def test_a_wrong_pause_or_setting_stops_it_at_once(world):
    for every, env, said in (
        ("0s", {}, "like 60s or 5m"),
        ("5 days", {}, "like 60s or 5m"),
        ("5m", {"REPO": None}, "Set REPO"),
    ):
        result = world.agent("watch", "--every", every, **env)

        (line,) = result.err.splitlines()
        assert (result.code, world.hub.requests) == (2, []) and said in line


def test_the_step_summary_gets_calls_and_cost(world):
    summary = world.folder / "summary.md"
    summary.write_text("An earlier step.\n")
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    result = world.agent("deploy-doctor", "--json", GITHUB_STEP_SUMMARY=summary)

    earlier, total, _, line, _ = summary.read_text().splitlines()
    assert earlier == "An earlier step."
    assert re.fullmatch(r"\*\*1 model call, \S*\$[0-9.]+\*\*", total)
    assert (
        line.replace("\\", "")
        == f"- acme/shop deploy-doctor: {result.json['agents'][0]['summary']}"
    )

    unwritable = world.agent("deploy-doctor", GITHUB_STEP_SUMMARY=world.folder)
    assert unwritable.code == 0 and "could not be written" in unwritable.err
