"""The commands that change code, or start and stop the work that does."""

from datetime import timedelta

from support.cases import done, open_pull, ready_issue, replace, rounding
from support.ticks import killed_tick
from test_fixes import LOST, OUTAGE, reported, say, tick
from test_mentions import answer, dossier, replies


def a_change():
    return replace("app.py", "def mean", "def average"), done()


def work(world):
    result = world.agent("issue-worker", MENTION_NAME="bot")
    assert result.code == 0, result


def test_change_adds_one_commit_and_reads_no_strangers_words(world):
    repo = world.repo
    pull = open_pull(repo, author="other[bot]", title="foreign title", body="foreign notes")
    before = pull.head
    repo.add_comment(1, "@bot change foreign things", author="stranger")
    world.model.play(*a_change())
    assert "I pushed" in say(world, pull, "change its name", KEEP_DOSSIER=world.folder / "kept")
    tick(world, "mentions", **LOST)

    assert (repo.git("rev-parse", f"{pull.head}^"), world.model.calls) == (before, 1)
    assert "change its name" in dossier(world)["task.md"]
    assert "foreign" not in "".join(dossier(world).values())


def test_a_change_asked_for_inline_is_answered_inline(world):
    pull = open_pull(world.repo)
    before = pull.head
    asked = world.repo.add_review_comment(pull, "@bot change its name", "app.py", 5)
    world.model.play(*a_change())

    tick(world, "mentions")

    (reply,) = (comment for comment in pull.review_comments if comment is not asked)
    assert "I pushed" in reply.body and pull.head != before


def test_what_cannot_be_done_is_explained_for_free(world):
    repo = world.repo
    fork, main, closed, plain = (
        open_pull(repo, branch=name, fork=name == "a") for name in ("a", "b", "c", "d")
    )
    main.branch = "main"
    repo.close(closed)
    issue, taken = repo.add_issue(), repo.add_issue(labels=["agent-working"])
    cases = [
        (fork, "change the name", "in a fork"),
        (main, "change the name", "never push to that"),
        (closed, "change the name", "is closed"),
        (plain, "change", "followed by what"),
        (plain, "implement", "works on an issue"),
        (plain, "retry", "that I have worked on"),
        (issue, "change the name", "works on a pull request"),
        (issue, "try a fix", "report of a failed deploy"),
        (issue, "retry", "that I have worked on"),
        (taken, "implement", "already has this"),
    ]
    asked = [repo.add_comment(thread.number, f"@bot {words}") for thread, words, _ in cases]
    tick(world, "mentions")

    for comment, (thread, _, why) in zip(asked, cases, strict=True):
        assert any(why in r and f'comment/{comment.id}"' in r for r in replies(thread.comments))
    assert world.model.calls == 0


def test_a_stop_before_the_tick_costs_nothing(world):
    repo, issue = world.repo, reported(world)
    pull = open_pull(repo)
    repo.add_comment(issue.number, "@bot try a fix")
    repo.add_comment(issue.number, "@bot stop")
    repo.add_comment(pull.number, "@bot change its name")
    repo.add_review_comment(pull, "@bot stop", line=5)
    tick(world, "mentions")

    assert all("before I began" in replies(thread.comments)[0] for thread in (issue, pull))
    assert world.model.calls == 1


def test_a_stop_while_the_model_works(world):
    pull = open_pull(world.repo)
    head = pull.head
    world.model.play({"call": lambda: world.repo.add_comment(1, "@bot stop")}, *a_change())
    say(world, pull, "change its name")
    assert "told to stop" in replies(pull.comments)[0] and pull.head == head


def test_a_killed_change_is_not_paid_for_twice(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(1, "@bot change its name")
    world.model.play(*a_change())
    killed_tick(world, "PATCH", "/comments/", "before", TICK_AGENTS="mentions", MENTION_NAME="bot")
    tick(world, "mentions", **LOST)
    (reply,) = replies(pull.comments)
    assert "died" in reply and world.model.calls == 1


def test_the_promise_made_in_an_outage_is_replaced(world):
    pull = open_pull(world.repo)
    world.model.play(OUTAGE)
    assert "does not count" in say(world, pull, "change its name", code=1)
    world.repo.close(pull)
    tick(world, "mentions")
    (reply,) = replies(pull.comments)
    assert "is closed" in reply


def test_implement_stop_retry_and_the_worker(world):
    repo = world.repo
    issue = repo.add_issue(author="stranger")
    assert "add the rest of your comment there" in say(world, issue, "implement\nUse two places.")
    assert issue.labels == ["agent-ready"]
    say(world, issue, "stop")
    assert issue.labels == []
    assert "Queued" in say(world, issue, "retry")
    world.model.play(*rounding())
    work(world)
    (pull,) = repo.pulls

    say(world, pull, "stop")
    assert (pull.branch, issue.labels, world.model.calls) == ("agents/issue-1", [], 1)


def test_a_stop_holds_against_the_retry_that_it_follows(world):
    issue = world.repo.add_issue()
    say(world, issue, "implement")
    world.repo.add_comment(issue.number, "@bot retry")
    world.repo.add_comment(issue.number, "@bot stop")
    tick(world, "mentions")

    assert issue.labels == [] and "before I began" in issue.comments[-2].body


def test_implement_does_not_cover_a_later_edit_by_a_stranger(world):
    issue = world.repo.add_issue(author="stranger", body="Round it.", age=timedelta(hours=1))
    world.repo.add_comment(1, "@bot implement", age=timedelta(minutes=5))
    world.repo.edit_issue(issue, "stranger", body="Something else.")
    world.hub.advance(5)
    tick(world, "mentions")
    work(world)
    assert "edited this issue" in issue.comments[-1].body and world.model.calls == 0


def test_a_stop_that_is_heard_late_leaves_a_newer_label(world):
    issue = ready_issue(world.repo, age=timedelta(hours=1))
    world.repo.add_comment(1, "@bot stop", age=timedelta(minutes=5))
    tick(world, "mentions")
    assert issue.labels == ["agent-ready"] and "starts over" in issue.comments[-1].body


def test_other_words_get_the_command_and_change_nothing(world):
    pull = open_pull(world.repo)
    head = pull.head
    world.model.play({"answer": answer()["answer"] | {"command": "change"}})
    assert "`@bot change <what>`" in say(world, pull, "could you rename it?")
    assert pull.head == head
