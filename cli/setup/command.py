"""`agent setup`: make the GitHub App, and keep its key in an env file."""

import base64
import os
import re
import shlex
import signal
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from cli.options import repo_option
from cli.runtime import guarded
from cli.settings import settings_for
from cli.setup import key_file
from cli.setup.loopback import Loopback, query_of
from cli.setup.manifest import convert, form_url, manifest
from cli.setup.sizing import room_here
from lib.base.environment import Environment, home_expanded
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.config.settings import Settings, repo_names


@click.command()
@repo_option
@click.option("--org", default="", metavar="NAME", help="The organisation to own it, if not you.")
@click.option("--name", default="", metavar="NAME", help="Its name. GitHub lets you change it.")
@click.option(
    "--no-push", is_flag=True, help="Make an App that cannot push, and so proposes no change."
)
@click.option("--rerun", is_flag=True, help="Also ask for Actions: write, to re-run failed jobs.")
@click.option(
    "--output", default="agents.env", show_default=True, metavar="FILE", help="The file to write."
)
@click.option("--no-browser", is_flag=True, help="Use a browser on another machine.")
@click.option(
    "--port",
    default=0,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port of the local page.",
)
@click.option("--code", metavar="ADDRESS", help="Finish from the address that a browser ended on.")
@click.option("--print", "--dry-run", "only_print", is_flag=True, help="Just print the manifest.")
@guarded
def setup(
    log: Log,
    repos: tuple[str, ...],
    org: str,
    name: str,
    no_push: bool,
    rerun: bool,
    output: str,
    no_browser: bool,
    port: int,
    code: str | None,
    only_print: bool,
) -> int:
    """Create the GitHub App and write its env file.

    For GitHub Enterprise, set GITHUB_API_URL first.
    """
    settings = settings_for(repos)
    names = repo_names(settings.repos) if settings.repos else []
    if not re.fullmatch(r"[\w-]*", org, re.ASCII):
        raise NeedsPerson(f"--org is {org!r}. Give the organisation's login alone.")
    if len(name) > 34:
        raise NeedsPerson("GitHub allows an App's name 34 characters. Shorten --name.")
    wanted = manifest(settings.github.api_url, name, may_push=not no_push, may_rerun=rerun)
    if only_print:
        log.data(wanted)
        return 0
    path = home_expanded(output)
    key_file.check_writable(path)
    if code is not None:
        code = query_of(code).get("code", code.strip())
        if not re.fullmatch(r"[\w-]+", code):
            raise NeedsPerson("--code holds no code. Give the browser's whole address, in quotes.")
        _finish(code, path, names, settings, log)
        return 0
    if not org:
        log.info("The App will be your own. For an organisation's repositories, use --org NAME.")
    with Loopback(port, form_url(settings.github.api_url, org), wanted) as flow:
        log.info(f"To create the App, open {flow.url}")
        threading.Thread(target=_guide, args=(flow, no_browser, log), daemon=True).start()
        flow.next_url = _finish(flow.code(), path, names, settings, log)
    return 0


def _guide(flow: Loopback, no_browser: bool, log: Log) -> None:
    # With no display, webbrowser would start a text browser in this terminal.
    shown = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if not no_browser and (shown or sys.platform == "darwin") and webbrowser.open(flow.url):
        return
    log.info("If your browser is on another machine, paste this into its address bar:")
    click.echo(f"data:text/html;base64,{base64.b64encode(flow.page.encode()).decode()}", err=True)
    log.info("It ends on an address at 127.0.0.1 that does not load. Paste that address here:")
    # We read without a buffer, because Python cannot exit while a thread waits in sys.stdin.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            if flow.offer(line.decode(errors="replace")):
                return
            if line.strip():
                log.warn("that is not the address of this run. Paste all of it, from http:// on.")


def _concurrent_calls(settings: Settings) -> tuple[int, str]:
    """The value for the file, and the reason for it."""
    if Environment(os.environ).text("CONCURRENT_CALLS"):
        return settings.model.concurrent_calls, "you have set that"
    room = room_here()
    return room.calls, str(room)


def _finish(code: str, path: Path, repos: list[str], settings: Settings, log: Log) -> str:
    """Trade the code for the App's key and save it. Return the address that installs the App."""
    log.secrets.add(code)
    calls, why = _concurrent_calls(settings)
    # GitHub gives the key only once, so no signal may stop us now.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    app, api_url = convert(code, settings), settings.github.api_url
    saved = key_file.save(
        path,
        {
            "GH_APP_ID": str(app["id"]),
            "GH_APP_PRIVATE_KEY_B64": base64.b64encode(app["pem"].encode()).decode(),
            "GITHUB_API_URL": "" if api_url == "https://api.github.com" else api_url,
            "REPO": ",".join(repos),
            "CONCURRENT_CALLS": str(calls),
        },
    )
    if not saved:
        raise NeedsPerson(
            f"The App is made, but no file could be written. Generate a private key in the "
            f"settings of {app['html_url']} (see docs/github.md)."
        )
    if saved != path:
        log.warn(f"{path} could no longer be written, so the key is in {saved}")
    owner = (app.get("owner") or {}).get("login", "")
    if others := sorted({repo.partition("/")[0].lower() for repo in repos} - {owner.lower()}):
        log.warn(
            f"the App belongs to {owner}. To install it on {', '.join(others)}, transfer it or "
            "make it public, under Advanced in its settings."
        )
    install, file = f"{app['html_url']}/installations/new", shlex.quote(str(saved))
    log.document(
        f"The App {app.get('slug', app['name'])} is made. Its key is in {saved}: keep that file "
        "out of git.\n"
        f"It also has CONCURRENT_CALLS={calls}, the number of model calls at once: {why}.\n\n"
        f"1. Install it: {install}\n"
        f"2. Add to the file, without quotes: {'' if repos else 'REPO=owner/name, and '}"
        "ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN (from `claude setup-token`)\n"
        f"3. agent check --env-file {file}\n"
        f"4. For Kubernetes: kubectl create secret generic agents --from-env-file={file}\n\n"
        "For one issue per outage, closed when the deploy passes again, set deploy.group and "
        "deploy.close_on_pass. Commit this as .github/agents/config.yml:\n\n"
        "deploy:\n  group: true\n  close_on_pass: true"
    )
    return install
