"""`revert`: git undoes a merged pull request, and no model is asked."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from support.cases import BUG, BUGGY_APP, ERROR, diagnosis, failed_deploy, open_pull
from support.ticks import killed_tick, logless_deploy
from support.world import FILES, WORKFLOW

from lib.repo.request import name_pattern, pulls_named, read_request
from sandbox.git import Executable, Link, Submodule

METHODS = ["merge", "squash", "rebase"]
ENV = {"MENTION_NAME": "bot", "TICK_AGENTS": "mentions"}


def tick(world, *args, **env):
    result = world.tick(*args, **ENV | env)
    assert result.code == 0, result
    return result


def say(world, thread, words="revert", **env):
    world.repo.add_comment(thread.number, f"@bot {words}")
    tick(world, **env)
    return thread.comments[-1].body


def merged(repo, *changes, method="merge", **fields):
    for files in changes or [{"app.py": BUGGY_APP}]:
        repo.commit(files, branch=f"change-{len(repo.pulls)}")
    pull = repo.add_pull(f"change-{len(repo.pulls)}", **fields)
    repo.merge(pull, method)
    return pull


def report(world, suspect=None, **run):
    if suspect:
        failed_deploy(world.repo, **run)
        quotes = {"logs/1.log": ERROR, f"suspects/{suspect.number}.diff": BUG}
        evidence = [{"file": file, "quote": quote} for file, quote in quotes.items()]
        world.model.play(diagnosis(suspect=suspect.number, evidence=evidence))
    else:
        logless_deploy(world.repo, **run)
    tick(world, TICK_AGENTS="deploy-doctor")
    return world.repo.issues[-1]


def differences(repo, one, other):
    return repo.git("diff-tree", "-r", "--name-only", one, other).split()


@pytest.mark.parametrize("method", METHODS)
def test_every_kind_of_file_comes_back_and_later_work_stays(world, method):
    repo, lines = world.repo, "".join(f"{n}\n" for n in range(20))
    old = {
        "uv.lock": "old\n" * 50_000,
        "logo.png": b"\0\xff\r\n",
        "run.sh": Executable("true\n"),
        "latest": Link("v1"),
        "vendor": Submodule("1" * 40),
        "both.txt": lines,
    }
    repo.commit(old)
    repo.commit({"uv.lock": "new\n", "logo.png": None, "run.sh": "true\n"}, branch="change-0")
    before = repo.commit({"earlier.txt": "stays\n"})
    new = {"latest": Link("v2"), "vendor": Submodule("2" * 40), "both.txt": f"bad\n{lines}"}
    pull = merged(repo, new, {"app.py": BUGGY_APP}, method=method)
    issue = report(world, pull)
    repo.commit({"both.txt": f"bad\n{lines}later\n"})
    repo.add_comment(issue.number, "@bot revert")

    preview = tick(world, "--dry-run", "--json", MAX_CALLS_PER_DAY=1).json
    assert len(json.dumps(preview["agents"][0]["items"][0]["effects"])) < 4000
    assert repo.pulls == [pull]
    tick(world, MAX_CALLS_PER_DAY=1)

    ours = repo.pulls[-1]
    assert f"I opened #{ours.number}, which reverts #{pull.number}" in issue.comments[-1].body
    assert (ours.base, repo.git("rev-parse", f"{ours.head}^")) == ("main", repo.tip())
    assert differences(repo, before, ours.head) == ["both.txt"]
    assert repo.git("show", f"{ours.head}:both.txt") == f"{lines}later"
    assert world.model.calls == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_protected_path_gets_a_command_that_works(world, method, tmp_path):
    repo = world.repo
    before = repo.commit({"earlier.txt": "stays\n"})
    pull = merged(repo, {WORKFLOW: "name: x\n"}, {"app.py": BUGGY_APP}, method=method)
    repo.commit({"later.txt": "stays\n"})
    reply = say(world, pull)
    assert "protected path" in reply and WORKFLOW in reply and "app.py" not in reply
    assert "agents/" not in repo.git("branch")

    def git(*args):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        return subprocess.check_output(["git", *who, *args], cwd=clone, env=world.env, text=True)

    (clone := tmp_path / "clone").mkdir()
    git("clone", "--quiet", str(repo.store.path), ".")
    git(*shlex.split(re.search(r"```sh\ngit (.*)", reply)[1]))
    assert git("diff", "--name-only", before, "HEAD") == "later.txt\n"


def test_a_conflict_or_an_old_git_pushes_nothing(world):
    repo = world.repo
    pull = merged(repo)
    repo.commit({"app.py": BUGGY_APP.replace("len(prices)", "max(1, len(prices))")})
    command = f"git revert --no-edit -m 1 {pull.merge_sha}"
    reply = say(world, pull)
    assert "conflicts" in reply and "- `app.py`" in reply and command in reply

    (old := world.folder / "bin/git").unlink()
    old.write_text(
        '#!/bin/sh\ncase "$*" in *merge-tree*) echo "usage: git merge-tree <base-tree>" >&2; '
        f'exit 129;; esac\nexec {shutil.which("git")} "$@"\n'
    )
    old.chmod(0o755)
    reply = say(world, pull)
    assert "git 2.38" in reply and command in reply
    assert "agents/" not in repo.git("branch")


def test_a_long_rebase_merge_is_undone_whole_in_few_requests(world):
    repo = world.repo
    merged(repo, {"a.txt": "a\n"}, {"b.txt": "b\n"}, method="rebase")
    before = repo.tip()
    steps = ({"count.txt": f"{n}\n"} for n in range(59))
    pull = merged(repo, {"app.py": BUGGY_APP}, *steps, method="rebase")
    issue = report(world, pull)  # its quote is from the first of the sixty commits
    say(world, issue)
    assert differences(repo, before, repo.pulls[-1].head) == []
    assert sum("/commits/" in request.path for request in world.hub.requests) < 40


def test_twice_then_merged_and_the_deploy_still_fails(world):
    repo = world.repo
    repo.commit({".github/agents/config.yml": "deploy: {group: true}\n"})
    pull = merged(repo, title="Fixes #2 for @ann [skip ci]", body="Closes #2, @ann")
    issue = report(world, pull)
    repo.add_comment(issue.number, "@bot revert")
    assert "already open: #3" in say(world, issue, "revert PR #1")
    (_, ours) = repo.pulls
    text = f"{ours.title}\n{ours.body}\n{repo.git('log', '-1', '--format=%B', ours.head)}"
    assert not re.search(r"(?i)\[skip ci\]|@ann|(fixes|closes) #", text)

    repo.close(ours)
    repo.git("update-ref", "-d", f"refs/heads/{ours.branch}")
    assert "I opened #4" in say(world, pull)
    repo.merge(repo.pulls[-1], "squash")
    failed_deploy(repo)
    tick(world, TICK_AGENTS="deploy-doctor")
    assert "Failing since" in issue.body and "#1, which #4 reverted." in issue.body
    assert "to undo it" not in issue.body
    assert "already reverted by #4" in say(world, issue)
    assert (len(repo.pulls), issue.state) == (3, "open")


def test_what_is_not_reverted_and_why(world):
    repo = world.repo
    repo.commit({"r.txt": "r\n"}, branch="release")
    elsewhere = merged(repo, {"x.txt": "x\n"}, base="release")
    unmerged, pull = open_pull(repo, {"y.txt": "y\n"}), merged(repo)
    start = repo.tip()
    rewritten = merged(repo, {"z.txt": "z\n"})
    repo.commit({"w.txt": "w\n"}, start=start)
    issue, other = report(world), repo.add_issue()
    cases = [
        (issue, "revert", "no suspect"),
        (issue, f"revert {elsewhere.number}", "was merged into `release`"),
        (issue, f"revert #{unmerged.number}", "is not merged"),
        (issue, f"revert #{rewritten.number}", "not in the history"),
        (issue, f"revert #{issue.number}", "no pull request"),
        (issue, f"revert acme/other#{pull.number}", "only this repository"),
        (issue, "revert #1 and #3", "one pull request at a time"),
        (other, f"revert #{pull.number}", "works on my report"),
        (unmerged, "revert", "is not merged"),
    ]
    asked = [repo.add_comment(thread.number, f"@bot {words}") for thread, words, _ in cases]
    tick(world)
    for comment, (thread, _, why) in zip(asked, cases, strict=True):
        assert why in next(c.body for c in thread.comments if f"comment/{comment.id}" in c.body)

    repo.add_comment(pull.number, "@bot revert")
    say(world, pull, "stop")
    assert any("I was told to stop" in comment.body for comment in pull.comments)
    repo.add_run(conclusion="success")
    assert "has recovered" in say(world, issue, f"revert #{pull.number}")
    assert "agents/" not in repo.git("branch")


def test_commits_that_came_with_other_work_are_not_guessed_at(world):
    repo = world.repo
    inner = open_pull(repo)
    repo.commit({"more.txt": "more\n"}, branch="change-1", start="mean")
    outer = merged(repo, {"most.txt": "most\n"})
    inner.merge_sha, inner.merged_at = outer.merge_sha, outer.merged_at
    repo.close(inner)
    assert "cannot tell the commits" in say(world, inner)


def test_a_branch_of_that_name_is_left_alone(world):
    repo = world.repo
    pull = merged(repo)
    theirs = repo.commit({"theirs.txt": "theirs\n"}, branch="agents/revert-1")
    say(world, pull)
    assert (repo.pulls[-1].branch, repo.tip("agents/revert-1")) == ("agents/revert-1-2", theirs)


def test_for_a_tag_the_revert_goes_to_the_base(world):
    repo = world.repo
    pull = merged(repo)
    repo.git("tag", "v1.2", "main")
    later = merged(repo, {"later.txt": "later\n"})
    issue = report(world, pull, branch="v1.2", sha=pull.merge_sha)
    assert "not part of `v1.2`" in say(world, issue, f"revert #{later.number}")
    assert "make a new tag" in say(world, issue)
    ours = repo.pulls[-1]
    assert ours.base == "main" and repo.git("show", f"{ours.head}:app.py") in FILES["app.py"]


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
@pytest.mark.parametrize(
    ("path", "when"), [("git-receive-pack", "before"), ("/pulls", "before"), ("/pulls", "after")]
)
def test_a_kill_leaves_one_branch_one_pull_request_and_one_reply(world, memory, path, when):
    repo = world.repo
    pull = merged(repo, {"a.txt": "a\n"}, {"b.txt": "b\n"}, method="rebase")
    repo.commit({"later.txt": "later\n"})
    repo.add_comment(pull.number, "@bot revert")
    killed_tick(world, "POST", path, when, **ENV, **memory)
    repo.commit({"latest.txt": "latest\n"})
    tick(world, **memory)
    tick(world, **memory)

    (_, ours), (_, reply) = repo.pulls, pull.comments
    assert "I opened #2" in reply.body and repo.git("branch").count("agents/") == 1
    assert f'"sha":"{ours.head}"' in reply.body
    assert differences(repo, f"{ours.head}^", ours.head) == ["a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("revert this please", set()),
        ("revert, it broke 3 pages", set()),
        ("could you revert pull request 12?", {12}),
        ("revert #12 because #13 needs it", {12}),
        ("revert\n\n#12\n\nSee #13.", {12}),
        ("revert https://github.com/Acme/shop/pull/12/files#diff-34", {12}),
        ("revert https://github.com/acme/shop2/pull/12", {None}),
        ("revert the last 2 commits", None),
        ("revert #12, but keep the migration", None),
        ("revert 1234abc", None),
    ],
)
def test_the_words_of_the_command(words, named):
    request = read_request(f"@bot {words}", name_pattern(["bot"]))
    assert request.command == ("" if named is None else "revert")
    assert pulls_named(request.text, "https://github.com/acme/shop") == (named or set())


def test_without_write_access_the_reply_has_the_command(world):
    pull = merged(world.repo, method="squash")
    world.hub.permissions["contents"] = "read"
    reply = say(world, pull)
    assert "lack write access" in reply and f"git revert --no-edit {pull.merge_sha}" in reply
