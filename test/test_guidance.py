"""Every agent that asks a model gets the maintainers' guidance, and never from a pull request."""

import base64
import json
import subprocess
import zlib

import pytest
from support import cases
from support.scripted_endpoint import use_endpoint
from support.ticks import sql

from sandbox.git import Link

TOKEN = "ghp" + "_" + "a1B2" * 9
FILES = {
    "AGENTS.md": f"RULE-TOP, with the token {TOKEN}\n",
    "CLAUDE.md": Link("AGENTS.md"),
    ".github/copilot-instructions.md": "RULE-COPILOT {{ 1 / 0 }}\n",
    ".github/instructions/py.instructions.md": "---\napplyTo: **/*.py\n---\nRULE-PYTHON\n",
    ".github/instructions/go.instructions.md": "---\napplyTo: **/*.go\n---\nRULE-GO\n",
    "api/CLAUDE.md": "RULE-API\n",
    "web/AGENTS.md": "RULE-WEB\n",
}
FOR_ALL = ["TOP", "COPILOT"]
FOR_THE_CHANGE = [*FOR_ALL, "PYTHON", "API"]
RULES = [*FOR_THE_CHANGE, "GO", "WEB", "HEAD", "BASE"]
CHANGE = {"api/v1/cart.py": cases.BUGGY_APP, "api/AGENTS.md": "RULE-HEAD\n"}
READ_INDEX = {"tool": "Read", "input": {"file_path": "guidance/index.md"}}
EVIDENCE = [{"file": "repo/app.py", "quote": "return sum(prices)"}]
REPLY = {"answer": {"answer": "It adds them up.", "evidence": EVIDENCE}}


def rules_in(text):
    return [rule for rule in RULES if f"RULE-{rule}" in text]


def run(world, answers, *args, **options):
    """Return the rules that the model read in the index, and those in the files beside it."""
    kept = world.folder / f"kept-{len(list(world.folder.glob('kept-*')))}"
    world.model.play(READ_INDEX, *answers)
    result = world.agent(*args, KEEP_DOSSIER=kept, **options)
    assert result.code == 0, result
    assert "read `guidance/index.md`" in world.model.prompts[-1]
    (index,) = kept.glob("*/guidance/index.md")
    read = str([each["content"] for each in world.model.tool_results()])
    assert set(rules_in(index.read_text())) <= set(rules_in(read)) and TOKEN not in read
    assert index.read_text().count("RULE-TOP") == 1
    others = "".join(path.read_text() for path in index.parent.glob("*.txt"))
    return rules_in(index.read_text()), rules_in(others)


def pull_into_release(world, **options):
    world.repo.commit(FILES)
    world.repo.commit({"api/v1/AGENTS.md": "RULE-BASE\n"}, branch="release")
    return cases.open_pull(world.repo, CHANGE, base="release", **options)


def test_a_review_gets_the_base_branchs_guidance_for_the_changed_files(world):
    pull_into_release(world)

    first = run(world, [cases.review()], "pr-reviewer")
    world.repo.commit({"api/CLAUDE.md": "Changed since.\n"}, branch="release")

    assert first == ([*FOR_THE_CHANGE, "BASE"], [])
    assert run(world, [cases.review()], "replay", "1") == first


def test_a_review_gets_the_review_paths_that_match_the_changed_files(world):
    config = "review:\n  paths:\n    'api/**': RULE-API\n    '*.go': RULE-GO\n"
    world.repo.commit({"AGENTS.md": "RULE-TOP\n", ".github/agents/config.yml": config})
    cases.open_pull(world.repo, CHANGE)

    assert run(world, [cases.review()], "pr-reviewer") == (["TOP", "API"], [])


def test_a_note_on_a_dependency_update_gets_the_same(world):
    world.repo.add_label("flake-update")
    pull_into_release(world, labels=["flake-update"])
    watch = [{"text": "The mean.", "file": "changes.diff", "quote": cases.BUG}]
    answer = {"answer": {"risk": "low", "summary": "Little changes.", "watch": watch}}

    assert run(world, [answer], "flake-annotator") == ([*FOR_THE_CHANGE, "BASE"], [])


def test_a_mention_on_a_pull_request_is_offered_the_rest_too(world):
    world.repo.add_comment(pull_into_release(world).number, "@bot what does total do?")

    given = run(world, [REPLY], "mentions", MENTION_NAME="bot")

    assert given == ([*FOR_THE_CHANGE, "BASE"], ["GO", "WEB"])


def doctor(world):
    cases.failed_deploy(world.repo)
    return [cases.diagnosis()], "deploy-doctor"


def mention(world):
    world.env["MENTION_NAME"] = "bot"
    world.repo.add_comment(world.repo.add_issue().number, "@bot what does total do?")
    return [REPLY], "mentions"


def triage(world):
    world.repo.add_issue()
    return [{"answer": {"labels": [], "duplicates": [], "questions": []}}], "triage"


def digest(world):
    world.env["HEALTH_SNAPSHOT_FILE"] = snapshot = world.folder / "health.txt"
    snapshot.write_text("all units are running\n")
    return [{"answer": {"status": "ok", "summary": "All is quiet.", "items": []}}], "health-digest"


def worker(world):
    cases.ready_issue(world.repo)
    return [cases.write("new.py", "x = 1\n"), cases.done()], "issue-worker"


@pytest.mark.parametrize("task", [doctor, mention, triage, digest, worker])
def test_where_the_files_are_not_known_the_rest_is_offered(world, task):
    world.repo.commit(FILES)

    assert run(world, *task(world)) == (FOR_ALL, ["PYTHON", "API", "GO", "WEB"])


def test_the_local_commands_get_it(world):
    world.repo.commit(FILES)
    world.repo.commit(CHANGE, branch="mean")
    clone = ["git", "clone", "-qb", "mean", world.repo.store.path.as_uri(), world.cwd]
    subprocess.run(clone, env={"PATH": world.env["PATH"]}, check=True)
    log = cases.actions_log(cases.ERROR)

    reviewed = run(world, [cases.review()], "review")
    diagnosed = run(world, [cases.diagnosis()], "diagnose", "--checkout", ".", stdin=log)

    assert reviewed == (FOR_THE_CHANGE, [])
    assert diagnosed == (FOR_ALL, ["PYTHON", "API", "GO", "WEB", "HEAD"])


def test_a_case_that_an_earlier_release_stored_is_replayed_with_guidance(world):
    world.repo.commit(FILES)
    first, url = run(world, *doctor(world)), world.env["AGENTS_DB_URL"]
    ((packed,),) = sql(url, "SELECT packed FROM inputs")
    case = json.loads(zlib.decompress(base64.b64decode(packed)))
    del case["dossier"]["guidance_scope"]
    older = base64.b64encode(zlib.compress(json.dumps(case).encode())).decode()
    sql(url, f"UPDATE inputs SET packed = '{older}'")

    assert run(world, [cases.diagnosis()], "replay", "1") == first


def test_own_prompts_that_do_not_name_the_index_still_lead_to_it(world, tmp_path):
    (tmp_path / "_rules.md").write_text("Read `guidance/AGENTS.md` and the skills.\n")
    (tmp_path / "deploy-doctor.md").write_text("Be brief.\n")
    world.repo.commit(FILES)

    assert run(world, *doctor(world), PROMPTS_DIR=tmp_path)[0] == FOR_ALL
    assert world.model.prompts[-1].startswith("Be brief.")


def test_an_endpoint_gets_what_applies_in_its_first_message(world):
    endpoint = use_endpoint(world)
    pull_into_release(world)
    endpoint.play(cases.review())

    assert world.agent("pr-reviewer").code == 0

    index = endpoint.requests[0]["messages"][1]["content"].partition("File guidance/index.md")[2]
    assert rules_in(index) == [*FOR_THE_CHANGE, "BASE"]


def test_a_review_says_when_guidance_was_cut(world):
    world.repo.commit({"AGENTS.md": "Be brief.\n" * 20_000})
    pull = cases.open_pull(world.repo)
    world.model.play(cases.review())

    assert world.agent("pr-reviewer").code == 0

    assert "only the first 100,000 characters of 1 guidance file" in pull.comments[0].body
