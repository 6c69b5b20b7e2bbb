"""CONTRIBUTING.md names files that exist, and its small agent works."""

import re
import shutil

import pytest
from support import ROOT

GUIDE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
SAMPLE = dict(re.findall(r"(?ms)^`(\w+/tldr[^`]*)`.*?^```\w+\n(.*?)^```$", GUIDE))


def test_each_file_and_folder_that_it_names_exists():
    named = set(re.findall(r"`((?:agents|cli|lib|sandbox|test)/[\w./]*)`", GUIDE)) - SAMPLE.keys()

    assert len(named) > 20
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.no_shortcuts
def test_its_small_agent_posts_once_and_only_what_it_has_verified(world, tmp_path):
    project = tmp_path / "project"
    for folder in ("agents", "prompts"):
        shutil.copytree(ROOT / folder, project / folder)
    (project / "agents/tldr").mkdir()
    for path, text in {**SAMPLE, "agents/tldr/__init__.py": ""}.items():
        (project / path).write_text(text)
    listing = project / "agents/__init__.py"
    listed = listing.read_text().replace("[TRIAGE,", "[TLDR, TRIAGE,")
    listing.write_text(f"from agents.tldr.agent import TLDR\n{listed}")
    issue = world.repo.add_issue(body="The total is off by a cent.", labels=["tldr"])
    world.repo.add_issue()

    def answer(quote):
        evidence = [{"file": "issue.md", "quote": quote}]
        return {"answer": {"summary": "Totals are not rounded.", "evidence": evidence}}

    world.model.play(answer("The total is negative."), answer("The total is off by a cent."))

    first = world.agent("tldr", PYTHONPATH=project)
    second = world.agent("tldr", PYTHONPATH=project, AGENTS_DB_URL="none")

    assert (first.code, second.code, world.model.calls) == (0, 0, 2), first
    (comment,) = issue.comments
    assert comment.body.startswith("Totals are not rounded.\n\n```")
    assert "off by a cent" in comment.body and "negative" not in comment.body
