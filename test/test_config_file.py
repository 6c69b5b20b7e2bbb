"""config.yml as people type it, through `agent check --config`; and its schema and manual."""

import re
import time
from dataclasses import fields, is_dataclass
from typing import get_type_hints

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator
from support.manual import DOCS

from agents import AGENTS, ALIASES
from lib.config.config_file import ConfigFile
from lib.config.config_yaml import keys, schema
from lib.config.globs import lenient_matcher
from lib.config.repository import RepoConfig, SkipConfig

MANUAL = (DOCS / "config.md").read_text()
EXAMPLE = re.search(r"(?s)```yaml\n(.*?)```", MANUAL)[1]
LEAVES = {".".join(key): of for key, of in keys(schema()) if "properties" not in of}
EVERY_AGENT = [name for name in LEAVES["agents"]["items"]["enum"] if name not in ALIASES]


def parse(content):
    return ConfigFile.parse("config.yml", content.encode() if isinstance(content, str) else content)


def skip(**values):
    return {"review": {"skip": values}}


def test_the_manuals_example_is_read_as_yaml_reads_it_and_fits_the_schema():
    Draft7Validator.check_schema(schema())
    Draft7Validator(schema()).validate(yaml.safe_load(EXAMPLE))

    assert parse(EXAMPLE) == ConfigFile("config.yml", yaml.safe_load(EXAMPLE))


def test_the_manuals_table_is_the_schema():
    table = MANUAL.split("## Keys")[1].split("## ")[0]
    rows = re.findall(r"(?m)^\| `(\S+)` \| (.*?) \| (.*?) \|", table)

    assert [(key, said) for key, _, said in rows] == [
        (key, of["description"]) for key, of in LEAVES.items()
    ]
    for key, value, _ in rows:
        of = LEAVES[key]
        choices = ["true", "false"] if of["type"] == "boolean" else of.get("items", of).get("enum")
        assert re.findall("`(.*?)`", value) == (choices or []), key
        assert value.startswith("list") == ("array" in of["type"]), key


def test_each_key_of_the_schema_is_a_field_of_the_record():
    def names(record, above=""):
        for field in fields(record):
            kind = get_type_hints(record)[field.name]
            if not is_dataclass(kind):
                yield above + field.name
            elif kind is not ConfigFile:
                yield from names(kind, f"{above}{field.name}.")

    assert [*names(RepoConfig)] == [*LEAVES, "groups_repeats"]  # only a variable sets that


def test_the_schema_lists_the_agents_that_a_repository_may_choose():
    chosen = [name for name, agent in AGENTS.items() if not agent.operators_only]

    assert chosen == EVERY_AGENT
    assert LEAVES["agents"]["items"]["aliases"] == ALIASES


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("", {}),
        ("# nothing yet\n", {}),
        ("---\n", {}),
        ("agents:\nreview:\n  skip: ~\n", {"review": {}}),
        ("---\nagents: []\n---\n", {"agents": []}),
        ("deploy: {fix: yes, group: On}", {"deploy": {"fix": True, "group": True}}),
        ("deploy: {fix: 'OFF', group: 0}", {"deploy": {"fix": False, "group": False}}),
        ("\ufeffreview:\r\n  when: Open\t\r\n", {"review": {"when": "open"}}),
        ("review:\n\xa0\xa0when: open\n", {"review": {"when": "open"}}),
        (b"# caf\xe9\nagents: triage\n", {"agents": ["triage"]}),
        ("agents: Triage, mentions feedback", {"agents": ["triage", "mentions", "feedback"]}),
        ("deploy: {workflows: Ship it}", {"deploy": {"workflows": ["Ship it"]}}),
        ("review: {skip: {labels: [no, 1.10, 010]}}", skip(labels=["no", "1.10", "010"])),
        ("review:\n  skip:\n    labels: on hold, wip\n", skip(labels=["on hold", "wip"])),
        ("review:\n  skip:\n    paths: |\n      a/\n      *.b\n", skip(paths=["a/", "*.b"])),
        ("review:\n  skip:\n    authors:\n    - a[bot]\n    -\n", skip(authors=["a[bot]"])),
        ("review: {skip: {labels: &a [x], authors: *a}}", skip(labels=["x"], authors=["x"])),
        (
            "deploy: {<<: {fix: no, group: no}, group: yes}",
            {"deploy": {"fix": False, "group": True}},
        ),
        ("agents: All", {"agents": EVERY_AGENT}),
        ("agents: ['*']", {"agents": EVERY_AGENT}),
        ("agents: none #for now", {"agents": []}),
        (
            "review: {skip: {paths: '*.{a,{b,c}}, My Docs/*'}}",
            skip(paths=["*.{a,{b,c}}", "My Docs/*"]),
        ),
        (
            "review: {paths: {'*.{a,b}, c/': “A” or “B”}}",
            {"review": {"paths": {"*.{a,b}, c/": "“A” or “B”"}}},
        ),
        ("review: {paths: {a: '{{ 7 * 7 }}'}}", {"review": {"paths": {"a": "{{ 7 * 7 }}"}}}),
    ],
)
def test_it_is_read_as_people_type_it(content, values):
    assert parse(content) == ConfigFile("config.yml", values)


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        ("\nreveiw: {when: open}", 2, "'reveiw' is unknown, and is ignored. Did you mean review?"),
        ("review:\n  min-severity: high", 2, "Did you mean min_severity?"),
        ("review:\nwhen: open", 2, "Did you mean when, under review?"),
        ("review.when: open", 1, "Did you mean when, under review?"),
        ("review:\n  agents: []", 2, "Did you mean agents, with no indentation?"),
        ("lint: {strict: true}", 1, "Choose from: agents, deploy, ci, changes, review, custom."),
        ("agents:\n- mentions\n- pr-reveiwer", 3, "Did you mean pr-reviewer?"),
        ("agents: [health-digest]", 1, "'health-digest' is ignored"),
        ("review: {skip: {paths: '!docs/**'}}", 1, "Remove the !."),
        ("review: {paths: {'!docs/**': Be brief.}}", 1, "Remove the !."),
        ("review: {skip: {paths: \"['vendor/**','*.gen.go']\"}}", 1, "Remove the quotes"),
        ("review: {skip: {paths: 'locales/!(en).ts'}}", 1, "Write each path out."),
        ("review: {skip: {paths: '^docs/.*'}}", 1, "regular expression"),
        ("review: {skip: {paths: ['a/**, b/**']}}", 1, "its own entry"),
        ("review: {skip: {paths: dist/ build/}}", 1, "its own entry"),
        ("review:\n  paths:\n    a: Mind bug #12 here", 3, "whole value in quotes"),
        ("review:\n  skip:\n    labels:\n      -wip\n      -hold", 4, "a space after each dash"),
        ("review: {paths: {'src\\api': Be brief.}}", 1, "Write each path out, with /."),
    ],
)
def test_what_has_no_effect_is_a_warning(content, line, said):
    file = parse(content)

    (warning,) = file.warnings
    assert warning.startswith(f"config.yml line {line}: ") and said in warning
    assert not file.error


@pytest.mark.parametrize(
    ("content", "line", "fix"),
    [
        ("just words", 1, "with the keys agents, deploy, ci, changes, review"),
        ("../../shared.yml", 1, "is a link"),
        ("review: {skip: {paths: '[Z-a]'}}", 1, ".gitignore pattern"),  # invalid in lower case
        (f"review: {{skip: {{paths: '{('{a,b}' * 8 + ',') * 2}'}}}}", 1, "too many alternatives"),
        ("- agents", 1, "the file is a list"),
        ("\nreview: false", 2, "with the keys when, skip"),
        ("review:\n  when: always", 2, "Write one of: push, open, request."),
        ("review:\n  when: [push]", 2, "Write one of"),
        ("deploy:\n  fix: maybe", 2, "Write true or false."),
        ("agents:\n  triage: true", 2, "Write a list"),
        ("review:\n  skip:\n    labels:\n    - status: wip", 4, "in quotes"),
        ("review:\n  paths:\n  - a: b", 3, "with no dash"),
        ("review:\n  skip:\n    paths:\n    - **/*.py", 4, "Put the value in quotes"),
        ("review:\n  skip:\n    paths:\n    - *lock", 4, "Put the value in quotes"),
        ("review:\n  skip:\n    paths:\n    - !docs/**", 4, "Put the value in quotes"),
        ("review:\n  skip:\n    authors: [renovate[bot]]", 3, "Put the value in quotes"),
        ("review:\n  skip:\n    authors: @me", 3, "Put the value in quotes"),
        ("review:\n  skip:\n    labels: “wip”", 3, "curly quotes"),
        ("review:\n  skip:\n    paths: ['a\\']", 3, ".gitignore pattern"),
        ('review:\n  skip:\n    paths: "src\\gen"', 3, "single quotes"),
        ("review:\n\twhen: open", 2, "spaces in place of tabs"),
        ("agents: [triage\n\nreview:\n  when: open", 1, "Close the bracket"),
        ("review:\n  paths:\n    a: Note: cents", 3, "holds a colon"),
        ("review:\n    when: open\n  min_severity: low", 3, "Indent it"),
        ("agents: []\ndeploy:fix\nreview:\n", 2, "a space after the colon"),
        ("review: {}\n\nreview: {}", 3, "already set on line 1"),
        ("agents: []\n---\nagents: []", 3, "second document"),
        ("agents: []\n<<<<<<< HEAD\nreview: {}\n", 2, "merge conflict"),
        ("```yaml\nagents: []\n```", 1, "Remove the ``` lines"),
        ("agents: []\n\x1b", 2, "control character"),
        ("agents: []".encode("utf-16"), 1, "Save it as UTF-8."),
        (b"review:\n  skip:\n    labels: caf\xe9", 3, "Save the file as UTF-8."),
        ("deploy: &a\n  <<: *a", 2, "Write it out."),
        pytest.param("agents: " + "[" * 5000, 1, "nested too deeply", id="deep"),
        pytest.param("# comment\n" * 7000, 6401, "Shorten it.", id="long"),
    ],
)
def test_what_cannot_be_understood_has_its_line_and_its_fix(content, line, fix):
    file = parse(content)

    assert file.error.startswith(f"config.yml line {line}: ") and fix in file.error
    assert file.values == {}


def test_aliases_are_bounded():
    merges = "a0: &a0 {}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(9)
    )
    repeats = "".join(f"    p{n}: *long\n" for n in range(99))
    started = time.process_time()

    assert not parse(merges).error  # an unknown key's value is never looked at
    assert "aliases repeat" in parse(merges + "review: *a9").error
    assert (
        "aliases repeat" in parse(f"review:\n  paths:\n    p: &long {'x' * 9999}\n{repeats}").error
    )
    assert time.process_time() - started < 5


@settings(max_examples=200, deadline=None)
@given(st.integers(0, len(EXAMPLE)), st.integers(0, 9), st.text("\n\t :-,[]{}*&!?|>'\"\\#%<=a1"))
def test_a_slip_anywhere_gives_an_error_or_values_that_fit_the_schema(place, removed, typed):
    file = parse(EXAMPLE[:place] + typed + EXAMPLE[place + removed :])

    assert re.fullmatch(r"(config\.yml line \d+: .+\.)?", file.error)
    Draft7Validator(schema()).validate(file.values)


@pytest.mark.parametrize(
    ("named", "author", "is_skipped"),
    [
        ("Dependabot[bot]", "dependabot[bot]", True),
        ("dependabot", "dependabot[bot]", True),
        ("app/dependabot", "dependabot[bot]", True),
        ("@Ada", "ada", True),
        ("*[bot]", "renovate[bot]", True),
        ("*[bot]", "abbot", False),
        ("renovate[bot]", "renovate", False),
        ("renovate[bot]", "renovateb", False),
    ],
)
def test_an_author_is_named_as_people_see_the_name(named, author, is_skipped):
    assert SkipConfig(authors=(named,)).covers(author, ()) is is_skipped


def test_a_local_file_is_checked_with_no_credentials(world):
    world.env = {name: world.env[name] for name in ("PATH", "HOME", "PYTHONPYCACHEPREFIX")}

    def check(content, *more):
        (world.cwd / "mine.yml").write_text(content)
        return world.agent("check", "--config", "mine.yml", *more)

    good, odd = check(EXAMPLE), check("reveiw:\n  when: open\n")
    broken = check("review:\n  when: always\n", "--json")
    missing = world.agent("check", "--config", "other.yml")

    assert good.code == 0 and "review.min_severity" in good.out
    assert odd.code == 0 and "mine.yml line 1" in odd.out and "Did you mean review?" in odd.out
    (line,) = broken.json["checks"]
    assert (broken.code, line["name"], line["state"]) == (2, "config", "problem")
    assert line["message"].startswith("mine.yml line 2: ")
    assert missing.code == 2 and "other.yml" in missing.out + missing.err
    assert world.hub.requests == []


@pytest.mark.parametrize(
    ("globs", "path", "matches"),
    [
        (["*.{png,svg}"], "art/Logo.SVG", True),
        (["*.{png,svg}"], "app.py", False),
        (["art/**", "!*.{js,ts}"], "art/draw.ts", False),
        (["**/*.gen.go"], "api.gen.go", True),
        (["app/[id]/*.{ts,tsx}"], "app/[id]/page.tsx", True),
        (["*.[ch]"], "main.c", True),
        (["{{name}}/**"], "{{name}}/setup.py", True),
    ],
)
def test_a_pattern_matches_what_its_author_meant(globs, path, matches):
    assert lenient_matcher(globs)(path) is matches


def test_check_says_when_a_tick_would_not_read_a_local_file(world):
    folder = world.cwd / ".github/agents"
    folder.mkdir(parents=True)
    for name in ("config.yaml", "settings.yml"):
        (folder / name).write_text(EXAMPLE)
    (folder / "config.yml").symlink_to("settings.yml")

    for name, said in (
        ("settings.yml", "Move it"),
        ("config.yml", "link"),
        ("config.yaml", "Keep one"),
    ):
        result = world.agent("check", "--config", name, cwd=folder)
        assert result.code == 0 and said in result.out, result
