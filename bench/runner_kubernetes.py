"""Prove the Kubernetes runner on a real kubelet: test/run.sh -n0 -s bench/runner_kubernetes.py

Each test installs the chart on the node of node.py, and runs `agent` with the token of the account
that the chart gives the worker. git and Claude Code are real. GitHub and the model's replies are
stand-ins. Commands aim only at our own dummy files and at listeners on that node.
"""

import random
import signal

import pytest
from lightkube.resources.batch_v1 import Job
from lightkube.resources.core_v1 import Pod
from lightkube.types import PatchType
from node import BUSYBOX, GNU, NO_PROBE, NODE_ADDRESS, running_node, wait_until
from support import boxes
from support import world as worlds
from support.cases import done, ready_issue
from support.commands import COMPLAINT, FORMATTED, right_total, with_commands, wrong_total
from support.kubernetes import Release

from lib.isolation.kubernetes.pod import LEASE_SECONDS

PATIENCE = 400
FETCH = "timeout 3 wget -qO-"
ENDINGS = {
    "memory": {
        "containerStatuses/0/state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    },
    "disk": {
        "phase": "Failed",
        "reason": "Evicted",
        "message": 'Usage of EmptyDir volume "tmp" exceeds the limit "5121Mi". ',
    },
}


@pytest.fixture(scope="session")
def node():
    with running_node() as node:
        yield node


@pytest.fixture
def unenforced(node, tmp_path, monkeypatch):
    """A world whose runner is on the node, where nothing enforces a NetworkPolicy."""
    monkeypatch.setattr(worlds, "TIMEOUT", PATIENCE)
    with worlds.World(tmp_path) as world:
        world.env |= Release(node, world).with_runner(BUSYBOX)
        yield world
        wait_until(lambda: not left(node, world), LEASE_SECONDS / 2)


@pytest.fixture
def world(node, unenforced):
    with node.enforcing_policies():
        yield unenforced


def left(node, world, kinds=(Job, Pod)):
    namespace = world.env["RUNNER_NAMESPACE"]
    return [each for kind in kinds for each in node.client.list(kind, namespace=namespace)]


def start_a_long_test(node, world):
    """Return the worker's process once its `test` command is running."""
    boxes.ask_for_change(world, test="if grep -q round app.py; then sleep 986; fi")
    world.model.play(done())
    worker = world.start("issue-worker")
    wait_until(lambda: node.is_running("sleep", "986"), PATIENCE)
    return worker


def runner_lines(world, **env):
    return "\n".join(x for x in world.agent("check", **env).out.splitlines() if "runner" in x)


@pytest.mark.parametrize("image", [BUSYBOX, GNU])
def test_the_first_edit_fails_the_second_passes_and_one_formatted_pull_request_opens(world, image):
    with_commands(world.repo)
    ready_issue(world.repo, title="Add up two prices")
    read = {"tool": "Read", "input": {"file_path": "tried.md"}}
    world.model.play(*wrong_total(), read, *right_total())

    result = world.agent("issue-worker", RUNNER_IMAGE=image)

    assert (result.code, world.model.calls) == (0, 2), result
    assert COMPLAINT in str(world.model.tool_results())
    (pull,) = world.repo.pulls
    assert not pull.draft
    assert world.repo.git("cat-file", "-s", f"{pull.head}:total.sh") == str(len(FORMATTED))
    assert f"commands on `{pull.head[:7]}`" in pull.body
    assert [boxes.outcome(pull, name) for name in ("format", "test")] == ["passed."] * 2


@pytest.mark.parametrize("case", boxes.CASES, ids=lambda case: case.__name__)
def test_the_box(world, case):
    case(world)


def test_a_command_cannot_take_over_the_process_that_outlives_it(world):
    script = "for process in 1 self; do test -w /proc/$process/mem; echo $?; done"

    assert boxes.reported_by(world, script) == ["1", "0"]


@pytest.mark.parametrize(("network", "reached"), [("0", []), ("1", ["lock", "setup"])])
def test_only_lock_and_setup_can_have_the_network(node, world, network, reached):
    world.env["RUNNER_NETWORK"] = network

    assert boxes.reached_with(world, FETCH, NODE_ADDRESS) == reached


def test_nothing_runs_where_the_policies_are_not_enforced(unenforced):
    with boxes.listener(NODE_ADDRESS) as (port, paths):
        boxes.ask_for_change(unenforced, test=f"{FETCH} http://{NODE_ADDRESS}:{port}/")
        result = unenforced.agent("issue-worker")

    assert paths == []
    assert "still reaches the API server" in result.err
    assert "I ran none of this repository's commands" in unenforced.repo.pulls[0].body
    assert "still reaches the API server" in runner_lines(unenforced)


def test_a_test_does_not_run_if_the_network_stays_open_after_setup(node, unenforced):
    with boxes.listener(NODE_ADDRESS) as (port, paths):
        fetch = f"{FETCH} http://{NODE_ADDRESS}:{port}"
        boxes.ask_for_change(unenforced, setup=f"{fetch}/setup; sleep 9", test=f"{fetch}/test")
        worker = unenforced.start("issue-worker", RUNNER_NETWORK="1")
        with node.enforcing_policies():
            wait_until(lambda: paths, PATIENCE)
        result = unenforced.finish(worker)

    assert paths == ["/setup"]
    assert "still reaches the API server" in result.err


def test_check_says_what_is_wrong(world):
    with boxes.listener(NODE_ADDRESS) as (port, _):
        probe = f"{NODE_ADDRESS}:{port}"
        assert "with no network" in runner_lines(world, RUNNER_PROBE=probe)
    assert "a failure would prove nothing" in runner_lines(world, RUNNER_PROBE=probe)
    assert "an image that has nc" in runner_lines(world, RUNNER_IMAGE=NO_PROBE)
    assert "ImagePullBackOff" in runner_lines(world, RUNNER_IMAGE="localhost:1/absent:1")


@pytest.mark.parametrize("image", [BUSYBOX, GNU])
def test_large_files_and_odd_names_go_in_and_come_back_whole(world, image):
    world.env |= {"RUNNER_IMAGE": image, "MAX_WORK_FILES": "100"}
    odd = ["a b.txt", "-n.txt", "naïve.txt", "it's $HOME.txt", "deep/" * 30 + "x.txt"]
    odd += [f"{n}.txt" for n in range(80)]  # each is read through a connection of its own
    files = dict.fromkeys(odd, "old\n") | {f"many/{n}": f"{n}\n" for n in range(2500)}
    files |= {"large": random.randbytes(15 << 20).hex(), "back\\slash": "", "deps.lock": ""}
    lock = "seq 500000 >deps.lock; test $(find large -size 30720k) = large"

    pull = boxes.pull_after(
        world, files, lock=lock, format="find . -name '*.txt' -exec sed -i s/old/new/ {} +"
    )

    assert {world.repo.git("show", f"{pull.head}:{name}") for name in odd} == {"new"}, pull.body
    numbers = world.repo.git("show", f"{pull.head}:deps.lock").split()
    assert numbers == [str(n + 1) for n in range(500_000)]


def test_a_silent_command_outlasts_the_lease(world):
    pull = boxes.pull_after(world, test=f"sleep {LEASE_SECONDS + 20}")

    assert boxes.outcome(pull, "test") == "passed."


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_a_killed_run_leaves_no_job(node, world, ending):
    worker = start_a_long_test(node, world)

    worker.send_signal(ending)

    most = 30 if ending == signal.SIGTERM else LEASE_SECONDS + 45
    took = wait_until(lambda: worker.poll() is not None and not left(node, world), most)
    print(f"The Job and its pod were gone {took} s after {ending.name}.")
    assert not node.is_running("sleep", "986")


def test_a_broken_connection_is_not_taken_for_success(node, world):
    worker = start_a_long_test(node, world)

    with node.without_kubelet():
        result = world.finish(worker)

    assert "the commands were cut off" in result.err
    assert "This commit is untested" in world.repo.pulls[0].body


@pytest.mark.parametrize("limit", ENDINGS)
def test_a_pod_that_the_kubelet_ends_at_a_limit_is_a_failed_command(node, world, limit):
    """This node keeps neither limit, so we write the status in the kubelet's place."""
    worker = start_a_long_test(node, world)
    (pod,) = (each.metadata for each in left(node, world, [Pod]))
    changes = [{"op": "add", "path": f"/status/{k}", "value": v} for k, v in ENDINGS[limit].items()]

    with node.without_kubelet():
        node.client.patch(
            Pod.Status, pod.name, changes, namespace=pod.namespace, patch_type=PatchType.JSON
        )
        job = pod.labels["job-name"]
        wait_until(
            lambda: job not in [each.metadata.name for each in left(node, world, [Job])],
            LEASE_SECONDS / 2,
        )
    result = world.finish(worker)

    assert f"ended at its limit of {limit}" in world.repo.pulls[0].body, result
