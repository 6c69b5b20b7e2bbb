"""Stands in for Claude Code when the scripted model's next turns are plain uses of tools, as
quick_tools.py defines them, and then a valid answer.

For anything else (another tool, an error, a pause, an invalid answer, a proxy, a cloud, another
model) it becomes the real binary before it has used a turn. test_shortcuts.py compares the two.
It starts once for each call, so it imports little.
"""

import json
import os
import signal
import socket
import sys

LOOPBACK = "http://127.0.0.1:"
DOLLARS_A_MILLION = {"claude-sonnet-5-5": (2, 10), "claude-opus-5-5": (4, 20)}  # read, written


def install(folder):
    """Whoever has `folder` first on `sys.path` finds this in place of the pinned binary."""
    import shlex
    from importlib.util import find_spec
    from runpy import run_path

    (package,) = find_spec("claude_agent_sdk").submodule_search_locations
    version = run_path(f"{package}/_cli_version.py")["__cli_version__"]
    command = [sys.executable, "-IS", __file__, version, f"{package}/_bundled/claude"]
    program = folder / "claude_agent_sdk/_bundled/claude"
    program.parent.mkdir(parents=True)
    (folder / "claude_agent_sdk/__init__.py").touch()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    program.chmod(0o755)


def is_plain_call(flags, env):
    return (
        flags.get("--model") in DOLLARS_A_MILLION
        and "ANTHROPIC_API_KEY" in env
        and env.get("ANTHROPIC_BASE_URL", "").removeprefix(LOOPBACK).isdecimal()
        and not any(name.lower().endswith("_proxy") for name in env)
    )


def request_for(flags):
    prompt = os.pread(0, os.fstat(0).st_size, 0).decode()  # the real binary may yet have to read it
    with open(flags["--append-system-prompt-file"], encoding="utf-8") as file:  # noqa: PTH123
        rules = file.read()
    tools = [{"name": name} for name in sorted(flags["--tools"].split(",")) if name]
    answer = {"name": "StructuredOutput", "input_schema": json.loads(flags["--json-schema"])}
    return {
        "model": flags["--model"],
        "system": [{"type": "text", "text": rules}],
        "messages": [{"role": "user", "content": prompt}],
        "tools": [*tools, answer],
    }


def plain_replies(request, flags, env):
    """The scripted model's messages, or None. It also carries out the tools that they call."""
    run = {"folder": os.getcwd(), "flags": flags}  # noqa: PTH109
    body = json.dumps(request | {"run": run})
    lines = [
        "POST /plain-answer HTTP/1.0",
        f"x-api-key: {env['ANTHROPIC_API_KEY']}",
        f"x-claude-code-session-id: {os.urandom(16).hex()}",
        f"content-length: {len(body)}",
    ]
    try:
        with socket.socket() as model:
            model.connect(("127.0.0.1", int(env["ANTHROPIC_BASE_URL"].removeprefix(LOOPBACK))))
            model.sendall("\r\n".join([*lines, "", body]).encode())
            head, _, reply = model.makefile("rb").read().partition(b"\r\n\r\n")
    except OSError:
        return None
    return json.loads(reply) if head.startswith(b"HTTP/1.0 200") else None


def events(version, request, messages):
    model = request["model"]
    usage = {name: sum(each["usage"][name] for each in messages) for name in messages[0]["usage"]}
    read, written = DOLLARS_A_MILLION[model]
    tools = [tool["name"] for tool in request["tools"]]
    yield {"type": "system", "subtype": "init", "tools": tools, "claude_code_version": version}
    for message in messages:
        yield {"type": "assistant", "message": message}
    yield {
        "type": "result",
        "is_error": False,
        "num_turns": len(messages) + 1,
        "usage": usage,
        "modelUsage": {model: {}},
        "total_cost_usd": (usage["input_tokens"] * read + usage["output_tokens"] * written) / 1e6,
        "structured_output": messages[-1]["content"][0]["input"],
    }


def main(version, real, *args):
    flags = dict(zip(args, args[1:], strict=False))  # noqa: RUF007
    if is_plain_call(flags, os.environ):
        request = request_for(flags)
        if messages := plain_replies(request, flags, os.environ):
            print(*map(json.dumps, events(version, request, messages)), sep="\n")
            return
    os.environ.pop("LC_CTYPE", None)  # Python's own doing, as is the ignored signal
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(real, [real, *args])


if __name__ == "__main__":
    main(*sys.argv[1:])
