"""`agent watch`, and the summary that a tick leaves on an Action's page."""

import re

from support.cases import diagnosis, failed_deploy, open_pull, review
from support.ticks import as_token, logless_deploy

FIRST_LOOK = "/repos/acme/shop$"


def test_it_finds_new_work_and_ends_quietly_on_sigterm(world):
    world.hub.fault("GET", FIRST_LOOK, None, skip=1, call=lambda: logless_deploy(world.repo))
    world.hub.fault("GET", FIRST_LOOK, skip=1, delay=600, call=lambda: process.terminate())
    process = world.start("watch", "--every", "1s", TICK_AGENTS="deploy-doctor")

    result = world.finish(process)

    assert re.findall(r": (.*)", result.out) == ["nothing to do", "1 posted"]
    assert (result.code, len(world.repo.issues), list(world.tmp.iterdir())) == (0, 1, [])


def watch(world, ticks, **env):
    """Run it for some ticks, or until it stops by itself. Also says how many ticks it ended."""
    process = world.start("watch", "--every", "1", "--json", **env)
    ended = 0
    while ended < ticks and (line := process.stdout.readline()):
        ended += line == "}\n"
    process.terminate()
    return world.finish(process), ended


def test_it_backs_off_while_all_fails_recovers_and_stops_when_a_person_is_needed(world):
    for status in (422, 422, None, 422):
        world.hub.fault("GET", FIRST_LOOK, status)
    world.hub.fault("GET", FIRST_LOOK, None, call=lambda: setattr(world.repo, "archived", True))

    result = world.agent("watch", "--every", "1", TICK_AGENTS="deploy-doctor")

    assert re.findall(r"the next is in (\d+) s", result.err) == ["2", "4", "2"]
    assert (result.code, len(result.out.splitlines())) == (2, 5)
    assert "watch stops here" in result.err


def test_a_rate_limit_holds_from_one_tick_to_the_next(world):
    world.hub.quota["acme"] = 0

    result, ticks = watch(world, 2)

    assert (result.code, ticks, len(world.hub.tokens)) == (0, 2, 1)
    assert result.err.count("rate limit is reached") == 2


def test_a_rejected_key_stops_it(world):
    failed_deploy(world.repo)
    world.model.play({"status": 401, "headers": {"x-should-retry": "false"}, "repeat": "forever"})

    for env in ({"GH_APP_ID": "7"}, {}):
        result, ticks = watch(world, 2, **env)

        assert (result.code, ticks) == (2, 1) and "rejected" in result.err


def test_one_repository_that_needs_a_person_neither_stops_nor_slows_the_others(world):
    world.hub.add_repo("acme/docs")
    env = {"REPO": "acme/*", "DEPLOY_WORKFLOWS": "deploy", "TICK_AGENTS": "deploy-doctor"}

    result, ticks = watch(world, 4, **env)

    assert (result.code, ticks) == (0, 4) and "No workflow is called" in result.err
    assert "the next is in" not in result.err


def test_one_item_that_needs_a_person_does_not_stop_it(world):
    pull = open_pull(world.repo)
    world.model.play({"call": lambda: setattr(pull, "locked", True)}, review())

    result, ticks = watch(world, 4, TICK_AGENTS="pr-reviewer")

    assert (result.code, ticks) == (0, 4) and "Unlock it" in result.err


def test_an_error_that_it_does_not_know_is_final_only_after_three_ticks(world):
    world.hub.fault("GET", FIRST_LOOK, 403, message="Some new policy", times=3)
    passing, ticks = watch(world, 3, **as_token(world.hub.user_token("maintainer")))
    assert (passing.code, ticks) == (0, 3)

    world.hub.fault("GET", FIRST_LOOK, 403, message="Some new policy", times=None)
    lasting, ticks = watch(world, 4, **as_token(world.hub.user_token("maintainer")))
    assert (lasting.code, ticks) == (2, 3) and "Some new policy" in lasting.err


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


def test_one_agents_trouble_does_not_end_it_while_another_can_work(world):
    world.hub.fault("GET", "/actions/", status=404, times=None)

    result, ticks = watch(world, 4, TICK_AGENTS="deploy-doctor pr-reviewer")

    assert (result.code, ticks) == (0, 4)
