"""No secret leaves, and what only looks like one is left alone."""

import base64
import json
import random
import re
import sqlite3
import subprocess
import sys
import warnings

import pytest
from support import ROOT
from support.cases import diagnosis, failed_deploy

from lib.base.secrets import REDACTED, Secrets
from lib.config.rules import Rules

BODY = base64.b64encode(bytes(range(200))).decode()
KEY_LINES = [BODY[start : start + 64] for start in range(0, len(BODY), 64)]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
TOKEN = "ghp" + "_" + "a1B2" * 9


@pytest.fixture(scope="module")
def scrub():
    return Secrets(Rules().credential_shapes()).scrub


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("token=", TOKEN, " used"),
        ("", "ghs" + "_12345_" + "eyJhbGci.e-J_" * 30, ""),
        ("", "github" + "_pat_" + "11AB_" * 16, ""),
        ("key: ", "sk-" + "ant-api03-" + "x_Y-" * 20, ""),
        ('"', "AKIA" + "ABCD2345" * 2, '"'),
        ("AWS_SECRET_ACCESS_KEY=", "a/B+" * 10, ""),
        ("postgres://shop:", "hunter2%40x", "@db/shop"),
        ("Authorization: Bearer ", "abcd1234" * 3, ""),
        ("https://hooks.slack.com/services/", "T000/B000/" + "x" * 24, ""),
        ("", "AGE-SECRET" + "-KEY-1" + "Q7" * 29, ""),
    ],
)
def test_a_credential_is_replaced(scrub, before, secret, after):
    assert scrub(before + secret + after) == before + REDACTED + after


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([BEGIN, *KEY_LINES, END]),
        "\r\n".join([BEGIN, *KEY_LINES, END]),
        "\\n".join([BEGIN, *KEY_LINES, END]),
        "\n".join(f"#12 0.31 {line}" for line in [BEGIN, *KEY_LINES, END]),
        "\n".join([BEGIN, *KEY_LINES[:3]]),
    ],
)
def test_a_private_key_goes_and_the_lines_keep_their_numbers(scrub, text):
    scrubbed = scrub(f"{text}\nthe next line")

    assert not [line for line in KEY_LINES if line in scrubbed]
    assert scrubbed.split("\n")[text.count("\n") + 1] == "the next line"


@pytest.mark.parametrize(
    "text",
    [
        "HEAD is now at 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "/nix/store/0c0x8yq1kb9z7l0s3v1m5h7w2d4f6g8j-hello-2.12",
        "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
        "https://x-access-token:${TOKEN}@github.example/ and https://user:***@host/",
        "task-ant-colony-optimisation-benchmark-results",
        "http://localhost:3000/@vite/client",
        "\x1b[31mred\x1b[0m\r\n\ttext",
    ],
)
def test_what_is_no_secret_stays(scrub, text):
    assert scrub(text) == text


@pytest.mark.parametrize("unseen", ["\x1b[0m", "^[[0m", "\x08", "\x7f", "\x9f"])
def test_a_colour_code_does_not_hide_a_secret(scrub, unseen):
    assert scrub(f"{TOKEN[:9]}{unseen}{TOKEN[9:]}") == REDACTED


def test_the_benchmark_counts_what_is_kept_and_prints_no_secret(tmp_path):
    lines = [
        "HEAD is now at " + "9fceb02d" * 5,
        "copying path '/nix/store/0c0x8yq1kb9z7l0s3v1m5h7w2d4f6g8j-hello-2.12' from a cache",
        "got: sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
        f"pulled shop@sha256:{'0a1b' * 16} with {TOKEN}",
        f"https://shop:{'0a1b' * 10}@git.example/shop",
    ]
    (tmp_path / "a.log").write_text("\n".join(lines))
    bench = ROOT / "bench/scrubbing.py"

    out = subprocess.check_output([sys.executable, bench, tmp_path], text=True)

    for said in ("hashes: 1 of 2", "paths: 1 of 1", "checksums: 2 of 2", "redacted: 2 lines"):
        assert said in out
    assert TOKEN[4:] not in out


def test_no_half_of_a_secret_is_left_where_a_crashs_last_words_are_cut(world):
    own = world.env["ANTHROPIC_API_KEY"]
    claude = world.folder / "crashing"
    claude.write_text(f"#!/bin/sh\necho 'sent {own} {'.' * 270} the end' >&2; exit 9\n")
    claude.chmod(0o755)
    failed_deploy(world.repo)

    result = world.agent("deploy-doctor", CLAUDE_BIN=claude)

    assert "the end" in result.err and own[-12:] not in result.err


def test_no_secret_reaches_the_model_github_the_memory_or_our_output(world):
    own, theirs = world.env["ANTHROPIC_API_KEY"], "shop_key_0123456789"
    key_line = world.hub.private_key_pem.splitlines()[3]
    secrets = [own, theirs, key_line, TOKEN]
    world.repo.commit({".github/agents/credentials.txt": r"shop_key_\d+"})
    failed_deploy(world.repo, "login failed with " + " ".join(secrets))
    world.model.play(
        {"tool": "Read", "input": {"file_path": "logs/1.log"}},
        diagnosis("login failed with", title=f"bad {own} {theirs}", why=" ".join(secrets)),
    )

    result = world.tick("--json")

    (issue,) = world.repo.issues
    assert f"login failed with {' '.join([REDACTED] * 4)}" in issue.body
    memory = "".join(sqlite3.connect(world.folder / "memory/memory.sqlite3").iterdump())
    read = json.dumps(world.model.tool_results())
    for text in (issue.title, issue.body, memory, read, result.out):
        assert REDACTED in text
        assert [secret for secret in secrets if secret in text + result.err] == []


# Each piece of a regular expression, with texts that it may match.
PIECES = {
    **{letter: [letter, letter.upper()] for letter in "abkz"},
    **{sign: [sign] for sign in ("token_", "-", " ", "#", "]", "}", "{", "é")},
    **{f"\\{sign}": [sign] for sign in ".|()[]\\*-"},
    **{quantifier: [""] for quantifier in ("*", "?", "+", "*?", "?+", "{0}", "{0,2}", "{,1}")},
    **{mark: [""] for mark in ("|", "(", ")", "(?:", "(?i:", "(?x:", "(?=", "(?!", "^", r"\b")},
    **{comment: [""] for comment in ("(?#()", "(?#[)", "(?#)", "(?x:#(\n)", "(?x:#[\n)")},
    **{chars: ["(", ")", "|", "]"] for chars in ("[(]", "[)]", "[|]", "[](]", "[^](]", r"[\](]")},
    **{other: ["7", "a"] for other in (".", r"\d", r"\w", r"\x61", r"\141", "(a|7)")},
}


@pytest.mark.parametrize("seed", range(4))
def test_the_shortcut_for_long_texts_hides_no_match_of_any_pattern(seed, monkeypatch):
    monkeypatch.setattr("lib.base.secrets._LONG_TEXT", 0)
    rng, found = random.Random(seed), 0
    for _ in range(6000):
        pieces = rng.choices(list(PIECES), k=rng.randint(1, 6))
        if rng.random() < 0.3:
            pieces += ["|", *rng.choices(list(PIECES), k=2)]
        flags = rng.choice(["", "", "", "", "(?i)", "(?x)", "(?s)"])
        given = rng.choice([re.MULTILINE] * 6 + [re.IGNORECASE, re.VERBOSE])
        try:
            with warnings.catch_warnings(action="ignore"):
                shape = re.compile(flags + "".join(pieces), given)
        except re.error:
            continue
        if shape.search(""):
            continue
        for _ in range(8):
            sample = "".join(rng.choice(PIECES[piece]) for piece in pieces if rng.random() < 0.7)
            if (match := shape.search(sample)) and match[0]:
                found += 1
                assert Secrets([shape]).first_in(sample) == match.start(), (shape, sample)
    assert found > 3000


def test_the_shortcut_skips_the_search_for_each_shape_that_we_ship():
    class Unsearchable:
        def __init__(self, shape):
            self.pattern, self.flags = shape.pattern, shape.flags

    shapes = map(Unsearchable, Rules().credential_shapes())

    assert Secrets(shapes).first_in("~" * 20_000) is None
