"""Which failures have one fingerprint."""

import pytest
from support.cases import ERROR

from lib.config.rules import Rules
from lib.logs.excerpt import scan
from lib.logs.fingerprint import fingerprint

EXIT = "##[error]Process completed with exit code 1."
FAILED_TESTS = [f"FAILED test/test_{'x' * n}.py::test_total - assert False" for n in range(200)]


def step(*output):
    return ["##[group]Run make", "make", "##[endgroup]", *output, EXIT]


@pytest.fixture
def of(tmp_path):
    def fingerprint_of(lines):
        log, rules = tmp_path / "cleaned.log", Rules()
        log.write_text("".join(f"{line}\n" for line in lines))
        return fingerprint(scan(log, rules), rules)

    return fingerprint_of


@pytest.mark.parametrize(
    ("lines", "one", "other"),
    [
        ([*step("lint: 3 problems"), *step("the bucket is {}")], "full", "gone"),
        (["##[group]Run test -f {}", "shell: bash", "env:", "##[endgroup]", EXIT], "a", "b"),
        (step("a.ts(3,1): error {}: see the manual"), "TS2322", "TS2345"),
        (step("a.cs(3,1): error {}: see the manual"), "CA1822", "CA2007"),
        (step("Error: {} at the server"), "ORA-12154", "ORA-12541"),
        (step("ERROR {} at the server"), "1045", "1049"),
        (step("{} is too big", "make[1]: *** [a] Error 1", "make: *** [b] Error 2"), "js", "css"),
        (step("* What went wrong:", "No plugin {}", "Try --info", "Get help"), "java", "kotlin"),
    ],
)
def test_different_failures_differ(of, lines, one, other):
    assert of(line.format(one) for line in lines) != of(line.format(other) for line in lines)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (step(*FAILED_TESTS), step(*FAILED_TESTS[1::2], *FAILED_TESTS[::2])),
        (step(ERROR, "ok  shop/cart", "ok  shop/tax"), step("ok  shop/pay", ERROR, "ok  shop/tax")),
        (step(ERROR), ["Error: no cache, going on", *step(ERROR)]),
        (
            step(ERROR, "===== 1 failed, 9 passed in 9.10s ====="),
            step(ERROR, "== 1 failed, 12 passed, 2 warnings in 61.52s (0:01:01) =="),
        ),
    ],
    ids=["order", "passes", "another step", "totals"],
)
def test_one_failure_keeps_its_fingerprint(of, one, other):
    assert of(one) == of(other)


def test_a_plain_failure_has_the_fingerprint_that_the_first_release_stored(of):
    assert of(step("Deploying", ERROR)) == "389b7b524f336e75"
