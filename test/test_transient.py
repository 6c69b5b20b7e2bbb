"""Which logs the rules call transient."""

import pytest
from support.cases import ERROR, SSH_TIMEOUT, actions_log, diagnosis, failed_deploy, failed_job

from lib.ci.transient import TransientRules
from lib.config.rules import Rules
from lib.logs.excerpt import Excerpt, Line

EXIT = "##[error]Process completed with exit code 1."
OWN_RULES = ".github/agents/transient.txt"
BAD_GATEWAY = "curl: (22) The requested URL returned error: 502"
BUSY = "fleet: another rollout holds the lease"


def cause(*lines):
    whole = Excerpt([Line(n, text, False) for n, text in enumerate(lines, 1)], len(lines))
    return TransientRules(Rules()).cause(whole, lines)


@pytest.mark.parametrize(
    "lines",
    [
        [SSH_TIMEOUT],
        [SSH_TIMEOUT, "", "scp: Connection closed", "make: *** [Makefile:4: deploy] Error 255"],
        [SSH_TIMEOUT, "error: failed to start SSH connection to 'root@shop.example'"],
        [SSH_TIMEOUT, "Attempt 3/3 failed", "All 3 attempts failed"],
        [
            SSH_TIMEOUT,
            "rsync: connection unexpectedly closed (0 bytes received so far) [sender]",
            "rsync error: unexplained error (code 255) at io.c(232) [sender=3.2.7]",
        ],
        [
            "Connection timed out during banner exchange",
            "Connection to 192.0.2.7 port 22 timed out",
        ],
        [
            "kex_exchange_identification: read: Connection reset by peer",
            "Connection reset by 192.0.2.7 port 22",
            "fatal: Could not read from remote repository.",
            "Please make sure you have the correct access rights",
            "and the repository exists.",
            "##[error]The process '/usr/bin/git' failed with exit code 128",
        ],
        [
            "error: RPC failed; curl 56 GnuTLS recv error (-9)",
            "fetch-pack: unexpected disconnect while reading sideband packet",
            "fatal: early EOF",
        ],
        ["error: unable to download 'https://cache.example/a.narinfo': HTTP error 503"],
        ["##[error]Cache service responded with 503"],
        ["fatal: unable to access 'https://github.com/a': The requested URL returned error: 502"],
        ['Get "https://registry-1.docker.io/v2/": net/http: TLS handshake timeout'],
        ["docker: toomanyrequests: You have reached your pull rate limit."],
        ["ERROR: failed to push registry.example/shop: unexpected status: 502 Bad Gateway"],
        ["npm error code E503", "npm error A complete log of this run can be found in: /x.log"],
        [
            "##[error]The runner has received a shutdown signal.",
            "##[error]The operation was canceled.",
        ],
    ],
    ids=lambda lines: lines[-1][:40],
)
def test_a_transient_error_that_ended_the_step_is_the_cause(lines):
    assert cause("Deploying", *lines, EXIT, "Post job cleanup.", "git version 2") == (2, lines[0])


@pytest.mark.parametrize(
    "then",
    [
        ERROR,
        "Killed",
        "tar: app.js: No space left on device",
        "Running migrations",
        "Connected after 2 attempts",
        "Attempt 1/3 failed",
        "ssh failed with exit code 255, retrying",
        "Health check failed after 5 attempts",
        "migrate.sh failed with exit code 3",
        "error: builder for '/nix/store/a-shop.drv' failed with exit code 1",
        "cannot connect to the database: wrong password",
        'rsync: [receiver] mkdir "/srv/shop" failed: Permission denied (13)',
        "make: *** No rule to make target 'deploy'.  Stop.",
    ],
)
def test_a_step_that_went_on_after_a_transient_error_is_left_to_the_model(then):
    assert cause(SSH_TIMEOUT, then, EXIT) is None


@pytest.mark.parametrize(
    "lines",
    [
        [f"{SSH_TIMEOUT}; retrying in 5 s", EXIT],
        ["##[group]Run ./deploy.sh", f"grep '{SSH_TIMEOUT}' out", "##[endgroup]", EXIT],
        [SSH_TIMEOUT, "##[group]Run test -f built", "##[endgroup]", EXIT],
        [ERROR, EXIT, "##[group]Run ./notify.sh", "##[endgroup]", SSH_TIMEOUT, EXIT],
        [SSH_TIMEOUT, EXIT, "##[group]Run ./deploy.sh", "##[endgroup]", ERROR, EXIT],
        [ERROR, EXIT, "Post job cleanup.", "Cache service responded with 503"],
        ["ssh: connect to host shop.example port 22: Connection refused", EXIT],
        ["root@shop.example: Permission denied (publickey).", EXIT],
        ["dial tcp 127.0.0.1:5432: i/o timeout", EXIT],
        ["error: unable to download 'https://cache.example/a.tar': HTTP error 404", EXIT],
        [],
    ],
)
def test_other_failures_are_left_to_the_model(lines):
    assert cause(*lines) is None


@pytest.mark.parametrize(
    "line",
    [
        BAD_GATEWAY,
        "smoke test: unexpected status 503 Service Unavailable",
        "curl: (28) Operation timed out after 5001 milliseconds",
        'Get "https://192.168.7.20:6443/version": dial tcp 192.168.7.20:6443: i/o timeout',
        'Get "https://github.com.shop.example/": net/http: TLS handshake timeout',
        "ssh: connect to host 10.0.0.5 port 22: Connection timed out",
        "ssh: connect to host shop.example port 22: No route to host",
        "ssh: Could not resolve hostname shpo: Temporary failure in name resolution",
        "Error: getaddrinfo EAI_AGAIN db",
        "./deploy.sh: line 4:  2113 Killed                  npm run build",
    ],
)
def test_a_line_that_can_mean_either_is_only_a_hint(line):
    assert cause(line, EXIT) is None
    assert TransientRules(Rules()).hints(Excerpt([Line(7, line, False)], 7)) == [7]


def test_the_model_is_told_of_a_hint_and_decides_unless_the_repository_has_a_rule(world):
    failed_deploy(world.repo, BAD_GATEWAY)
    world.model.play(diagnosis(BAD_GATEWAY), diagnosis(BAD_GATEWAY))
    assert world.agent("deploy-doctor").code == 0
    world.repo.commit({OWN_RULES: "returned error: 502\n"})
    failed_deploy(world.repo, f"cdn: {BAD_GATEWAY}")
    assert world.agent("deploy-doctor").code == 0

    assert ["Verdict: real" in issue.body for issue in world.repo.issues] == [True, False]
    assert "Look closely at `logs/1.log:5`" in world.model.prompts[0]
    assert BAD_GATEWAY not in world.model.prompts[0]


def test_retries_that_all_failed_are_transient_at_the_last():
    assert cause(SSH_TIMEOUT, "Retrying in 5 s", SSH_TIMEOUT, EXIT) == (3, SSH_TIMEOUT)


def test_a_log_from_elsewhere_is_judged_by_its_end():
    assert cause("Deploying", SSH_TIMEOUT) == (2, SSH_TIMEOUT)


def test_a_rule_fixes_the_verdict_whatever_the_model_says(world):
    failed_deploy(world.repo, SSH_TIMEOUT)
    world.model.play(diagnosis(SSH_TIMEOUT, verdict="real"))

    assert world.agent("deploy-doctor").code == 0

    (issue,) = world.repo.issues
    assert "Verdict: transient" in issue.body
    assert "**What to do:** Re-run the failed jobs." in issue.body
    assert "the model's own was real" in issue.body
    assert issue.body.count(SSH_TIMEOUT) == 1
    assert "the report will say `transient`" in world.model.prompts[0]
    assert SSH_TIMEOUT not in world.model.prompts[0]


def test_a_rule_holds_when_the_model_gives_no_usable_answer(world):
    failed_deploy(world.repo, SSH_TIMEOUT)
    world.model.play(diagnosis(ERROR), diagnosis(ERROR))

    assert world.agent("deploy-doctor").code == 0

    (issue,) = world.repo.issues
    assert "Verdict: transient" in issue.body
    assert ERROR not in issue.body


def test_a_transient_error_hides_no_real_failure(world):
    failed_deploy(world.repo, SSH_TIMEOUT, "Connected on the second try", ERROR)
    world.repo.add_run(jobs=[failed_job(), failed_job(SSH_TIMEOUT, name="eu")])
    hung = actions_log(SSH_TIMEOUT).replace(EXIT, "##[error]The operation was canceled.")
    world.repo.add_run(jobs=[failed_job(log=hung, conclusion="timed_out")])
    world.model.play(diagnosis(), diagnosis(), diagnosis(SSH_TIMEOUT))

    assert world.agent("deploy-doctor").code == 0

    assert ["Verdict: real" in issue.body for issue in world.repo.issues] == [True] * 3
    assert not any("the report will say" in prompt for prompt in world.model.prompts)


def test_a_repository_adds_rules_on_its_default_branch_only(world):
    world.repo.commit({OWN_RULES: "# The fleet\nanother rollout holds\n"})
    world.repo.commit({OWN_RULES: "KeyError\n"}, branch="release")
    for line in (BUSY, SSH_TIMEOUT, ERROR):
        failed_deploy(world.repo, line, branch="release")
        world.model.play(diagnosis(line))

    assert world.agent("deploy-doctor").code == 0

    assert ["Verdict: transient" in i.body for i in world.repo.issues] == [True, True, False]


def test_a_broken_rule_is_named_before_anything_is_spent(world):
    world.repo.commit({OWN_RULES: "# The fleet\nlease (held\n"})
    failed_deploy(world.repo)

    result = world.agent("deploy-doctor")

    assert result.code == 2
    assert f"{OWN_RULES} line 2 is not a regular expression" in result.err
    assert (world.model.calls, world.hub.writes()) == (0, [])
