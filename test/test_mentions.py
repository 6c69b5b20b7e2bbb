"""What a mention gets for a reply."""

import pytest
from support.cases import BUG, ERROR, INVENTED, diagnosis, failed_deploy, finding, open_pull, review
from support.ticks import as_token


def answer(quote="return sum(prices)", file="repo/app.py"):
    return {"answer": {"answer": "It adds them up.", "evidence": [{"file": file, "quote": quote}]}}


def mentions(world, *args, code=0, **env):
    result = world.agent("mentions", *args, **{"MENTION_NAME": "bot"} | env)
    assert result.code == code, result
    return result


def replies(comments):
    return [comment.body for comment in comments if "tick-agents:v1" in comment.body]


def dossier(world):
    (folder,) = (world.folder / "kept").iterdir()
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.no_shortcuts
def test_one_verified_reply_whatever_is_edited_or_forgotten(world):
    repo, seen = world.repo, []
    issue = repo.add_issue()
    repo.add_comment(1, "@bot a stranger's words", author="stranger")
    repo.add_comment(1, "@bot quota reached", author="other[bot]")
    repo.add_comment(1, "> @bot quoted")
    asked = repo.add_comment(1, "@BOT what does total do?")
    world.model.play({"call": lambda: seen.extend(r.content for r in asked.reactions)}, answer())
    mentions(world, KEEP_DOSSIER=world.folder / "kept")
    repo.edit_comment(asked, "@bot what does total() do?")
    mentions(world)
    mentions(world, AGENTS_DB_URL="none")

    (reply,) = replies(issue.comments)
    assert "It adds them up." in reply and "app.py#L2" in reply
    assert (seen, world.model.calls) == (["eyes"], 1)
    assert [comment for comment in issue.comments if comment.reactions] == [asked]
    everything = "".join(dossier(world).values())
    assert "stranger's words" not in everything and "quota" not in everything


def test_a_plan_that_cannot_be_verified_becomes_a_short_reply(world):
    issue = world.repo.add_issue()
    world.repo.add_comment(1, "@bot plan")
    world.model.play(answer(INVENTED), answer(INVENTED))
    mentions(world)

    (reply,) = replies(issue.comments)
    assert "no answer that I could verify" in reply
    assert INVENTED not in reply and "adds them" not in reply
    assert "Open questions:" in world.model.prompts[0]


def test_an_inline_question_has_the_diff_the_reviews_and_the_failed_runs(world):
    repo = world.repo
    pull = open_pull(repo)
    on_head = {"sha": pull.head, "branch": "mean", "event": "pull_request"}
    failed_deploy(repo, "Error: an earlier run, since replaced", **on_head)
    failed_deploy(repo, **on_head)
    repo.add_review(pull, event="APPROVE")
    root = repo.add_review_comment(pull, "This looks odd.", line=6)
    repo.add_review_comment(pull, "@bot why is this red?", reply_to=root)
    turn = answer(ERROR, "logs/1.log")
    turn["answer"]["evidence"] += [
        {"file": "thread.md", "quote": "Review by maintainer: APPROVED"},
        {"file": "changes.diff", "quote": BUG},
    ]
    world.model.play(turn)
    mentions(world, KEEP_DOSSIER=world.folder / "kept")
    mentions(world, AGENTS_DB_URL="none")

    (reply,) = replies(pull.review_comments)
    assert ERROR in reply and "APPROVED" in reply
    assert (pull.review_comments[-1].in_reply_to_id, pull.comments) == (root.id, [])
    files = dossier(world)
    assert ERROR in files["excerpts/1.txt"] and "logs/2.log" not in files
    beside = [name for name in files if name.startswith("thread/") and name in files["request.md"]]
    assert len(beside) == 2


def test_a_merged_pull_request_keeps_its_diff(world):
    pull = open_pull(world.repo)
    world.repo.merge(pull)
    world.repo.add_comment(1, "@bot what changed?")
    world.model.play(answer())
    mentions(world, KEEP_DOSSIER=world.folder / "kept")

    assert BUG in dossier(world)["changes.diff"]
    assert '"merged"' in dossier(world)["pull-request.json"]


def test_review_edits_the_one_review_comment(world):
    pull = open_pull(world.repo)
    world.model.play(review(), review(finding()))
    assert world.agent("pr-reviewer").code == 0
    world.repo.add_comment(1, "Fixed it all now. @bot review")
    mentions(world)
    mentions(world, AGENTS_DB_URL="none")

    report, reply = replies(pull.comments)
    assert "divides by zero" in report and pull.head[:7] in reply
    assert (len(pull.review_comments), world.model.calls) == (1, 2)


def test_commands_that_need_no_model_and_their_dry_run(world):
    issue = world.repo.add_issue()
    for command in ("help", "review", "remember", "remember Prices are in cents."):
        world.repo.add_comment(1, f"@bot {command}")
    assert "Prices are in cents." in mentions(world, "--dry-run").out
    assert "no memory" in mentions(world, "--dry-run", AGENTS_DB_URL="none").out
    assert not replies(issue.comments)
    mentions(world)

    expected = ("this list", "open pull request", "Nothing was kept", "Remembered")
    assert all(a in b for a, b in zip(expected, replies(issue.comments), strict=True))
    assert "Prices are in cents." in world.agent("lessons", "list").out
    assert world.model.calls == 0


def test_a_persons_token_needs_a_name_and_keeps_their_draft_review_private(world):
    world.env |= as_token(world.hub.user_token("maintainer"))
    pull = open_pull(world.repo)
    world.repo.add_review(pull, "Not yet submitted.", event=None)
    world.repo.add_comment(1, "@bot ready?")
    off = mentions(world, MENTION_NAME=None)
    world.model.play(answer())
    mentions(world, KEEP_DOSSIER=world.folder / "kept")
    mentions(world, AGENTS_DB_URL="none")

    assert "MENTION_NAME" in off.out + off.err
    assert len(replies(pull.comments)) == 1
    assert "Not yet submitted" not in dossier(world)["thread.md"]


def test_a_token_that_cannot_see_runs_answers_and_says_so(world):
    granted = {"metadata": "read", "contents": "read", "issues": "write", "pull_requests": "write"}
    pull = open_pull(world.repo)
    world.repo.add_comment(1, "@bot ready?")
    world.model.play(answer())
    mentions(world, **as_token(world.hub.actions_token(world.repo, granted)))

    assert "The runs went unread" in replies(pull.comments)[0]


def test_the_apps_own_name_on_a_failed_deploy_has_our_report_and_the_log(world):
    failed_deploy(world.repo)
    world.model.play(diagnosis(), answer(ERROR, "logs/1.log"))
    assert world.agent("deploy-doctor").code == 0
    (issue,) = world.repo.issues
    world.repo.add_comment(1, f"@{issue.author.removesuffix('[bot]')} why?")
    mentions(world, MENTION_NAME=None, KEEP_DOSSIER=world.folder / "kept")

    assert ERROR in replies(issue.comments)[0]
    assert "(ours)" in dossier(world)["thread.md"]


def test_a_bot_is_not_answered_even_if_it_is_named_as_trusted(world):
    issue = world.repo.add_issue()
    world.repo.add_comment(1, "@bot what does total do?", author="other[bot]")
    world.model.play(answer())
    mentions(world, TRUSTED_USERS="other[bot]")

    assert (replies(issue.comments), world.model.calls) == ([], 0)
