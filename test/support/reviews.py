"""Steps that the reviewer's tests share."""

from support.cases import BUG

FIX = "    return sum(prices) / max(1, len(prices))"


def reviewed(world, *turns, command="pr-reviewer", **env):
    """Run the reviewer, and return how many model calls it made."""
    before = world.model.calls
    if turns:
        world.model.play(*turns)
    result = world.agent(command, **env)
    assert result.code == 0, result
    return world.model.calls - before


def words(post):
    """A post without its signature and its marker."""
    return post.body.partition("<sub>")[0].partition("<!--")[0].strip()


def first_line(pull):
    return pull.comments[0].body.partition("\n")[0]


def threads(pull):
    return [comment for comment in pull.review_comments if not comment.in_reply_to_id]


def push(world, pull, files):
    return world.repo.commit(files, branch=pull.branch)


def fix(world, pull):
    text = world.repo.git("show", f"{pull.head}:app.py")
    return push(world, pull, {"app.py": text.rstrip().replace(BUG, FIX) + "\n"})


def update_branch(world, pull, files):
    """The base gets these files, and someone presses "Update branch"."""
    repo = world.repo
    repo.store.merge(pull.source, repo.commit(files), "Merge branch 'main'", repo.clock.now())
    repo.sync_pulls()


def with_verdicts(turn, **statuses):
    """`statuses` maps `open`, `fixed` or `withdrawn` to the thread of a finding."""
    earlier = [{"id": id_of(thread), "status": status} for status, thread in statuses.items()]
    return {"answer": turn["answer"] | {"earlier": earlier}}


def id_of(thread):
    return thread.body.rpartition("/finding/")[2].partition('"')[0].replace("\\u002d", "-")
