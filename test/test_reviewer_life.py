"""A finding is open until it is fixed, withdrawn or dismissed."""

from datetime import timedelta

import pytest
from support.cases import BUG, BUGGY_APP, INVENTED, finding, open_pull, review
from support.reviews import (
    FIX,
    first_line,
    fix,
    id_of,
    push,
    reviewed,
    threads,
    with_verdicts,
    words,
)
from support.ticks import sql

from lib.base.clock import now

TWINS = "def guest(u):\n    level = 'viewer'\n    return level\n" + "\n" * 9
TWINS += TWINS.replace("guest", "admin")
TWIN = "    level = 'viewer'"


@pytest.fixture
def pull(world):
    """It has one open finding."""
    pull = open_pull(world.repo)
    reviewed(world, review(finding()))
    return pull


def test_a_fixed_finding_is_marked_in_its_thread_which_is_resolved(world, pull):
    (thread,) = threads(pull)
    fix(world, pull)

    reviewed(world, with_verdicts(review(), fixed=thread))

    assert words(pull.comments[0]).splitlines() == [
        f"✅ **No problems found** at `{pull.head[:7]}`.",
        "",
        "### Fixed",
        "",
        "- `app.py`: An empty list divides by zero.",
    ]
    assert words(pull.review_comments[1]) == f"Fixed as of `{pull.head[:7]}`."
    assert thread.resolved_by == world.hub.bot


def test_a_fault_that_comes_back_after_its_fix_gets_a_new_thread(world, pull):
    fix(world, pull)
    reviewed(world, review())

    push(world, pull, {"app.py": BUGGY_APP})
    reviewed(world, review(finding()))

    assert first_line(pull).startswith("🔴 **1 finding**")
    assert [thread.resolved_by is None for thread in threads(pull)] == [False, True]


def test_the_model_says_of_each_finding_whether_it_is_fixed(world, pull):
    (thread,) = threads(pull)
    push(world, pull, {"app.py": BUGGY_APP.replace(BUG, "    return sum(prices) // len(prices)")})

    reviewed(world, with_verdicts(review(), open=thread))
    assert "as it was before a later push" in pull.comments[0].body
    assert (first_line(pull)[0], len(pull.review_comments)) == ("🔴", 1)

    push(world, pull, {"caller.py": "assert prices\n"})
    reviewed(world, with_verdicts(review(), fixed=thread))
    assert first_line(pull).startswith("✅")


def test_silence_does_not_close_a_finding_whose_code_is_as_it_was(world, pull):
    push(world, pull, {"other.py": "X = 1\n"})

    reviewed(world, review())

    assert first_line(pull) == f"🔴 **1 finding** at `{pull.head[:7]}`."


def test_a_finding_survives_new_words_a_moved_line_a_rename_and_a_quote_of_the_next_line(world):
    filler = "".join(f"setting_{number} = {number}\n" for number in range(20))
    pull = open_pull(world.repo, {"new.py": filler + BUGGY_APP})
    reviewed(world, review(finding(file="new.py")))

    push(world, pull, {"new.py": None, "moved.py": "import os\n" + filler + BUGGY_APP})
    reviewed(world, review(finding(file="moved.py", problem="Nothing guards the division.")))
    assert "moved.py#L27), line 27" in pull.comments[0].body

    push(world, pull, {"other.py": "X = 1\n"})
    reviewed(world, review(finding("def mean(prices):", "moved.py", problem="It can crash.")))

    assert first_line(pull) == f"🔴 **1 finding** at `{pull.head[:7]}`."
    assert "Fixed" not in pull.comments[0].body and len(pull.review_comments) == 1


def test_a_finding_follows_its_code_into_another_file(world, pull):
    before = world.repo.git("show", "main:app.py").rstrip() + "\n"
    push(world, pull, {"app.py": before, "stats.py": f"def mean(prices):\n{BUG}\n"})

    reviewed(world, review())

    assert "stats.py#L2), line 2" in pull.comments[0].body
    assert len(pull.review_comments) == 1


def test_a_reworded_line_keeps_its_thread_if_the_model_names_the_finding(world, pull):
    line = "    return sum(prices) // len(prices)"
    push(world, pull, {"app.py": BUGGY_APP.replace(BUG, line)})

    reviewed(world, review(finding(line, id=id_of(threads(pull)[0]), problem="Still so.")))

    assert line in pull.comments[0].body and len(pull.review_comments) == 1


def test_two_faults_on_lines_that_read_alike_stay_two(world):
    pull = open_pull(world.repo, {"f.py": TWINS})
    guest, admin = (finding(TWIN, "f.py", line=n, problem=f"Wrong on {n}.") for n in (2, 14))
    reviewed(world, review(guest, admin))
    assert [thread.line for thread in threads(pull)] == [2, 14]

    push(world, pull, {"f.py": "import os\n" + TWINS.replace("viewer", "none", 1)})
    reviewed(world, review())

    assert first_line(pull).startswith("🔴 **1 finding**")
    assert "line 15\n\nWrong on 14." in pull.comments[0].body
    assert [bool(thread.resolved_by) for thread in threads(pull)] == [True, False]


@pytest.mark.parametrize("hint", [{}, {"line": 9}], ids=["no line", "a wrong line"])
def test_an_ambiguous_place_is_asked_about_and_never_guessed(world, hint):
    pull = open_pull(world.repo, {"f.py": TWINS})
    claim = finding(TWIN, "f.py", suggestion="    level = 'admin'")

    reviewed(world, review(claim | hint), review(claim | {"line": 14}))

    assert "the quote occurs at the lines 2, 14" in world.model.prompts[1]
    assert [thread.line for thread in threads(pull)] == [14]


def test_evidence_from_a_second_file_is_verified_and_posted_as_that_files_text(world):
    world.repo.commit({"page.py": "import app\nshow(app.mean([]))\n"})
    pull = open_pull(world.repo)

    def citing(file, quote):
        return finding(f"    6 +{BUG}", evidence=[{"file": file, "quote": quote}])

    wrong = review(citing("repo/page.py", INVENTED), citing("commits.txt", "Add the mean price"))
    reviewed(world, wrong, review(citing("repo/page.py", "show( app.mean([]) )")))

    assert "in its evidence, the quote is not in that file" in world.model.prompts[1]
    assert "its evidence must come from a file in repo/" in world.model.prompts[1]
    for post in (pull.comments[0], *pull.review_comments):
        assert "page.py#L2), line 2:\n\n```text\nshow(app.mean([]))\n```" in post.body
        assert INVENTED not in post.body


def dismiss(world, thread, how, by):
    if how == "thumb":
        world.repo.react(thread, author=by)
    else:
        world.repo.resolve_thread(thread, by=by)


@pytest.mark.parametrize("how", ["thumb", "resolve"])
def test_a_trusted_person_dismisses_a_finding_within_the_hour_and_for_good(world, pull, how):
    (thread,) = threads(pull)
    dismiss(world, thread, how, by="maintainer")
    requests = len(world.hub.requests)
    reviewed(world, command="tick", TICK_AGENTS="pr-reviewer")
    assert not [each for each in world.hub.requests[requests:] if "/pulls/1" in each.path]

    memory = world.env["AGENTS_DB_URL"]
    ((version,),) = sql(memory, "SELECT version FROM subjects WHERE subject = 'pull/1'")
    earlier = f"{version.rpartition(' ')[0]} {(now() - timedelta(minutes=50)).isoformat()}"
    sql(memory, f"UPDATE subjects SET version = '{earlier}' WHERE subject = 'pull/1'")
    assert reviewed(world, command="tick", TICK_AGENTS="pr-reviewer", MAX_CALLS_PER_TICK=0) == 0

    assert words(pull.comments[0]).splitlines() == [
        f"✅ **No problems found** at `{pull.head[:7]}`.",
        "",
        "Not shown: 1 dismissed finding.",
    ]
    push(world, pull, {"app.py": "import os\n" + BUGGY_APP})
    reviewed(world, review(finding(problem="In other words.", suggestion=FIX)))
    assert first_line(pull).startswith("✅") and pull.review_comments == [thread]


@pytest.mark.parametrize("how", ["thumb", "resolve"])
def test_a_stranger_dismisses_nothing(world, pull, how):
    dismiss(world, threads(pull)[0], how, by="stranger")

    reviewed(world)

    assert (first_line(pull)[0], pull.comments[0].edits) == ("🔴", 0)


def test_a_review_on_request_can_withdraw_a_finding(world, pull):
    (thread,) = threads(pull)
    world.repo.add_comment(pull.number, f"@{world.hub.slug} review")

    reviewed(world, with_verdicts(review(), fixed=thread), command="mentions")

    assert "Not shown: 1 withdrawn finding." in pull.comments[0].body
    assert words(pull.review_comments[1]).startswith("Withdrawn")
