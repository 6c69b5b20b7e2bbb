"""`agent replay`, the inputs that it needs, and PROMPTS_DIR."""

import base64
import zlib

import pytest
from support.cases import (
    ERROR,
    INVENTED,
    diagnosis,
    failed_deploy,
    failed_job,
    finding,
    open_pull,
    review,
)
from support.ticks import sql

SECRETS = ("ghp_" + "a1B2" * 9, "shop-123456789012")


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_wrong_diagnoses_are_replayed_and_outlive_keep_days(world, memory_url, tmp_path):
    world.env["AGENTS_DB_URL"], repo = memory_url, world.repo
    repo.commit({".github/agents/credentials.txt": "shop-[0-9]{12}\n"})
    failed_deploy(repo, jobs=[failed_job(*SECRETS, ERROR, name=f"deploy {SECRETS[1]}")])
    failed_deploy(repo, ERROR, "ValueError: another failure")
    world.model.play(diagnosis(), diagnosis())
    world.agent("deploy-doctor")
    repo.react(repo.issues[0])
    world.agent("feedback")
    for (packed,) in sql(memory_url, "SELECT packed FROM inputs"):
        case = zlib.decompress(base64.b64decode(packed)).decode()
        assert ERROR in case
        assert [secret for secret in SECRETS if secret in case] == []

    (tmp_path / "deploy-doctor.md").write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
    world.model.play(diagnosis(INVENTED), diagnosis(verdict="unclear"), diagnosis())
    comments = len(repo.issues[0].comments)
    result = world.agent("replay", "--json", PROMPTS_DIR=tmp_path, DEPLOY_DOCTOR_MODEL="next")

    wrong, other = result.json["cases"]
    assert (result.code, wrong["wrong"], other["wrong"]) == (0, True, False)
    measures = ("verdict", "verified", "quotes")
    assert [wrong["old"][key] for key in measures] == ["real", 1, 1]
    assert [wrong["new"][key] for key in measures] == ["unclear", 1, 2]
    assert world.model.prompts[-1].strip() == "Be brief."  # without the lesson from this very case
    assert world.model.requests[-1]["body"]["model"] == "next"
    assert (len(repo.issues), len(repo.issues[0].comments)) == (2, comments)
    assert sql(memory_url, "SELECT COUNT(*) FROM reports") == [(2,)]

    sql(memory_url, "UPDATE inputs SET created_at = '2020-01-01T00:00:00Z'")
    world.hub.add_repo("acme/other", files={"README.md": "Other\n"})
    world.agent("feedback", REPO="acme/other", KEEP_DAYS=0)
    assert sql(memory_url, "SELECT COUNT(*) FROM inputs") == [(2,)]
    world.agent("feedback")
    assert sql(memory_url, "SELECT report_id FROM inputs") == [(wrong["id"],)]


@pytest.mark.no_shortcuts
def test_a_review_is_replayed_at_its_own_commit(world, tmp_path):
    open_pull(world.repo)
    world.model.play(review(finding()), review(finding(problem="It can crash.", severity="low")))
    world.agent("pr-reviewer")
    world.repo.commit({"app.py": "print('rewritten')\n"}, branch="mean")

    result = world.agent("replay", 1, 1, PROMPTS_DIR=tmp_path)

    assert (result.code, world.model.calls) == (0, 2), result
    assert "1/1 → 1/1" in result.out
    assert "1 old: app.py (high): An empty list divides by zero." in result.out
    assert "1 new: app.py (low): It can crash." in result.out
    assert "PROMPTS_DIR changes nothing" in result.err
    capped = world.agent("replay", 1, MAX_CALLS_PER_DAY=1)
    assert (capped.code, "MAX_CALLS_PER_DAY" in capped.out) == (1, True), capped


def test_a_replay_applies_the_agents_own_check(world):
    """Each answer quotes a file of the dossier that its agent does not take as evidence."""
    title = "The cart crashes when it is empty"
    world.repo.add_issue(title)
    open_pull(world.repo, labels=["flake-update"])
    duplicate = {"file": "issue.md", "quote": title, "why": "The same crash."}
    watch = {"file": "README.md", "quote": "Sells things.", "text": "Watch the shop."}
    answers = {
        "triage": {"labels": [], "duplicates": [duplicate], "questions": []},
        "flake-annotator": {"risk": "low", "summary": "A small update.", "watch": [watch]},
    }
    for number, (agent, answer) in enumerate(answers.items(), 1):
        world.model.play({"answer": answer, "repeat": 4})
        world.agent(agent)

        assert "0/2 → 0/2" in world.agent("replay", number).out


def test_a_broken_template_is_found_before_the_model_is_paid(world, tmp_path):
    failed_deploy(world.repo)
    template = tmp_path / "deploy-doctor.report.md"
    template.write_text("{% if %}")
    broken = world.agent("deploy-doctor", PROMPTS_DIR=tmp_path)
    assert (broken.code, world.model.calls, template.name in broken.err) == (2, 0, True), broken

    template.write_text("Our verdict: {{ verdict }}")
    world.model.play(diagnosis())
    world.agent("deploy-doctor", PROMPTS_DIR=tmp_path)
    assert world.repo.issues[0].body.split("\n\n")[1] == "Our verdict: real"
