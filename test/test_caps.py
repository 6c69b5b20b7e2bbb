"""The caps on model calls, and the tick's own time limit."""

import pytest
from support.cases import INVENTED, diagnosis, failed_deploy, finding, open_pull, review


def items(result):
    assert result.code == 0, result
    return [
        item["note"] if item["status"] == "waiting" else item["status"]
        for agent in result.json["agents"]
        for item in agent["items"]
    ]


def test_agents_share_the_ticks_cap_and_the_next_tick_goes_on(world):
    failed_deploy(world.repo)
    pull = open_pull(world.repo)
    world.model.play(diagnosis(), review())
    world.env["MAX_CALLS_PER_TICK"] = "1"

    first = world.tick("--json")

    assert items(first) == ["posted", "the cap MAX_CALLS_PER_TICK (1) is reached"]
    assert "waiting: the cap MAX_CALLS_PER_TICK" in first.err
    assert pull.comments[0].body.startswith("⚪ **Waiting**")
    assert items(world.tick("--json")) == ["posted"]
    assert world.model.calls == 2


def test_a_cap_of_nothing_pauses_the_work(world):
    failed_deploy(world.repo)

    result = world.tick("--json", MAX_CALLS_PER_TICK=0)

    assert items(result) == ["the cap MAX_CALLS_PER_TICK (0) is reached"]
    assert (world.hub.writes(), world.model.calls) == ([], 0)


def test_the_days_cap_lasts_from_tick_to_tick_if_there_is_memory(world, memory_url):
    world.env |= {"MAX_CALLS_PER_DAY": "1", "AGENTS_DB_URL": memory_url}
    world.model.play(diagnosis(), diagnosis())
    failed_deploy(world.repo)
    assert items(world.tick("--json")) == ["posted"]
    failed_deploy(world.repo)

    later = items(world.tick("--json"))

    capped = "the cap MAX_CALLS_PER_DAY (1) is reached"
    assert later == ["posted" if memory_url == "none" else capped]


@pytest.mark.parametrize("cap", ["MAX_CALLS_PER_TICK", "MAX_CALLS_PER_DAY"])
def test_strangers_may_use_half(world, cap):
    pulls = [
        open_pull(world.repo, branch=f"b{number}", author=author, fork=author != "maintainer")
        for number, author in enumerate(["stranger", "maintainer", "stranger"])
    ]
    world.model.play(review() | {"repeat": 3})

    result = world.tick("--json", **{cap: 3})

    assert sorted(items(result)) == [
        "posted",
        "posted",
        f"work for strangers may use only half of the cap {cap} (3), and has used that",
    ]
    assert len(pulls[1].comments) == 1
    assert world.model.calls == 2


@pytest.mark.parametrize("cap", ["MAX_CALLS_PER_TICK", "MAX_CALLS_PER_DAY"])
def test_a_retry_that_could_never_fit_posts_what_is_verified(world, cap):
    failed_deploy(world.repo)
    pull = open_pull(world.repo, author="stranger", fork=True)
    world.model.play(diagnosis(), review(finding(), finding(INVENTED, problem="Made up.")))

    result = world.tick("--json", **{cap: 3})

    assert items(result) == ["posted", "posted"]
    (comment,) = pull.comments
    assert "divides by zero" in comment.body
    assert "Made up." not in comment.body
    assert world.model.calls == 2


def test_a_retry_that_other_work_crowded_out_waits(world):
    failed_deploy(world.repo)
    failed_deploy(world.repo)
    world.model.play(diagnosis(), diagnosis(INVENTED))

    result = world.tick("--json", MAX_CALLS_PER_TICK=2)

    assert items(result) == ["posted", "the cap MAX_CALLS_PER_TICK (2) is reached"]
    assert (len(world.repo.issues), world.model.calls) == (1, 2)


def test_no_call_starts_that_could_not_finish_within_the_tick(world):
    failed_deploy(world.repo)
    world.hub.fault("GET", "/jobs", status=None, delay=1.1)

    result = world.tick("--json", MODEL_TIMEOUT=600, TICK_TIMEOUT=601)

    assert items(result) == ["a model call could not finish within TICK_TIMEOUT"]
    assert (world.hub.writes(), world.model.calls) == ([], 0)
