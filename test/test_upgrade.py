"""Today's code takes over from the release b0ba428: its memory, its posts, its App's permissions,
its Helm values and a PROMPTS_DIR that copies all of its prompts/."""

import shutil
from datetime import timedelta
from types import SimpleNamespace as Record

import pytest
from fixtures.saved import FOLDER, Saved, tables
from support import cases, commands
from support.kubernetes import Release
from support.outages import configure, merge
from support.reviews import fix, push, words
from support.world import WORKFLOW
from test_posts import RENDERER, SECRETS, reports, trials

from lib.editing.states import ABOUT_THE_BRANCH, AttemptState
from lib.publishing.render import Renderer
from prompts.additions import ADDITIONS

RELEASE = FOLDER / "release"
PERMISSIONS = {"metadata": "read", "actions": "read"}
PERMISSIONS |= dict.fromkeys(("contents", "issues", "pull_requests"), "write")
OWN_LINE = "Ask the platform team."
"""The operator has added this to their copy of each template that a post starts from."""
POSTS = ("*.report.md", "_attempt.md", "_pull.md", "mentions.said.md", "deploy-doctor.passed.md")


@pytest.fixture
def prompts(tmp_path):
    folder = shutil.copytree(RELEASE / "prompts", tmp_path / "prompts")
    for path in (path for pattern in POSTS for path in folder.glob(pattern)):
        path.write_text(f"{path.read_text()}\n{OWN_LINE}\n")
    return folder


@pytest.fixture
def upgraded(world, prompts):
    Saved(world, "release").memory_at(world.env["AGENTS_DB_URL"])
    world.hub.permissions = dict(PERMISSIONS)
    world.env |= {"PROMPTS_DIR": prompts, "GROUP_FAILURES": None, "FIX_PRS": None}
    return world


def run(world, *args, turns=()):
    world.model.play(*turns)
    result = world.agent(*args)
    assert result.code == 0, result
    return result


def reruns(world):
    return [request.path for request in world.hub.writes() if "rerun" in request.path]


@pytest.mark.parametrize("actions", ["read", "write"])
def test_the_first_runs_write_nothing_pay_nothing_and_lose_nothing(upgraded, actions):
    world, url = upgraded, upgraded.env["AGENTS_DB_URL"]
    world.hub.permissions["actions"] = actions
    before, branches = tables(url), world.repo.git("for-each-ref", "refs/heads")

    for command in ("tick", "issue-worker", "health-digest", "tick"):
        run(world, command)

    assert [(request.path, request.body) for request in world.hub.writes()] == []
    assert (world.model.calls, world.repo.git("for-each-ref", "refs/heads")) == (0, branches)
    after = tables(url)
    for table in ("reports", "inputs", "lessons"):
        assert before[table]
        assert all(any(row.items() <= new.items() for new in after[table]) for row in before[table])
    ran, ran_before = ({row["agent"] for row in each["turns"]} for each in (after, before))
    assert ran - ran_before <= {"custom"}  # it has nothing to run until config.yml names an agent


def test_new_work_gets_the_operators_words_and_nothing_is_closed_or_rerun(upgraded):
    world, repo = upgraded, upgraded.repo
    world.hub.permissions["actions"] = "write"
    _, worked, update, mean, _ = repo.pulls
    evidence = [{"file": "repo/app.py", "quote": "return sum(prices)"}]
    repo.add_comment(mean.number, "@bot what does total do?")
    run(world, "tick", turns=[{"answer": {"answer": "It adds.", "evidence": evidence}}])
    posts = [mean.comments[-1]]

    fix(world, mean)
    run(world, "pr-reviewer", turns=[cases.review()])
    assert "Gone since the last review" in mean.comments[0].body
    assert mean.comments[0].body.startswith("✅")

    push(world, update, {"flake.lock": "{ }\n"})
    watch = [{"text": "Check the database.", "file": "body.md", "quote": update.body}]
    risk = {"risk": "high", "summary": "A new major version.", "watch": watch}
    run(world, "flake-annotator", turns=[{"answer": risk}])
    posts += [mean.comments[0], update.comments[-1]]

    timeout = "ssh: connect to host db.example port 22: Connection timed out"
    cases.failed_deploy(repo, timeout, age=timedelta())
    run(world, "deploy-doctor", turns=[cases.diagnosis(timeout, verdict="transient")])
    posts.append(repo.issues[-1])
    repo.add_run(conclusion="success", age=timedelta())
    run(world, "tick")
    assert "It passed" in repo.issues[-1].comments[-1].body
    posts.append(repo.issues[-1].comments[-1])

    repo.merge(worked)
    run(world, "issue-worker")
    issue = cases.ready_issue(repo, title="Add a licence")
    run(world, "issue-worker", turns=[cases.write("LICENCE", "Free.\n"), cases.done()])
    posts += [issue.comments[-1], repo.pulls[-1]]
    quiet = {"status": "ok", "summary": "All is quiet.", "items": []}
    run(world, "health-digest", "--force", turns=[{"answer": quiet}])
    posts.append(next(each for each in repo.issues if each.title == "Health digest").comments[-1])

    assert [post.body for post in posts if OWN_LINE not in post.body] == []
    assert (world.model.calls, reruns(world)) == (6, [])
    assert {each.state for each in repo.issues if '"subject":"run/' in each.body} == {"open"}
    assert "Your _attempt.md does not use" in world.agent("check").out


def test_a_kind_of_deploy_that_is_new_to_us_is_paid_for_only_from_now_on(upgraded):
    world, repo = upgraded, upgraded.repo
    repo.commit({WORKFLOW: "on:\n  pull_request:\n    types: [closed]\njobs: {}\n"})
    merged = merge(repo, "db.py")
    deploy = {"event": "pull_request", "branch": merged.branch, "sha": merged.head}
    cases.failed_deploy(repo, age=timedelta(minutes=5), **deploy)
    run(world, "deploy-doctor")
    assert (world.model.calls, world.hub.writes()) == (0, [])

    cases.failed_deploy(repo, age=timedelta(), **deploy)
    run(world, "deploy-doctor", turns=[cases.diagnosis(verdict="unclear")])

    assert world.model.calls == 1 and "unclear" in repo.issues[-1].body


@pytest.mark.parametrize("is_later", [True, False], ids=["after", "before"])
def test_an_old_green_review_gives_way_when_the_base_is_changed_after_the_upgrade(
    upgraded, is_later
):
    world, repo = upgraded, upgraded.repo
    worked = repo.pulls[1]
    (review,) = (each for each in worked.comments if "✅" in each.body)
    review.updated_at -= timedelta(minutes=5)
    repo.commit({"stable.txt": "Stable.\n"}, "stable")
    if is_later:
        run(world, "tick")
    repo.retarget(worked, "stable")
    if not is_later:
        worked.events[-1].created_at -= timedelta(minutes=1)

    run(world, "tick", turns=[cases.review()])
    run(world, "tick")

    assert (world.model.calls, '"base":"stable"' in review.body) == (is_later, is_later)


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
def test_pull_requests_that_a_person_closed_are_not_opened_again(upgraded, memory):
    world, repo = upgraded, upgraded.repo
    world.env |= memory | {"MENTIONS_LOOKBACK_MINUTES": "10"}
    pulls, branches = [*repo.pulls], repo.git("for-each-ref", "refs/heads")
    for ours in pulls[:2]:
        repo.close(ours)

    for command in ("tick", "issue-worker") * 2:
        run(world, command)

    assert (repo.pulls, world.model.calls) == (pulls, 0)
    assert repo.git("for-each-ref", "refs/heads") == branches


def test_no_post_says_that_no_tests_ran_beside_their_results(bubblewrap, prompts):
    world = bubblewrap
    world.env["PROMPTS_DIR"] = prompts
    commands.with_commands(world.repo)
    issue = cases.ready_issue(world.repo)

    run(world, "issue-worker", turns=commands.right_total())

    said = "\n".join(post.body for post in (*world.repo.pulls, *issue.comments))
    assert "I ran this repository's commands" in said and "ran no tests" not in said


def test_a_custom_agent_can_tell_of_a_change_that_came_to_nothing(world, prompts):
    world.env |= {"PROMPTS_DIR": prompts, "MENTION_NAME": "bot"}
    agent = "{when: {command: tidy}, prompt: Tidy up., writes: pull_request}"
    configure(world.repo, f"custom:\n  tidier: {agent}\n")
    issue = world.repo.add_issue()
    world.repo.add_comment(issue.number, "@bot tidy")

    run(world, "tick", turns=[cases.done(status="blocked", summary="Which file?")])

    said = words(issue.comments[-1])
    assert "Which file?" in said and "give the command again" in said and OWN_LINE in said


def values_for(template, **changes):
    values = next(values for name, values in reports("a", "b") if name == template)
    return values | {"hidden": [], "why": "a reason"} | changes


def test_each_released_template_can_be_filled_in_and_has_words_for_every_state(prompts):
    released = Renderer(SECRETS, prompts)
    forms = [(name, values | {"hidden": []}) for name, values in reports("a", "b")]
    forms += [
        ("_attempt.md", values_for("_attempt.md", state=state, again=again))
        for state in set(AttemptState) - {AttemptState.NOT_TRIED, *ABOUT_THE_BRANCH}
        for again in ("fix", "change", "loop", "label")
    ]

    for template, values in forms:
        theirs, ours = released.report(template, **values), RENDERER.report(template, **values)
        assert theirs.removesuffix(OWN_LINE).strip(), (template, values)
        if template == "_attempt.md":
            assert theirs[:5] == ours[:5], values["state"]


GONE = Record(**vars(values_for("pr-reviewer.report.md")["finding"]) | {"touch": "gone"})
SAID = Record(cited=Record(label="GitHub", url="", line=1, quote="a lost runner"))
NEWS = [
    ("_attempt.md", {"state": "retitled"}, "I changed the title"),
    ("_attempt.md", {"state": "interrupted"}, "A later run makes the next attempt"),
    ("_attempt.md", {"state": "pushed", "conflicts": ["a"]}, "how I resolved the conflicts"),
    ("_attempt.md", {"state": "pushed", "opened": True, "trial": trials("a", "b")[2]}, "not ready"),
    ("_attempt.md", {"state": "green", "is_draft": True}, "It is still a draft"),
    ("_attempt.md", {"state": "green", "other_ci": True}, "The checks on"),
    ("_attempt.md", {"state": "conflict"}, "Once that is pushed, I continue"),
    ("_attempt.md", {"state": "edited", "again": "change"}, "The diagnosis that this fix is for"),
    ("_attempt.md", {"state": "failed", "again": "schedule"}, "at the next scheduled time"),
    ("_pull.md", {"target": Record(closes=0, mirrors=0, mends=7)}, "This is for #7"),
    ("deploy-doctor.again.md", {"jobs": [Record(log=None, annotations=SAID)]}, "a lost runner"),
    ("deploy-doctor.note.md", {"suspect": 7}, "and not this pull request"),
    ("deploy-doctor.passed.md", {"closes": True}, "So I am closing this issue"),
    ("deploy-doctor.passed.md", {"closes": False, "open_revert": 7}, "My revert, #7"),
    ("deploy-doctor.report.md", {}, "What GitHub says"),
    ("mentions.report.md", {"command": "review"}, "I do that only on a command"),
    ("mentions.report.md", {"name": "", "changes_ours": True}, "I have changed nothing"),
    ("mentions.report.md", {"is_followed": True}, "ask for that in a review"),
    ("mentions.report.md", {"coverage": {"head": "9", "unread": {}, "cut": "why"}}, "only part"),
    ("mentions.said.md", {"outcome": "stopped"}, "Reviews of this pull request are paused"),
    ("pr-reviewer.report.md", {"is_held": True}, "Not read yet"),
    ("pr-reviewer.report.md", {"hidden": [GONE], "findings": [], "headline": "Serious"}, "Serious"),
    ("pr-reviewer.report.md", {"findings": [GONE]}, "as it was before a later push"),
]


def test_ours_stands_in_where_a_released_template_would_be_untrue(prompts):
    released = Renderer(SECRETS, prompts)

    for template, changes, expected in NEWS:
        values = values_for(template, **changes)
        assert expected in released.report(template, **values), (template, changes)


def test_a_copy_of_todays_template_is_always_used(prompts):
    assert RENDERER.lacking(each for of_post in ADDITIONS.values() for each in of_post) == {}
    (prompts / "_attempt.md").write_text(f"{RENDERER.read('_attempt.md')}\n{OWN_LINE}")
    values = values_for("_attempt.md", state="retitled")

    assert OWN_LINE in Renderer(SECRETS, prompts).report("_attempt.md", **values)


def test_the_released_values_give_the_same_jobs_and_no_new_rights(cluster, world):
    release = Release(cluster, world)
    # With --reuse-values, Helm has the old values alone, and no default for a newer key.
    absent = "--set=repos=acme/shop,runner=null,serviceAccount=null,runAsUser=null"

    release.install((RELEASE / "values.yaml").read_text(), absent)

    commands_of = {name: release.pod(name)["containers"][0]["args"] for name in release.jobs}
    assert {name: args[1] for name, args in commands_of.items()} == {
        name: name for name in ("tick", "health-digest", "issue-worker")
    }
    for pod in map(release.pod, ("tick", "issue-worker")):
        assert not pod["automountServiceAccountToken"] and "serviceAccountName" not in pod
        assert pod["securityContext"]["runAsUser"] == 10001
        assert {"RUNNER", "TICK_AGENTS"}.isdisjoint(release.variables(pod))
