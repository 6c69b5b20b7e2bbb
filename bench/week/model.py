"""A model that reads its dossier with the tools, and answers by what it finds there."""

import itertools
import json
import re
from collections.abc import Callable
from typing import Any

from support.scripted_endpoint import ScriptedEndpoint, calls

from week.record import INVENTED, LINE, SHARED_FILE, Record

Json = dict[str, Any]
MIRROR = "README.pt-BR.md"
_SOME_LINE = {"file": "repo/app.py", "quote": "return sum(prices)"}
_CONFLICT = re.compile(r"^<<<<<<<.*?^>>>>>>>.*?\n", re.MULTILINE | re.DOTALL)


class Model(ScriptedEndpoint):
    """A run gives its number as its key. `on_call` is called while the model thinks."""

    def __init__(self, record: Record, now: Callable[[], float]) -> None:
        super().__init__()
        self._record, self._now, self._edits = record, now, itertools.count(1)
        self._errors: list[Exception] = []
        self.on_call: Callable[[], None] = lambda: None
        self.trouble = ""
        """`down`, or `inventing` for one answer with a quote that is in no file."""

    def next_turn(self, request: Json) -> Json:
        self.requests.clear()
        if self.trouble == "down":
            return {"status": 503, "message": "overloaded"}
        if len(request["messages"]) == 2:
            run = self._record.runs[int(self.keys[-1].rpartition("-")[2])]
            run.call_times.append(self._now())
            self.on_call()
        talk = _Talk(request)
        fields = request["tools"][-1]["function"]["parameters"]["properties"]
        answer = next(method for field, method in self._methods().items() if field in fields)
        try:
            found = answer(talk)
        except _NeedsTools as needs:
            return calls(*needs.args)
        except Exception as error:  # noqa: BLE001 (raised again on the thread that plays the week)
            self._errors.append(error)
            return {"status": 400}
        if self.trouble == "inventing":
            for cited in found.get("evidence") or found.get("findings") or ():
                cited["quote"], self.trouble = INVENTED, ""
        return {"answer": found}

    def raise_own_errors(self) -> None:
        for error in self._errors:
            raise error

    def _methods(self) -> dict[str, Callable[["_Talk"], Json]]:
        """By a field that only this agent's answer has."""
        return {
            "findings": self._review,
            "what_failed": _diagnose,
            "answer": _reply,
            "risk": _judge_update,
            "duplicates": lambda _: {"labels": ["bug"], "duplicates": [], "questions": ["How?"]},
            "items": lambda _: {"status": "ok", "summary": "All is well.", "items": []},
            "title": self._edit,
        }

    def _review(self, talk: "_Talk") -> Json:
        pull, diff, earlier, bugs = talk.use(
            _read("pull-request.json"),
            _read("changes.diff"),
            _read("earlier-findings.json"),
            ("search", {"pattern": "ratio_", "path": "repo"}),
        )
        title = json.loads(pull)["title"]
        self._record.read.setdefault(title, set()).update(LINE.findall(diff))
        findings = [
            {"file": part.split()[0], "quote": quote, "severity": "high", "problem": "It fails."}
            for part in re.split(r"^=== ", diff, flags=re.MULTILINE)[1:]
            for quote in re.findall(r"\+ ?(ratio_\d+ .*)", part)
        ]
        statuses = [
            {"id": each["id"], "status": "open" if each["quote"] in bugs else "fixed"}
            for each in json.loads(earlier if earlier.startswith("[") else "[]")
            if "quote" in each
        ]
        return {"summary": "It adds values.", "findings": findings} | (
            {"earlier": statuses} if statuses else {}
        )

    def _edit(self, talk: "_Talk") -> Json:
        task, shared, mirror = talk.use(
            _read("task.md"), _read(f"repo/{SHARED_FILE}"), _read(f"repo/{MIRROR}")
        )
        path, text = (MIRROR, mirror) if f"{MIRROR} mirrors" in task else (SHARED_FILE, shared)
        kept = _CONFLICT.sub("", f"{text}\n")
        content = f"{kept}edit_{next(self._edits)} = 1\n"
        talk.use(("create", {"path": f"repo/{path}", "content": content}))
        return {
            "status": "done",
            "title": f"Add line {next(self._edits)}",
            "summary": "It adds a line.",
        }


def _diagnose(talk: "_Talk") -> Json:
    errors, added = talk.use(
        ("search", {"pattern": "Error: |timed out", "path": "logs"}),
        ("search", {"pattern": r"\+ ?(value|ratio)_", "path": ""}),
    )
    file, _, quote = errors.splitlines()[0].split(":", 2)
    answer: Json = {
        "verdict": "transient" if "timed out" in quote else "real",
        "title": "the app does not start",
        "what_failed": "The step stopped.",
        "why": "The log says why.",
        "what_to_do": "Mend it.",
        "evidence": [{"file": file, "quote": quote}],
    }
    if blamed := re.search(r"^(suspects/(\d+)\.diff):.*?((value|ratio)_.*)", added, re.MULTILINE):
        answer["evidence"].append({"file": blamed[1], "quote": blamed[3]})
        answer["suspect"] = int(blamed[2])
    return answer


def _reply(talk: "_Talk") -> Json:
    request, lines = talk.use(
        _read("request.md"), ("search", {"pattern": LINE.pattern, "path": "repo"})
    )
    cited = dict(_SOME_LINE)
    if lines.startswith("repo/"):
        cited["file"], _, cited["quote"] = lines.splitlines()[-1].split(":", 2)
    about = re.findall(r"case \d+", request)
    answer = {"answer": f"Here is my answer to {about[-1]}." if about else "All is in order."}
    return answer | {"evidence": [cited]} | ({"withdraw": True} if "is wrong" in request else {})


def _judge_update(_: "_Talk") -> Json:
    watch = [{"text": "Watch the totals.", **_SOME_LINE}]
    return {"risk": "low", "summary": "A small step.", "watch": watch}


def _read(path: str) -> tuple[str, Json]:
    return "read", {"path": path}


class _NeedsTools(Exception):
    """The tool calls to make before the answer can go on."""


class _Talk:
    """The conversation so far. An answer is worked out from the start with each request."""

    def __init__(self, request: Json) -> None:
        self._results = [m["content"] for m in request["messages"] if m["role"] == "tool"]

    def use(self, *tools: tuple[str, Json]) -> list[str]:
        """What the tools returned, less the numbers that `read` puts before each line."""
        if len(self._results) < len(tools):
            raise _NeedsTools(*tools)
        results, self._results = self._results[: len(tools)], self._results[len(tools) :]
        return [re.sub(r"^\d+\t", "", result, flags=re.MULTILINE) for result in results]
