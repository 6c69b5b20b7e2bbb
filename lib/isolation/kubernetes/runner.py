"""Make a box as a Job, and prove that it has no network before anything is put in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from lib.base.check_lines import CheckLine, ok, problem
from lib.config.settings import Settings
from lib.git.commit import Commit
from lib.isolation.interface import Box, NoIsolation
from lib.isolation.tree import write_tar

if TYPE_CHECKING:
    from lib.isolation.kubernetes.box import KubernetesBox


class Kubernetes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @contextmanager
    def box(self, commit: Commit) -> Iterator[Box]:
        with TemporaryFile() as archive:
            write_tar(commit, archive, self._settings.runner.disk_mb)
            with self._empty_box() as box:
                box.unpack(archive)
                archive.close()
                yield box

    def inspect(self) -> Iterator[CheckLine]:
        runner = self._settings.runner
        try:
            with self._empty_box():
                pass
        except NoIsolation as refusal:
            yield problem("runner", str(refusal))
            return
        yield ok("runner", f"a Job ran {runner.image} in {runner.namespace}, with no network")
        if runner.network:
            reach = "all that the NetworkPolicy allows: by default, the cluster's own services too"
            yield ok("runner", f"warning: with RUNNER_NETWORK, lock and setup can reach {reach}.")

    @contextmanager
    def _empty_box(self) -> Iterator["KubernetesBox"]:
        if not find_spec("lightkube"):
            raise NoIsolation(
                "The client for Kubernetes is not installed. In the project's folder, run "
                'pip install -c constraints.txt ".[kubernetes]".'
            )
        from lib.isolation.kubernetes.box import kubernetes_box  # noqa: PLC0415

        with kubernetes_box(self._settings) as box:
            yield box
