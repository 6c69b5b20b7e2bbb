"""Only a real credential raises an alert, and what raises none is still scrubbed."""

import base64
import random
import runpy
import subprocess
import sys

import jwt
import pytest
from support import ROOT
from support.cases import finding, open_pull, review

from lib.base.secrets import REDACTED, Secrets
from lib.config.rules import Rules
from lib.evidence.credentials import CredentialFinder

ALLOWED = ".github/agents/allowed-credentials.txt"
ALLOWED_PATHS = ".github/agents/allowed-credential-paths.txt"
SHAPES = Rules().credential_shapes()
OWN = "our-own-EXAMPLE-value"
TOKEN, OTHER_TOKEN = ("ghp" + "_" + part * 9 for part in ("a1B2", "c3D4"))
EXAMPLE_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
BEGIN, END = (f"-----{word} PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
BODY = base64.encodebytes(bytes(range(200))).decode()
SAMPLE_JWT = jwt.encode({"some": "payload"}, "a-string-secret-at-least-256-bits-long")


def basic(login):
    return "Authorization: Basic " + base64.b64encode(login.encode()).decode()


HARMLESS = [
    "ghp_" + "x" * 36,
    "sk-ant-" + "api03-your-api-key-goes-here",
    "xoxb-" + "your-bot-token",
    "hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
    "Authorization: Bearer YOUR_ACCESS_TOKEN",
    "Authorization: Bearer process.env.apiToken",
    basic("username:password"),
    basic("Aladdin:open sesame"),
    f"{BEGIN}\nPASTE IT HERE\n{END}",
    f"HEADER = '{BEGIN}'\nDIGEST = '{'9fceb02d' * 8}'",
    f"{BEGIN}\nEXAMPLE{BODY}{END}",
    *(
        f"postgres://app:{password}@db.shop.io/shop"
        for password in (
            *("secret", "mysecretpassword", "your_password", "changeme", "xxxx", "..."),
            *("DB_PASSWORD", "#{password}", "\\${PASSWORD}", "pre${REST}", "((db_password))"),
            *("__PW__", "&lt;password&gt;"),
        )
    ),
    "postgres://${USER:-app}:${PASSWORD:-app}@db.shop.io/shop",
    "postgres://postgres:postgres@localhost:5432/test",
    "mysql://root:Local123!@127.0.0.1/shop",
    "redis://:shop_dev@[::1]:6379",
    "postgres://shop:shop_dev1@db:5432/shop",
    "https://ann:wonderland@proxy.example.com.",
    "oracle://scott:tiger@192.168.0.9/test",
    EXAMPLE_KEY,
    "aws_secret_access_key = " + "wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
    "AccountKey=" + "Eby8vdM02xNOcqFlqUwJPLlm" + "a1B2" * 16,
    SAMPLE_JWT,
    f"Authorization: Bearer {SAMPLE_JWT}",
    jwt.encode({"iss": "supabase-demo"}, "a1B2" * 9),
    f"uses: docker://alpine:3.20@sha256:{'0a1b' * 16}",
    f'"integrity": "sha512-AIza{"a1B2" * 20}aa=="',
    "git remote set-url origin https://ann:\\$GITHUB_TOKEN@github.example/a",
    "https://shop.io:8443?mail=ann@shop.io",
    "https?://(?:www.)?[a-z0-9@:.]+",
    *("ghp_" + body for body in ("a" * 36, "1234567890" * 4)),
    "AKIA" + "ABCDEFGHIJKLMNOP",
    "xoxb-" + "not-a-real-token",
    "sk-ant-" + "api03-test-key-for-unit-tests",
    "hooks.slack.com/services/" + "YOUR/SLACK/WEBHOOK/URL",
    "Authorization: Bearer 1234567890abcdef",
    f"Authorization: Bearer {SAMPLE_JWT[:24]}...",
    "postgres://app:P%40ssw0rd1@db/shop",
    "mssql://sa:YourStrong!Passw0rd@localhost",
    "ftp://anonymous:guest@ftp.shop.io",
]
REAL = [
    TOKEN,
    OWN,
    f"example = '{TOKEN}'  # a fake, for localhost",
    f"https://app:{TOKEN}@localhost/",
    f"sha256={TOKEN}",
    "postgres://postgres:postgres@db.shop.io/shop",
    "postgres://app:SuperSecret2024@db.shop.io/shop",
    "postgres://app:hunter2@localhost.shop.io/shop",
    "postgres://app:hunter2@10.0.0.5/shop",
    "postgres://app:P%40ssw0rd1@db.shop.io/shop",
    "postgres://app:Summer123456789@db.shop.io/shop",
    "postgres://app:q8Zr2LmX0vTn4Kd7@localhost/shop",
    "postgres://app:q8Zr2LmX0v@db.example.com/shop",
    "Authorization: Bearer token_" + "a1B2" * 6,
    basic("deploy:q8Zr2LmX0v"),
    basic("q8Zr2LmX0vTn4Kd7:x"),
    jwt.encode({"sub": "example"}, "a1B2" * 9),
    f"{BEGIN}\nComment: ann@example.com\n\n{BODY}{END}",
]


def first(text, files=None, path="a.txt"):
    rules = Rules((files or {}).get)
    return CredentialFinder(Secrets(rules.credential_shapes(), {OWN}), rules).first_in(text, path)


@pytest.mark.parametrize("text", HARMLESS, ids=range(len(HARMLESS)))
def test_a_harmless_match_raises_no_alert_hides_no_real_one_and_is_still_scrubbed(text):
    assert first(text) is None
    for between in (" ", "\n"):
        assert first(text + between + TOKEN) == len(text) + 1
    assert REDACTED in Secrets(SHAPES).scrub(text)


@pytest.mark.parametrize("text", REAL, ids=range(len(REAL)))
def test_a_real_credential_raises_an_alert_even_after_every_harmless_one(text):
    before = "\n".join(HARMLESS) + "\n"

    assert first(before + text) >= len(before)


def test_a_repository_allows_only_what_its_line_overlaps():
    files = {ALLOWED: f"\ufeff# Revoked.\r\n{TOKEN[:12]}\r\n.*# no alert$\r\n".encode()}

    assert first(f"{TOKEN} {OTHER_TOKEN}", files) == len(TOKEN) + 1
    assert first(f"{OTHER_TOKEN}  # no alert\r\n", files) is None
    assert first(f"{OTHER_TOKEN}\n# no alert\n", files) == 0


def test_nothing_allows_one_of_our_own_secrets():
    assert first(f"{TOKEN} {OWN}", {ALLOWED: b".+", ALLOWED_PATHS: b"*"}) == len(TOKEN) + 1


def test_the_benchmark_makes_up_a_credential_of_every_shape_and_all_are_caught(tmp_path):
    bench = ROOT / "bench/alerts.py"
    made_up = "\n".join(runpy.run_path(bench)["made_up"](random.Random(1)).values())
    for name, text in {"a.md": EXAMPLE_KEY, "b.py": f"\n{TOKEN}", "c.py": "x = 1"}.items():
        (tmp_path / name).write_text(text)

    out = subprocess.check_output([sys.executable, bench, tmp_path, "--each=5"], text=True)

    assert [shape.pattern for shape in SHAPES if not shape.search(made_up)] == []
    assert "b.py:2" in out and "2 match a shape, 1 alert" in out and "160 of 160 alert" in out
    assert TOKEN not in out


def test_what_is_allowed_raises_no_alert_and_reaches_no_post_dossier_or_log(world):
    in_fixture = "ghp" + "_" + "e5F6" * 9
    hidden = [TOKEN, OTHER_TOKEN, in_fixture, EXAMPLE_KEY, "shop_dev1"]
    world.repo.commit({ALLOWED: TOKEN[:12], ALLOWED_PATHS: "fixtures/\n"})
    harmless = f"connect('{TOKEN}', '{EXAMPLE_KEY}', 'postgres://shop:shop_dev1@db/shop')\n"
    files = {"a.py": harmless, "b.py": f"{harmless}b = '{OTHER_TOKEN}'\n", "fixtures/c": in_fixture}
    pull = open_pull(world.repo, files | {ALLOWED: OTHER_TOKEN[:12]})
    said = f"Leaks {harmless} {in_fixture}"
    world.model.play(
        {"tool": "Read", "input": {"file_path": "changes.diff"}},
        review(finding("connect('[redacted]'", "a.py", problem=said)),
    )

    result = world.agent("pr-reviewer")

    alerts = [row for row in pull.comments[0].body.splitlines() if "credential**" in row.lower()]
    assert [row.partition(": ")[2] for row in alerts] == ["`b.py` line 2"]
    posts = "".join(post.body for post in [*pull.comments, *pull.review_comments])
    read = str(world.model.tool_results())
    assert "Leaks" in posts and "connect(" in read
    assert [text for text in hidden if text in posts + read + result.out + result.err] == []


def test_check_names_a_broken_line_of_either_file(world):
    world.repo.commit({ALLOWED: "ok\n(\n", ALLOWED_PATHS: "*.pem\nkeys\\\n"})

    said = world.agent("check").out

    assert "allowed-credentials.txt line 2 is not a regular expression" in said
    assert "allowed-credential-paths.txt line 2 is not a .gitignore pattern" in said
