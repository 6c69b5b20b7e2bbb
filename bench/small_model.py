"""Run the doctor on a real, very small model, and check every quote that it posts.

    python bench/small_model.py FOLDER_OF_LOGS

Needs llama.cpp's llama-server. Exits with 1 if a posted quote is not in its file, if no quote was
checked, or if an `agent` command fails. Imports nothing from lib/, which it checks.
"""

import argparse
import gzip
import json
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests
from markdown_it import MarkdownIt

from sandbox import Job, Sandbox

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVED_AS = "small"
SAMPLING = "--temp 0.7 --repeat-penalty 1.1"
WORKFLOW = ".github/workflows/deploy.yml"
FILES = {WORKFLOW: "name: deploy\non: push\n"}
ESCAPE = re.compile(
    r"(?:\x1b|\^\[)(?:\[[0-?]*[ -/]*[@-~]|\([A-Z0-9])|[\x00-\x08\x0b-\x1f\x7f\ufeff]"
)
OUTCOMES = ("verified at once", "verified after the retry", "replaced by facts")


def quotes_in(body: str) -> Iterator[tuple[str, str, int, str]]:
    """Each code block of a post, with the heading, file and line that stand above it."""
    heading, file, line = "", "", 0
    for token in MarkdownIt().parse(body):
        if token.type == "heading_open":
            heading = body.split("\n")[token.map[0]].lstrip("# ")
        elif cited := re.fullmatch(r"(?:\[?`(.+?)`.*|Then), line (\d+):", token.content):
            file, line = cited[1] or file, int(cited[2])
        elif token.type in ("fence", "code_block"):
            yield heading, file, line, token.content.removesuffix("\n")
            line = 0


def is_at(quote: str, line: int, original: str) -> bool:
    """Each line must be in the original's line of that number, less what is marked as cut."""
    lines, quoted = original.split("\n")[line - 1 :], quote.split("\n")
    return (line > 0 and len(lines) >= len(quoted)) and all(
        piece.strip() in ESCAPE.sub("", theirs)
        for ours, theirs in zip(quoted, lines, strict=False)
        for piece in re.split(r"\[redacted\]|…", ours)
    )


@contextmanager
def llama_server(options: argparse.Namespace) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [options.server, "--model", options.model, "--alias", SERVED_AS]
    command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", options.context]
    command += ["--threads", 1, "--parallel", 1, "--cache-reuse", 64, "--seed", options.seed]
    # conda-forge's build has no F16C, and is several times faster with this.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    command += shlex.split(options.sampling)
    said, url = options.keep / f"server-{port}.log", f"http://127.0.0.1:{port}"
    with (
        said.open("wb") as log,
        subprocess.Popen([*map(str, command)], stdout=log, stderr=log) as server,
    ):
        try:
            for _ in range(600):
                with suppress(requests.RequestException):
                    if server.poll() is not None or requests.get(f"{url}/health", timeout=5).ok:
                        break
                time.sleep(0.2)
            if server.poll() is not None:
                sys.exit(f"llama-server ended:\n{said.read_text(errors='replace')[-2000:]}")
            yield url
        finally:
            server.kill()


def agent(env: dict[str, str], *arguments: str) -> tuple[Any, str]:
    command = [Path(sys.executable).with_name("agent"), *arguments, "--json"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"agent {arguments[0]} exited with {done.returncode}:\n{done.stderr}{done.stdout}")
    return json.loads(done.stdout), done.stderr


def add_repo(hub: Sandbox, name: str) -> Any:
    repo = hub.add_repo(name, files=dict(FILES))
    repo.add_workflow("deploy", WORKFLOW)
    return repo


def trial(path: Path, hub: Sandbox, env: dict[str, str], kept: Path) -> Counter[str]:
    """One log, in a repository of its own so that no failure repeats another."""
    log = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    repo = add_repo(hub, name := f"acme/shop{len(hub.repos)}")
    repo.add_run(jobs=[Job(log=log, steps=[("Deploy", "failure")])])
    env = env | {"REPO": name}
    _, progress = agent(env, "deploy-doctor")
    (report,), (issue,) = agent(env, "history", "--repo", name)[0]["reports"], repo.issues
    (kept / f"{path.name}.md").write_text(f"# {issue.title}\n\n{issue.body}\n\n{progress}")

    facts = re.search(r"(?m)^There is no diagnosis: (.+)\.$", issue.body)
    outcome = OUTCOMES[2] if facts else OUTCOMES[report["calls"] - 1]
    counts = Counter({outcome: 1, "model calls": report["calls"]})
    if facts:
        counts[f"{outcome}: {facts[1]}"] += 1
    counts["model calls: answered"] = report["rejected"] + (not facts)
    counts["model's quotes"], counts["model's quotes: found"] = report["quotes"], report["verified"]
    counts["model's quotes rejected"] = report["quotes"] - report["verified"]
    for reason in re.findall(r"rejected evidence \d+: ([^;\n]+)", progress):
        counts[f"model's quotes rejected: {reason}"] += 1

    for heading, file, line, quote in quotes_in(issue.body):
        counts.update(["posted quotes", f"posted quotes: under {heading!r}"])
        if not is_at(quote, line, FILES.get(file) or log.decode(errors="replace")):
            counts["invented quotes"] += 1
            print(f"INVENTED in {path.name}, as line {line} of {file}: {quote!r}")
    print(f"{path.name}: {outcome}{f' ({facts[1]})' if facts else ''}", file=sys.stderr)
    return counts


def trials(options: argparse.Namespace, logs: list[Path]) -> Counter[str]:
    """One server's share of the logs."""
    with (
        tempfile.TemporaryDirectory() as home,
        Sandbox(Path(home, "hub")) as hub,
        llama_server(options) as url,
    ):
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        env |= hub.env() | {
            "HOME": home,
            "AGENTS_DB_URL": Path(home, "memory").as_uri(),
            "GITHUB_WRITE_PAUSE": "0",
            "FIX_PRS": "0",
            "MAX_CALLS_PER_DAY": "10000",
            "LLM_BASE_URL": url,
            "LLM_MODEL": SERVED_AS,
            "LLM_CONTEXT": str(options.context),
            "LLM_MAX_TOKENS": str(options.max_tokens),
        }
        hub.permissions["contents"] = "read"  # or `agent check` asks for a ruleset
        add_repo(hub, "acme/shop")
        for check in agent(env | {"REPO": "acme/shop"}, "check")[0]["checks"]:
            if check["name"].startswith("endpoint"):
                print(f"agent check: {check['state']}, {check['name']}: {check['message']}")
        return sum((trial(path, hub, env, options.keep) for path in logs), Counter())


def read_options() -> tuple[argparse.Namespace, list[Path]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder of logs, plain or .gz")
    parser.add_argument("--model", default=MODEL, help="a name, a folder or a .gguf file")
    parser.add_argument("--server", default="llama-server")
    parser.add_argument("--sampling", default=SAMPLING, help="further options of the server")
    parser.add_argument("--keep", type=Path, help="a folder for the posts and the servers' logs")
    numbers = {"sample": 30, "seed": 1, "context": 4096, "max-tokens": 500, "servers": 1}
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"({default})")
    options = parser.parse_args()
    logs = sorted(path for path in options.logs.glob("*") if path.is_file())
    if not 0 < options.sample <= len(logs):
        parser.error(f"{options.logs} has {len(logs)} files, and --sample is {options.sample}")
    if not shutil.which(options.server):
        parser.error(f"there is no {options.server}. Install llama.cpp, or give --server")
    return options, random.Random(options.seed).sample(logs, options.sample)


def main() -> None:
    (options, logs), started = read_options(), time.monotonic()
    totals = Counter(dict.fromkeys([*OUTCOMES, "invented quotes"], 0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.servers) as pool:
        options.keep = options.keep or Path(folder)
        options.keep.mkdir(parents=True, exist_ok=True)
        if not options.model.endswith(".gguf"):
            from to_gguf import convert

            convert(options.model, converted := Path(folder, "model.gguf"))
            options.model = converted
        shares = [logs[first :: options.servers] for first in range(options.servers)]
        for counts in pool.map(lambda share: trials(options, share), shares):
            totals.update(counts)
    print(f"\n{len(logs)} logs in {time.monotonic() - started:.0f} s")
    for name in sorted(totals):
        _, is_part, part = name.partition(": ")
        print(f"{totals[name]:5}  {f'  {part}' if is_part else name}")
    if totals["invented quotes"] or not totals["posted quotes"]:
        sys.exit("FAILED: a posted quote is invented, or none was checked.")


if __name__ == "__main__":
    main()
