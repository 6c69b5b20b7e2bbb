"""Which lines of a log go into the excerpt."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lib.config.rules import Rules
from lib.logs.excerpt import scan

EXIT = "##[error]Process completed with exit code 1."
GAP = re.compile(r"\[\.\.\. (\d+) lines?\]")
FAILURES = {
    "nix": "error: builder for '/nix/store/abc-shop-1.0.drv' failed with exit code 2;",
    "nixos-rebuild": "warning: the following units failed: shop.service",
    "buildx": "#14 3.201 E: Unable to locate package libshop",
    "kubectl": 'Error from server (Forbidden): deployments.apps "shop" is forbidden',
    "helm": "Error: UPGRADE FAILED: context deadline exceeded",
    "terraform": "│ Error: Unsupported argument",
    "ansible": 'fatal: [web]: UNREACHABLE! => {"changed": false}',
    "cargo": "error[E0308]: mismatched types",
    "go test": "--- FAIL: TestTotal (0.00s)",
    "go build": "./cart.go:12:2: undefined: total",
    "pytest": "E       assert 3 == 4",
    "jest": "  ● cart adds an item",
    "tsc": "src/cart.ts(4,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    "eslint": "  4:7  error  'total' is never used  no-unused-vars",
    "gradle": "> Task :cart:compileJava FAILED",
    "maven": "[ERROR] Cart.java:[4,7] cannot find symbol",
    "dotnet": "  Failed Shop.CartTests.Total [12 ms]",
    "gcc": "cart.c:4:7: error: expected ';' before 'return'",
    "ld": "cart.c:(.text+0x1a): undefined reference to `total'",
    "make": "make: *** No rule to make target 'cart.o'.  Stop.",
    "pip": "ERROR: No matching distribution found for shop==9",
    "npm": "npm error code ERESOLVE",
    "pnpm": " ERR_PNPM_OUTDATED_LOCKFILE  Cannot install with frozen-lockfile",
    "rspec": "     Failure/Error: expect(total).to eq(4)",
    "phpunit": "Failed asserting that 3 is identical to 4.",
}


def word(number):
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


def chatter(count, start=0):
    return [f"visiting module {word(n)} of the workspace" for n in range(start, start + count)]


def step(command, *output):
    return [f"##[group]Run {command}", command, "shell: /usr/bin/bash", "##[endgroup]", *output]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.fixture
def excerpt(world):
    def run(lines, max_bytes=8192):
        result = world.agent(
            "excerpt", write(world.cwd / "job.log", lines), "--max-bytes", max_bytes
        )
        assert result.code == 0, result
        assert len(result.out.encode()) <= max_bytes
        return result.out.splitlines()

    return run


def test_a_log_that_fits_is_given_whole(excerpt):
    log = step("make", "", "  naïve ✓", "}", "}", EXIT, "Post job cleanup.")

    assert excerpt(log) == log


def test_a_failure_far_from_the_end_comes_with_its_block(excerpt):
    block = ["--- FAIL: TestTotal (0.00s)", "    basket: two pears", "", "    sum: 3, not 4"]

    shown = excerpt(step("go test", *chatter(3000), *block, *chatter(3000, 3000), EXIT), 1500)

    assert "\n".join(block) in "\n".join(shown)


def test_the_failures_of_common_tools_are_found(excerpt):
    log = []
    for index, line in enumerate(FAILURES.values()):
        log += [line, *chatter(200, 200 * index)]

    assert set(FAILURES.values()) - set(excerpt(step("ci", *log, EXIT))) == set()


def test_a_line_that_no_rule_knows_is_found_by_its_rarity(excerpt):
    log = step("./gate", *chatter(3000), "the gate is shut", *chatter(3000, 3000), EXIT)

    assert "the gate is shut" in excerpt(log)


def test_annotations_and_the_end_of_the_step_beat_the_script_and_the_clean_up(excerpt):
    script = [f'echo "error: no {word(n)}"' for n in range(100)]
    last = ["the gate is shut", "ask the keeper", "##[error]Gate check", EXIT]
    clean_up = [f"error: cannot remove {word(n)}" for n in range(500)]
    header = ["##[group]Run ./gate", *script, "##[endgroup]"]

    shown = excerpt([*header, *chatter(500), *last, "Post job cleanup.", *clean_up], 1500)

    assert {"##[group]Run ./gate", *last} <= set(shown)
    assert not {*script, *clean_up} & set(shown)


def test_errors_of_a_step_that_passed_rank_below_those_of_the_failing_one(excerpt):
    harmless = [f"error: no cache for {word(n)}" for n in range(300)]
    failing = step("make", FAILURES["gcc"], *chatter(1000), EXIT)

    assert FAILURES["gcc"] in excerpt(step("restore", *harmless) + failing, 1500)


@pytest.mark.parametrize("line", ["error: lock is held", "error: lock is held, attempt {}"])
def test_repeats_collapse(excerpt, line):
    shown = excerpt([FAILURES["cargo"], *(line.format(n) for n in range(5000)), EXIT])

    assert FAILURES["cargo"] in shown
    assert 1 <= sum("lock is held" in line for line in shown) <= (30 if "{}" in line else 3)


def test_a_rare_failure_is_found_in_a_large_log_full_of_errors(excerpt):
    log = [f"error: probe {word(n)} gave no answer" for n in range(120_000)]
    log[50_000] = FAILURES["go test"]

    assert FAILURES["go test"] in excerpt(step("go test", *log, EXIT))


def test_lines_of_the_green_log_rank_down_whatever_their_numbers_and_ids(tmp_path):
    def usual(run):
        return [f"error: probe {word(n)} took {run}.2s, id {run}f3ac{run}" for n in range(400)]

    cause = "error: the gate is shut"
    red = [*usual(7)[:200], cause, *usual(7)[200:], EXIT]
    found = scan(write(tmp_path / "red", red), Rules())

    assert cause not in found.excerpt(1500).text()
    assert cause in found.excerpt(1500, write(tmp_path / "green", usual(31))).text()


def test_only_lines_that_report_a_failure_are_marked_as_one(tmp_path):
    script = ["##[group]Run ./gate", "error: usage", "##[endgroup]"]
    others = ["warning: error-prone cast", "cart.c:1:2: warning: x: error: y", "0 errors", "ok"]
    log = write(tmp_path / "log", [*script, *others, *FAILURES.values()])

    lines = scan(log, Rules()).excerpt().lines

    assert [line.text for line in lines if line.is_failure] == list(FAILURES.values())


def test_a_repository_can_add_patterns(tmp_path):
    log = write(tmp_path / "log", [*chatter(2000), "visiting: KAPUT", *chatter(2000, 2000)])
    rules = Rules({".github/agents/excerpt-failures.txt": b"KAPUT"}.get)

    assert "KAPUT" not in scan(log, Rules()).excerpt().text()
    assert "KAPUT" in scan(log, rules).excerpt().text()


@settings(deadline=None)
@given(
    st.lists(st.sampled_from(["", "}", "é" * 90, EXIT, *step("x"), *chatter(4), FAILURES["gcc"]])),
    st.integers(0, 600),
)
def test_the_text_fits_and_accounts_for_every_line(tmp_path_factory, log, max_bytes):
    path = write(tmp_path_factory.getbasetemp() / "any.log", log)

    text = scan(path, Rules()).excerpt(max_bytes).text()

    assert len(text.encode()) <= max_bytes
    done = 0
    for line in text.splitlines():
        gap = GAP.fullmatch(line)
        assert gap or line == log[done]
        done += int(gap[1]) if gap else 1
    assert done == len(log) or not text
