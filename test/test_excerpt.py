"""`agent excerpt`, and the cleaning of a log however it was saved."""

import gzip
import random
import re

import pytest
from support.cases import ERROR, actions_log

from lib.base.secrets import REDACTED, Secrets
from lib.config.rules import Rules
from lib.logs import clean

TOKEN = "ghp" + "_" + "a1B2" * 9
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY_LINE = "Qk9E" * 16
STAMP = "2026-01-02T03:04:05.1234567Z "
API = actions_log("naïve\tcolumns\there", "", ERROR)
BARE = API.replace(STAMP, "").removeprefix("\ufeff")
MB = 1 << 20


def with_columns(log, step):
    return "".join(f"build (3.11)\t{step}\t{line}" for line in log.splitlines(keepends=True))


SAVED = {
    "no timestamps": BARE.encode(),
    "CRLF": API.replace("\n", "\r\n").encode(),
    "CR": API.replace("\n", "\r").encode(),
    "no last line end": API.rstrip().encode(),
    "UTF-16 LE": API.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": API.encode("utf-16-be"),
    "BOMs and NULs": API.replace("\n", "\x00\n\ufeff").removesuffix("\ufeff").encode(),
    "web page": API.replace(STAMP, "Fri, 02 Jan 2026 03:04:05 GMT ").encode(),
    "Jenkins": API.replace(STAMP, "[2026-01-02T03:04:05.123Z] ").encode(),
    "gh": with_columns(API.replace("\x1b", "^["), "Run python app.py").encode(),
    "gh, a line with no time": with_columns(API.replace(STAMP + ERROR, ERROR), "Run").encode(),
    "gh, unknown step": with_columns(BARE, "UNKNOWN STEP").encode(),
    "gh in PowerShell": with_columns(API.replace("\ufeff", "∩╗┐"), "Run").encode("utf-16"),
}


@pytest.fixture
def cleaned(tmp_path):
    secrets = Secrets(Rules().credential_shapes())

    def run(log, **options):
        raw, target = tmp_path / "raw", tmp_path / "cleaned"
        raw.write_bytes(log if isinstance(log, bytes) else log.encode())
        result = clean.clean_log(raw, target, secrets, **options)
        *lines, rest = target.read_bytes().decode().split("\n")
        assert (rest, len(lines)) == ("", result.lines)
        return lines, result

    return run


def test_it_prints_the_cause_within_the_limit_with_no_settings(world):
    log = actions_log(*(f"étape {n} ✓" for n in range(3000)), f"\x1b[31m{ERROR}\x1b[0m {TOKEN}")
    (world.cwd / "job 7.log").write_text(log)
    unset = dict.fromkeys(("REPO", "GH_APP_ID", "GH_APP_PRIVATE_KEY_B64", "ANTHROPIC_API_KEY"))

    result = world.agent("excerpt", "job 7.log", "--max-bytes", 300, **unset)
    data = world.agent("excerpt", "--json", "--max-bytes", 300, stdin=log).json

    assert (result.code, result.err) == (0, "")
    assert f"{ERROR} {REDACTED}" in result.out.splitlines()
    assert len(result.out.encode()) <= 300
    assert (data["text"], data["notes"]) == (result.out, [])
    assert {"line": 3005, "text": f"{ERROR} {REDACTED}"} in data["lines"]
    assert (world.hub.requests, list(world.tmp.iterdir())) == ([], [])


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_log_reads_as_the_apis(world, cleaned, form):
    assert cleaned(SAVED[form])[0] == re.sub(r"\x1b\[[\d;]*m", "", BARE).splitlines()
    assert ERROR in world.agent("excerpt", "-", stdin=SAVED[form]).out.splitlines()


@pytest.mark.parametrize(
    ("arguments", "stdin", "fix"),
    [
        (["missing.log"], "", "Name a log file"),
        (["."], "", "Name a log file"),
        ([], gzip.compress(b"error"), "Unpack it"),
        ([], b"PK\x03\x04", "Unpack it"),
        (["--max-bytes", "5"], "", "at least 100"),
        (["--max-bytes", "8k"], "", "whole number"),
    ],
    ids=["missing", "folder", "gzip", "zip", "too few bytes", "no number"],
)
def test_bad_input_gets_one_line_with_the_fix(world, arguments, stdin, fix):
    result = world.agent("excerpt", *arguments, stdin=stdin)

    (line,) = result.err.splitlines()
    assert (result.code, result.out, fix in line) == (2, "", True)


@pytest.mark.parametrize("log", ["", f"\ufeff{STAMP}\x1b[0m \r\n\n"])
def test_an_empty_log_prints_nothing_and_says_so(world, log):
    result = world.agent("excerpt", stdin=log)

    assert (result.code, result.out) == (0, "")
    assert "The log is empty" in result.err


LINES = {
    "invalid bytes": (b"caf\xe9 \xff", "caf\ufffd \ufffd"),
    "redrawn": (f"{STAMP}10%\r\x1b[K90%\r   \r\x1b[0K\r", "90%"),
    "Travis": ("travis_time:end:1\r\x1b[0Ktravis_fold:start:a\r\x1b[0K$ make", "$ make"),
    "Jenkins note": ("\x1b[8mha:////4Kx+AAAA==\x1b[0m[Pipeline] sh", "[Pipeline] sh"),
    "a coloured time": (f"\x1b[31m{STAMP}red\x1b[0m", "red"),
    "a table": (f"a\tb\t{STAMP}c", f"a\tb\t{STAMP}c"),
    "long": ("é" * 2001, "é" * 1999 + "…"),
    "just short enough": ("é" * 2000, "é" * 2000),
    "a secret at the clip": (f"{' ' * 1980}{TOKEN}", " " * 1980 + REDACTED),
    "a split secret": (f"{TOKEN[:9]}\x1b[0m\x00\ufeff{TOKEN[9:]}", REDACTED),
    "huge": (STAMP + "x" * 4 * MB, "x" * 1999 + "…"),
    "huge and invisible": (STAMP + "\x1b[0m\x00" * MB + TOKEN, REDACTED),
    "huge and redrawn": (STAMP + "10%\r" * MB + "done" + "\r" * 2 * MB, "done"),
}


@pytest.mark.parametrize("case", LINES)
def test_a_line_reads_as_a_person_sees_it(cleaned, case):
    raw, shown = LINES[case]
    raw = raw if isinstance(raw, bytes) else raw.encode()

    assert cleaned(b"one\ntwo\n" + raw + b"\nlast")[0] == ["one", "two", shown, "last"]


def test_a_key_that_begins_at_the_end_of_a_huge_line_goes(cleaned):
    lines, _ = cleaned(f"{'x ' * 2 * MB}{BEGIN}\n{KEY_LINE}\n{END}\n")

    assert lines[1:] == [REDACTED, END]


def test_past_the_limit_only_the_end_is_read(cleaned):
    start = "a\n" * (MB // 2 - 50)
    log = start + "\n".join([BEGIN, *[KEY_LINE] * 9, END, *map(str, range(1000))])

    lines, result = cleaned(log, most_bytes=MB)

    assert (lines[0], lines[-1]) == (REDACTED, "999")
    assert result.first_line + result.lines - 1 == log.count("\n") + 1
    assert f"from line {result.first_line:,}." in result.note
    assert cleaned(log, most_bytes=len(log))[1].note == ""


def test_the_size_of_a_block_changes_nothing(cleaned, monkeypatch):
    rng = random.Random(3)
    key = "\n".join([BEGIN, *[KEY_LINE] * 4, END])
    split = f"{TOKEN[:9]}\x1b[0m{TOKEN[9:]}"
    parts = [f"\n{STAMP}", "\n", "\r\n", "\r", "\x1b[1;31m", "^[[0m", "\x00", "\ufeff", "\u2028"]
    parts += ["é🙂", "word ", " ", "y" * 700, f" {TOKEN} ", f" {split} ", f"\n{key}\n"]
    monkeypatch.setattr(clean, "_LONGEST_SECRET", 500)
    for _ in range(150):
        log = "".join(rng.choices(parts, k=80)) + "\n"
        monkeypatch.setattr(clean, "_BLOCK", MB)
        whole, _ = cleaned(log)
        monkeypatch.setattr(clean, "_BLOCK", rng.randrange(20, 400))

        assert cleaned(log)[0] == whole
        assert len(whole) == log.count("\n")
        assert not re.search(f"a1B2|{KEY_LINE}|[\x00-\x1f\ufeff\u2028]", "".join(whole))


@pytest.mark.parametrize("shape", ["prefix_a|shop_k", "(?i)SHOP_K", "shop_kz?", "(?:x|sh)op_k"])
def test_a_repositorys_own_shape_is_found_in_a_long_text(shape):
    assert Secrets([re.compile(shape)]).redact(" " * 20_000 + "shop_k").strip() == REDACTED
