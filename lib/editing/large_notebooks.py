"""Leave a large notebook's longest outputs out while the model works, and put them back after.

Claude Code edits only a notebook that it has read whole, and it reads none over 25,000 tokens or
256 KB. Most notebooks that were run with real data are larger.
"""

import json
import re

from lib.editing.notebooks import in_the_form_of, parsed

LARGEST_SHOWN = 40_000
_NOTE = "[The outputs of cell {} are not shown here. They stay in the file unless you clear this.]"
_NOTED_CELL = re.compile(re.escape(_NOTE).replace(r"\{\}", "([0-9]{1,9})"))


def shortened(whole: bytes) -> bytes | None:
    """Return the notebook with a note for each of its longest outputs, or None if it has none."""
    if not (notebook := parsed(whole)):
        return None
    cells, excess, is_shorter = notebook["cells"], len(whole) - LARGEST_SHOWN, False
    sizes = {index: len(json.dumps(cell.get("outputs"))) for index, cell in enumerate(cells)}
    for index in sorted(sizes, key=lambda index: -sizes[index]):
        note = [{"name": "stdout", "output_type": "stream", "text": [_NOTE.format(index)]}]
        if excess <= 0 or (saved := sizes[index] - len(json.dumps(note))) <= 0:
            break
        cells[index]["outputs"], excess, is_shorter = note, excess - saved, True
    if not is_shorter:
        return None
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode(errors="backslashreplace")


def with_outputs(edited: bytes, whole: bytes) -> bytes:
    """Return the `edited` short notebook, with the outputs of `whole` where it has our notes."""
    notebook, original = parsed(edited), parsed(whole)
    if not notebook or not original:
        return edited
    outputs = dict(enumerate(cell.get("outputs") for cell in original["cells"]))
    for cell in notebook["cells"]:
        if noted := _NOTED_CELL.search(json.dumps(cell.get("outputs"))):
            cell["outputs"] = outputs.get(int(noted[1])) or []
    return in_the_form_of(whole, json.dumps(notebook).encode())
