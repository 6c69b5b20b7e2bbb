"""Keys and tokens: what is accepted, what is minted, and where a token never goes."""

import base64
import shutil
import time

import jwt
import pytest
from support.cases import ERROR, diagnosis, failed_deploy, finding, open_pull, review
from support.ticks import as_token, logless_deploy, sql

from lib.base.errors import NeedsPerson
from lib.base.secrets import Secrets
from lib.github.key import AppKey
from sandbox import keys

READ = dict.fromkeys(("metadata", "actions", "contents", "issues", "pull_requests"), "read")


def b64(text):
    return base64.b64encode(text.encode()).decode()


FORMS = {
    "pem": lambda pem: pem,
    "escaped": lambda pem: pem.replace("\n", "\\n"),
    "crlf": lambda pem: pem.replace("\n", "\r\n"),
    "one line": lambda pem: pem.replace("\n", " "),
    "base64": b64,
    "unpadded": lambda pem: b64(pem).rstrip("="),
    "wrapped": lambda pem: base64.encodebytes(pem.encode()).decode(),
    "base64 of bom and crlf": lambda pem: b64("\ufeff" + pem.replace("\n", "\r\n")),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_key_works_as_people_paste_it(form):
    pem, secrets = keys.pem(keys.app_key()).decode(), Secrets([])

    signed = AppKey("42", FORMS[form](pem), secrets).value()

    claims = jwt.decode(signed, keys.app_key().public_key(), algorithms=["RS256"])
    assert claims["iss"] == "42"
    assert claims["iat"] <= time.time() - 60
    assert claims["exp"] - claims["iat"] < 600
    assert pem.splitlines()[3] not in secrets.scrub(pem)


def mistyped(place):
    def spoil(pem):
        at = place + (pem[place] == "\n")
        return pem[:at] + ("B" if pem[at] == "A" else "A") + pem[at + 1 :]

    return spoil


@pytest.mark.parametrize(
    "spoil",
    [lambda pem: pem[:900], lambda pem: "app.pem", lambda pem: "é"]
    + [mistyped(place) for place in range(200, 1600, 200)],
)
def test_what_is_no_whole_key_is_refused(spoil):
    with pytest.raises(NeedsPerson, match="not a whole RSA private key"):
        AppKey("42", spoil(keys.pem(keys.app_key()).decode()), Secrets([]))


@pytest.mark.parametrize(
    ("env", "fix"),
    [
        ({"GH_APP_ID": None}, "GH_APP_ID is not set"),
        ({"GH_APP_PRIVATE_KEY_B64": "app.pem"}, "base64 < app.pem"),
        (as_token(None), "gh auth token"),
    ],
)
def test_credentials_are_checked_before_any_request(world, env, fix):
    result = world.tick(**env)

    assert (result.code, world.hub.requests) == (2, [])
    assert fix in result.err


def test_a_pasted_pem_works_on_a_clock_45_s_fast(world):
    world.hub.jwt_skew = -45

    result = world.tick(GH_APP_PRIVATE_KEY_B64=FORMS["escaped"](world.hub.private_key_pem))

    assert result.code == 0, result


def test_tokens_are_narrow_minted_late_and_kept_out_of_sight(world):
    world.hub.add_repo("acme/other")
    failed_deploy(world.repo)
    open_pull(world.repo)
    spy, argv = world.folder / "bin/git", world.folder / "argv"
    spy.unlink()
    spy.write_text(f'#!/bin/sh\necho "$@" >> {argv}\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    minted, written = [], []

    def look():
        minted.append(len(world.hub.tokens))
        folders = (world.tmp, world.home, world.folder / "memory")
        written.extend(p.read_bytes() for f in folders for p in f.rglob("*") if p.is_file())

    world.model.play({"call": look}, diagnosis(), {"call": look}, review(finding()))

    result = world.tick()

    assert result.code == 0, result
    assert minted == [1, 2]
    assert [token.permissions for token in world.hub.tokens] == [
        READ,
        {"metadata": "read", "issues": "write", "pull_requests": "write"},
        {"metadata": "read", "pull_requests": "write"},
    ]
    assert [token.repositories for token in world.hub.tokens] == [["shop"]] * 3
    assert "fetch" in argv.read_text()
    seen = f"{result!r} {argv.read_text()} {written} {world.model.requests}"
    for token in world.hub.tokens:
        assert token.value not in seen
        assert b64(f"x-access-token:{token.value}") not in seen


def test_a_permission_that_the_installation_lacks_is_not_asked_for(world):
    world.hub.permissions = {"metadata": "read", "actions": "read", "issues": "write"}
    logless_deploy(world.repo)

    result = world.tick()

    assert len(world.repo.issues) == 1, result
    assert world.hub.tokens[-1].permissions == {"metadata": "read", "issues": "write"}
    assert result.code == 2
    assert "pull_requests: read is missing for pr-reviewer" in result.err


def test_no_token_is_asked_for_with_no_permission(world):
    world.hub.permissions = {"pages": "read"}

    result = world.tick()

    assert (result.code, world.hub.tokens) == (2, [])
    assert "reads as all" in result.err


def test_a_token_that_expires_in_a_model_call_is_renewed_for_the_api(world):
    failed_deploy(world.repo)
    world.model.play({"call": lambda: world.hub.advance(61 * 60)}, diagnosis())

    result = world.tick()

    assert (result.code, len(world.repo.issues)) == (0, 1), result
    assert {request.kind for request in world.hub.requests if request.status == 401} == {"api"}


def test_a_token_that_git_finds_expired_is_renewed(world):
    logless_deploy(world.repo)
    world.hub.fault("GET", "/info/refs", status=None, call=lambda: world.hub.advance(61 * 60))

    result = world.tick()

    assert (result.code, len(world.repo.issues)) == (0, 1), result
    assert {request.kind for request in world.hub.requests if request.status == 401} == {"git"}


def test_a_token_near_its_end_is_renewed_before_it_is_rejected(world):
    world.hub.advance(-58 * 60)

    result = world.tick()

    assert result.code == 0, result
    assert len(world.hub.tokens) > 1
    assert [request for request in world.hub.requests if request.status == 401] == []


def test_enterprise_needs_its_ca_and_then_works_for_api_logs_and_git(make_world):
    world = make_world(prefix="/api/v3", tls=True)
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    distrustful = world.tick()
    result = world.tick(SSL_CERT_FILE=world.hub.ca_file)

    assert distrustful.code == 2
    assert "SSL_CERT_FILE" in distrustful.err
    assert result.code == 0, result
    assert ERROR in world.repo.issues[0].body
    assert {request.kind for request in world.hub.requests} == {"api", "git", "storage"}
    assert not any("Authorization" in r.headers for r in world.hub.requests if r.kind == "storage")


@pytest.mark.parametrize("login", ["maintainer", "github-actions[bot]"])
def test_a_given_token_posts_once_under_its_own_name(make_world, login):
    world = make_world(prefix="/api/v3")
    hub = world.hub
    token = hub.user_token(login) if login == "maintainer" else hub.actions_token(world.repo)
    logless_deploy(world.repo)

    results = [world.tick(**as_token(token), AGENTS_DB_URL="none") for _ in range(2)]

    assert [result.code for result in results] == [0, 0], results
    assert [issue.author for issue in world.repo.issues] == [login]
    assert hub.tokens == []


def test_a_read_only_actions_token_costs_no_model_call(world):
    failed_deploy(world.repo)
    open_pull(world.repo)

    result = world.tick(**as_token(world.hub.actions_token(world.repo, READ)))

    assert (result.code, world.model.calls) == (2, 0), result
    assert "issues: write is missing for deploy-doctor" in result.err
    assert "pull_requests: write is missing for pr-reviewer" in result.err


def test_a_reader_may_try_a_dry_run_and_no_more(world):
    world.repo.private = False
    open_pull(world.repo)
    open_pull(world.repo, branch="second", author="stranger")
    world.model.play(review() | {"repeat": 2})
    env = as_token(world.hub.user_token("reader"))

    real = world.tick(**env)
    assert (real.code, world.model.calls) == (2, 0), real
    assert "pass --dry-run" in real.err

    dry = world.tick("--dry-run", **env)
    assert (dry.code, dry.out.count("would comment on")) == (0, 2), dry
    assert dry.err.count("only TRUSTED_USERS count") == 1
    assert world.hub.writes() == []


def test_trust_is_write_permission_or_trusted_users(world):
    world.repo.collaborators = {"triager": "triage", "keeper": "maintain"}
    authors = ("stranger", "triager", "keeper", "Friend")
    pulls = [open_pull(world.repo, branch=author, author=author) for author in authors]
    world.model.play(review() | {"repeat": 3})

    # Strangers come last, so they get the one call that is left.
    result = world.tick(MAX_CALLS_PER_TICK=3, TRUSTED_USERS="friend")

    assert [pull.comments[0].body[0] for pull in pulls] == ["✅", "⚪", "✅", "✅"], result
    assert sql(world.env["AGENTS_DB_URL"], "SELECT stranger FROM calls ORDER BY id") == [
        (0,),
        (0,),
        (1,),
    ]
