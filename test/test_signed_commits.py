"""The sign-off, and the commits that GitHub makes where a rule requires signed ones."""

import pytest
from support.cases import done, failed_job, ready_issue, replace, rounding, write
from support.commands import right_total, with_commands
from support.ticks import killed_tick
from test_reverts import differences, merged, say
from test_worker import said, states, step

from sandbox.git import Executable, Link, Submodule

SIGN_OFF = {".github/agents/config.yml": "changes:\n  sign_off: true\n"}


@pytest.fixture
def issue(world):
    world.repo.signed_branches = ["*"]
    return ready_issue(world.repo)


def is_signed_off(repo, sha):
    """As a DCO check wants it: in the author's very name and address."""
    form = "--format=%an <%ae>%n%(trailers:key=Signed-off-by,valueonly)"
    author, *trailers = repo.git("log", "-1", form, sha).strip().splitlines()
    return trailers == [author]


def repair(world, pull):
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    world.model.play(write("more.py", "MORE = 1\n"), done())


def test_sign_off_is_on_each_commit_once_it_is_set(world):
    repo = world.repo
    ready_issue(repo)
    world.model.play(*rounding())
    step(world)
    (pull,) = repo.pulls
    assert not is_signed_off(repo, pull.head)
    repo.commit(SIGN_OFF)
    repair(world, pull)
    step(world)
    say(world, merged(repo, {"new.txt": "new\n"}))
    assert [is_signed_off(repo, each.head) for each in (pull, repo.pulls[-1])] == [True, True]
    assert "Signed-off-by" not in pull.title + repo.pulls[-1].title
    assert repo.verified == set()


@pytest.mark.parametrize(("ruled", "is_hidden"), [("main", False), ("*", True)])
def test_github_makes_each_commit_and_we_name_and_follow_it(world, issue, ruled, is_hidden):
    repo = world.repo
    repo.signed_branches, repo.hides_signing_rule = [ruled], is_hidden
    repo.commit(SIGN_OFF | {"run.sh": Executable("echo one\n"), "old/gone.txt": "gone\n"})
    edits = replace("run.sh", "one", "two"), write("new/ção.txt", "é\n")
    world.model.play(*edits, done(delete=["old/gone.txt"]))
    step(world)
    (pull,) = repo.pulls
    first = pull.head
    assert repo.git("ls-tree", first, "run.sh", "old").split()[::3] == ["100755", "run.sh"]
    assert repo.git("show", f"{first}:new/ção.txt") == "é"
    repair(world, pull)
    step(world)
    assert f"I pushed `{pull.head[:7]}`" in said(issue)
    assert (
        repo.verified
        == {first, pull.head}
        == set(repo.git("rev-list", f"main..{pull.head}").split())
    )
    assert is_signed_off(repo, pull.head)
    repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    step(world, AGENTS_DB_URL="none")
    assert states(issue)[-1] == "green"


def test_both_kinds_of_merge_are_signed_and_signed_off(world, issue):
    repo = world.repo
    repo.commit(SIGN_OFF)
    world.model.play(*rounding(), write("app.py", "RESOLVED = 1\n"), done())
    step(world)
    (pull,) = repo.pulls
    repo.must_be_up_to_date.add("main")
    for change in ({".github/workflows/ci.yml": "on: push\n"}, {"app.py": "THEIRS = 1\n"}):
        parents = [pull.head, repo.commit(change)]
        step(world)
        assert repo.git("log", "-1", "--format=%P", pull.head).split() == parents
        assert (pull.head in repo.verified, is_signed_off(repo, pull.head)) == (True, True)
        assert pull.head in said(issue)


@pytest.mark.usefixtures("bubblewrap")
def test_the_statement_names_the_commit_that_github_made(world, issue):
    with_commands(world.repo, {".github/pull_request_template.md": "## Testing\n"})
    world.model.play(*right_total())
    step(world)
    (pull,) = world.repo.pulls
    assert f"commands on `{pull.head[:7]}`" in pull.body.partition("says what I ran.")[2]
    repair(world, pull)
    step(world)
    assert all(f"commands on `{pull.head[:7]}`" in text for text in (pull.body, said(issue)))
    assert (len(world.repo.verified), pull.head in world.repo.verified) == (2, True)


def test_with_a_persons_token_the_commit_is_unsigned_and_check_says_so(world, issue):
    world.repo.signed_branches = ["main"]
    world.env = {k: v for k, v in world.env.items() if "_APP_" not in k}
    world.env["GH_TOKEN"] = world.hub.user_token("maintainer")
    assert "the commits are unsigned" in world.agent("check").out
    world.model.play(*rounding())
    step(world)
    assert len(world.repo.pulls) == 1
    assert not [write for write in world.hub.writes() if "/git/" in write.path]


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}])
def test_a_signed_revert_restores_every_kind_of_file_despite_a_kill(world, memory):
    repo = world.repo
    old = {"logo.png": b"\0\xff\r\n", "latest": Link("v1"), "vendor": Submodule("1" * 40)}
    before = repo.commit(old | {f"many/{n}.txt": f"{n}\n" for n in range(120)})
    gone = dict.fromkeys(repo.git("ls-tree", "-r", "--name-only", before, "many", *old).split())
    pull = merged(repo, gone)
    repo.signed_branches = ["*"]
    repo.add_comment(pull.number, "@bot revert")
    world.env |= {"MENTION_NAME": "bot"} | memory
    killed_tick(world, "POST", "/git/refs$", "after", command="mentions")
    assert world.agent("mentions").code == 0
    _, revert = repo.pulls
    assert (repo.verified, differences(repo, before, revert.head)) == ({revert.head}, [])
    assert revert.head in revert.body
    assert revert.head in pull.comments[-1].body


def test_a_commit_with_another_tree_goes_on_no_branch(world, issue, monkeypatch):
    store, real = world.repo.store, world.repo.store.run

    def run(*args, **options):
        """GitHub's tree is the old one, as if it had dropped our file."""
        return real(*(("rev-parse", "main^{tree}") if args == ("write-tree",) else args), **options)

    world.model.play({"call": lambda: monkeypatch.setattr(store, "run", run)}, *rounding())
    step(world)
    assert (world.repo.pulls, world.repo.git("branch", "--list", "agents/*")) == ([], "")
    assert "not the one that was checked" in said(issue)


@pytest.mark.parametrize("ruled", ["main", "*"])
def test_if_github_does_not_sign_we_push_where_the_rule_lets_us(world, issue, ruled):
    world.repo.signed_branches, world.repo.signs_commits = [ruled], False
    world.model.play(*rounding())
    step(world)
    is_refused = ruled == "*"
    assert len(world.repo.pulls) == (0 if is_refused else 1)
    assert ("GitHub does not sign mine" in said(issue)) == is_refused
    assert not [write for write in world.hub.writes() if "/git/refs" in write.path]


@pytest.mark.parametrize("event", ["push", "auto-merge", "stop"])
def test_what_happens_while_github_makes_the_commit_keeps_it_off_the_branch(world, issue, event):
    repo = world.repo
    world.model.play(*rounding())
    step(world)
    (pull,) = repo.pulls
    heads = [pull.head]

    def interfere():
        if event == "push":
            heads.append(repo.commit({"theirs.txt": "mine\n"}, pull.branch))
        elif event == "stop":
            repo.add_comment(issue.number, "@tick-agents stop")
        else:
            pull.auto_merge = "maintainer"

    world.hub.fault("POST", "/git/commits$", None, call=interfere)
    repair(world, pull)
    step(world, AGENTS_DB_URL="none")
    assert (pull.head, states(issue)[-1]) == (heads[-1], "withdrawn")


def test_a_lost_reply_or_a_kill_makes_no_second_commit(world, issue):
    repo = world.repo
    world.hub.fault("POST", "/git/refs$", 502, when="after")
    world.model.play(*rounding())
    step(world)
    (pull,) = repo.pulls
    repair(world, pull)
    killed_tick(world, "PATCH", "/git/refs/", "after", command="issue-worker")
    step(world)
    assert (len(repo.verified), states(issue)[2:]) == (2, ["charged", "pushed"])
    assert f"I pushed `{pull.head[:7]}`" in said(issue)
