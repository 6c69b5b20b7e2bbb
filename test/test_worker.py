"""The issue-worker, from a label to a merged pull request."""

from support.cases import ERROR, done, failed_job, ready_issue, replace, rounding


def step(world, **env):
    result = world.agent("issue-worker", **env)
    assert result.code == 0, result
    return result


def test_label_pull_request_red_check_repair_green_merged(world, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    repo, main = world.repo, world.repo.tip()
    issue = ready_issue(repo)
    world.model.play(*rounding())
    step(world)
    (pull,) = repo.pulls
    assert (pull.branch, pull.base) == (f"agents/issue-{issue.number}", "main")
    assert f"Closes #{issue.number}" in pull.body
    assert "round(sum(prices), 2)" in repo.git("show", f"{pull.head}:app.py")
    assert "waiting" in step(world).out

    first = pull.head
    repo.add_run("ci", branch=pull.branch, event="pull_request", jobs=[failed_job()])
    read = {"tool": "Read", "input": {"file_path": "excerpts/1.txt"}}
    world.model.play(read, replace("app.py", ", 2)", ", ndigits=2)"), done())
    step(world)
    assert ERROR in str(world.model.tool_results())
    assert repo.git("rev-parse", f"{pull.head}^") == first

    repo.add_run("ci", branch=pull.branch, event="pull_request", conclusion="success")
    step(world)
    assert "have passed" in issue.comments[-1].body
    writes = len(world.hub.writes())
    step(world)
    assert (len(world.hub.writes()), world.model.calls, repo.tip()) == (writes, 2, main)

    repo.merge(pull)
    repo.close(issue)
    step(world)
    assert "is merged" in issue.comments[-1].body
    assert not repo.has_label(issue, "agent-working")
