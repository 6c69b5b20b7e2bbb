"""The small print under a report."""

import os
import platform
import re

import pytest
from support.cases import INVENTED, diagnosis, failed_deploy, failed_job, open_pull, review

from lib.base.usage import dollars

IMAGE = "registry.example/agents:1.2"


def signed(post):
    """The parts of each line of the signature, which only the marker may follow."""
    *_, small, marker = filter(None, post.body.splitlines())
    assert marker.startswith("<!--")
    lines = re.fullmatch("<sub>(.*)</sub>", small)[1].replace("\\", "").split("<br>")
    return [line.split(" · ") for line in lines]


def test_a_private_repository_gets_the_work_of_both_calls_and_the_machine(world):
    world.repo.private = True
    failed_deploy(world.repo)
    large = {"usage": {"input_tokens": 50_000}}
    world.model.play(diagnosis(INVENTED) | large, diagnosis() | large)

    result = world.tick("--json", AGENTS_IMAGE=IMAGE, KUBERNETES_SERVICE_HOST="set", USER="agents")

    (agent, model, engine, turns, time, cost, tokens), machine = signed(world.repo.issues[0])
    assert (agent, model, turns) == ("deploy-doctor", "claude-sonnet-5-5", "4 turns")
    assert re.fullmatch(r"Claude Code \d+\.\d+\.\d+", engine)
    assert re.fullmatch(r"\d+ s", time)
    assert cost == f"${result.json['agents'][0]['cost_usd']:.2f}" != "$0.00"
    assert tokens == "100,000 tokens in, 20 out"
    user, pod, system, kernel, cpus, ram, limit, image = machine
    assert (user, pod, image) == ("user agents", f"pod {platform.node()}", f"image {IMAGE}")
    assert system
    assert kernel == f"kernel {platform.release()}"
    assert cpus.startswith(f"{os.cpu_count()} CPU")
    assert re.fullmatch(r"[\d.]+ [GM]iB RAM", ram)
    assert re.fullmatch(r"no memory limit|memory limit [\d.]+ [GM]iB", limit)


@pytest.mark.parametrize(
    ("private", "setting", "lines"), [(False, None, 1), (False, "full", 2), (True, "short", 1)]
)
def test_the_machine_is_left_out_in_public_or_on_request(world, private, setting, lines):
    world.repo.private = private
    pull = open_pull(world.repo)
    world.model.play(review())

    world.agent("pr-reviewer", SIGNATURE=setting, AGENTS_IMAGE=IMAGE)

    (comment,) = pull.comments
    assert signed(comment)[0][0] == "pr-reviewer"
    assert len(signed(comment)) == lines
    assert (IMAGE in comment.body) == (lines == 2)


def test_a_report_with_no_model_call_names_no_model(world):
    failed_deploy(world.repo, jobs=[failed_job(log_status=404)])

    result = world.agent("deploy-doctor", SIGNATURE="short")

    assert result.code == 0, result
    assert signed(world.repo.issues[0]) == [["deploy-doctor", "no model call"]]


@pytest.mark.parametrize(("cost", "text"), [(0.0012, "$0.0012"), (0.01, "$0.01"), (1.5, "$1.50")])
def test_a_small_cost_is_not_rounded_to_nothing(cost, text):
    assert dollars(cost) == text
