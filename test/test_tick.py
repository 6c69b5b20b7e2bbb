"""`agent tick` from end to end, with each kind of memory."""

from support.cases import BUG, ERROR, diagnosis, failed_deploy, finding, open_pull, review


def test_a_tick_reports_once_and_the_next_does_nothing(world, memory_url):
    failed_deploy(world.repo)
    pull = open_pull(world.repo)
    world.model.play(diagnosis(), review(finding()))

    first = world.tick(AGENTS_DB_URL=memory_url)

    assert first.code == 0, first
    (issue,), (comment,), (inline,) = world.repo.issues, pull.comments, pull.review_comments
    assert ERROR in issue.body
    assert BUG in comment.body
    assert (inline.path, inline.line) == ("app.py", 6)
    writes = len(world.hub.writes())

    for url in (memory_url, "none"):
        again = world.tick(AGENTS_DB_URL=url)

        assert again.code == 0, again
        assert again.out.splitlines() == [
            "acme/shop deploy-doctor: nothing to do",
            "acme/shop pr-reviewer: nothing to do",
        ]
    assert (len(world.hub.writes()), world.model.calls) == (writes, 2)
    assert list(world.tmp.iterdir()) == []
