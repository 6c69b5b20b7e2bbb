"""An effect in words, for a dry run and for `agent history`."""

from lib.effects.kinds import (
    THE_ISSUE,
    AmendPull,
    Assign,
    CheckRun,
    Comment,
    Effect,
    Label,
    Learn,
    NewIssue,
    Propose,
    React,
    Relabel,
    Rerun,
    ResolveThread,
    Restate,
    Retire,
    Review,
)
from lib.effects.sealing import filled


def text_of(effect: Effect, lead: str = "") -> str:
    match effect:
        case Label():
            what = f"create the label {effect.name}, if it is missing"
        case NewIssue():
            what = f"open an issue: {effect.title}\n\n{effect.body}\n"
        case Comment():
            where = f"#{effect.number}" if effect.number else "the new issue"
            what = f"comment on {where}\n\n{filled(effect.body, THE_ISSUE, '(the new one)')}\n"
        case Review():
            inline = (f"\n--- on {c.path} line {c.line}\n\n{c.body}\n" for c in effect.comments)
            what = f"review #{effect.number}\n\n{effect.body}\n{''.join(inline)}"
        case Propose():
            what = f"push {effect.sha[:7]} to {effect.branch}\n\n{effect.draft.describe()}"
            if new := effect.opening:
                pull = "a draft pull request" if new.draft else "a pull request"
                what += f"\n--- and open {pull} into {new.base}: {new.title}\n\n{new.body}\n"
        case AmendPull():
            edits = (
                effect.title and f"set its title to {effect.title}",
                {True: "make it a draft", False: "mark it as ready", None: ""}[effect.draft],
                "close it" if effect.close else "",
                effect.statement and f"state in its description\n\n{effect.statement}\n",
            )
            what = f"edit #{effect.number}: {'; '.join(filter(None, edits))}"
        case Rerun():
            what = f"re-run the failed jobs of run {effect.run}, attempt {effect.attempt}"
        case CheckRun():
            what = (
                f"set the check {effect.name} of #{effect.number} at {effect.head[:7]} to "
                f"{effect.conclusion or 'queued'}: {effect.title}\n\n{effect.summary}\n"
            )
        case ResolveThread():
            what = f"resolve the thread of comment {effect.comment} on #{effect.number}"
        case Restate():
            also = {"open": "reopen it and ", "closed": "close it and ", "": ""}[effect.state]
            what = f"edit #{effect.number}: {also}start it with\n\n{effect.text}\n"
        case Assign():
            where = f"#{effect.number}" if effect.number else "the new issue"
            what = f"assign {effect.login} to {where}"
        case React():
            what = f"react to {effect.path}"
        case Relabel():
            changes = [*(f"+{name}" for name in effect.add), *(f"-{n}" for n in effect.remove)]
            what = f"label #{effect.number}: {' '.join(changes)}"
        case Learn():
            what = f"keep a lesson for {effect.lesson.agent or 'every agent'}: {effect.lesson.text}"
        case Retire():
            what = f"forget the lesson from {effect.source}"
    return f"--- {lead}{what}"
