"""What every command needs around it: settings, a log, signals, and one line for a failure."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lib.base.environment import Environment
from lib.base.errors import Stopped, as_failure
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.base.stopping import stop_other_threads
from lib.config.own_secrets import own_secrets
from lib.config.rules import Rules

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def guarded(command: Callable[..., int]) -> Callable[..., None]:
    """Hand a command its log, and turn what it returns or raises into the exit code."""

    @wraps(command)
    def run(**options: Any) -> None:
        gc.freeze()  # what is imported stays, so no collection need walk it, even at exit
        env = Environment(os.environ)
        log = Log(Secrets(Rules().credential_shapes()))
        log.secrets.add(*own_secrets(env))
        for number in _SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, _stop)
        spent: dict[str, float] = {}
        try:
            log = Log(log.secrets, env.choice("LOG_FORMAT", ("text", "json")) == "json")
            sys.exit(command(log, **options))
        except BrokenPipeError:
            raise  # click ends quietly
        except Stopped as stop:
            message, code = f"stopped by {stop}. The next run goes on from here.", 1
            if stop.model_calls:
                spent = {"model_calls": stop.model_calls, "cost_usd": stop.cost_usd}
        except Exception as error:  # noqa: BLE001
            failure = as_failure(error)
            message, code = str(failure), failure.exit_code
        log.error(message)
        if options.get("as_json"):
            log.data({"exit_code": code, "error": message, **spent})
        sys.exit(code)

    return run


def _stop(number: int, frame: object) -> None:
    for each in _SIGNALS:  # a second signal must not cut the clean-up short
        signal.signal(each, signal.SIG_IGN)
    stop_other_threads()
    raise Stopped(signal.Signals(number).name)
