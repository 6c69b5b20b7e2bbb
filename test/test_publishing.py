"""Each effect comes to exist once, whatever happens around its write."""

import pytest
from support.cases import diagnosis, failed_deploy, finding, open_pull, review
from support.ticks import as_token, killed_tick, logless_deploy, merged_pull, publish, sql

from lib.effects.kinds import AmendPull, Label, Learn, NewIssue, Restate, Retire
from lib.github.marker import Marker, read_marker
from lib.memory.lessons import Lesson

LINE = Marker("deploy-doctor", "run/1").line()
OTHER = Marker("deploy-doctor", "run/2").line()


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        (f"Report\n\n{LINE}", True),
        (f"Edited in a browser\r\n\r\n{LINE}\r\n", True),
        (LINE.replace(":v1", ":v2"), True),
        (f"Report\n\n{LINE}\r\n\r\nEdit: fixed in #12", True),
        (f"Report\n\n{LINE}\nEdit: fixed in #12", True),
        (f"Report\n\n{LINE} Edit: fixed in #12", True),
        (f"Report\n\n{LINE}\n\nAs last time:\n\n{OTHER}", True),
        (f"Report\n\n```\n{OTHER}\n```\n\n{LINE}\n\nEdit", True),
        (f"{LINE}\nMore", False),
        (f"Look:\n\n```html\n{LINE}\n```", False),
        (f"Look:\n\n~~~\n\n{LINE}\n\nnever closed", False),
        (f"Look:\n\n    {LINE}\n\nMore", False),
        (f"Look: `{LINE}`", False),
        (f"Look:\n\n> {LINE}\n\nMore", False),
        (f"Look:\n\n<blockquote>\n\n{LINE}\n\n</blockquote>", False),
        (f"> {LINE}", False),
        ('<!-- tick-agents:v1 {"agent":"deploy-doctor"} -->', False),
        ("<!-- tick-agents:v1 {broken} -->", False),
        ('<!-- tick-agents:v1 {"a":' + "[" * 30_000 + "} -->", False),
    ],
    ids=range(19),
)
def test_a_marker_counts_after_an_edit_but_never_in_a_quote_or_in_code(body, counts):
    assert read_marker(body) == (Marker("deploy-doctor", "run/1") if counts else None)


def test_posts_that_a_person_has_added_to_are_still_ours(world):
    logless_deploy(world.repo)
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, "@bot help")
    world.model.play(review(finding()))
    env = {"AGENTS_DB_URL": "none", "MENTION_NAME": "bot"}
    world.tick(**env)
    for post in (*world.repo.issues, *pull.comments[1:], *pull.reviews):
        post.body += "\r\n\r\nEdit: fixed in #12"
    writes = len(world.hub.writes())

    result = world.tick(**env)

    assert (result.code, len(world.hub.writes()), world.model.calls) == (0, writes, 1), result


def test_a_marker_by_someone_else_counts_for_nothing(world):
    run, pull = logless_deploy(world.repo), open_pull(world.repo)
    for author in ("maintainer", "other[bot]", "tick-agents", None):
        world.repo.add_issue(body=Marker("deploy-doctor", f"run/{run.id}").line(), author=author)
        forged = Marker("pr-reviewer", f"pull/{pull.number}", {"head": pull.head})
        world.repo.add_comment(pull.number, forged.line(), author)
    world.model.play(review())

    assert world.tick().code == 0
    assert world.repo.issues[-1].author == pull.comments[-1].author == world.hub.bot
    assert [comment.edits for comment in pull.comments] == [0] * 5


def test_under_a_persons_token_their_other_comments_stay_theirs(world):
    pull = open_pull(world.repo)
    quoted = Marker("pr-reviewer", f"pull/{pull.number}").line()
    theirs = world.repo.add_comment(pull.number, f"{quoted}\nWhat is this line?")
    world.model.play(review())

    result = world.tick(**as_token(world.hub.user_token("maintainer")))

    assert (result.code, len(pull.comments), theirs.edits) == (0, 2, 0), result
    assert world.repo.pulls == [pull]


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_deploy_report_survives_a_kill_at_each_write(world, when, memory):
    pull = merged_pull(world.repo)
    logless_deploy(world.repo)

    for path in ("/labels$", "/issues$", "/comments$"):
        killed_tick(world, "POST", path, when, **memory)
    result = world.tick(**memory)

    assert result.code == 0, result
    (issue,), (note,) = world.repo.issues, pull.comments
    assert f"#{issue.number}" in note.body
    assert sorted(world.repo.labels) == ["deploy-failure", "report-wrong"]


@pytest.mark.parametrize(("memory", "calls"), [({}, 1), ({"AGENTS_DB_URL": "none"}, 3)])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_review_survives_a_kill_at_each_write(world, when, memory, calls):
    pull = open_pull(world.repo)
    world.model.play(review(finding()) | {"repeat": calls})

    for path in ("/reviews$", "/comments$"):
        killed_tick(world, "POST", path, when, **memory)
    result = world.tick(**memory)

    assert result.code == 0, result
    assert [len(each) for each in (pull.reviews, pull.review_comments, pull.comments)] == [1, 1, 1]
    assert pull.comments[0].edits == 0
    assert world.model.calls <= calls


@pytest.mark.parametrize("loss", [{"drop": True}, {"status": 502}])
def test_a_write_whose_reply_is_lost_is_found_and_not_sent_again(world, loss):
    merged = merged_pull(world.repo)
    logless_deploy(world.repo)
    pull = open_pull(world.repo, {"half.py": "half = total / count\n"}, branch="half")
    world.model.play(review(finding("half = total / count", "half.py")))
    world.hub.fault("POST", "^/repos/", when="after", times=None, **loss)

    result = world.tick(AGENTS_DB_URL="none")

    assert result.code == 0, result
    posts = (world.repo.issues, merged.comments, pull.reviews, pull.comments)
    assert [len(each) for each in posts] == [1, 1, 1, 1]
    assert len(world.hub.writes()) == 6


def test_an_edit_a_label_and_a_lesson_that_are_published_again_change_nothing(world):
    repo, url = world.repo, world.env["AGENTS_DB_URL"]
    marker = Marker("triage", "issue/1")
    pull = open_pull(repo, author=world.hub.bot, body=f"Ours.\n\n{marker.line()}")
    publish(world, NewIssue(marker, "Red", f"Red.\n\n{marker.line()}", [], "2026-01-01"))
    effects = [
        Label("new", "ededed", ""),
        Restate(Marker("triage", "issue/1", {"failures": 2}), 2, "Red twice.", ["Red"]),
        AmendPull(pull.number, "A new title", pull.title, draft=True, statement="It failed."),
        Learn(Lesson("label/1", "", "Prices are in cents.")),
    ]
    publish(world, *effects)
    assert (pull.title, pull.draft, "It failed." in pull.body) == ("A new title", True, True)
    assert "Red twice." in repo.issues[0].body and "new" in repo.labels
    assert world.agent("lessons", "forget", 1).code == 0
    world.hub.requests.clear()

    publish(world, *effects, Retire("label/1"))

    assert (world.hub.writes(), sql(url, "SELECT standing FROM lessons")) == ([], [("forgotten",)])


def test_three_failed_publishes_park_a_subject_until_it_is_retried(world):
    failed_deploy(world.repo)
    world.model.play(diagnosis())
    refusal = world.hub.fault("POST", "/issues$", status=422, times=None)

    results = [world.tick() for _ in range(4)]

    assert [result.code for result in results] == [1, 1, 1, 0], results
    assert ["--retry-parked" in result.err for result in results] == [False, False, True, True]
    assert "1 set aside" in results[-1].out
    assert refusal.hits == 3

    world.hub.clear_faults()
    assert world.tick("--retry-parked").code == 0
    assert (len(world.repo.issues), world.model.calls) == (1, 1)


def test_a_stored_review_is_dropped_once_the_head_has_moved(world):
    pull = open_pull(world.repo)
    world.model.play(review(summary="The first head."), review(summary="The second head."))
    world.hub.fault("POST", "/comments$")
    assert world.tick().code == 1
    world.repo.commit({"more.py": "more = 1\n"}, branch="mean")

    assert world.tick().code == 0
    (comment,) = pull.comments
    assert (read_marker(comment.body).data["head"], comment.edits) == (pull.head, 0)


def test_a_thread_that_is_gone_does_not_hold_up_the_next(world):
    gone, kept = open_pull(world.repo), open_pull(world.repo, branch="second")
    world.model.play(review() | {"repeat": 2})
    world.hub.fault("POST", f"/issues/{gone.number}/comments$", status=404, times=None)

    result = world.tick()

    assert (len(gone.comments), len(kept.comments)) == (0, 1), result


def test_a_note_is_let_go_when_its_thread_was_locked_meanwhile(world):
    pull = merged_pull(world.repo)
    logless_deploy(world.repo)
    world.hub.fault("POST", "/issues$", status=None, call=lambda: setattr(pull, "locked", True))

    result = world.tick()

    assert (result.code, len(world.repo.issues), pull.comments) == (0, 1, []), result


def test_a_note_that_the_token_may_not_post_holds_up_no_issue(world):
    pull = merged_pull(world.repo)
    granted = {"actions": "read", "contents": "read", "issues": "write", "pull_requests": "read"}
    world.env |= as_token(world.hub.actions_token(world.repo, granted))

    for issues in (1, 2):
        logless_deploy(world.repo)
        result = world.tick(AGENTS_DB_URL="none")

        assert (result.code, len(world.repo.issues), pull.comments) == (0, issues, []), result
        assert "deploy-doctor: 1 posted" in result.out
        assert "gets no note: The permission pull_requests=write" in result.err


@pytest.mark.parametrize("obstacle", ["Issues are disabled", "issues: write is missing"])
def test_what_would_stop_the_post_is_said_once_and_costs_no_call(world, obstacle):
    for _ in range(2):
        failed_deploy(world.repo)
    if "disabled" in obstacle:
        world.repo.has_issues = False
    else:
        world.hub.permissions["issues"] = "read"

    result = world.tick()

    assert (result.code, result.err.count(obstacle)) == (2, 1), result
    assert (world.model.calls, world.hub.writes()) == (0, [])
