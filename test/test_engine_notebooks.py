"""A notebook can be edited. It stays valid, and its diff shows only what changed."""

import json

import pytest
from support.cases import done, ready_issue
from support.scripted_endpoint import calls, use_endpoint
from test_engine_files import blob, pushed
from test_engine_refusals import in_copy, refused

READ = {"tool": "Read", "input": {"file_path": "repo/tax.ipynb"}}


def code(*source, **more):
    output = {"name": "stdout", "output_type": "stream", "text": ["é\n"]}
    cell = {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [output]}
    return cell | more | {"source": list(source)}


def notebook(*cells, **form):
    # JavaScript would write each of these numbers and keys in another way.
    metadata = {"scale": 1.0, "tiny": 1e-07, "seed": 2**63 + 1, "2": "b", "1": "a"}
    whole = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, **{"indent": 1, "ensure_ascii": False} | form) + "\n"


def edit_cell(cell, source, path="repo/tax.ipynb", **more):
    given = {"notebook_path": path, "cell_id": f"cell-{cell}", "new_source": source}
    return {"tool": "NotebookEdit", "input": given | more}


FIRST, RATE = code("import math"), code("rate = 0.19\n", "print(rate)")
NEW_RATE = code("rate = 0.21\n", "print(rate)")


@pytest.mark.real_claude
@pytest.mark.parametrize(
    ("form", "end"), [({}, "\n"), ({"indent": 2, "ensure_ascii": True}, "\r\n")]
)
def test_claude_code_changes_one_line_of_a_cell(world, form, end):
    world.repo.commit({"tax.ipynb": notebook(FIRST, RATE, **form).replace("\n", end)})
    file = pushed(world, READ, edit_cell(1, "rate = 0.21\nprint(rate)"), done())
    assert file("tax.ipynb")[1].decode() == notebook(FIRST, NEW_RATE, **form).replace("\n", end)


@pytest.mark.real_claude
def test_claude_code_adds_deletes_and_converts_cells(world):
    world.repo.commit({"tax.ipynb": notebook(code("old()"), FIRST, RATE, code("Done"))})
    turns = [
        edit_cell(3, "Done", cell_type="markdown"),
        edit_cell(1, "a = 1\nb = 2", edit_mode="insert", cell_type="code"),
        edit_cell(0, "", edit_mode="delete"),
    ]
    added = code("a = 1\n", "b = 2", execution_count=None, outputs=[])
    text = {"cell_type": "markdown", "metadata": {}, "source": ["Done"]}
    file = pushed(world, READ, *turns, done())
    assert file("tax.ipynb")[1].decode() == notebook(FIRST, added, RATE, text)


@pytest.mark.real_claude
def test_claude_code_edits_a_notebook_whose_outputs_are_too_long_to_read(world):
    def long(source):
        output = {"name": "stdout", "output_type": "stream", "text": [source * 100] * 20}
        return code(source, outputs=[output])

    cells = [long(f"show({number})") for number in range(30)]
    world.repo.commit(dict.fromkeys(["tax.ipynb", "other.ipynb"], notebook(*cells)))
    turns = edit_cell(2, "plot(2)"), edit_cell(0, "", edit_mode="delete")
    file = pushed(world, READ, *turns, done(), MAX_WORK_FILES=1)
    cells[2]["source"] = ["plot(2)"]
    assert file("tax.ipynb")[1].decode() == notebook(*cells[1:])


@pytest.mark.no_shortcuts
def test_claude_code_edits_no_notebook_outside_the_copy(world):
    outside, seen = world.folder / "outside.ipynb", []
    outside.write_text(notebook(RATE))

    def beside():
        (task,) = world.tmp.glob("*/dossier/task.md")
        return task.with_name("beside.ipynb")

    turns = [{"call": lambda: beside().write_text(notebook(RATE)) and None}]
    for path in (str(outside), "beside.ipynb", "repo/../beside.ipynb"):
        turns += [{"tool": "Read", "input": {"file_path": path}}, edit_cell(0, "changed", path)]
    refused(world, *turns, {"call": lambda: seen.append(beside().read_text())}, done())
    assert [*seen, outside.read_text()] == [notebook(RATE)] * 2
    errors = [bool(result.get("is_error")) for result in world.model.tool_results()]
    assert errors == [True, True, False, True, False, True]


def test_an_endpoint_edits_a_notebook_as_text(world):
    endpoint = use_endpoint(world)
    world.repo.commit({"tax.ipynb": notebook(FIRST, RATE)})
    ready_issue(world.repo)
    endpoint.play(calls(("edit", {"path": "repo/tax.ipynb", "old": "0.19", "new": "0.21"})), done())
    world.agent("issue-worker")
    (pull,) = world.repo.pulls
    assert blob(world, pull.head, "tax.ipynb").decode() == notebook(FIRST, NEW_RATE)


def test_a_notebook_that_would_not_open_is_refused(world):
    world.repo.commit({"tax.ipynb": notebook(RATE), "broken.ipynb": "{\n"})
    files = {"tax.ipynb": notebook(RATE).replace("0.19", '"0.21"'), "broken.ipynb": "{{\n"}
    files["new.ipynb"] = notebook({"cell_type": "code", "source": []})
    said = refused(world, in_copy(world, files), done())
    for path in ("tax.ipynb", "new.ipynb"):
        assert f"`{path}`: it would not be a valid notebook" in said
    assert "broken.ipynb" not in said
