"""What becomes of the model's findings: checked, posted inline, and followed from push to push."""

import pytest
from support.cases import BUG, BUGGY_APP, INVENTED, finding, open_pull, review
from support.reviews import FIX, threads, words

HEADER = "def mean(prices):"


def run(world, *turns, **env):
    world.model.play(*turns)
    result = world.agent("pr-reviewer", **env)
    assert result.code == 0, result
    return result


def test_a_clean_review_is_one_line_and_no_approval(world):
    pull = open_pull(world.repo)

    run(world, review())

    assert words(pull.comments[0]) == f"✅ **No problems found** at `{pull.head[:7]}`."
    assert pull.reviews == []


@pytest.mark.no_shortcuts
def test_findings_are_in_the_comment_and_inline_as_one_review(world):
    pull = open_pull(world.repo)
    minor = finding(HEADER, severity="low", problem="It has no test.")

    run(world, review(minor, finding("return sum(prices)/len(prices)", suggestion=FIX)))

    (comment,), (posted,), (bug, header) = pull.comments, pull.reviews, pull.review_comments
    assert comment.body.splitlines()[:2] == [
        f"🔴 **2 findings** at `{pull.head[:7]}`.",
        "**Next:** fix what is marked 🔴 before you merge.",
    ]
    assert f"```text\n{BUG}\n```" in comment.body
    assert f"/blob/{pull.head}/app.py#L6)" in comment.body
    assert comment.body.index("divides by zero") < comment.body.index("It has no test.")
    assert (posted.event, posted.commit_id) == ("COMMENT", pull.head)
    assert [(c.line, c.side) for c in (bug, header)] == [(6, "RIGHT"), (5, "RIGHT")]
    assert f"```suggestion\n{FIX}\n```" in bug.body
    assert "suggestion" not in header.body


def test_inline_review_can_be_turned_off(world):
    pull = open_pull(world.repo)

    run(world, review(finding(suggestion=FIX)), INLINE_REVIEW=0)

    assert FIX in pull.comments[0].body
    assert pull.reviews == []


def test_a_finding_that_fails_twice_is_dropped_and_counted_and_the_verified_stay(world):
    filler = "".join(f"setting_{number} = {number}\n" for number in range(110))
    world.repo.commit({"conf.py": filler})
    pull = open_pull(world.repo, {"app.py": BUGGY_APP, "conf.py": "import os\n" + filler})
    strays = [
        finding(INVENTED, problem="Stray: invented."),
        finding("setting_107 = 107", "conf.py", problem="Stray: outside the hunk."),
        finding(BUG, "conf.py", problem="Stray: another file's line."),
        finding("Sells things.", "README.md", problem="Stray: an unchanged file."),
        finding("prices", problem="Stray: proves nothing."),
    ]

    run(world, review(finding(), *strays), review(*strays, summary="Stray: the summary."))

    (comment,), (inline,) = pull.comments, pull.review_comments
    assert comment.body.startswith(f"🔴 **1 finding** at `{pull.head[:7]}`. Partly reviewed: 5 ")
    assert "Dropped 5 findings" in comment.body
    assert "Stray" not in comment.body
    assert INVENTED in world.model.prompts[1]
    assert (inline.line, world.model.calls) == (6, 2)


def test_a_review_is_not_called_clean_when_its_findings_were_dropped_or_never_came(world):
    dropped, refused = open_pull(world.repo), open_pull(world.repo, branch="second")
    invented = review(finding(INVENTED))

    run(world, invented, invented, {"text": "No.", "repeat": "forever"})

    assert dropped.comments[0].body.startswith("⚪ **Partly reviewed**")
    assert refused.comments[0].body.startswith("⚪ **Not reviewed**")
    assert dropped.reviews == refused.reviews == []


@pytest.mark.parametrize("file", ["app.py", "no/such/file.py"])
def test_the_file_of_a_dropped_finding_is_read_again_with_the_next_push(world, file):
    pull, invented = open_pull(world.repo), review(finding(INVENTED, file))
    run(world, invented, invented)
    world.repo.commit({"other.py": "SIZE = 1\n"}, pull.branch)
    run(world, review())
    assert BUG in world.model.prompts[-1]
    assert pull.comments[0].body.startswith("✅")

    world.repo.commit({"other.py": "SIZE = 2\n"}, pull.branch)
    run(world, review())
    assert BUG not in world.model.prompts[-1]


def test_a_corrected_quote_is_posted_and_nothing_is_counted_as_dropped(world):
    pull = open_pull(world.repo)

    run(world, review(finding(INVENTED)), review(finding()))

    assert "Adds the mean of the prices." in pull.comments[0].body
    assert "Dropped" not in pull.comments[0].body


def test_each_quote_is_anchored_on_the_lines_that_it_means(world):
    world.repo.commit({"job.py": "check_access(user)\nstart(job)\n"})
    lines = ["start(job)", "retry(job, 3) or fail()", "retry(job, 3)", "sleep(60)", "sleep(60)"]
    lines += ["x = 0", "first(step)", "second(step)"]
    pull = open_pull(world.repo, {"job.py": "\n".join(lines) + "\n"})
    findings = [
        finding("-check_access(user)", "job.py"),
        finding("retry(job, 3)", "repo/job.py"),
        finding("sleep(60)", "job.py", line=5),
        finding("x = 0", "b/job.py"),
        finding("+first(step)\n+second(step)", "job.py"),
    ]

    run(world, review(*findings))

    assert [(c.side, c.start_line, c.line) for c in pull.review_comments] == [
        ("LEFT", None, 1),
        ("RIGHT", None, 3),
        ("RIGHT", None, 5),
        ("RIGHT", None, 6),
        ("RIGHT", 7, 8),
    ]
    assert f"/blob/{pull.base_sha}/job.py#L1), removed line 1" in pull.comments[0].body


def test_a_suggestion_is_kept_byte_for_byte_unless_accepting_it_would_do_harm(world):
    world.repo.commit({"job.py": "removed_line()\n"})
    code = "whole_line()\nx = whole_part()\ny = only_part()\nsame_line()\nsecret_line()\n"
    pull = open_pull(world.repo, {"job.py": code})
    odd = '@property\ndef f(): "{{ x }} <T> ``` ```` fixes #1"'
    suggestions = {
        "whole_line()": odd,
        "whole_part()": "x = better()",
        "only_part()": "better()",
        "same_line()": "same_line()",
        "secret_line()": "login('[redacted]')",
        "removed_line()": "better()",
    }

    run(world, review(*(finding(q, "job.py", suggestion=s) for q, s in suggestions.items())))

    first, second = (c for c in pull.review_comments if "suggestion" in c.body)
    assert f"`````suggestion\n{odd}\n`````" in first.body
    assert "```suggestion\nx = better()\n```" in second.body
    assert len(pull.review_comments) == 6


def test_refused_inline_comments_move_into_the_review_and_are_not_tried_again(world):
    pull = open_pull(world.repo)
    world.hub.fault("POST", "/reviews", 422)

    run(world, review(finding()))
    world.repo.commit({"note.txt": "more\n"}, branch="mean")
    run(world, review(finding()))

    (posted,) = pull.reviews
    assert BUG in posted.body
    assert (pull.review_comments, len(pull.comments)) == ([], 1)


def test_later_pushes_edit_the_comment_repeat_nothing_and_say_what_is_gone(world):
    world.env["AGENTS_DB_URL"] = "none"
    pull = open_pull(world.repo)
    minor = finding(HEADER, severity="low", problem="It has no test.")
    run(world, review(finding()))

    world.repo.commit({"app.py": "import os\n\n\n" + BUGGY_APP}, branch="mean")
    run(world, review(finding(problem="In other words, it divides by zero."), minor))

    (comment,) = pull.comments
    assert [inline.line for inline in pull.review_comments] == [6, 8]
    assert "line 9" in comment.body
    assert "Fixed" not in comment.body

    world.repo.commit({"app.py": BUGGY_APP.replace(BUG, FIX)}, branch="mean")
    run(world, review())

    assert words(comment).splitlines() == [
        f"✅ **No problems found** at `{pull.head[:7]}`.",
        "",
        "### Fixed",
        "",
        "- `app.py`: In other words, it divides by zero.",
        "- `app.py`: It has no test.",
    ]
    assert (comment.edits, len(threads(pull))) == (2, 2)


def test_a_finding_is_gone_once_its_line_is_removed_and_not_while_its_file_goes_unread(world):
    path = "two  spaces.py"
    world.repo.commit({path: "old_danger()\n"})
    pull = open_pull(world.repo, {path: "old_danger()\nnew_caller()\n"})
    run(world, review(finding("old_danger()", path)))

    world.repo.commit({path: "new_caller()\n"}, branch="mean")
    run(world, MAX_CALLS_PER_TICK=0)

    assert "Fixed" not in pull.comments[0].body

    world.repo.commit({"note.txt": "more\n"}, branch="mean")
    run(world, review())

    assert "- `two  spaces.py`: An empty list" in pull.comments[0].body


def test_a_force_push_there_and_back_is_reviewed_each_time_in_full(world):
    pull = open_pull(world.repo)
    first = pull.head
    run(world, review(finding()))

    second = world.repo.commit({"other.py": "print('other')\n"}, branch="mean", start="main")
    run(world, review())

    (comment,) = pull.comments
    assert f"`{second[:7]}`" in comment.body
    assert "- `app.py`: An empty list" in comment.body

    world.repo.git("update-ref", "refs/heads/mean", first)
    world.repo.sync_pulls()
    run(world, review(finding(), finding(HEADER)))

    assert comment.body.startswith(f"🔴 **2 findings** at `{first[:7]}`.")
    assert [(each.line, bool(each.resolved_by)) for each in threads(pull)] == [
        (6, True),
        (5, False),
        (6, False),
    ]
