"""✅ is only for a change whose every changed line has reached the model."""

import pytest
from support.cases import finding, open_pull, review
from support.reviews import first_line, push, reviewed, threads, update_branch, words
from support.scripted_endpoint import use_endpoint
from support.ticks import killed_tick

ALWAYS = review() | {"repeat": "forever"}
CONFLICT = "<<<<<<< HEAD\nX = 1\n"
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"


def lines(name, count=30):
    return "".join(f"{name}_{number:04} = 'a value'\n" for number in range(count))


def three_parts(world):
    files = {"a/fixtures/x.json": lines("data"), "b/test_pay.py": lines("test")}
    world.env["MAX_DIFF_BYTES"] = "900"
    return open_pull(world.repo, files | {"services/charge.py": lines("code")})


def sent_in(world):
    kinds = ("code", "test", "data")
    return [[k for k in kinds if f"+{k}_0000" in prompt] for prompt in world.model.prompts]


def test_a_diff_over_the_budget_is_read_in_parts_code_then_tests_then_data(world):
    pull = three_parts(world)
    in_a_test = finding("test_0003 = 'a value'", "b/test_pay.py")

    reviewed(world, review(), review(in_a_test), review())

    assert sent_in(world) == [["code"], ["test"], ["data"]]
    assert first_line(pull) == f"🔴 **1 finding** at `{pull.head[:7]}`."
    assert '"count":1' in pull.comments[0].body
    assert (reviewed(world), len(pull.comments)) == (0, 1)


@pytest.mark.parametrize("memory_url", ["sqlite", "none"], indirect=True)
def test_a_review_in_parts_goes_on_where_a_cap_or_a_kill_stopped_it(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    pull = three_parts(world)

    reviewed(world, ALWAYS, MAX_CALLS_PER_TICK=1)
    assert first_line(pull).startswith("⚪ **Partly reviewed**")
    assert "MAX_CALLS_PER_TICK" in first_line(pull)
    killed_tick(world, "PATCH", "/issues/comments/", "after", command="pr-reviewer")
    reviewed(world)

    assert sent_in(world) == [["code"], ["test"], ["data"]]
    assert first_line(pull).startswith("✅")


def test_a_review_that_is_asked_for_reads_all_its_parts_before_it_replies(world):
    pull = three_parts(world)
    pull.draft = True
    world.repo.add_comment(pull.number, f"@{world.hub.slug} review")

    reviewed(world, ALWAYS, command="tick")

    _, summary, reply = pull.comments
    assert summary.body.startswith("✅") and pull.head[:7] in reply.body
    assert sent_in(world) == [["code"], ["test"], ["data"]]


def test_four_calls_are_the_most_and_what_they_leave_is_named_until_a_push_reads_on(world):
    world.env["MAX_DIFF_BYTES"] = "900"
    pull = open_pull(world.repo, {"big.py": lines("code", 170)})
    invented = review(finding("not in the diff at all", "big.py"))

    assert reviewed(world, invented, review(), review(), review()) == 4

    at = f"at `{pull.head[:7]}`"
    why = "`big.py` is unread (over the limit of one review)."
    assert first_line(pull) == f"⚪ **Partly reviewed** {at}: {why}"
    update_branch(world, pull, {"other.py": "X = 1\n"})
    assert reviewed(world) == 0 and first_line(pull).endswith(why)

    push(world, pull, {"note.py": "NOTE = 1\n"})
    assert reviewed(world, ALWAYS) == 2  # what was left, and the part whose finding was dropped
    sent = "".join(world.model.prompts)
    names = [f"+code_{number:04} " for number in range(170)]
    assert [*map(sent.count, names)] == [1 + (name in world.model.prompts[0]) for name in names]
    assert first_line(pull).startswith("✅")


def test_an_endpoint_with_a_small_context_gets_every_line_or_there_is_no_green(world):
    endpoint = use_endpoint(world)
    pull = open_pull(world.repo, {"big.py": lines("code", 990).replace("a value", "a value " * 8)})
    endpoint.play(*[review()] * 4)

    assert world.agent("pr-reviewer").code == 0

    sent = str(endpoint.requests)
    assert all(f"code_{number:04}" in sent for number in range(990))
    assert first_line(pull).startswith("✅") and len(endpoint.requests) > 1


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"model.py": LFS}, "`model.py` is unread (stored outside the repository)"),
        ({"run.sh": b"rm -rf /\0\n"}, "`run.sh` is unread (binary or too large)"),
        (
            {"long.py": f"x = '{'x' * 2000}'\n"},
            "`long.py` is unread (over the limit of one review)",
        ),
    ],
)
def test_what_no_model_can_be_shown_prevents_green(world, files, why):
    pull = open_pull(world.repo, files | {"a.py": "A = 1\n", "logo.png": b"\x89PNG\0\0"})

    assert reviewed(world, review(), MAX_DIFF_BYTES=900) == 1

    assert first_line(pull) == f"⚪ **Partly reviewed** at `{pull.head[:7]}`: {why}."


@pytest.mark.parametrize(
    ("env", "why"),
    [
        ({"MAX_CALLS_PER_TICK": 0}, "the cap MAX_CALLS_PER_TICK (0) is reached"),
        ({"REVIEW_ON": "open"}, "only the first push of a pull request is reviewed here"),
        ({"REVIEW_ON": "request"}, "reviews here are made only on request"),
        ({"draft": True}, "this is a draft"),
    ],
)
def test_an_unread_push_takes_the_green_away_and_gets_our_own_checks_once(world, env, why):
    pull = open_pull(world.repo)
    reviewed(world, review())
    read, pull.draft = pull.head[:7], env.pop("draft", False)

    push(world, pull, {"b.py": "B = 1\n"})
    reviewed(world, **env)

    unread = f"what changed since `{read}` is unread, because {why}."
    assert first_line(pull) == f"⚪ **Out of date** at `{pull.head[:7]}`: {unread}"

    push(world, pull, {"b.py": CONFLICT})
    reviewed(world, **env)
    requests = len(world.hub.requests)
    reviewed(world, **env, AGENTS_DB_URL="none")

    assert first_line(pull) == f"🔴 **1 alert** at `{pull.head[:7]}`. Out of date: {unread}"
    assert (pull.comments[0].edits, world.model.calls) == (2, 1)
    assert not [each for each in world.hub.requests[requests:] if ".git/" in each.path]


def test_a_model_that_is_down_takes_the_green_away_and_the_review_follows(world):
    pull = open_pull(world.repo)
    reviewed(world, review())
    push(world, pull, {"b.py": "B = 1\n"})

    assert world.agent("pr-reviewer", CLAUDE_BIN="no-such-program").code == 2
    assert first_line(pull).endswith("because the model could not be asked.")

    reviewed(world, review())
    assert first_line(pull).startswith("✅")


def test_stop_pauses_the_reviews_of_one_pull_request_until_review(world):
    pull = open_pull(world.repo)
    reviewed(world, review())
    world.repo.add_comment(pull.number, f"@{world.hub.slug} stop")
    push(world, pull, {"b.py": "B = 1\n"})

    assert reviewed(world, command="tick") == 0
    assert first_line(pull).endswith("because a maintainer has paused reviews here.")

    world.repo.add_comment(pull.number, f"@{world.hub.slug} review")
    assert reviewed(world, ALWAYS, command="tick") == 1
    push(world, pull, {"b.py": "B = 2\n"})
    assert (reviewed(world, command="tick"), first_line(pull)[0]) == (1, "✅")


def test_a_tick_updates_twenty_comments_and_those_that_show_green_first(world):
    waiting = [open_pull(world.repo, branch=f"branch{number}") for number in range(21)]
    green = open_pull(world.repo)
    world.model.play(review())
    assert world.agent("pr-reviewer", "--pr", green.number).code == 0
    push(world, green, {"b.py": "B = 1\n"})

    reviewed(world, MAX_CALLS_PER_TICK=0)

    assert first_line(green).startswith("⚪ **Out of date**")
    assert sum(len(pull.comments) for pull in waiting) == 19
    reviewed(world, MAX_CALLS_PER_TICK=0)
    assert all(first_line(pull).startswith("⚪ **Waiting**") for pull in waiting)


@pytest.mark.parametrize("own", ["✅ All is well.", "Looks good."])
def test_no_template_can_call_an_unread_change_green(world, own):
    (world.cwd / "pr-reviewer.report.md").write_text(own)
    world.env["PROMPTS_DIR"] = str(world.cwd)
    pull = open_pull(world.repo)
    reviewed(world, review())
    assert words(pull.comments[0]) == own

    push(world, pull, {"b.py": "B = 1\n"})
    reviewed(world, MAX_CALLS_PER_TICK=0)

    assert first_line(pull).startswith("⚪ **Out of date**")
    assert "✅" not in pull.comments[0].body and not threads(pull)
