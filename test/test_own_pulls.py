"""What people write on our own pull request gets one response: a repair or a reply."""

from datetime import timedelta

import pytest
from support.cases import done, failed_job, ready_issue, rounding, write
from support.load import pass_days
from support.ticks import killed_tick, sql
from test_fixes import reported, tick
from test_mentions import answer, mentions
from test_mirrors import lagging, push, translate
from test_reverts import merged, say
from test_worker import OUTAGE, said, states, step

from lib.github.marker import read_marker
from lib.repo.request import is_bare_stop

QUIET = timedelta(minutes=5)
LOST = {"AGENTS_DB_URL": "none"}
ANSWER = answer("def total(prices):")


@pytest.fixture
def pull(world):
    world.env["MENTION_NAME"] = "bot"
    ready_issue(world.repo)
    world.model.play(*rounding())
    step(world)
    return world.repo.pulls[0]


def markers(*comments):
    return list(filter(None, (read_marker(each.body) for each in comments)))


def answered(pull):
    """The id of the post that each reply is for. For the description, the pull request's number."""
    found = markers(*pull.comments, *pull.review_comments)
    return sorted(each.subject.number for each in found if each.agent == "mentions")


def repaired(thread):
    """The id of each post that a pushed repair has read."""
    pushes = [each.data for each in markers(*thread.comments) if each.data.get("state") == "pushed"]
    return sorted(int(key.split("/")[1]) for data in pushes for key in data.get("review", ()))


def ids(posts):
    return sorted(post.id for post in posts)


def answering(world, count, **env):
    world.model.play(*[ANSWER] * count)
    return mentions(world, **env)


def repairing(world, name="more.py"):
    world.model.play(write(name, "MORE = 1\n"), done())
    step(world)


def add_to_description(world, pull, words, editor="maintainer"):
    world.repo.edit_issue(pull, editor, f"{pull.body}\n\n{words}")


@pytest.mark.parametrize(("memory", "worker_first"), [({}, False), (LOST, True)])
def test_each_post_has_one_owner(world, pull, memory, worker_first):
    repo = world.repo
    world.env |= memory | {"TRUSTED_USERS": "ann"}
    pull.draft = worker_first

    def comment(body, **more):
        return repo.add_comment(pull.number, body, age=QUIET, **more)

    def review(body, event):
        return repo.add_review(pull, body, event=event, age=QUIET)

    def inline(body, **more):
        return repo.add_review_comment(pull, body, age=QUIET, **more)

    question = inline("Why two places?")
    for_a_repair = [
        comment("Could you add a docstring?"),
        comment("Thanks @ann! Please rename it. @ann is that all?"),
        comment("@bot please use cents"),
        review("This loses a cent.", "COMMENT"),
        review("Why floats? Use Decimal.", "REQUEST_CHANGES"),
        inline("```suggestion\ndef total(cents):\n```"),
        inline("Stop rounding twice."),
        inline("Make it three.", reply_to=question, author="ann"),
    ]
    for_a_reply = [
        question,
        comment("Does it handle an empty list?"),
        comment("The tests stop early on my machine."),
        review("LGTM, but please rename it.", "APPROVE"),
        review("@bot what about None?", "REQUEST_CHANGES"),
    ]
    for words in ("Thanks, merging!", "@ann please add a test", "/retest", "@ann stop"):
        comment(words)
    comment("stop", author="stranger")
    review("LGTM", "APPROVE")
    inline("Because of the cents.", reply_to=question, author="ann")
    add_to_description(world, pull, "Is a migration needed?")
    add_to_description(world, pull, "@bot change everything", editor="summary[bot]")

    if worker_first:
        repairing(world)
    answering(world, len(for_a_reply) + 1)
    if not worker_first:
        repairing(world)
    mentions(world)
    mentions(world, **LOST)
    step(world)
    assert repaired(repo.issues[0]) == ids(for_a_repair)
    assert answered(pull) == [pull.number, *ids(for_a_reply)]
    assert world.model.calls == 2 + len(for_a_reply) + 1


def test_an_edit_counts_only_if_it_adds_words(world, pull):
    repo = world.repo
    request = repo.add_comment(pull.number, "Add a docstrnig.", age=QUIET)
    question = repo.add_review_comment(pull, "Why tow?", age=QUIET)
    repairing(world)
    answering(world, 1)
    for first, second, calls in (("", "", 0), (" Add a test.", " And why round?", 1)):
        repo.edit_comment(request, f"Add a docstring.{first}")
        repo.edit_comment(question, f"Why two?{second}")
        request.updated_at -= QUIET
        world.model.play(*[write("test.py", "X = 1\n"), done()] * calls)
        step(world)
        answering(world, calls)
    mentions(world, **LOST)
    assert (repaired(repo.issues[0]), answered(pull)) == ([request.id] * 2, [question.id] * 2)


def test_a_description_is_heard_only_for_what_it_asks(world, pull):
    add_to_description(world, pull, "- [ ] Add a changelog entry?", editor="template[bot]")
    world.repo.edit_issue(pull, "maintainer", pull.body.replace("[ ]", "[x]"))
    world.repo.edit_issue(pull, "maintainer", pull.body.replace("a changelog", "the changelog"))
    add_to_description(world, pull, "This belongs to the spring release.")
    mentions(world)
    assert answered(pull) == []
    for _ in range(2):
        add_to_description(world, pull, "@bot help" if answered(pull) else "@bot retry")
        mentions(world)
    mentions(world, **LOST)
    assert (answered(pull), "Start a comment" in said(pull)) == ([pull.number] * 2, True)


@pytest.mark.parametrize("end", ["spent", "merged", "given back"])
def test_a_request_that_waited_is_answered_when_no_repair_comes(world, pull, end):
    repo = world.repo
    request = repo.add_comment(pull.number, "Add a docstring.", age=QUIET)
    assert "next repair" in mentions(world).err
    if end == "spent":
        step(world, WORK_MAX_ATTEMPTS=1)
    elif end == "merged":
        repo.merge(pull, "squash")
    else:
        world.model.play(OUTAGE)
        assert world.agent("issue-worker").code == 1
        repo.unlabel(repo.issues[0], "agent-working")
    answering(world, 1)
    assert answered(pull) == [request.id]


@pytest.mark.parametrize(("memory", "minutes"), [({}, 61), (LOST, 31)])
def test_a_worker_that_is_not_scheduled_is_not_waited_for(world, pull, memory, minutes):
    world.env |= memory | ({} if memory else {"MENTIONS_LOOKBACK_MINUTES": 120})
    for note in world.repo.issues[0].comments:
        note.created_at -= timedelta(hours=2)
    request = world.repo.add_comment(pull.number, "Add a test.", age=timedelta(minutes=minutes))
    answering(world, 1)
    step(world)
    assert (answered(pull), world.model.calls) == ([request.id], 2)


def test_an_answer_is_dropped_if_a_repair_began_meanwhile(world, pull):
    world.env |= LOST
    world.repo.add_comment(pull.number, "Add a test.", age=timedelta(minutes=31))
    repair = write("more.py", "MORE = 1\n"), done()
    world.model.play({"call": lambda: step(world)}, *repair, ANSWER)
    mentions(world)
    assert (len(repaired(world.repo.issues[0])), answered(pull)) == (1, [])


def test_an_upgrade_pays_for_nothing_that_was_written_before(world, pull):
    pull.body = pull.body.replace(',"hears_all":true', "")
    mentions(world)
    sql(world.env["AGENTS_DB_URL"], "DELETE FROM subjects WHERE subject = 'listening/2'")
    for words in ("Add a test.", "Why two?"):
        world.repo.add_comment(pull.number, words, age=QUIET)
    mentions(world)
    step(world)
    assert world.model.calls == 1
    new = world.repo.add_comment(pull.number, "Add a docstring.")
    answering(world, 1)
    assert answered(pull) == [new.id]
    turn_mentions_off(world)
    step(world, **LOST)
    assert answered(pull) == [new.id]


def test_a_loop_a_fix_a_mirror_and_a_revert_are_heard_without_a_name(world):
    repo = world.repo
    reported(world)
    world.model.play(*rounding())
    tick(world)
    ready_issue(repo, "loop/ready")
    world.model.play(*rounding())
    step(world, "loop", LOOP_REPO="acme/shop", LOOP_APPROVERS="maintainer")
    repo.commit({"README.pt-BR.md": "# Loja\n"})
    lagging(world)
    translate(world)
    tick(world, "mirror-keeper")
    say(world, merged(repo, {"notes.txt": "One.\n"}))
    fix, loop, theirs, mirror, _, revert = repo.pulls
    asked = [repo.add_comment(p.number, "Add a test.", age=QUIET) for p in repo.pulls]
    repo.add_comment(theirs.number, "stop")
    answering(world, 2, FIX_PRS=1)
    world.model.play(write("more.py", "MORE = 1\n"), done())
    tick(world)
    replies = [answered(each) for each in (fix, loop, theirs, mirror, revert)]
    assert replies == [[], [], [], [asked[3].id], [asked[5].id]]
    assert repaired(fix) == [asked[0].id]

    again = [repo.add_comment(each.number, "Is that all?") for each in (mirror, revert)]
    world.model.play(ANSWER, ANSWER)
    tick(world, "mirror-keeper deploy-doctor")
    assert [answered(each)[1:] for each in (mirror, revert)] == [[each.id] for each in again]

    add_to_description(world, mirror, "stop")
    calls = world.model.calls
    push(world, "Two.")
    tick(world, "mirror-keeper")
    assert world.model.calls == calls


def turn_mentions_off(world):
    world.repo.commit({".github/agents/config.yml": "agents: [deploy-doctor, mirror-keeper]\n"})


@pytest.mark.parametrize("memory", [{}, LOST])
def test_the_worker_replies_itself_where_mentions_is_off(world, pull, memory):
    repo = world.repo
    world.env |= memory
    turn_mentions_off(world)
    request = repo.add_comment(pull.number, "Add a docstring.", age=QUIET)
    question = repo.add_review_comment(pull, "Why two places?")
    command = repo.add_comment(pull.number, "@bot summarize")
    repo.add_comment(pull.number, "Why?", author="stranger")
    world.model.play({"answer": ANSWER["answer"] | {"command": "change"}})
    step(world, WORK_MAX_ATTEMPTS=1)
    assert (states(repo.issues[0])[-1], answered(pull)) == ("spent", [])
    world.model.play(ANSWER)
    for _ in range(4):
        step(world)
    step(world, **LOST)
    assert (answered(pull), world.model.calls) == (ids([request, question, command]), 3)
    first, second = (each.body for each in pull.comments if markers(each))
    assert "not working on this pull request" in first and "@bot" not in first
    assert "`mentions` is turned off" in second


def test_a_mentions_that_is_not_scheduled_is_not_waited_for(world, pull):
    old = world.repo.add_review(pull, "Rename it.", event="APPROVE", age=timedelta(minutes=31))
    new = world.repo.add_comment(pull.number, "Is it tested?")
    world.model.play(ANSWER)
    step(world)
    step(world)
    assert answered(pull) == [old.id]
    answering(world, 1)
    assert (answered(pull), world.model.calls) == (ids([old, new]), 3)


def test_a_reply_in_place_of_mentions_outlives_a_kill_and_then_costs_nothing(world):
    repo = world.repo
    reported(world)
    world.model.play(*rounding())
    tick(world)
    (fix,) = repo.pulls
    fix.draft, calls = True, world.model.calls
    question = repo.add_comment(fix.number, "Is a migration needed?")
    world.model.play(ANSWER)
    place = f"/{fix.number}/comments"
    killed_tick(world, "POST", place, "before", TICK_AGENTS="deploy-doctor", FIX_PRS=None)
    repo.add_comment(fix.number, "Thanks!")
    tick(world)
    mentions(world)
    assert (answered(fix), world.model.calls) == ([question.id], calls + 1)
    pass_days(world, 0.03)
    tick(world)
    world.hub.requests.clear()
    tick(world)
    assert [each.path for each in world.hub.requests if f"/{fix.number}" in each.path] == []


def test_a_new_round_carries_out_the_request_that_only_got_a_reply(world, pull):
    repo, issue = world.repo, world.repo.issues[0]
    request = repo.add_review(pull, "Use cents.", event="REQUEST_CHANGES", age=QUIET)
    step(world, WORK_MAX_ATTEMPTS=1)
    answering(world, 1)
    pass_days(world, 1)
    repo.label(issue, "agent-ready")
    repairing(world)
    mentions(world, **LOST)
    assert (repaired(issue), answered(pull)) == ([request.id], [request.id])


@pytest.mark.parametrize("first", ["mentions", "doctor"])
def test_a_stop_on_a_fix_gets_one_comment_and_ends_the_repairs(world, first):
    reported(world)
    world.model.play(*rounding())
    tick(world)
    (fix,) = world.repo.pulls
    world.repo.add_review_comment(fix, "stop")
    world.repo.add_run("ci", branch=fix.branch, event="pull_request", jobs=[failed_job()])
    if first == "doctor":
        step(world, "deploy-doctor", FIX_PRS=1)
    tick(world, "mentions deploy-doctor")
    assert len(markers(*fix.comments, *fix.review_comments)) == 1
    request = world.repo.add_comment(fix.number, "Add a test.", age=QUIET)
    world.model.play(ANSWER)
    tick(world, "mentions deploy-doctor")
    assert (request.id in answered(fix), repaired(fix)) == (True, [])


def edited_to_stop(world, pull):
    comment = world.repo.add_comment(pull.number, "Nice.", age=timedelta(days=2))
    world.repo.edit_comment(comment, "Nice. Wait, stop!")
    comment.updated_at += timedelta(seconds=1)


PLACES = {
    "comment": lambda world, pull: world.repo.add_comment(pull.number, "stop"),
    "approval": lambda world, pull: world.repo.add_review(pull, "Stop.", event="APPROVE"),
    "inline": lambda world, pull: world.repo.add_review_comment(pull, "Please stop"),
    "description": lambda world, pull: add_to_description(world, pull, "STOP"),
    "edit": edited_to_stop,
}


@pytest.mark.parametrize("place", PLACES)
def test_a_bare_stop_keeps_back_the_push(world, pull, place):
    head = pull.head
    world.repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    world.model.play({"call": lambda: PLACES[place](world, pull)})
    repairing(world)
    assert (pull.head, "told to stop" in said(world.repo.issues[0])) == (head, True)
    mentions(world)
    assert (len(answered(pull)), world.model.calls) == (1, 2)


@pytest.mark.parametrize("place", ["inline", "description"])
def test_a_bare_stop_ends_later_work(world, pull, place):
    PLACES[place](world, pull)
    step(world)
    assert states(world.repo.issues[0])[2:] == ["stopped"]


def test_a_bare_stop_counts_nowhere_else(world, pull):
    world.repo.add_comment(world.repo.issues[0].number, "stop")
    step(world)
    assert states(world.repo.issues[0])[2:] == []


def test_a_sentence_with_the_word_is_no_stop():
    stops = ["`stop`", "STOP!!", "This is wrong. Stop.", "Stop, I will do it", "stop\nWrong file."]
    others = ["Stop the timer first.", "Don't stop", "stop?", "> stop", "```\nstop\n```"]
    others += ["stop-words are missing", "stop, start and step are unused", "- start\n- stop"]
    assert [text for text in stops + others if is_bare_stop(text)] == stops
