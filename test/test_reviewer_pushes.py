"""The reviewer follows a pull request's change, and not its head."""

import pytest
from support.cases import BUG, BUGGY_APP, finding, open_pull, review
from support.reviews import first_line, push, reviewed, threads, update_branch, words

LINES = "".join(f"value_{number} = {number}\n" for number in range(1, 41))
CONFLICT = "<<<<<<< HEAD\nX = 1\n"


def green(pull):
    return f"✅ **No problems found** at `{pull.head[:7]}`."


def edited(text, *numbers):
    for number in numbers:
        text = text.replace(f"value_{number} = {number}\n", f"value_{number} = changed({number})\n")
    return text


@pytest.mark.parametrize("memory_url", ["sqlite", "none"], indirect=True)
def test_merges_of_the_base_cost_no_call_and_none_of_the_days_reviews(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    world.repo.commit({"conf.py": LINES})
    pull = open_pull(world.repo, {"conf.py": edited(LINES, 20)})
    reviewed(world, review(finding("value_20 = changed(20)", "conf.py")))

    # The first of them changes a line that the diff shows as context.
    for number in range(1, 6):
        update_branch(world, pull, {"conf.py": "import os\n" * number + edited(LINES, 18)})
        assert reviewed(world) == 0

    assert first_line(pull) == f"🔴 **1 finding** at `{pull.head[:7]}`."
    assert f"/blob/{pull.head}/conf.py#L25), line 25" in pull.comments[0].body
    assert len(pull.review_comments) == 1
    push(world, pull, {"more.py": "MORE = 1\n"})
    assert reviewed(world, review()) == 1


@pytest.mark.parametrize("is_pruned", [False, True], ids=["kept", "pruned"])
def test_a_rebase_that_leaves_the_change_as_it_was_costs_no_call(world, is_pruned):
    pull, repo = open_pull(world.repo), world.repo
    reviewed(world, review())
    repo.commit({"other.py": "X = 1\n"})

    repo.commit({"app.py": BUGGY_APP}, branch="mean", start="main")
    if is_pruned:
        repo.git("gc", "--quiet", "--prune=now")

    assert (reviewed(world, MAX_CALLS_PER_TICK=0), first_line(pull)) == (0, green(pull))


def test_a_force_push_whose_earlier_head_is_gone_is_read_in_full(world):
    pull, repo = open_pull(world.repo), world.repo
    reviewed(world, review(finding()))

    repo.commit({"app.py": f"import os\n{BUGGY_APP}"}, branch="mean", start="main")
    repo.git("gc", "--quiet", "--prune=now")
    reviewed(world, review(finding()))

    assert f"+{BUG}" in world.model.prompts[1]
    assert ("line 7" in pull.comments[0].body, len(threads(pull))) == (True, 1)


def test_the_same_lines_in_another_place_are_another_change(world):
    same = "def {}(user):\n    a()\n    b()\n    c()\n{}    d()\n    e()\n    f()\n"
    guest, admin = (same.replace("{}", name, 1) for name in ("guest", "admin"))
    grant = "    grant_all(user)\n"
    world.repo.commit({"roles.py": guest.format("") + admin.format("")})
    pull = open_pull(world.repo, {"roles.py": guest.format("") + admin.format(grant)})
    reviewed(world, review())

    push(world, pull, {"roles.py": guest.format(grant) + admin.format("")})

    assert reviewed(world, review()) == 1


def test_a_merge_that_also_edits_the_change_is_reviewed_without_the_lines_of_the_base(world):
    world.repo.commit({"conf.py": LINES})
    pull = open_pull(world.repo, {"conf.py": edited(LINES, 20)})
    reviewed(world, review())

    update_branch(world, pull, {"conf.py": edited(LINES, 2)})
    push(world, pull, {"conf.py": edited(LINES, 2, 20, 38)})
    reviewed(world, review())

    sent = world.model.prompts[1]
    assert "   38 +value_38 = changed(38)" in sent
    assert "changed(2)" not in sent and "changed(20)" not in sent
    assert first_line(pull) == green(pull)


def test_new_commits_on_the_base_cost_nothing_and_another_base_branch_is_reviewed(world):
    repo = world.repo
    repo.commit({"lower.py": CONFLICT}, branch="lower")
    repo.commit({"upper.py": "Y = 2\n"}, branch="upper", start="lower")
    pull = repo.add_pull("upper", base="lower")
    reviewed(world, review())
    writes = len(world.hub.writes())

    repo.commit({"later.py": "Z = 3\n"}, branch="lower")
    assert (reviewed(world), len(world.hub.writes())) == (0, writes)

    pull.base, pull.base_sha = "main", repo.tip()
    assert reviewed(world, review()) == 1
    assert first_line(pull).startswith("🔴 **1 alert**")
    assert "+X = 1" in world.model.prompts[1] and "+Y = 2" in world.model.prompts[1]


def test_after_a_push_new_faults_are_looked_for_only_in_what_changed(world):
    pull = open_pull(world.repo, {"conf.py": LINES})
    reviewed(world, review())
    push(world, pull, {"conf.py": edited(LINES, 30)})
    old, new = finding("value_3 = 3", "conf.py"), finding("value_30 = changed(30)", "conf.py")

    reviewed(world, review(old, new), review(new))

    first, second = world.model.prompts[1:]
    assert "   30 -value_30 = 30\n   30 +value_30 = changed(30)" in first
    assert "value_3 = 3\n" not in first
    assert "those lines were reviewed before" in second
    assert [thread.line for thread in threads(pull)] == [30]


def test_a_push_that_only_takes_lines_out_is_shown_to_the_model(world):
    pull = open_pull(world.repo, {"app.py": BUGGY_APP, "guard.py": "def guard(): ...\n"})
    reviewed(world, review())

    push(world, pull, {"guard.py": None})
    reviewed(world, review(finding(problem="Its guard is gone.")))

    assert "-def guard(): ..." in world.model.prompts[1]
    assert "Its guard is gone." in words(pull.comments[0])


def test_a_push_to_a_lock_file_alone_costs_no_call(world):
    pull = open_pull(world.repo)
    reviewed(world, review())

    push(world, pull, {"web/yarn.lock": "# yarn lockfile v1\n"})

    assert (reviewed(world), first_line(pull)) == (0, green(pull))
    assert "`web/yarn.lock`" in pull.comments[0].body


def test_pushes_that_waited_are_all_shown_to_the_model_later(world):
    pull = open_pull(world.repo, {"conf.py": LINES})
    reviewed(world, review())
    for numbers in ([5], [5, 35]):
        push(world, pull, {"conf.py": edited(LINES, *numbers)})
        reviewed(world, MAX_CALLS_PER_TICK=0)

    reviewed(world, review())

    sent = world.model.prompts[1]
    assert "changed(5)" in sent and "changed(35)" in sent and "value_20" not in sent
    assert first_line(pull) == green(pull)
