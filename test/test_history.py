"""`agent history`, and reports from an earlier format of the memory."""

import pytest
from support.ticks import logless_deploy

from lib.memory import database
from lib.memory.postgres import Postgres
from lib.memory.sqlite import Sqlite

FORMAT_1_REPORT = """INSERT INTO reports (repo, agent, subject, version, created_at, answer,
    effects, model, calls, rejected, turns, seconds, input_tokens, output_tokens, cost_usd)
    VALUES ('acme/shop', 'deploy-doctor', 'run/1', '1', '2026-01-02T03:04:05Z',
    '{"verdict": "real"}', '[]', 'a-model', 1, 0, 1, 2.0, 10, 5, 0.25)"""


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_old_and_new_reports_show_cost_and_feedback(world, memory_url, tmp_path, monkeypatch):
    world.env["AGENTS_DB_URL"] = memory_url
    db = Sqlite(tmp_path / "memory") if memory_url.startswith("file:") else Postgres(memory_url)
    monkeypatch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
    database.migrate(db)
    db.run(FORMAT_1_REPORT)
    db.close()
    early = world.agent("history")
    assert (early.code, "format 1; `agent tick` updates it" in early.err) == (2, True), early

    logless_deploy(world.repo)
    world.agent("deploy-doctor")
    (issue,) = world.repo.issues
    world.repo.add_comment(issue.number, "The log was there.")
    world.repo.react(issue)
    world.agent("feedback")

    new, old = world.agent("history", "--json").json["reports"]
    assert (old["verdict"], old["cost_usd"], old["feedback"]) == ("real", 0.25, [])
    assert [each["text"] for each in new["feedback"]] == ["The log was there."]
    whole = world.agent("history", 2).out
    assert issue.body in whole
    assert "Called wrong by maintainer: The log was there." in whole
    assert world.agent("history", 2, "--repo", "acme/other").code == 2
    replayed = world.agent("replay", 1)
    assert (replayed.code, "its inputs are not kept" in replayed.out) == (2, True), replayed
