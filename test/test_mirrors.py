"""mirror-keeper."""

import pytest
from support.cases import done, open_pull, write
from support.ticks import killed_tick
from test_fixes import LOST, OUTAGE, tick

from lib.base.errors import NeedsPerson
from lib.config.rules import Rules
from lib.editing.mirrors import Mirrors

NAME, MIRROR = "mirror-keeper", "README.pt-BR.md"


def lagging(world, branch="docs", files=None, **changes):
    if not world.repo.pulls:
        world.repo.commit({MIRROR: "# Loja\n"})
    return open_pull(world.repo, files or {"README.md": "# Shop\n\nOne.\n"}, branch, **changes)


def translate(world, text="Um."):
    world.model.play(write(MIRROR, f"# Loja\n\n{text}\n"), done())


def push(world, text):
    world.repo.commit({"README.md": f"# Shop\n\n{text}\n"}, branch="docs")


@pytest.mark.no_shortcuts
def test_one_pull_request_follows_the_pushes(world):
    repo, pull = world.repo, lagging(world)
    translate(world)
    tick(world, NAME)
    _, mirror = repo.pulls
    assert (mirror.branch, mirror.base) == ("agents/mirror-1", "docs")
    first = mirror.head
    repo.commit({"app.py": "pass\n"}, branch="docs")
    tick(world, NAME, **LOST)
    assert world.model.calls == 1

    push(world, "Two.")
    translate(world, "Dois.")
    tick(world, NAME, **LOST)
    assert repo.git("diff", "--name-only", f"{pull.head}...{mirror.head}") == MIRROR
    assert repo.git("rev-parse", f"{mirror.head}^") == first
    assert "Dois." in repo.git("show", f"{mirror.head}:{MIRROR}")

    repo.commit({MIRROR: "# Loja\n\nÀ mão.\n"}, branch="docs")
    tick(world, NAME)
    (note,) = pull.comments
    assert "can be closed" in note.body
    assert (len(repo.pulls), world.model.calls) == (2, 2)


def test_pull_requests_that_get_no_mirror(world):
    repo = world.repo
    many = {f"d/{n}.md": "a\n" for n in range(21)} | {".github/A.md": "a\n"}
    repo.commit(many | {path.replace(".md", ".pt-BR.md"): "a\n" for path in many})
    lagging(world, "fork", fork=True)
    lagging(world, "stranger", author="stranger")
    lagging(world, "bot", author="other[bot]")
    lagging(world, "draft", draft=True)
    lagging(world, "agents/mirror-99")
    lagging(world, "default").branch = "main"
    lagging(world, "locked").locked = True
    lagging(world, "both", {"README.md": "a\n", MIRROR: "b\n"})
    lagging(world, "protected", {".github/A.md": "b\n"})
    repo.add_comment(lagging(world, "stopped").number, "@bot stop")
    large = lagging(world, "large", dict.fromkeys(many, "b\n"))
    tick(world, NAME)

    assert "21 mirrors" in large.comments[0].body
    assert (len(world.hub.writes()), world.model.calls) == (1, 0)


def test_only_mirrors_change_and_five_attempts_a_day(world):
    pull = lagging(world)
    world.model.play(write(MIRROR, "Um.\n"), write("app.py", "pass\n"), done())
    tick(world, NAME)
    (note,) = pull.comments
    assert "only the text of the mirrors" in note.body
    world.repo.edit_comment(note, note.body.replace('"tries":1', '"tries":5'))
    push(world, "Two.")
    assert "its 5 attempts for today" in tick(world, NAME).err
    assert (world.repo.pulls, world.model.calls) == ([pull], 1)


def test_a_persons_commit_and_a_close_end_it_even_if_the_note_is_deleted(world):
    repo, pull = world.repo, lagging(world)
    translate(world)
    tick(world, NAME)
    repo.commit({MIRROR: "Meu.\n"}, branch="agents/mirror-1")
    push(world, "Two.")
    tick(world, NAME)
    assert "yours now" in pull.comments.pop().body
    repo.close(repo.pulls[1])
    tick(world, NAME, **LOST)
    assert "as a no" in pull.comments[0].body
    assert (len(repo.pulls), world.model.calls) == (2, 1)


def test_an_outage_then_a_kill_with_no_memory(world):
    pull = lagging(world)
    world.model.play(OUTAGE)
    tick(world, NAME, code=1)
    translate(world)
    killed_tick(world, "POST", "/pulls$", "after", TICK_AGENTS=NAME)
    tick(world, NAME, **LOST)
    assert "died" in pull.comments[0].body and world.model.calls == 2

    push(world, "Two.")
    translate(world, "Dois.")
    tick(world, NAME, **LOST)
    assert "I pushed" in pull.comments[0].body and len(world.repo.pulls) == 2


def test_without_contents_write_it_is_off(world):
    world.hub.permissions["contents"] = "read"
    lagging(world)
    lagging(world, "second")
    result = tick(world, NAME)
    assert (result.out + result.err).count("write access to Contents") == 1
    assert (world.hub.writes(), world.model.calls) == ([], 0)


def mirrors(data):
    return Mirrors(Rules(lambda path: data))


def test_the_list_as_people_save_it():
    files = {"en/a/b c.md", "pt/a/b c.md"}
    for text in [
        *("\ufeffen/*.md pt/*.md\r\n", "en/*.md\tpt/*.md  # docs", "./pt/*, /en/*"),
        *("en/**/*.md <-> pt/**/*.md", "en/** => pt/**", "en\\*.md: pt\\*.md"),
        *('"en/a/b c.md" "pt/a/b c.md"', "en/a/b c.md ↔ pt/a/b c.md"),
    ]:
        found = mirrors(text.encode()).left_behind(["en/a/b c.md"], files)
        assert found == {"pt/a/b c.md": "en/a/b c.md"}, text
    assert not mirrors(b"").left_behind(["README.md"], {"README.md"})
    for data in (b"a.md", b"a b.md c d.md", b"*.md pt.md", "a b".encode("utf-16")):
        with pytest.raises(NeedsPerson, match=r"\.github/agents/mirrors\.txt"):
            mirrors(data)
