"""The process that forks.py starts. It forks once for each order, and never runs `agent` itself.

After each run it imports the modules and compiles the regular expressions that the run needed, so
the next fork has them. Compiled templates are shared through files. Nothing else is carried over.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pickle
import re
import runpy
import site
import socket
import sys
import tempfile
import warnings
from pathlib import Path

import jinja2

patterns = {}


def keep_patterns():
    """The cache of `re` itself is too small, and does not say what it holds."""
    compile_anew = re._compiler.compile

    def compile_once(pattern, flags):
        if (pattern, flags) not in patterns:
            patterns[pattern, flags] = compile_anew(pattern, flags)
        return patterns[pattern, flags]

    re._compiler.compile = compile_once


def keep_templates(folder):
    class Cache(jinja2.FileSystemBytecodeCache):
        def get_bucket(self, environment, name, filename, source):
            """One text compiles differently with other filters, or with `finalize`."""
            kind = (sorted(environment.filters), bool(environment.finalize))
            return super().get_bucket(environment, f"{name} {kind}", filename, source)

    plain = jinja2.Environment.__init__

    def with_cache(self, *args, **options):
        plain(self, *args, **{"bytecode_cache": Cache(str(folder))} | options)

    jinja2.Environment.__init__ = with_cache


def note_needs(file, known_modules, known_patterns):
    needs = [*sys.modules][known_modules:], [*patterns][known_patterns:]
    file.write_bytes(pickle.dumps(needs))


def meet_needs(file):
    try:
        modules, expressions = pickle.loads(file.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):  # the run was killed
        return
    file.unlink()
    for name in modules:
        with contextlib.suppress(ImportError):  # some are made up by other modules
            importlib.import_module(name)
    for expression in expressions:
        with warnings.catch_warnings(action="error"), contextlib.suppress(Warning):
            re._compiler.compile(*expression)  # one that warns must do so in every run


def serve(test, folder):
    """Returns only in a fork, with the descriptors of its three pipes."""
    while pipes := socket.recv_fds(test, 1, 3)[1]:
        gc.freeze()  # or each fork's collector would copy all the memory that it shares
        if not (pid := os.fork()):
            return pipes
        for pipe in pipes:
            os.close(pipe)
        test.sendall(pid.to_bytes(4, signed=True))
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        test.sendall(code.to_bytes(4, signed=True))
        meet_needs(folder / "needs")
    os._exit(0)


def become(pipes, argv, cwd, env):
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.chdir(cwd)
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = argv
    if path := env.get("PYTHONPATH"):
        sys.path[:0] = path.split(os.pathsep)
        sys.modules.pop("sitecustomize", None)
        site.execsitecustomize()
    runpy.run_path(argv[0], run_name="__main__")


def main():
    folder = Path(sys.argv[2])
    sys.path.insert(0, str(folder))
    keep_patterns()
    keep_templates(folder)
    with socket.socket(fileno=int(sys.argv[1])) as test:
        pipes = serve(test, folder)
    atexit.register(note_needs, folder / "needs", len(sys.modules), len(patterns))
    become(pipes, **json.loads((folder / "order.json").read_text()))


if __name__ == "__main__":
    main()
