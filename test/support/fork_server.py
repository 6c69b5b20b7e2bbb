"""The process that forks.py starts. It forks once for each order, and never runs `agent` itself.

Before each fork it imports the modules and compiles the regular expressions that earlier runs
needed. Compiled templates are shared through files. Nothing else is carried over.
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
import threading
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
            kind = (sorted(environment.filters), bool(environment.finalize), environment.autoescape)
            return super().get_bucket(environment, f"{name} {kind}", filename, source)

    plain = jinja2.Environment.__init__

    def with_cache(self, *args, **options):
        plain(self, *args, **options)
        self.bytecode_cache = Cache(str(folder))

    jinja2.Environment.__init__ = with_cache


def note_needs(folder, known_modules, known_patterns):
    needs = [*sys.modules][known_modules:], [*patterns][known_patterns:]
    (file := folder / str(os.getpid())).write_bytes(pickle.dumps(needs))
    file.rename(f"{file}.needs")  # the server must not find half a file


def meet_needs(file):
    modules, expressions = pickle.loads(file.read_bytes())
    file.unlink()
    for name in modules:
        with contextlib.suppress(ImportError):  # some are made up by other modules
            importlib.import_module(name)
    for expression in expressions:
        with warnings.catch_warnings(action="error"), contextlib.suppress(Warning):
            re._compiler.compile(*expression)  # one that warns must do so in every run


def serve(test, folder):
    """Returns only in a fork, with the descriptors of its line to the test and its three pipes."""
    while descriptors := socket.recv_fds(test, 1, 4)[1]:
        for file in folder.glob("*.needs"):
            meet_needs(file)
        gc.freeze()  # or each fork's collector would copy all the memory that it shares
        if not os.fork():
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def take_order(line, pipes):
    """Returns only in a second fork. This one tells the test that fork's id, and how it ended."""
    order = b"".join(iter(lambda: os.read(line, 1 << 16), b""))
    if not (pid := os.fork()):
        os.close(line)
        return json.loads(order)
    try:
        for pipe in pipes:
            os.close(pipe)
        os.write(line, pid.to_bytes(4))
        os.write(line, os.waitpid(pid, 0)[1].to_bytes(4))
    finally:
        os._exit(0)


def become(pipes, argv, cwd, env, first):
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.chdir(cwd)
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = argv
    sys.path[:0] = first
    if path := env.get("PYTHONPATH"):
        sys.path[:0] = path.split(os.pathsep)
        sys.modules.pop("sitecustomize", None)
        site.execsitecustomize()
    runpy.run_path(argv[0], run_name="__main__")


def exit_quickly(code):
    """Do all that a program can notice of Python's exit. Freeing each object is left out, since
    that makes a fork copy all the memory that it shares."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code or 0)


def main():
    folder = Path(sys.argv[2])
    keep_patterns()
    keep_templates(folder)
    with socket.socket(fileno=int(sys.argv[1])) as test:
        line, *pipes = serve(test, folder)
    order = take_order(line, pipes)
    atexit.register(note_needs, folder, len(sys.modules), len(patterns))
    try:
        become(pipes, **order)
    except SystemExit as end:
        exit_quickly(end.code)


if __name__ == "__main__":
    main()
