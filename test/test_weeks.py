"""A sample of bench/weeks.py, the stories of the faults that it found, and proof that each of its
rules can fail."""

import re

import pytest
from support import ROOT
from support.benches import in_bench

STORIES = sorted((ROOT / "test/stories").glob("*.txt"))
OPEN_PULL = "open-pull line main\ntick wait=120\n"
DAMAGE = {  # for each rule, a mechanism to take away and a story that then breaks the rule
    "once": (
        "lib.publishing.posting.look_for = lambda *_: None",
        "open-issue stranger\ntick wait=120 at=after-write:2 then=kill",
    ),
    "quotes": (
        "Dossier._cite = lambda *given, cite=Dossier._cite: replace(cite(*given), line=2)",
        "open-issue question\npush-to-main line\npush-to-main line",
    ),
    "green": (
        "PullReview._fork_moved = False",
        f"push-to-main line\n{OPEN_PULL}rewrite-main",
    ),
    "review": ("PullReview.is_current = True; PullReview.needs_model = False", OPEN_PULL),
    "outage": ("History.recovery = lambda *_: None", "deploy fails\ntick wait=120\ndeploy passes"),
    "answer": ("Threads.reviews = lambda *_: []", f"{OPEN_PULL}mention 1 question review"),
    "stop": (
        "lib.repo.stops._given = lambda *_: iter(())",
        "open-issue agent-ready\ntick wait=120 at=call:2 then='mention 1 stop comment'",
    ),
    "removed": (
        "lib.pulls.following.is_base_rewritten = lambda *_, **__: False",
        "push-to-main line\nopen-issue agent-ready\ntick wait=120\nrewrite-main",
    ),
    "caps": (
        "Budget._over_a_cap = lambda *_: None",
        "open-issue question\nopen-pull line main\nopen-pull line main",
    ),
    "idle": (
        "ReviewedHead.is_current = False; Budget.obstacle = lambda *_: Wait(str(time.time()))",
        OPEN_PULL,
    ),
}
IMPORTS = """
import time, lib.publishing.posting, lib.pulls.following, lib.repo.stops
from dataclasses import replace
from agents.pr_reviewer.pull_review import PullReview
from lib.base.errors import Wait
from lib.ci.outages import History
from lib.evidence.dossier import Dossier
from lib.github.threads import Threads
from lib.model.budget import Budget
from lib.pulls.heads import ReviewedHead
"""


def python(script, *args):
    return in_bench(script, *args, timeout=900)


def weeks(*args, damage=""):
    return python(f"import weeks\n{damage}\nraise SystemExit(weeks.main())", "--jobs=1", *args)


def test_a_seeded_sample_holds(postgres_programs):
    done = weeks("--seeds=3..5", "--no-shrink")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 of 3 weeks hold" in done.stdout
    assert int(re.search(r"(\d+) steps", done.stdout)[1]) > 30


@pytest.mark.parametrize("story", STORIES, ids=lambda file: file.stem)
def test_a_story_that_once_failed_holds(postgres_programs, story):
    done = weeks("--story", story)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 of 1 weeks hold" in done.stdout


def story_for(rule, folder):
    memory = "none" if rule == "idle" else "sqlite"
    (folder / rule).write_text(f"start memory={memory} tick_cap=2\n{DAMAGE[rule][1]}")
    return folder / rule


@pytest.mark.parametrize("rule", DAMAGE)
def test_each_rule_fails_once_a_mechanism_is_taken_away(postgres_programs, tmp_path, rule):
    done = weeks("--story", story_for(rule, tmp_path), damage=IMPORTS + DAMAGE[rule][0])
    assert done.returncode == 1, done.stdout + done.stderr
    assert f"BROKEN {rule}: " in done.stdout


def test_those_stories_hold_with_every_mechanism_in_place(postgres_programs, tmp_path):
    done = weeks("--story", *(story_for(rule, tmp_path) for rule in DAMAGE))
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_story_that_fails_is_trimmed_to_the_lines_that_matter(postgres_programs, tmp_path):
    lines = ["start memory=sqlite", "open-issue stranger", "open-pull line main"]
    (file := tmp_path / "story").write_text("\n".join([*lines, "mention 2 question review"]))
    done = weeks("--story", file, "--trim", damage=IMPORTS + DAMAGE["answer"][0])
    printed = re.findall(r"^    (.*)", done.stdout, re.MULTILINE)
    assert printed == [lines[0], lines[2], "mention 1 question review"], done.stdout + done.stderr


def test_the_judge_uses_none_of_the_agents_code():
    done = python(
        "import sys; sys.path[:0] = ['..']; import week.judge; "
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(done.stdout.split())
    assert "week" in loaded, done.stderr
    assert not loaded & {"agents", "cli", "lib", "prompts"}


@pytest.mark.parametrize(
    ("story", "said"),
    [
        ("start memory=sqlite\npush 7 line", "line 2, `push 7 line`: it cannot be done"),
        ("start memory=sqlite\n\nshove 1", "line 3, `shove 1`: there is no such step"),
        ("start memory=sqlite\ntick speed=3", "line 2, `tick speed=3`: "),
        ("tick", "line 1, `tick`: a story begins with"),
    ],
)
def test_a_story_that_cannot_be_played_fails_in_one_line(postgres_programs, tmp_path, story, said):
    (file := tmp_path / "story").write_text(story)
    done = weeks("--story", file)
    assert (done.returncode, done.stderr) == (1, "")
    assert said in done.stdout
