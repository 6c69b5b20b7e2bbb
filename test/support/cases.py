"""Valid cases for a test to start from, and change one thing in."""

from sandbox import Job

ERROR = "KeyError: 'DATABASE_URL' is not set in the environment"
SSH_TIMEOUT = "ssh: connect to host shop.example port 22: Connection timed out"
DISK = "disk /var is 97% full"
INVENTED = "FATAL: this line is in no file at all"
BUG = "    return sum(prices) / len(prices)"
BUGGY_APP = f"def total(prices):\n    return sum(prices)\n\n\ndef mean(prices):\n{BUG}\n"


def actions_log(*output):
    """A job's log as GitHub serves it, whose failing step printed `output`."""
    lines = [
        "Current runner version: '2.334.0'",
        "##[group]Run python app.py",
        "\x1b[36;1mpython app.py\x1b[0m",
        "##[endgroup]",
        *output,
        "##[error]Process completed with exit code 1.",
        "Post job cleanup.",
        "Cleaning up orphan processes",
    ]
    return "\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {line}\n" for line in lines)


def failed_job(*output, **changes):
    valid = {"log": actions_log(*output or [ERROR]), "steps": [("Deploy", "failure")]}
    return Job(**valid | changes)


def failed_deploy(repo, *output, **changes):
    return repo.add_run(**{"jobs": [failed_job(*output)]} | changes)


def diagnosis(quote=ERROR, file="logs/1.log", **changes):
    """A turn of the scripted model."""
    valid = {
        "verdict": "real",
        "title": "the database address is missing",
        "what_failed": "The Deploy step stopped at start-up.",
        "why": "The app reads a variable that the workflow does not set.",
        "what_to_do": "Add the variable to the workflow.",
        "evidence": [{"file": file, "quote": quote}],
    }
    return {"answer": valid | changes}


def open_pull(repo, files=None, branch="mean", **changes):
    repo.commit(files or {"app.py": BUGGY_APP}, branch=branch, message="Add the mean price")
    return repo.add_pull(branch, **{"title": "Add the mean price"} | changes)


def finding(quote=BUG, file="app.py", **changes):
    valid = {"severity": "high", "problem": "An empty list divides by zero."}
    return {"file": file, "quote": quote} | valid | changes


def review(*findings, summary="Adds the mean of the prices."):
    """A turn of the scripted model."""
    return {"answer": {"summary": summary, "findings": list(findings)}}


def digest():
    """A turn of the scripted model, for a snapshot that holds DISK."""
    item = {"text": "The disk is filling.", "file": "snapshot.txt", "quote": DISK}
    return {"answer": {"status": "warn", "summary": "A disk is filling.", "items": [item]}}


def write(path, content):
    """A turn of the scripted model, as are the next two."""
    return {"tool": "Write", "input": {"file_path": f"repo/{path}", "content": content}}


def replace(path, old, new):
    given = {"file_path": f"repo/{path}", "old_string": old, "new_string": new}
    return {"tool": "Edit", "input": given}


def done(**changes):
    valid = {"status": "done", "title": "Round the total", "summary": "Prices are now rounded."}
    return {"answer": valid | changes}


def rounding():
    """The turns of a valid change."""
    return replace("app.py", "sum(prices)", "round(sum(prices), 2)"), done()


def ready_issue(repo, label="agent-ready", by="maintainer", **changes):
    issue = repo.add_issue(**{"title": "Round the total", "body": "To two places."} | changes)
    repo.label(issue, label, by)
    return issue
