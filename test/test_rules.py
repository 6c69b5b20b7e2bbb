"""Rule files: the defaults, and what a repository adds on its default branch."""

import pytest
from support.cases import open_pull, review

from lib.base.errors import NeedsPerson
from lib.config.rules import Rules

PROTECTED = ".github/agents/protected.txt"
CREDENTIALS = ".github/agents/credentials.txt"


def test_rules_come_from_the_default_branch_and_never_from_a_pull_request(world):
    world.repo.commit({PROTECTED: "base-only.txt\n"}, branch="release")
    files = {PROTECTED: "own.txt\n", ".github/agents/generated.txt": "*\n"}
    files |= dict.fromkeys(["own.txt", "base-only.txt", "infra/dns.tf", "out.snap"], "x\n")
    world.repo.commit(files | {"conf.py": "key = 'shop-123456'\n"}, "change", start="release")
    pull = world.repo.add_pull("change", base="release")
    world.repo.commit(
        {
            PROTECTED: "\ufeffinfra/\r\n\r\n# not ours to lift\r\n!.github/\r\n",
            CREDENTIALS: "\ufeffshop-[0-9]{6}\r\n  \r\n",
            ".github/agents/generated.txt": "*.snap",
        }
    )
    world.model.play(review())

    result = world.agent("pr-reviewer")

    assert result.code == 0, result
    body = pull.comments[0].body
    assert f"paths**: `.github/agents/generated.txt`, `{PROTECTED}`, `infra/dns.tf`\n" in body
    assert "revoke it): `conf.py` line 1\n" in body
    assert "generated files: `out.snap`.\n" in body


def test_a_bad_pattern_is_named_by_file_and_line_before_anything_is_spent(world):
    world.repo.commit({CREDENTIALS: "# ours\n\nshop-(\n"})
    open_pull(world.repo)

    result = world.agent("pr-reviewer")

    assert result.code == 2, result
    assert f"{CREDENTIALS} line 3 is not a regular expression" in result.err
    assert (world.model.calls, world.hub.writes()) == (0, [])


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        (CREDENTIALS, b"one|two|\n", "line 1 matches an empty text"),
        (CREDENTIALS, "caf\xe9".encode("latin-1"), "line 1 is not UTF-8"),
        (PROTECTED, "infra/".encode("utf-16"), "is not UTF-8 text"),
        (PROTECTED, b"ok\ninfra\\\n", "line 2 is not a .gitignore pattern"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(name, content, reason):
    rules = Rules({name: content}.get)

    with pytest.raises(NeedsPerson, match=f"{name} {reason}"):
        rules.paths("protected.txt") if name == PROTECTED else rules.credential_shapes()


@pytest.mark.parametrize(
    ("added", "path", "protected"),
    [
        ("", ".GitHub/CODEOWNERS", True),
        ("", "hosts/web/keys/host.pub", True),
        ("", "web/.env", True),
        ("", "monkeys/app.py", False),
        ("", "src/id_generator.py", False),
        ("", "id_tools/index.ts", False),
        ("", "locale/id_ID/LC_MESSAGES/app.json", False),
        ("", "lang/id_ID.json", False),
        ("", "id_deploy", True),
        ("", "id_work.pub", True),
        ("", "id_github.com", True),
        ("", "id_ID.pem", True),
        ("", "home/.ssh/ID_RSA.bak", True),
        ("", "data/id_map.json", False),
        ("", "keys/id_tools/a.py", True),
        ("src", "src/id_generator.py", True),
        ("", "next.js/id_deploy", True),
        ("", "locale/id_ID/id_deploy", True),
        ("", ".github/id_check.py", True),
        ("", "keys/prod.js", True),
        ("!id_deploy", "id_deploy", True),
        ("id_*", "src/id_generator.py", True),
        ("!*.pem", "tls.pem", True),
        ("./infra", "infra/dns.tf", True),
        ("./infra", "docs/infra/a.md", False),
        ("  Données/*.csv\t", "données/a.csv", True),
        ("one\rtwo", "two", True),
        ("# app.py", "# app.py", False),
    ],
)
def test_protected_paths(added, path, protected):
    assert Rules({PROTECTED: added.encode()}.get).paths("protected.txt")(path) is protected
