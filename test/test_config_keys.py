"""What each key of a repository's config.yml does."""

import shutil
import subprocess

import pytest
from support import cases
from support.cases import BUGGY_APP, finding, open_pull, review
from support.ticks import logless_deploy

CONFIG = ".github/agents/config.yml"
SKIP = "review:\n  skip: {labels: No-Review, authors: ['renovate[bot]'], paths: 'fixtures/**'}\n"
CONFLICT = "<<<<<<< HEAD\nfixture\n"


def configure(world, text):
    world.repo.commit({CONFIG: text})


def summaries(result):
    assert result.code == 0, result
    return {turn["agent"]: turn["summary"] for turn in result.json["agents"]}


def working(result):
    return [agent for agent, summary in summaries(result).items() if "off:" not in summary]


def reviewed(world, *turns, **env):
    """Run the reviewer, and say how many model calls it made."""
    world.model.play(*turns)
    result = world.agent("pr-reviewer", "--json", **env)
    assert result.code == 0, result
    return result.json["agents"][0]["model_calls"]


def test_agents_chooses_for_its_repository_alone(world):
    world.hub.add_repo("acme/site")
    configure(world, "agents: [triage, deploy-doctor]")

    result = world.tick("--json", REPO="acme/shop acme/site")

    shop, site = (
        {turn["agent"]: turn["summary"] for turn in result.json["agents"] if turn["repo"] == repo}
        for repo in ("acme/shop", "acme/site")
    )
    assert [name for name, said in shop.items() if "off:" not in said] == [
        "deploy-doctor",
        "custom",
        "triage",
    ]
    assert CONFIG in shop["pr-reviewer"]
    assert (len(site), "triage" in site, site["pr-reviewer"]) == (7, False, "nothing to do")


def test_agents_cannot_add_to_what_the_operator_chose(world):
    configure(world, "agents: [triage, deploy-doctor, pr-reviewer]")

    assert working(world.tick("--json", TICK_AGENTS="mentions pr-reviewer")) == ["pr-reviewer"]


def test_agents_has_no_say_over_those_that_the_operator_schedules(world):
    (world.cwd / "health.txt").write_text("All pods are running.\n")
    world.env |= {"HEALTH_SNAPSHOT_FILE": world.cwd / "health.txt", "MAX_CALLS_PER_TICK": 0}
    configure(world, "agents: [mentions, health-digest]")
    assert "health-digest" not in summaries(world.tick("--json"))

    configure(world, "agents: []")
    run = logless_deploy(world.repo)
    for command in ("issue-worker", "health-digest"):
        assert working(world.agent(command, "--json")) == [command]
    assert working(world.agent("deploy-doctor", "--json")) == []
    assert working(world.agent("deploy-doctor", "--json", "--run", run.id)) == ["deploy-doctor"]


def test_deploy_workflows_outranks_the_variable(world):
    world.env["DEPLOY_WORKFLOWS"] = "deploy"
    logless_deploy(world.repo)
    logless_deploy(world.repo, workflow="Ship it", path=".github/workflows/ship.yml")

    configure(world, "deploy: {workflows: []}")
    assert (world.agent("deploy-doctor").code, world.repo.issues) == (0, [])
    configure(world, "deploy: {workflows: Shipit}")
    for wrong in (world.agent("deploy-doctor"), world.agent("check")):
        assert wrong.code == 2 and f"deploy.workflows in {CONFIG}" in wrong.out + wrong.err
    configure(world, "deploy: {workflows: Ship it}")
    assert world.agent("deploy-doctor").code == 0

    assert [issue.title for issue in world.repo.issues] == ["Ship it failed on main"]


@pytest.mark.parametrize(
    ("variable", "key", "issues"), [(None, "on", 1), (1, "off", 2), (0, "on", 2)]
)
def test_deploy_group_outranks_the_variable_unless_that_is_off(world, variable, key, issues):
    configure(world, f"deploy:\n  group: {key}\n")
    cases.failed_deploy(world.repo), cases.failed_deploy(world.repo)
    world.model.play(cases.diagnosis(), cases.diagnosis())

    assert world.agent("deploy-doctor", GROUP_FAILURES=variable).code == 0

    assert len(world.repo.issues) == issues


def test_deploy_fix_cannot_turn_on_what_the_operator_turned_off(world):
    cases.failed_deploy(world.repo)
    world.model.play(cases.diagnosis(), *cases.rounding())

    for variable, key, pulls in ((0, "yes", 0), (1, "no", 0), (None, "yes", 1)):
        configure(world, f"deploy:\n  fix: {key}\n")
        result = world.agent("deploy-doctor", FIX_PRS=variable)

        assert (result.code, len(world.repo.pulls)) == (0, pulls), result


def test_a_change_of_when_takes_effect_and_nothing_is_reviewed_twice(world):
    configure(world, "review: {when: request}")
    open_pull(world.repo)
    assert reviewed(world, REVIEW_ON="push") == 0

    configure(world, "review: {when: open}")
    assert reviewed(world, review()) == 1
    world.repo.commit({"more.py": "more = 1\n"}, "mean")
    assert reviewed(world) == 0

    configure(world, "review: {when: push}")
    assert reviewed(world, review(), REVIEW_ON="open") == 1
    configure(world, "review: {when: open, min_severity: high, skip: {paths: more.py}}")
    assert reviewed(world) == 0


def test_a_review_that_waits_to_be_posted_is_not_paid_for_again_after_a_change(world):
    pull = open_pull(world.repo)
    world.model.play(review())
    world.hub.fault("POST", "/comments$", status=422)
    assert world.agent("pr-reviewer").code == 1

    configure(world, SKIP + "  when: open\n")

    assert (reviewed(world), reviewed(world), len(pull.comments)) == (0, 0, 1)


def test_a_replay_skips_the_paths_that_the_review_skipped(world):
    configure(world, "review: {skip: {paths: a.txt}}")
    open_pull(world.repo, {"a.txt": "x" * 800, "app.py": BUGGY_APP})
    world.env["MAX_DIFF_BYTES"] = 1000  # which a.txt would use up
    reviewed(world, review(finding()))
    configure(world, "")
    world.model.play(review(finding()))

    (case,) = world.agent("replay", 1, "--json").json["cases"]

    assert (case["old"]["verified"], case["new"]["verified"]) == (1, 1)


def test_a_skipped_pull_request_is_reviewed_once_it_is_no_longer_skipped(world):
    configure(world, SKIP)
    labelled = open_pull(world.repo, labels=["no-review"])
    by_bot = open_pull(world.repo, branch="update", author="renovate[bot]")
    assert (reviewed(world), world.hub.writes()) == (0, [])

    world.repo.unlabel(labelled, "no-review")
    assert (reviewed(world, review()), len(labelled.comments), by_bot.comments) == (1, 1, [])

    configure(world, "")
    assert (reviewed(world, review()), len(labelled.comments), len(by_bot.comments)) == (1, 1, 1)


def test_a_skipped_pull_request_is_reviewed_on_request(world):
    configure(world, SKIP)
    pull = open_pull(world.repo, labels=["no-review"])
    world.repo.add_comment(pull.number, f"@{world.hub.slug} review")
    world.model.play(review(finding()))

    assert world.tick().code == 0

    assert any("1 finding" in comment.body for comment in pull.comments)


def test_skipped_paths_are_named_and_checked_by_code_and_allow_green(world):
    configure(world, SKIP)
    pull = open_pull(world.repo, {"app.py": BUGGY_APP, "Fixtures/a.txt": "only a fixture\n"})
    reviewed(world, review(), KEEP_DOSSIER=world.cwd)

    (diff,) = world.cwd.rglob("changes.diff")
    assert "app.py" in diff.read_text() and "only a fixture" not in diff.read_text()
    assert pull.comments[0].body.startswith("✅")
    assert "`review.skip.paths`: `Fixtures/a.txt`" in pull.comments[0].body

    world.repo.commit({"fixtures/b.txt": CONFLICT}, "mean")
    reviewed(world, review())
    assert pull.comments[0].body.startswith("🔴") and "Conflict markers" in pull.comments[0].body


def test_a_pull_request_of_skipped_paths_costs_no_call_until_they_are_no_longer_skipped(world):
    configure(world, SKIP + "  when: open\n")
    pull = open_pull(world.repo, {"fixtures/a.py": BUGGY_APP})
    assert (reviewed(world), reviewed(world), pull.comments[0].body[0]) == (0, 0, "⚪")

    configure(world, "review: {when: open}")

    assert (reviewed(world, review()), pull.comments[0].body[0]) == (1, "✅")
    assert reviewed(world, AGENTS_DB_URL="none") == 0


def test_min_severity_hides_lesser_findings_and_says_how_many(world):
    pull = open_pull(world.repo)
    lesser = finding("def mean(prices):", severity="low", problem="The name is vague.")
    reviewed(world, review(lesser), INLINE_REVIEW=0)
    configure(world, "review: {min_severity: medium}")
    world.repo.commit({"more.py": "more = 1\n"}, "mean")

    reviewed(world, review(finding(severity="medium"), lesser, summary="The name is vague."))

    body = pull.comments[0].body
    assert "**1 finding**" in body and "1 finding below medium severity is hidden" in body
    assert "vague" not in body.partition("<!--")[0]  # nor is it said to be gone
    assert ["divides" in inline.body for inline in pull.review_comments] == [True]


def test_a_pull_request_cannot_change_its_own_review(world):
    own = "agents: []\nreview: {when: request, min_severity: high, skip: {paths: '*'}}\nreveiw:\n"
    pull = open_pull(world.repo, {"app.py": BUGGY_APP, CONFIG: own})

    assert reviewed(world, review(finding(severity="low"))) == 1

    assert "divides by zero" in pull.comments[0].body
    assert "Did you mean review?" in pull.comments[0].body


def test_the_review_of_a_pull_request_that_breaks_the_file_says_so_first(world):
    own = world.cwd / "prompts"
    own.mkdir()
    (own / "pr-reviewer.report.md").write_text("Our own report, with {{ findings | length }}.")
    configure(world, "review: {skip: {paths: .github/}}")
    pull = open_pull(world.repo, {CONFIG: "review:\n  when: '@all'\n"})

    reviewed(world, PROMPTS_DIR=own)

    first, *rest = pull.comments[0].body.split("\n\n")
    assert first.startswith("🔴 **This change would stop the agents") and "line 2" in first
    assert "Our own report, with 0." in rest and "review.skip.paths" in "".join(rest)


def clone_of(world, branch):
    git = [shutil.which("git"), "-c", "safe.directory=*"]
    target = world.cwd / "clone"
    subprocess.run([*git, "clone", "-q", world.repo.store.path, target], check=True)
    subprocess.run([*git, "-C", target, "checkout", "-q", branch], check=True)
    return target


def test_agent_review_obeys_the_file_of_its_base(world):
    configure(world, SKIP + "  min_severity: high\n")
    open_pull(world.repo, {"app.py": BUGGY_APP, "fixtures/a.txt": "a\n", CONFIG: "agents: ["})
    clone = clone_of(world, "mean")
    world.model.play(*[review(finding(severity="low"))] * 2)

    text, data = world.agent("review", cwd=clone), world.agent("review", "--json", cwd=clone).json

    assert text.out.startswith("🔴 **This change would stop the agents"), text
    assert (data["findings"], data["hidden"]) == ([], 1)
    assert data["not_read"] == {"skipped": ["fixtures/a.txt"]}
    assert data["config_error"].startswith(f"{CONFIG} line 1: ")


def test_agent_diagnose_reads_the_file_of_its_checkout(world):
    configure(world, "deploy:\n  fix: maybe\n")
    log = cases.actions_log(cases.ERROR)

    result = world.agent("diagnose", "--checkout", clone_of(world, "main"), stdin=log)

    assert (result.code, world.model.calls) == (2, 0)
    assert f"{CONFIG} line 2" in result.err
