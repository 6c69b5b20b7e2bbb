"""CONCURRENT_CALLS: several subjects at once, within the caps."""

import psutil
import pytest
from support.cases import INVENTED, diagnosis, failed_deploy, finding, open_pull, review
from support.load import Gate, ask, calls_made, counted_reads, fleet, open_pulls, reply, wait_until
from support.scripted_endpoint import use_endpoint
from support.ticks import sql
from test_triage import triaged


def test_that_many_reviews_of_one_repository_run_at_once_and_no_more(world, memory_url):
    pulls, gate = open_pulls(world.repo, 5), Gate(world)
    world.model.play(gate.turn | {"repeat": 3}, review() | {"repeat": 5})

    process = world.start("pr-reviewer", CONCURRENT_CALLS=3, AGENTS_DB_URL=memory_url)
    gate.wait_for(3)
    clones = [path for path in world.tmp.iterdir() if path.name.startswith("agent-repo-")]
    assert (world.model.calls, len(clones)) == (3, 1)
    gate.open()
    result = world.finish(process)

    assert result.code == 0 and "5 posted, 5 model calls" in result.out, result
    assert result.err.partition(": posted")[0].count(": asking") == 3
    assert [len(pull.comments) for pull in pulls] == [1] * 5
    assert list(world.tmp.iterdir()) == []


def test_failures_of_one_workflow_are_diagnosed_in_order_so_that_one_outage_has_one_issue(world):
    world.repo.commit({".github/agents/config.yml": "deploy:\n  group: true\n"})
    for _ in range(3):
        failed_deploy(world.repo)
    world.model.play(diagnosis())

    result = world.agent("deploy-doctor", CONCURRENT_CALLS=3)

    assert (result.code, len(world.repo.issues), world.model.calls) == (0, 1, 1), result


def test_a_request_for_a_review_and_the_push_before_it_cost_one_call(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, "@tick-agents review")
    world.model.play(review())

    result = world.tick(CONCURRENT_CALLS=4)

    assert (result.code, world.model.calls, len(pull.comments)) == (0, 1, 3), result


@pytest.mark.parametrize("cap", ["MAX_CALLS_PER_TICK", "MAX_CALLS_PER_DAY"])
def test_threads_keep_a_cap_exactly(world, cap):
    for repo in fleet(world, 6):
        open_pull(repo)
    world.model.play(review() | {"repeat": "forever"})

    result = world.agent("pr-reviewer", CONCURRENT_CALLS=6, **{cap: 4})

    assert (result.code, world.model.calls) == (0, 4), result
    assert result.out.count("1 waiting") == 2


def test_first_calls_that_fill_the_cap_together_are_not_paid_for_again_in_every_tick(world):
    open_pulls(world.repo, 2)
    gate = Gate(world)
    world.model.play(gate.turn | {"repeat": 2}, review(finding(INVENTED)) | {"repeat": 2})

    process = world.start("pr-reviewer", CONCURRENT_CALLS=2, MAX_CALLS_PER_TICK=2)
    gate.wait_for(2)
    gate.open()

    assert "2 posted, 2 model calls" in world.finish(process).out
    assert "nothing to do" in world.agent("pr-reviewer").out


def test_three_shards_keep_one_daily_cap_exactly(world, postgres_url):
    for repo in fleet(world, 9):
        open_pull(repo)
    world.env |= {"AGENTS_DB_URL": postgres_url, "SHARDS": 3, "CONCURRENT_CALLS": 4}
    assert world.agent("feedback", SHARDS=1).code == 0
    # Each count now takes so long that every shard reads the total while another is adding to it.
    slowly = "BEGIN PERFORM pg_sleep(1); RETURN NEW; END"
    sql(postgres_url, f"CREATE FUNCTION slowly() RETURNS trigger AS '{slowly}' LANGUAGE plpgsql")
    sql(
        postgres_url,
        "CREATE TRIGGER t BEFORE INSERT ON calls FOR EACH ROW EXECUTE FUNCTION slowly()",
    )
    world.model.play(review() | {"repeat": "forever"})

    pods = [
        world.start("pr-reviewer", JOB_COMPLETION_INDEX=n, MAX_CALLS_PER_DAY=4) for n in range(3)
    ]

    assert [world.finish(pod).code for pod in pods] == [0, 0, 0]
    assert world.model.calls == len(calls_made(world)) == 4


def test_no_call_starts_once_the_days_money_is_spent(world, memory_url):
    pulls = open_pulls(world.repo, 3)
    endpoint = use_endpoint(world)
    endpoint.play(review() | {"repeat": True})
    world.env |= {"LLM_INPUT_PRICE": "1000", "AGENTS_DB_URL": memory_url}

    first = world.agent("pr-reviewer", "--json", MAX_USD_PER_DAY="$0.50").json["agents"][0]
    second = world.agent("pr-reviewer", "--json", MAX_USD_PER_DAY="0.5").json["agents"][0]

    assert (first["model_calls"], second["model_calls"]) == (1, int(memory_url == "none"))
    assert first["items"][-1]["note"] == "the cap MAX_USD_PER_DAY ($0.50) is reached"
    assert "MAX_USD_PER_DAY" in pulls[-1].comments[0].body.replace("\\", "")


def test_a_call_under_way_counts_as_an_average_call_even_at_the_start_of_a_day(world):
    open_pull(world.repo)
    world.model.play(review())
    cost = world.agent("pr-reviewer", "--json").json["agents"][0]["cost_usd"]
    sql(world.env["AGENTS_DB_URL"], "UPDATE calls SET day = '2001-01-01'")
    open_pulls(world.repo, 4)
    gate = Gate(world)
    world.model.play(gate.turn | {"repeat": 2}, review() | {"repeat": 4})

    process = world.start("pr-reviewer", CONCURRENT_CALLS=4, MAX_USD_PER_DAY=f"{1.5 * cost:.9f}")
    gate.wait_for(2)
    wait_until(lambda: sum(len(pull.comments) for pull in world.repo.pulls) == 3)
    gate.open()

    assert "2 posted, 2 waiting" in world.finish(process).out


def test_writes_keep_their_pause(world):
    for repo in fleet(world, 3):
        open_pull(repo)
    world.model.play(review() | {"repeat": 3})

    assert world.agent("pr-reviewer", CONCURRENT_CALLS=3, GITHUB_WRITE_PAUSE=1).code == 0

    first, *others = world.hub.writes()
    assert len(others) >= 2 and others[-1].time - first.time > len(others) - 1


@pytest.mark.no_shortcuts
def test_sigterm_ends_every_child_and_the_next_tick_goes_on(world):
    pulls, gate = open_pulls(world.repo, 3), Gate(world)
    world.model.play(gate.turn | {"repeat": 2}, review() | {"repeat": "forever"})
    process = world.start("tick", CONCURRENT_CALLS=2)
    gate.wait_for(2)
    children = psutil.Process(process.pid).children(recursive=True)

    process.terminate()
    wait_until(lambda: not any(child.is_running() for child in children))
    result = world.finish(process)

    assert result.code == 1 and len(children) >= 2, result
    assert (list(world.tmp.iterdir()), world.hub.writes()) == ([], [])
    gate.open()
    assert world.tick(CONCURRENT_CALLS=2).code == 0
    assert [len(pull.comments) for pull in pulls] == [1] * 3


def test_only_work_under_way_holds_a_lock_or_a_clone(world):
    for repo in fleet(world, 6):
        open_pull(repo)
    gate = Gate(world)
    world.model.play(review(), gate.turn, review() | {"repeat": 5})

    process = world.start("tick")
    gate.wait_for(1)
    files = [file.path for file in psutil.Process(process.pid).open_files()]
    clones = [path for path in world.tmp.iterdir() if path.name.startswith("agent-repo-")]
    gate.open()

    assert (sum(path.endswith(".lock") for path in files), len(clones)) == (1, 1)
    assert world.finish(process).code == 0


def test_queued_work_that_another_run_has_done_is_not_paid_for_again(world):
    failed_deploy(world.repo)
    pull, gate = open_pull(world.repo), Gate(world)
    world.model.play(gate.turn, review(), diagnosis())
    process = world.start("tick")
    gate.wait_for(1)

    assert "1 posted" in world.agent("pr-reviewer").out
    gate.open()

    assert (world.finish(process).code, world.model.calls, len(pull.comments)) == (0, 2, 1)


def test_nor_is_work_that_left_no_post_on_github(world):
    failed_deploy(world.repo)
    world.repo.add_issue()
    gate = Gate(world)
    world.model.play(gate.turn, triaged(), diagnosis(), triaged())
    process = world.start("tick", TICK_AGENTS="deploy-doctor,triage")
    gate.wait_for(1)

    assert "1 model call" in world.agent("triage").out
    gate.open()

    assert (world.finish(process).code, world.model.calls) == (0, 2)


def test_watch_answers_a_mention_before_the_rest_of_a_batch_and_stops_during_a_call(world):
    pulls, gate = open_pulls(world.repo, 3), Gate(world)
    world.model.play(gate.turn, review(), reply(), review() | {"repeat": 2})
    process = world.start("watch", "--every", "1s")
    gate.wait_for(1)

    ask(world.repo)
    labelled = world.repo.add_issue(labels=["agent-ready"])
    world.repo.add_comment(labelled.number, "@tick-agents stop")
    wait_until(lambda: len(labelled.comments) == 2)
    looks = len(world.hub.requests)  # the next look begins only when this one has queued its work
    wait_until(lambda: any(r.path == "/repos/acme/shop" for r in world.hub.requests[looks:]))
    assert all(
        "other work is ahead of it in the queue" in pull.comments[0].body for pull in pulls[1:]
    )
    gate.open()
    wait_until(lambda: all("No problems" in c.body for pull in pulls for c in pull.comments))
    process.terminate()
    result = world.finish(process)

    agents = [agent for _, agent in calls_made(world)]
    assert agents == ["pr-reviewer", "mentions", "pr-reviewer", "pr-reviewer"], result
    assert [len(pull.comments) for pull in pulls] == [1] * 3
    assert (result.code, list(world.tmp.iterdir())) == (0, [])


def test_a_later_tick_of_watch_leaves_alone_what_an_earlier_one_is_working_on(world):
    pull, gate = open_pull(world.repo), Gate(world)
    world.model.play(gate.turn | {"repeat": 2}, review() | {"repeat": "forever"})
    process = world.start("watch", "--every", "1s", CONCURRENT_CALLS=2)
    gate.wait_for(1)

    world.hub.requests.clear()
    wait_until(lambda: counted_reads(world).count("/repos/acme/shop") >= 3)
    process.terminate()
    result = world.finish(process)

    assert (len(calls_made(world)), pull.comments) == (1, []), result
    assert "pull/1: waiting: an earlier tick is still working on it" in result.err
