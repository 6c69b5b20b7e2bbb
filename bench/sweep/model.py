"""An instant model that answers by what it is asked, however often and in whatever order."""

from collections import Counter
from typing import Any

from support import cases
from support.scripted_endpoint import ScriptedEndpoint, calls

EDIT = "edit"
CLOSURE = "postgresql: 15.6 to 16.2, +812.4 KiB"
DISK = "disk /var is 97% full"
SECOND_BUG = "    return sorted(prices)[len(prices) // 2]"

_CODE = {"file": "repo/app.py", "quote": "return sum(prices)"}
_RISK = {"text": "Check the database.", "file": "body.md", "quote": CLOSURE}
_ITEM = {"text": "The disk is filling.", "file": "snapshot.txt", "quote": DISK, "kind": "changed"}
_ANSWERS = {  # by a field that only this agent's schema has
    "what_failed": cases.diagnosis()["answer"],
    "findings": cases.review(cases.finding())["answer"],
    "answer": {"answer": "It adds them up.", "evidence": [_CODE]},
    "risk": {"risk": "high", "summary": "A new major version.", "watch": [_RISK]},
    "duplicates": {"labels": ["bug"], "duplicates": [], "questions": ["Which steps lead to it?"]},
    "items": {"status": "warn", "summary": "One disk needs a look.", "items": [_ITEM]},
}

Json = dict[str, Any]


class Model(ScriptedEndpoint):
    def __init__(self) -> None:
        super().__init__()
        self.writes = ("NOTES.txt", "Prices are rounded.\n")
        """The file that an edit makes. With no name, it makes none."""
        self.title = ""
        """If it is set, an edit asks for this title."""
        self.answers = dict(_ANSWERS)

    def calls(self) -> Counter[str]:
        """Since the last `play()`, by kind."""
        return Counter(kind_of(request) for request in self.requests if is_first(request))

    def next_turn(self, request: Json) -> Json:
        kind, (path, content) = kind_of(request), self.writes
        if kind == "findings" and SECOND_BUG in request["messages"][1]["content"]:
            return cases.review(cases.finding(SECOND_BUG))
        if kind != EDIT:
            return {"answer": self.answers[kind]}
        if path and is_first(request):
            return calls(("create", {"path": f"repo/{path}", "content": content}))
        return cases.done(pull_title=self.title) if self.title else cases.done()


def kind_of(request: Json) -> str:
    fields = request["tools"][-1]["function"]["parameters"]["properties"]
    return next((field for field in _ANSWERS if field in fields), EDIT)


def is_first(request: Json) -> bool:
    return len(request["messages"]) == 2
