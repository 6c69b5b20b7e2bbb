"""`agent lessons`, and the lessons in a dossier."""

import json

import pytest
from support.cases import diagnosis, failed_deploy
from support.ticks import sql

LESSON = "Staging has no database, by design."


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_lessons_are_added_listed_and_forgotten(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    lines = f"\ufeff{LESSON}\r\n\r\n{LESSON}\r\n100%? ghp_{'a1B2' * 9}\r\n"

    assert world.agent("lessons", "add", "--dry-run", "No.").out == "1 lesson would be added\n"
    assert world.agent("lessons", "--json", "add", stdin=lines).json["added"] == 2
    assert sql(memory_url, "SELECT text FROM lessons WHERE id = 2") == [("100%? [redacted]",)]
    assert world.agent("lessons", "forget", 2, 9).code == 2
    assert world.agent("lessons", "forget", 2).out == "1 lesson forgotten\n"
    assert [x["text"] for x in world.agent("lessons", "--json").json["lessons"]] == [LESSON]
    assert world.agent("lessons", "--repo", "acme/other").out == "No lessons.\n"


def test_bad_input_gets_one_line(world):
    for args, env, fix in [
        (["add", " "], {}, "No lesson is given"),
        (["add", "x" * 2001], {}, "Shorten or split"),
        ([], {"AGENTS_DB_URL": "none"}, "Set AGENTS_DB_URL"),
        ([], {"REPO": "a/b c/d"}, "one repository"),
    ]:
        result = world.agent("lessons", *args, **env)
        assert (result.code, result.err.count("\n"), fix in result.err) == (2, 1, True), result


def test_a_dossier_has_the_relevant_and_the_latest_but_not_as_evidence(world, tmp_path):
    world.agent("lessons", "add", stdin="\n".join([LESSON, *(f"Lesson {n}" for n in range(30))]))
    world.agent("lessons", "add", "--agent", "pr-reviewer", "For reviews alone.")
    relevant = """UPDATE lessons SET topics = '[".github/workflows/deploy.yml"]' WHERE id = 1"""
    sql(world.env["AGENTS_DB_URL"], relevant)
    failed_deploy(world.repo)
    world.model.play(diagnosis(LESSON, "lessons.json"), diagnosis(LESSON, "repo/../lessons.json"))

    result = world.agent("deploy-doctor", KEEP_DOSSIER=tmp_path / "kept")

    (file,) = (tmp_path / "kept").glob("*/lessons.json")
    given = [each["lesson"] for each in json.loads(file.read_text())]
    assert given == [LESSON, *(f"Lesson {n}" for n in range(29, 10, -1))]
    assert "lessons.json" in world.model.prompts[0]
    assert LESSON not in world.model.prompts[0] + world.repo.issues[0].body
    assert result.err.count("not a file of the dossier that can be evidence") == 2
