"""Which guidance a task gets from a folder of files, as people write them."""

import pytest

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.evidence.guidance import INDEX, collect
from lib.evidence.guidance_choice import Scope
from lib.evidence.guidance_files import GuidanceFiles

RULE = "Money is whole cents."
TOKEN = "ghp" + "_" + "a1B2" * 9
INSTRUCTIONS = ".github/instructions/team/money.instructions.md"


@pytest.fixture
def given(tmp_path):
    def given(files, *scope):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        found = GuidanceFiles.in_folder(tmp_path, list(files))
        return collect(found, Scope(*scope), Secrets(Rules().credential_shapes()))

    return given


def place(guidance):
    """Whether RULE is in the index, in a file that the index offers, or nowhere."""
    names = [name for name, text in guidance.files.items() if RULE in text]
    if not names or names == [INDEX]:
        return "index" if names else "nowhere"
    (name,) = names
    assert f"`{name}`" in guidance.files[INDEX]
    return "offered"


@pytest.mark.parametrize(
    "front_matter",
    [
        'applyTo: "**/*.ts"',
        "applyTo: '**/*.py,**/*.ts'",
        "applyTo: **/*.py, **/*.ts",  # microsoft/hve-core#216: not valid YAML
        'applyTo: "**/*.py", "**/*.ts"  # both',
        'applyTo: "**/*.{py,ts},lib/**"',  # PIsberg/vibetags#696: a comma between braces
        "applyTo: src/**/*.{py,{tsx,ts}}",  # Gitlawb/openclaude#1701: braces in braces
        'applyTo: "{lib/**,src/pay/**/*}.{js, ts}"',
        "applyTo: ['**/*.py', \"**/*.ts\"]",
        'applyTo: [\n  "**/*.py",\n  "**/*.ts",\n]',
        "applyTo:\n  - '**/*.py'\n  # typed\n\n  - src/**\ndescription: docs/**",
        "description: 'Money: how'\napplyTo:\n- '*.ts'",
        "applyTo: >-\n  **/*.py,\n  **/*.ts",
        "applyto : ./src/pay/",
        "applyTo: /SRC/**",
        "applyTo: '**, !docs/**'",
    ],
)
def test_apply_to_is_read_as_people_write_it(given, front_matter):
    text = f"---\n{front_matter}\n---\n{RULE}\n"
    on_windows = text.replace("\n", "\r\n")
    for data in (text, "\ufeff" + on_windows, on_windows.encode("utf-16"), "\n" + text):
        files = {INSTRUCTIONS: data}
        assert place(given(files, "review", ["README", "src/pay/cart.ts"])) == "index"
        assert place(given(files, "review", ["docs/cart.md"])) == "nowhere"
        assert place(given(files, "other")) == "offered"


@pytest.mark.parametrize("glob", ["**", "*", "**/*"])
def test_instructions_for_all_files_apply_where_no_file_is_known(given, glob):
    assert place(given({INSTRUCTIONS: f'---\napplyTo: "{glob}"\n---\n{RULE}'})) == "index"


@pytest.mark.parametrize(
    "opening",
    [
        "",
        "---\n---\n",
        "---\napplyTo:\ndescription: Prices\n---\n",
        "---\napplyTo: '*.py'\n",
        "---\napplyTo: src\\\n---\n",
        f"---\napplyTo: {'{a,b}' * 40}\n---\n",
    ],
)
def test_instructions_with_no_usable_apply_to_are_offered(given, opening):
    assert place(given({INSTRUCTIONS: opening + RULE}, "review", ["a.ts"])) == "offered"


@pytest.mark.parametrize(
    ("excluded", "kinds"),
    [
        ('"code-review"', ["edit", "other"]),
        ("coding-agent", ["review", "other"]),
        ("[cloud-agent]", ["review", "other"]),
        ('["code-review", "coding-agent"]', []),
    ],
)
def test_exclude_agent_keeps_a_file_from_reviews_or_from_edits(given, excluded, kinds):
    files = {INSTRUCTIONS: f"---\napplyTo: '**'\nexcludeAgent: {excluded}\n---\n{RULE}"}
    assert [k for k in ("review", "edit", "other") if place(given(files, k)) == "index"] == kinds


@pytest.mark.parametrize(
    ("name", "for_a_review", "with_no_files"),
    [
        ("CLAUDE.md", "index", "index"),
        (".claude/CLAUDE.md", "index", "index"),
        (".github/copilot-instructions.md", "index", "index"),
        ("src/AGENTS.md", "index", "offered"),
        ("src/pay/CLAUDE.md", "index", "offered"),
        ("src/pa/AGENTS.md", "nowhere", "offered"),
        ("src/pay/deeper/AGENTS.md", "nowhere", "offered"),
        (".agents/skills/db/SKILL.md", "offered", "offered"),
        ("docs/agents.md", "nowhere", "nowhere"),
        (".github/instructions/README.md", "nowhere", "nowhere"),
    ],
)
def test_a_file_applies_to_its_folder(given, name, for_a_review, with_no_files):
    assert place(given({name: RULE}, "review", ["src/pay/cart.ts"])) == for_a_review
    assert place(given({name: RULE})) == with_no_files


def test_review_paths_apply_by_their_globs(given):
    paths = {"services/payments/**": RULE}
    assert place(given({}, "review", ["services/payments/a/b.py"], paths)) == "index"
    assert place(given({}, "review", ["services/cart.py"], paths)) == "nowhere"
    assert "services/payments/**" in given({}, "edit", [], paths).files[INDEX]


@pytest.mark.parametrize("second", [RULE + "\r\n", "@AGENTS.md\n", "AGENTS.md", " \n"])
def test_a_copy_or_a_pointer_is_not_given_again(given, second):
    """See juggler-ai/juggler#52, and atomantic/PortOS#4852 for a link checked out on Windows."""
    files = {"AGENTS.md": RULE, "CLAUDE.md": second, "src/CLAUDE.md": second}
    (index,) = given(files, "review", ["src/a.py"]).files.values()
    assert (index.count(RULE), "CLAUDE.md" in index) == (1, False)


def test_the_same_text_in_two_folders_is_given_for_each(given):
    index = given({"a/AGENTS.md": RULE, "b/AGENTS.md": RULE}).files[INDEX]
    assert "under a/" in index and "under b/" in index


def test_a_long_text_is_scrubbed_and_then_cut_and_both_readers_are_told(given):
    guidance = given({"AGENTS.md": f"{RULE} {'x' * 99_960} {TOKEN} {'y' * 999}"})

    assert place(guidance) == "offered"
    assert "ghp_" not in str(guidance.files)
    assert guidance.files["guidance/1.txt"].endswith("cut for its size.]\n")
    assert guidance.notes == ["The model got only the first 100,000 characters of 1 guidance file."]
    assert guidance.notes[0] in guidance.files[INDEX]


def test_of_too_many_files_those_that_apply_are_kept(given):
    files = {f"p{n}/AGENTS.md": f"{n} " + "x" * 9000 for n in range(1100)}

    guidance = given(files | {"z/z/AGENTS.md": RULE}, "edit", ["z/z/a.py"])

    assert place(guidance) == "index"
    assert sum(map(len, guidance.files.values())) < 520_000
    assert guidance.notes == ["The model did not get 1,045 guidance files over the size limit."]


def test_a_local_link_is_followed_only_to_a_file_that_git_does_not_ignore(tmp_path):
    (tmp_path / "guide.md").write_text(RULE)
    (tmp_path / ".env").write_text("IGNORED")
    (tmp_path / "loop").mkdir()
    links = {"AGENTS.md": "guide.md", "CLAUDE.md": ".env", "loop/AGENTS.md": "AGENTS.md"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)

    found = GuidanceFiles.in_folder(tmp_path, [*links, "guide.md"])

    assert list(found.sizes) == ["AGENTS.md"]
    assert place(collect(found, Scope(), Secrets([]))) == "index"
