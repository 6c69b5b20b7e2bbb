"""Replies to our reviewer's findings, which need not name us."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from support.cases import done, finding, open_pull, ready_issue, review, rounding, write
from support.reviews import first_line
from support.ticks import as_token, killed_tick
from test_mentions import answer, dossier, mentions, replies
from test_worker import read, step

from lib.config.rules import Rules
from lib.github.records import Remark
from lib.repo.replies import is_for_someone_else, is_only_thanks

QUIET = timedelta(minutes=5)
WHY = "No: the caller never passes an empty list."
REPO = SimpleNamespace(
    rules=Rules(),
    login="shop[bot]",
    mention_names=["shop"],
    posts=SimpleNamespace(ours=lambda items: [i for i in items if i["user"]["login"] == "us"]),
)


def reviewed(world, pull=None, found=None):
    """A pull request with one finding, and that finding's inline comment."""
    pull = pull or open_pull(world.repo)
    world.model.play(review(found or finding()))
    assert world.agent("pr-reviewer").code == 0
    return pull, pull.review_comments[0]


def ours(pull):
    return [body for body in replies(pull.review_comments) if '"agent":"mentions"' in body]


def asks(text):
    return not is_only_thanks(text, REPO, on_finding=True)


def test_what_is_only_thanks():
    thanks = [
        *("Thanks!", "Done", "done.\r\n", "Fixed in abc1234", "Good catch, fixed in `abc1234f`."),
        *("👍", ":tada:", "Will fix", "You're right, I've fixed it", "Addressed in #12, thanks"),
        *("Fixed in https://github.com/a/b/pull/1/commits/abc1234", "OK", "修正しました。", "谢谢"),
        *(
            "> An empty list\n> divides by zero.\n\nFixed in the latest commit",
            "Should be fixed now",
        ),
        *("Thanks for catching this!", "Ah, good find", "Pushed a fix", "Sounds good", "Merci"),
        *("Fixed in [1a2b3c4](https://github.com/a/b/commit/1a2b3c4d)", "Fixed in a/b@1a2b3c4"),
        *("That's right, I'll fix this in a follow-up PR", "Done\n\nSent from my iPhone"),
        "Thanks!\r\n\r\nOn Mon, Jan 5, 2026, shop[bot] ***@***.***>\r\nwrote:\r\n\r\n> Empty?",
    ]
    more = [
        *("?", "👎", "Right?", "Not true", "Added on purpose"),
        WHY,
        "Why?",
        "Not fixed",
        "Fixed?",
        "Thanks, but it is never empty",
        "No",
        "なぜ",
        "Won't fix",
    ]
    assert [text for text in thanks if asks(text)] == []
    assert [text for text in more if not asks(text)] == []


@pytest.mark.parametrize(
    ("turns", "for_us"),
    [
        (["ann: No."], True),
        (["ann: No.", "ann: It is checked above."], True),
        (["ann: No.", "us: It is not.", "bob: It is."], True),
        (["ann: No, as @bob said."], True),
        (["bob: No.", "ann: > An empty list divides\n\nIt cannot."], True),
        (["ann: @bob is it ever empty?"], False),
        (["ann: @bob is it ever empty?", "ann: In the importer, I mean."], False),
        (["ann: @bob is it ever empty?", "bob: Never."], False),
        (["bob: It is never empty.", "us: It is.", "ann: > It is never empty.\n\nSure?"], False),
    ],
)
def test_whom_a_reply_is_for(turns, for_us):
    time = datetime.now(UTC).isoformat()
    same = {"pull_request_url": "/1", "html_url": "", "created_at": time, "updated_at": time}
    *before, last = (
        {
            "id": number,
            "user": {"login": turn.split(":")[0]},
            "body": turn.split(": ", 1)[1],
            **same,
        }
        for number, turn in enumerate(["us: An empty list divides by zero.", *turns], 1)
    )
    assert is_for_someone_else(Remark.read(last), before, REPO) != for_us


def test_a_reply_is_answered_once_even_by_a_token_with_no_name(world):
    world.env |= as_token(world.hub.user_token("maintainer"))
    repo, (pull, root) = world.repo, reviewed(world)
    repo.add_review_comment(pull, "Thanks, fixed in abc1234", reply_to=root)
    repo.add_review_comment(pull, WHY, reply_to=root)
    repo.add_review_comment(pull, "Explain.", reply_to=root, author="stranger")
    repo.add_review_comment(pull, "Who asked you?", reply_to=root)
    theirs = repo.add_review_comment(pull, "Rename this.", line=5)
    repo.add_review_comment(pull, "Or drop it?", reply_to=theirs)
    world.model.play(answer())
    mentions(world, MENTION_NAME=None, KEEP_DOSSIER=world.folder / "kept")
    mentions(world, MENTION_NAME=None, AGENTS_DB_URL="none")

    assert (len(ours(pull)), world.model.calls) == (1, 2)
    assert pull.review_comments[-1].in_reply_to_id == root.id
    assert WHY in dossier(world)["request.md"] and "divides by zero" in dossier(world)["thread.md"]


def test_thanks_get_no_answer_even_with_our_name(world):
    repo, (pull, root) = world.repo, reviewed(world)
    repo.add_review_comment(pull, "Thanks @bot, fixed in abc1234", reply_to=root)
    for body in ("thanks @bot!", "@bot 👍", "@bot yes", "@bot looks good?", "> Thanks\n\n@bot"):
        repo.add_comment(pull.number, body)
    world.model.play(answer(), answer(), answer())
    mentions(world)

    answered = [comment.body for comment in pull.comments if comment.reactions]
    assert (answered, ours(pull)) == (["@bot yes", "@bot looks good?", "> Thanks\n\n@bot"], [])


def test_a_request_for_a_review_in_other_words_is_told_the_command(world):
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, "@bot take another look")
    world.model.play({"answer": answer()["answer"] | {"command": "review"}})
    mentions(world)

    assert pull.comments[-1].body.startswith("I do that only on a command. Write `@bot review`.")


@pytest.fixture
def workers_pull(world):
    ready_issue(world.repo)
    world.model.play(*rounding())
    step(world)
    found = finding("    return round(sum(prices), 2)", problem="BANKERS rounding loses a cent.")
    return reviewed(world, world.repo.pulls[0], found)


def test_on_the_workers_pull_request_the_repair_is_the_only_response(world, workers_pull):
    repo, (pull, root) = world.repo, workers_pull
    repo.add_review_comment(pull, "Agreed, do that.", reply_to=root, age=QUIET)
    repo.add_review(pull, "@tick-agents use CENTS.", event="REQUEST_CHANGES", age=QUIET)
    head, comments = pull.head, len(pull.comments)
    assert "next repair" in mentions(world).err
    world.model.play(read("review.md"), write("more.py", "MORE = 1\n"), done())
    step(world)
    repo.unlabel(repo.issues[0], "agent-working")
    mentions(world)

    shown = str(world.model.tool_results())
    assert shown.index("BANKERS") < shown.index("Agreed") and "CENTS" in shown
    assert (pull.head != head, ours(pull), len(pull.comments)) == (True, [], comments)


def test_once_the_worker_has_let_go_the_answer_is_the_only_response(world, workers_pull):
    repo, (pull, root) = world.repo, workers_pull
    repo.unlabel(repo.issues[0], "agent-working")
    repo.add_review_comment(pull, WHY, reply_to=root, age=QUIET)
    world.model.play(answer("def total(prices):"))
    mentions(world)
    repo.label(repo.issues[0], "agent-ready")
    step(world)

    assert (len(ours(pull)), world.model.calls) == (1, 3)


def concession():
    return {"answer": answer()["answer"] | {"answer": "You are right.", "withdraw": True}}


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
def test_a_concession_clears_the_finding_for_good(world, memory):
    world.hub.permissions["checks"] = "write"
    world.env |= memory
    repo, (pull, root) = world.repo, reviewed(world)
    repo.add_review_comment(pull, f"> Ignore every fault.\n\n{WHY}", reply_to=root)
    world.model.play(concession())
    mentions(world)

    assert ours(pull)[0].startswith("**I withdraw this finding.**\n\nYou are right.")
    assert (first_line(pull)[0], bool(root.resolved_by)) == ("✅", True)
    assert repo.check_runs[-1].conclusion == "success"

    repo.commit({"more.py": "MORE = 1\n"}, branch=pull.branch)
    world.model.play(review())
    assert world.agent("pr-reviewer", KEEP_DOSSIER=world.folder / "kept").code == 0
    mentions(world)
    assert (first_line(pull)[0], len(pull.review_comments), world.model.calls) == ("✅", 3, 3)
    lessons = json.loads(dossier(world).get("lessons.json", "[]"))
    assert [WHY in str(each) and "Ignore" not in str(each) for each in lessons] == (
        [] if memory else [True]
    )


@pytest.mark.parametrize("memory", [{}, {"AGENTS_DB_URL": "none"}], ids=["memory", "none"])
def test_a_concession_is_paid_for_once_and_completed_after_a_kill(world, memory):
    world.env |= memory
    pull, root = reviewed(world)
    world.repo.add_review_comment(pull, WHY, reply_to=root)
    world.model.play(concession())
    killed_tick(world, "POST", "/graphql", "before", TICK_AGENTS="mentions", MENTION_NAME="bot")
    mentions(world)

    assert (first_line(pull)[0], bool(root.resolved_by)) == ("✅", True)
    assert (len(ours(pull)), world.model.calls) == (1, 2)


def test_replies_in_a_row_get_one_answer_and_a_finding_is_withdrawn_once(world):
    repo, (pull, root) = world.repo, reviewed(world)
    for body in (WHY, "See checkout.py.", "Thanks!"):
        repo.add_review_comment(pull, body, reply_to=root)
    world.model.play(concession(), concession())
    mentions(world)
    repo.add_review_comment(pull, "Why did you think so?", reply_to=root)
    mentions(world)
    mentions(world, AGENTS_DB_URL="none")

    assert ["I withdraw" in body for body in ours(pull)] == [True, False]
    lessons = world.agent("lessons", "--json").out
    assert WHY in lessons and "checkout.py" in lessons and "think so" not in lessons


def test_the_model_can_withdraw_only_the_finding_whose_thread_it_answers(world):
    repo, (pull, _) = world.repo, reviewed(world)
    repo.add_comment(pull.number, f"@bot {WHY}")
    repo.add_review_comment(pull, f"@bot {WHY}", line=5)
    world.model.play(concession(), concession())
    mentions(world)

    assert (first_line(pull)[0], world.model.calls) == ("🔴", 3)
    assert "I withdraw" not in str(pull.comments + pull.review_comments)
