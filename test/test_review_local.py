"""`agent review`: the reviewer on a clone's branch, with no GitHub."""

import subprocess

import pytest
from support.cases import BUG, BUGGY_APP, INVENTED, finding, review


def git(world, folder, *args):
    env = {"PATH": world.env["PATH"], "HOME": str(world.home), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *map(str, args)], cwd=folder, env=env, check=True, capture_output=True)


def clone(world, *options):
    """A clone on the branch `mean`, whose base has since moved on."""
    world.repo.commit({"docs/guide.md": "A guide.\n"})
    world.repo.commit({"app.py": BUGGY_APP}, branch="mean")
    world.repo.commit({"later.py": "later = 1\n", ".github/agents/protected.txt": "app.py\n"})
    git(world, world.cwd, "clone", "-b", "mean", *options, world.repo.store.path.as_uri(), "shop")
    return world.cwd / "shop"


def run(world, folder, *args, **env):
    no_github = dict.fromkeys(["REPO", *world.hub.env()])
    result = world.agent("review", *args, cwd=folder, **no_github | env)
    assert (world.hub.requests, list(world.tmp.iterdir())) == ([], [])
    return result


@pytest.mark.no_shortcuts
def test_it_prints_the_review_of_the_commits_and_leaves_the_working_files_alone(world):
    folder = clone(world)
    (folder / "app.py").write_text("not_committed()\n")
    world.model.play(review(finding()))

    result = run(world, folder / "docs")

    assert result.code == 0, result
    assert "1 finding and 1 alert" in result.out
    assert BUG in result.out
    assert "later.py" not in result.out
    assert "not committed are not reviewed" in result.err
    assert (folder / "app.py").read_text() == "not_committed()\n"


def test_json_has_the_verified_findings_and_counts_the_dropped(world):
    answer = review(finding("sum(prices) / len(prices)"), finding(INVENTED))
    world.model.play(answer, answer)

    result = run(world, clone(world), "origin/main", "--json")

    assert result.code == 0, result
    assert result.json["findings"] == [
        finding() | {"line": 6, "suggestion": None, "removed": False, "evidence": []}
    ]
    assert result.json["dropped"] == 1
    assert result.json["checks"] == [{"check": "protected", "file": "app.py", "line": None}]


@pytest.mark.parametrize(
    "options", [["--filter=blob:none"], ["--filter=tree:0"], ["--filter=blob:none", "--sparse"]]
)
def test_a_partial_clone_works(world, options):
    world.model.play(review(finding()))

    result = run(world, clone(world, *options), "--json")

    assert result.code == 0, result
    assert (len(result.json["findings"]), len(result.json["checks"])) == (1, 1)


def test_a_detached_worktree_works_whatever_the_users_diff_settings(world):
    folder = clone(world)
    git(world, folder, "worktree", "add", "--detach", "../second tree")
    (world.home / ".gitconfig").write_text("[diff]\nexternal = false\nnoprefix = true\n")
    (folder / ".git/info/attributes").write_text("*.py -diff\n")
    world.model.play(review(finding()))

    result = run(world, world.cwd / "second tree", "--json")

    assert [found["line"] for found in result.json["findings"]] == [6]


def test_a_branch_with_nothing_new_asks_no_model(world):
    result = run(world, clone(world), "HEAD")

    assert (result.code, world.model.calls) == (0, 0)
    assert "No changed lines to review" in result.out


def test_with_no_model_the_checks_are_printed_and_the_exit_code_says_it_is_no_review(world):
    result = run(world, clone(world), CLAUDE_BIN=world.folder / "missing")

    assert result.code == 2, result
    assert "Not reviewed" in result.out
    assert "Protected paths" in result.out


def test_what_cannot_be_compared_is_refused_with_the_fix(world):
    folder = clone(world, "--depth=1", "--no-single-branch")

    for where, args, fix in [
        (world.home, [], "is not a git clone"),
        (folder, ["nowhere"], "'nowhere' is not a branch or commit here"),
        (folder, ["origin/main"], "git fetch --unshallow"),
    ]:
        result = run(world, where, *args)

        assert (result.code, result.out) == (2, ""), result
        assert fix in result.err
