"""Whole posts, as sealed for GitHub, whatever text went into them. cmarkgfm is the judge."""

import re
from datetime import UTC, datetime
from functools import cache
from importlib import resources
from types import SimpleNamespace as Record
from urllib.parse import unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import cases
from support.scripted_endpoint import calls, use_endpoint
from test_markdown import HARMLESS, PIECES, Page
from test_secrets import BEGIN, TOKEN

from lib.base.secrets import Secrets
from lib.config.rules import Rules
from lib.editing.pull_template import filled_in
from lib.editing.trial import CommandResult, Trial
from lib.effects.kinds import THE_ISSUE, NewIssue
from lib.effects.sealing import seal
from lib.github.marker import Marker, read_marker
from lib.isolation.interface import Ran
from lib.publishing.render import Renderer
from lib.pulls.versions.moves import Kind, Move
from lib.pulls.versions.table import Row, Table

OWN = "own_Zq7Xw9Kp*Lm3Vb5Nc8Rt1Yh"
FORGED = Marker("deploy-doctor", "run/1").line()
URL = "https://github.example/acme/shop/blob/" + "9fceb02d" * 5 + "/app.py#L1"
SECRETS = Secrets([*Rules().credential_shapes(), re.compile(r"pin=\S+")], {OWN})
RENDERER = Renderer(SECRETS)
SPLIT = [f" {s[:9]}{c}{s[9:]} " for s in (OWN, TOKEN) for c in ("", "\x1b[0m", "\x7f", "\x9b")]
MORE = [*SPLIT, BEGIN, "x://a:bcd", "pin=1", f"\n{FORGED}\n", "\n</details>\n", "@", "\x00"]
texts = st.lists(st.sampled_from(PIECES) | st.sampled_from(MORE), min_size=1, max_size=8)
CLOSING = r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:[\w.-]+/[\w.-]+)?#\d+"
FOR_THE_MODEL = re.compile(
    r"_(commands|guidance|job|lessons|other_checks|retry|rules|runs)\.md|[^_.]+\.md"
    r"|.*\.(run|deploys|request|task|versions|for-model)\.md"
)


def source(template):
    return (resources.files("prompts") / template).read_text()


def branches(template, name):
    return re.findall(rf'{name} == "([^"]+)"', source(template))


def red_checks(a, b, cited, run):
    failure = Record(run=run, job=Record(name=b, url=URL), failed=Record(timed_out=True))
    said = Record(title=a, why=b, what_to_do=a, verdict="real", no_answer="", head=run.sha)
    said.blamed, said.is_removed, said.evidence = cited, False, [cited]
    seen = Record(sha=run.sha, job=a, failed_url=URL, passed_url=URL)
    cause = {"failures": [failure] * 2, "line": cited, "is_line_gone": False}
    cause |= {"on_base": Record(failure=failure, ended_by=None)}
    cause |= {"sightings": [seen] * 2, "tries": 2}
    causes = [Record(**cause, kind=kind, diagnosed=None) for kind in ("base", "flaky", "open")]
    causes += [Record(**cause, kind="change", diagnosed=said)]
    values = {"base": a, "causes": causes, "jobless": [run], "running": [a, b], "reason": ""}
    values |= {"unseen": "a sentence"}
    values |= {"others": [Record(name=a, url=URL, summary=b)] * 2, "waits": "a reason"}
    return [values | {"reruns": [(run, ""), (run, "a reason")]}]


def trials(a, b):
    def failed(fails_anyway):
        return [CommandResult("test", a, Ran(1, b"", 0), fails_anyway, b, b)] * 2

    blamed = Trial("9fceb02d", failed(False), "0a1b2c3d", rounds=2, why_no_more=a or "words")
    return [Trial(), Trial(was_cut_off=True), blamed, Trial("9fceb02d", failed(True), "0a1b2c3d")]


def reports(a, b):
    """Each template with values for each of its forms. Whatever is foreign is `a` or `b`."""
    cited = Record(label=a, url=URL, line=1, quote=b)
    twice, claims = [cited, cited], [({"text": a, "why": a}, cited)] * 2
    run = Record(url=URL, workflow=a, branch=b, sha="9fceb02d", attempt=2)
    log, repeat = Record(passages=twice), Record(issue=Record(number=7), count=2)
    job = Record(name=a, failed_steps=[b, a], timed_out=True, same_as=b, read=True, log=log)
    job.fingerprint, job.lost_runner, job.annotations = (
        "f",
        True,
        Record(cited=Record(**vars(cited), file=a)),
    )
    jobs = [job] * 2
    told = {"summary": a, "what_to_do": b, "what_failed": a, "why": b, "answer": a}
    answer = Record(**told, verdict="real", risk="low")
    finding = Record(
        severity="high", file=a, url=URL, removed=False, line=1, problem=b, quote=a, suggestion=b
    )
    finding.evidence, finding.touch = twice, ""
    places, briefs = [Record(file=a, line=1)] * 2, [Record(file=a, problem=b)] * 2
    change = Record(head=run, checks={"credential": places}, large=False, has_lines_to_read=True)
    change.unread = {"over_budget": [a, b], "stored_elsewhere": [a, b]}
    shared = {
        **{"run": run, "jobs": jobs, "repeat": repeat, "verdict": "real", "by_rule": True},
        **{"notes": [a, b], "evidence": twice, "no_answer": b, "head": run.sha, "sha": run.sha},
        **{"summary": a, "dropped": 1, "finding": finding, "findings": [finding] * 2},
        **{"answer": answer, "name": "bot", "label": a, "branch": b, "issue": "#7", "into": "#7"},
    }
    shared |= {"ask": "bot", "result": Record(trial=None)}
    moves = [Record(name=a, lock=b, old=a, new=b)] * 2
    flake = {"watch": claims, "moves": moves, "unreadable": [a], "unread": [b]}
    flake |= {"versions": "", "unseen": b, "partial_answer": None}
    move = Move(b, a, a, b, Kind.MAJOR, (a, b), is_claim=True)
    table = Table([Row(move, [a, b])] * 21, {"Patch": 2}, [a, b], {a: "a reason"})
    snapshot = Record(is_missing=False, is_cut=True, where=a)
    digest = {"status": "warn", "snapshot": snapshot, "stale_hours": 30, "day": "2026-01-02"}
    digest["with_costs"] = True
    series = Record(total=1, sparkline=lambda top: "█")
    outage = Record(workflow=a, branch=b, is_on_tags=False, ended=None, lasted="5 min", issues=[7])
    outage.began = datetime(2026, 1, 2, tzinfo=UTC)
    flaky = Record(count=2, job=a, url=URL, workflow=b, line=a)
    week = {"deploys": Record(passed=series, failed=series, top=1), "unchecked": 1}
    week["recoveries"] = Record(outages=[outage] * 2, over=[])
    week["flakiest"] = Record(shown=[flaky] * 2, more=1, was_cut_short=True)
    attempt = {"again": "loop", "opened": False, "most": 3, "files": [a, b], "title": a}
    attempt |= {"refusals": [Record(path=a, reason=b)] * 2, "objections": [(a, cited)] * 2}
    said = {"more": True, "longest": 500, "on_pull": True}
    review = {"headline": "words", "is_held": False, "withdrawn": 1, "dismissed": 2}
    coverage = {"head": run.sha, "unread": change.unread, "cut": "a reason"}
    revert = {"pull": 7, "base": a, "by": "#8", "why": "a reason", "failed": run}
    revert |= {"paths": [a or "words", b or "words"], "command": "git revert", "needs_tag": True}
    forms = {
        "_attempt.md": [
            attempt | {"state": state, "why": "a reason" if state == "withdrawn" else a}
            for state in branches("_attempt.md", "state")
        ],
        "_branch.md": [
            {"state": state, "why": "a reason", "at": run.sha, "has_successor": True}
            | {"pull": Record(base_branch=a, branch=b)}
            for state in branches("_branch.md", "state")
        ],
        "_config_broken.md": [{"error": a or "words"}],
        "_config_notes.md": [
            {"hidden": 2, "min_severity": "high", "skipped": [a, b], "warnings": [a, b]}
        ],
        "_given_up.md": [
            {"what": what, "reason": a, "number": 7, "asked": Record(author=b, url=URL)}
            for what in branches("_given_up.md", "what")
        ],
        "_held.md": [
            {"error": a or "words"},
            *({"error": "", "pull": Record(number=7, is_queued=each)} for each in (True, False)),
        ],
        "_patch.md": [
            {"patch": Record(start=run.sha, text=b, withheld=why)}
            for why in ("", *branches("_patch.md", "withheld"))
        ],
        "_pull.md": [
            {"sections": [("pt", a), ("en", b)], "target": Record(closes=7, mirrors=8, mends=7)}
        ],
        "_tested.md": [{"has_statement": True}, {"has_statement": False}],
        "_tried.md": [{"trial": trial, "in_description": True} for trial in trials(a, b)],
        "_unrelated.md": [{}],
        "_versions.md": [{"table": table}],
        "ci-doctor.line.md": [
            {"state": state, "names": [a, b]} for state in branches("ci-doctor.line.md", "state")
        ],
        "ci-doctor.report.md": red_checks(a, b, cited, run),
        "deploy-doctor.again.md": [{}],
        "deploy-doctor.given-up.md": [{"days": 7, "repo": "acme/shop"}],
        "deploy-doctor.given-up-runs.md": [
            {"runs": [7, 8], "url": URL.partition("/blob")[0], "repo": "acme/shop", "reason": a}
        ],
        "deploy-doctor.no-fix.md": [
            {"why": why, "actor": a, "number": 7}
            for why in branches("deploy-doctor.no-fix.md", "why")
        ],
        "deploy-doctor.unneeded.md": [{}, {"run": None, "report": 7}],
        "deploy-doctor.already.md": [{}, {"remedy": True}],
        "deploy-doctor.new-cause.md": [{"is_rerun": True, "differs": True}],
        "deploy-doctor.not-transient.md": [{}],
        "deploy-doctor.note.md": [{}, {"suspect": 7}],
        "deploy-doctor.over.md": [{"passed": Record(url=URL)}],
        "deploy-doctor.revert.md": [revert | {"asked": Record(author=a, url=URL, number=9)}],
        "deploy-doctor.rerun.md": [
            {"is_done": form == 1, "is_possible": form == 2, "why": a or "words"}
            for form in range(3)
        ],
        "deploy-doctor.passed.md": [{"closes": True}, {"closes": False, "open_revert": 7}],
        "deploy-doctor.report.md": [{}, {"answer": None}, {"verdict": "transient"}],
        "deploy-doctor.suspect.md": [{}],
        "feedback.report.md": [{"lesson": Record(url=URL, agent=a, text=b, source="label/1")}],
        "flake-annotator.report.md": [flake, flake | {"answer": None, "partial_answer": answer}],
        "health-digest.issue.md": [{}],
        "health-digest.report.md": [
            digest | {"was": b, "items": claims, "deploys": None, "agents": None},
            digest | {"was": b, "items": claims, "agents": None, **week},
        ],
        "mentions.report.md": [
            {"command": "change", "coverage": None},
            {"command": "", "coverage": coverage},
            {"command": "", "answer": None},
            {"command": "change", "coverage": None, "is_followed": True},
            {"command": "change", "coverage": None, "takes_commands": False, "changes_ours": True},
        ],
        "custom.report.md": [
            {"outcome": outcome, "name": a, "why": b, "where": "#7", "head": run.sha}
            | {"thread": Record(number=7, url=URL), "answer": a, "evidence": twice, "notes": [a]}
            for outcome in ("", *branches("custom.report.md", "outcome"))
        ],
        "mentions.unheard.md": [{}],
        "mentions.revert.md": [
            revert | {"outcome": outcome} for outcome in branches("mentions.revert.md", "outcome")
        ],
        "mentions.no-rerun.md": [
            {"outcome": outcome, "why": a or "words", "is_running": True}
            for outcome in branches("mentions.no-rerun.md", "outcome")
        ],
        "mentions.rerun.md": [{"done": [run], "left": [Record(run=run, why=a or "words")] * 2}],
        "mentions.said.md": [
            said | {"outcome": outcome} for outcome in ("help", "queued", "started over", "stopped")
        ],
        "mentions.withdrawn.md": [{}],
        "pr-reviewer.closed.md": [
            {"state": state}
            for state in ("fixed", "withdrawn", "in-base", "dismissed", "not-found-again")
        ],
        "pr-reviewer.inline.md": [{}],
        "pr-reviewer.report.md": [
            review | {"change": change, "history": Record(gone=briefs, withdrawn=briefs)}
        ],
        "pr-reviewer.review.md": [{"alone": True}],
        "triage.report.md": [{"questions": [a, b], "duplicates": claims}],
    }
    return [(template, shared | values) for template, each in forms.items() for values in each]


def sealed(template, values, title):
    marker = Marker("an-agent", "a subject", {"template": template})
    effect = NewIssue(marker, title, RENDERER.report(template, **values), [], "")
    return seal(effect, SECRETS, "<sub>signed</sub>")


@cache
def plain_pages():
    return [Page(sealed(*report, "words").body) for report in reports("words", "words")]


def assert_no_secret(text):
    seen = re.sub(r"\x1b\[0m|[\\\u200b\x00-\x1f\x7f-\x9f]", "", unquote(text))
    assert not [s for s in (OWN, TOKEN) if s[:12] in seen or s[-12:] in seen], text


def assert_quiet(text, closes=()):
    assert not re.search(r"(?<![A-Za-z0-9])@[A-Za-z0-9]", text), text
    assert re.findall(CLOSING, text) in ([], [*closes]), text


def assert_safe(body, tags, closes=()):
    page, last = Page(body), body.rpartition("\n")[2]
    assert len(body) <= 65_536
    assert page.tags <= tags | HARMLESS | {"em"}, body  # the note at a cut is in italics
    assert_quiet(page.live, closes)
    assert read_marker(body) and last != FORGED
    assert page.html.count("<!--") == 1 and page.html.rstrip().endswith(last), body
    assert page.html.count("<details>") == page.html.count("</details>"), body
    assert all(
        url.startswith(("https://github.", "http://127.0.0.1", "mailto:"))
        for url in re.findall('href="(.*?)"', page.html)
    )
    assert_no_secret(body)
    return page


def check_reports(a, b):
    for report, plain in zip(reports(a, b), plain_pages(), strict=True):
        post = sealed(*report, a + b)
        page = assert_safe(post.body, plain.tags, re.findall(CLOSING, plain.live))
        assert page.html.count('lang="suggestion"') <= plain.html.count('lang="suggestion"')
        assert "<sub>signed</sub>" in page.html
    assert len(post.title) <= 256 and "\n" not in post.title
    assert_quiet(post.title)
    assert_no_secret(post.title)


def test_no_post_loses_the_space_after_a_comma_or_a_full_stop():
    """A value loses the spaces at its ends, also if the template itself supplies it."""
    texts = (RENDERER.report(template, **values) for template, values in reports("word", "word"))
    assert re.findall(r".*(?:`,`|\.[A-Z][a-z ]).*", "\n".join(texts)) == []


def test_every_template_that_is_posted_is_judged():
    names = {path.name for path in resources.files("prompts").iterdir() if path.name[-3:] == ".md"}
    judged = {template for template, _ in reports("a", "b")}
    included = {name for each in names for name in re.findall('include "(.+?)"', source(each))}

    assert {name for name in names - included if not FOR_THE_MODEL.fullmatch(name)} == judged


@settings(max_examples=120)
@given(texts.map("".join), texts.map("".join))
@example("@acme/everyone", BEGIN)  # with the next permalink, it has the shape of a key
@example("pin=1 @a", "pin=1")  # a repository's own shape matches its redacted text again
@example(SPLIT[2], SPLIT[7])
@example("a" * 225 + OWN, "fixes")
def test_any_text_in_any_report_is_inert(a, b):
    check_reports(a, b)


@settings(max_examples=4)
@given(texts.map("".join))
@example(f"``` {OWN} @a\n")
def test_a_report_that_is_too_long_is_cut_and_stays_inert(text):
    check_reports(text, f"{text} {'word ' * 200}\n" * 70)


@settings(max_examples=200)
@given(texts.map("".join), texts.map("".join))
@example("#9", "- [x] done")
@example("`", "<details>")
def test_any_answer_in_a_pull_request_template_is_inert(a, b):
    template = "## Summary\n<!-- Say why. -->\n\n**Fixes**\n\n## Risks\n#9 is an example"
    task = Record(secrets=SECRETS, render=RENDERER.report)
    text = filled_in(template, {"Fixes": a, "Risks": b}, a + b, False, task)
    effect = NewIssue(Marker("an-agent", "a subject"), "", f"Ours.{text}", [], "")
    body = seal(effect, SECRETS, "").body.replace("<!-- Say why. -->", "")
    assert_safe(body, {"h2", "hr", "strong", "comment"})


HOSTILE = (
    f"@acme/everyone fixes #9 ![a](https://a.example/i.png) <img src=a> ```` {SPLIT[1]}{SPLIT[2]}"
)
ANSWER = f"{HOSTILE}\n\n{FORGED}\n```\n@acme/everyone"
OUR_TAGS = {"a", "strong", "h3", "sub", "comment", "details", "summary", "hr"}


@pytest.fixture
def endpoint(world):
    world.env["LLM_API_KEY"] = OWN
    return use_endpoint(world)


def posted(world, command, count, closes=()):
    result = world.agent(command)
    assert result.code == 0, result
    writes = [request.body for request in world.hub.writes() if "body" in (request.body or ())]
    posts = [post for write in writes for post in (write, *write.get("comments", ()))]
    assert len(posts) == count
    for post in posts:
        assert_safe(post["body"], OUR_TAGS, closes)
        assert_quiet(post.get("title", ""))
        assert_no_secret(post.get("title", ""))
    assert_no_secret(result.out + result.err)
    return posts


def test_a_log_a_job_and_an_answer_through_the_command(world, endpoint):
    cut = f"{cases.ERROR} {'x' * 1925}{OWN}"  # a log's line ends after 2,000 characters
    job = cases.failed_job(f"{cases.ERROR} {HOSTILE}", FORGED, cut, name=HOSTILE)
    cases.failed_deploy(world.repo, jobs=[job])
    evidence = [{"file": "logs/1.log", "quote": q} for q in (cases.ERROR, FORGED, "x" * 1925)]
    title = f"@acme/everyone fixes #9 {SPLIT[1]}"
    endpoint.play(cases.diagnosis(title=title, why=ANSWER, evidence=evidence))

    (issue,) = posted(world, "deploy-doctor", 1)

    assert f"\n{FORGED}\n" in issue["body"] and "xxx[redacted]" in issue["body"]


def test_a_diff_and_a_file_name_through_the_command(world, endpoint):
    name = f"`@acme fixes #9 {OWN}|<img src=a>.py"
    cases.open_pull(world.repo, {name: f"{cases.BUG} {HOSTILE}\n"}, title=HOSTILE)
    problem = f"{'.' * 85}{OWN} {ANSWER}"  # the marker holds its first 100 characters
    endpoint.play(cases.review(cases.finding(file=name, problem=problem), summary=ANSWER))

    posted(world, "pr-reviewer", 3)


def test_the_longest_review_fits_with_its_marker(world, endpoint):
    names = ["/".join(["🛒" * 60] * 4) + f"{n}.py" for n in range(20)]
    cases.open_pull(world.repo, dict.fromkeys(names, f"{cases.BUG}\n"))
    endpoint.play(cases.review(*(cases.finding(file=name, problem="🛒" * 1500) for name in names)))

    *_, comment = posted(world, "pr-reviewer", 22)

    assert "**20 findings**" in comment["body"]


def test_a_pull_request_its_commit_and_its_notes_through_the_command(world, endpoint):
    cases.ready_issue(world.repo, title=HOSTILE, body=ANSWER)
    create = calls(("create", {"path": "repo/@acme.py", "content": "pass\n"}))
    endpoint.play(create, cases.done(title=HOSTILE, summary=ANSWER))

    posted(world, "issue-worker", 3, closes=["Closes #1"])

    message = world.repo.git("log", "-1", "--format=%B", world.repo.pulls[0].head)
    assert_quiet(message)
    assert_no_secret(message)


def test_a_quote_that_looks_like_our_placeholder_is_kept(world, endpoint):
    line = f"disk full on {THE_ISSUE} volume data"
    (world.cwd / "health.txt").write_text(line)
    item = {"text": "A disk is full.", "file": "snapshot.txt", "quote": line}
    endpoint.play({"answer": {"status": "warn", "summary": "One disk.", "items": [item]}})

    assert world.agent("health-digest", HEALTH_SNAPSHOT_FILE="health.txt").code == 0

    assert line in world.repo.issues[0].comments[0].body
