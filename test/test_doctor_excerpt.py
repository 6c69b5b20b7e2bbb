"""The doctor starts from the excerpt, and knows what is new since the last pass."""

from datetime import timedelta
from itertools import product

import pytest
from support.cases import (
    ERROR,
    INVENTED,
    SSH_TIMEOUT,
    actions_log,
    diagnosis,
    failed_deploy,
    failed_job,
)

from sandbox import Job

WORDS = ["".join(letters) for letters in product("ghklmnprstvw", "aeiou", "ghklmnprstvw", "xyz")]
NOISE = [f"packing {word} into the bundle" for word in WORDS]
USUAL = [f"error: the optional plugin {word} failed to load" for word in WORDS[:400]]


def dossier(world, **env):
    result = world.agent("deploy-doctor", KEEP_DOSSIER="kept", **env)
    assert result.code == 0, result
    (folder,) = world.cwd.glob("kept/*")
    return {
        str(path.relative_to(folder)): path.read_text()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_the_model_gets_the_excerpt_the_tail_and_the_whole_log(world):
    failed_deploy(world.repo, ERROR, *NOISE)
    world.model.play(diagnosis(file="excerpts/1.txt"))

    files = dossier(world, LOG_LINES=50)

    assert ERROR in files["excerpts/1.txt"]
    assert len(files["excerpts/1.txt"].encode()) <= 8192
    whole = files["logs/1.log"].splitlines()
    assert whole[4:-3] == [ERROR, *NOISE]
    assert files["tails/1.txt"].splitlines() == whole[-50:]
    assert "commits.txt" not in files
    assert f"), line 5:\n\n```text\n{ERROR}\n```" in world.repo.issues[0].body


def test_a_gap_mark_is_no_evidence_and_the_facts_are_the_logs_own_lines(world):
    failed_deploy(world.repo, ERROR, *NOISE)
    log = world.agent("excerpt", stdin=actions_log(ERROR, *NOISE)).out
    mark = next(line for line in log.splitlines() if line not in actions_log(ERROR, *NOISE))
    world.model.play(diagnosis(mark, "excerpts/1.txt"), diagnosis(INVENTED))

    dossier(world)

    body = world.repo.issues[0].body
    assert "Verdict: unclear" in body
    assert ERROR in body
    assert mark not in body


def test_a_transient_error_counts_however_long_the_clean_up(world):
    log = actions_log(SSH_TIMEOUT) + "\n".join(NOISE)
    failed_deploy(world.repo, jobs=[failed_job(log=log)])
    world.model.play(diagnosis(SSH_TIMEOUT))

    dossier(world)

    assert "Verdict: transient" in world.repo.issues[0].body


@pytest.mark.parametrize(("age", "used"), [(2, True), (40, False)])
def test_lines_of_a_recent_green_log_rank_down_and_the_commits_since_are_listed(world, age, used):
    novel = "error: the optional plugin payments failed to load"
    world.repo.commit({"old.py": "pass\n"}, message="Before the pass")
    passed = Job("deploy", "success", "\n".join([*USUAL, *NOISE]))
    world.repo.add_run(conclusion="success", jobs=[passed], age=timedelta(days=age))
    world.repo.commit({"plugins.toml": "payments = 2\n"}, message="Move payments to version two")
    failed_deploy(world.repo, *USUAL[:200], novel, *USUAL[200:], *NOISE)
    world.repo.commit({"later.py": "pass\n"}, message="After the failure")
    world.model.play(diagnosis(novel))

    files = dossier(world)

    assert (novel in files["excerpts/1.txt"], "commits.txt" in files) == (used, used)
    if used:
        assert "Move payments to version two" in files["commits.txt"]
        assert "A\tplugins.toml" in files["commits.txt"]
        assert "Before the" not in files["commits.txt"]
        assert "After the" not in files["commits.txt"]


def test_a_green_run_whose_log_and_commit_are_gone_stops_nothing(world):
    expired = Job("deploy", "success", log_status=410)
    world.repo.add_run(conclusion="success", jobs=[expired], sha="0123abcd" * 5)
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    files = dossier(world)

    assert "gone" in files["commits.txt"]
    assert "repo/app.py" in files
