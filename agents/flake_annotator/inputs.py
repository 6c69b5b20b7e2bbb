"""Fill the annotator's dossier, and keep count of what the model will not see."""

import json
from dataclasses import dataclass, field
from functools import partial

from lib.base.text import count, without_colour
from lib.evidence.change import Change, read_change
from lib.evidence.dossier import Source
from lib.git.commit import Commit
from lib.github.records import Pull
from lib.pulls.versions.formats import NIX, format_of
from lib.pulls.versions.moves import Move
from lib.pulls.versions.reading import Versions, read_versions
from lib.pulls.versions.table import Table
from lib.task.asking import room_for_inputs
from lib.task.task import Task

_LONGEST_TABLE = 100_000


@dataclass
class Inputs:
    versions: Versions
    moves: list[Move] = field(default_factory=list)
    """Those that the model is shown."""
    must_read: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """The files whose diff was too long, and for which the table does not stand in."""
    unseen: list[str] = field(default_factory=list)
    """Each reason why the model's answer does not cover the whole update."""


def read_update(fork: Commit, head: Commit, task: Task) -> tuple[Change, Versions]:
    secrets, budget = task.open_dossier().secrets, task.settings.max_diff_bytes
    read = partial(read_change, fork, head, task.rules, secrets, budget, with_generated=True)
    change = read()
    versions = read_versions(fork, head, change.paths)
    crowded_out = set(change.unread.get("over_budget", ())) - versions.summed_up
    if crowded_out and any(file.path in versions.summed_up for file in change.read):
        change = read(is_skipped=versions.summed_up.__contains__)
    return change, versions


def add_inputs(pull: Pull, change: Change, versions: Versions, task: Task) -> Inputs:
    """The table, the diff and the description take the model's room in that order."""
    dossier, inputs, room = task.dossier, Inputs(versions), room_for_inputs(task)
    if versions.moves or versions.unreadable:
        table = Table.of(versions, task.secrets, min(room * 2 // 3, _LONGEST_TABLE))
        text = task.describe("flake-annotator.versions.md", table=table)
        dossier.add("versions.md", text, Source("the table of versions"))
        room -= len(text.encode())
        inputs.must_read.append("versions.md")
        inputs.moves = [row.move for row in table.rows]
        if table.cut:
            inputs.unseen.append(f"the model was not shown {count(table.cut, 'change')} of version")
        if table.unreadable:
            inputs.unseen.append(f"{count(len(table.unreadable), 'file')} could not be read")

    dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
    unreadable = {
        reason: [path for path in paths if path not in versions.summed_up]
        for reason, paths in change.unread.items()
    }
    inputs.unread, patches = unreadable.pop("over_budget", []), []
    for file in (file for file in change.read if file.path not in versions.summed_up):
        if (size := len(file.patch().encode(errors="replace")) + 1) > room:
            inputs.unread.append(file.path)
        else:
            room -= size
            patches.append(file.patch())
    dossier.add_view("other.diff", "\n".join(patches), "changes.diff")
    inputs.must_read.append("other.diff")
    if missed := len(inputs.unread) + sum(map(len, unreadable.values())):
        inputs.unseen.append(f"the model was not shown the diff of {count(missed, 'file')}")

    body = without_colour(pull.body)  # `nix store diff-closures` colours its output even in a pipe
    dossier.add("body.md", body, Source("the description", pull.url))
    if len(body.encode(errors="replace")) <= max(room, 0):
        inputs.must_read.append("body.md")
    else:
        inputs.unseen.append("the description was too long to send whole")

    flake = [
        {"lock": move.lock, "name": move.name, "old": move.old, "new": move.new}
        for move in versions.moves
        if format_of(move.lock) is NIX
    ]
    dossier.add_view("inputs.json", json.dumps(flake, indent=1))
    return inputs
