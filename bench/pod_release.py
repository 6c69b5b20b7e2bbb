"""The chart on a node with a kubelet: start its Jobs, and see how their pods ended."""

import json
import secrets
from datetime import datetime

from node import wait_until
from pod_image import IMAGE
from support.kubernetes import Release
from support.world import Result

PATIENCE = 300


class RunningRelease(Release):
    def install(self, values="", *args, **options):
        """No schedule fires unless `args` sets suspend=false."""
        return super().install(values, f"--set=image={IMAGE},suspend=true", *args, **options)

    def start_job(self, name, *args, **security):
        """Make a Job from this CronJob, and return its name.

        `args` replace those of `agent`. `security` is added to the pod, as a webhook might add it.
        """
        job = f"{name}-{secrets.token_hex(3)}"
        source = [f"--from=cronjob/{self.name}-{name}", "--dry-run=client", "-ojson"]
        manifest = json.loads(self.kubectl("create", "job", job, *source).stdout)
        pod = manifest["spec"]["template"]["spec"]
        pod["securityContext"] |= security
        if args:
            pod["containers"][0]["args"] = ["agent", *args]
        self.kubectl("create", "-f-", stdin=json.dumps(manifest))
        return job

    def run_job(self, name, *args, code=0, **security):
        """The Result of a Job of one pod, which must exit with `code`."""
        (result,) = self.results(self.start_job(name, *args, **security))
        assert result.code == code, result
        return result

    def ending(self, job):
        """Wait until the Job controller has ended this Job, and return its status."""
        outcomes = "-ojsonpath={.status.conditions[*].type}"
        wait_until(
            lambda: (
                {"Complete", "Failed"} & {*self.kubectl("get", "job", job, outcomes).stdout.split()}
            ),
            PATIENCE,
        )
        return self.get("job", job)["status"]

    def results(self, job):
        """A Result for each of its pods, in the order of their shards."""
        self.ending(job)
        return [self.result(pod) for pod in self.pods_of(job)]

    def result(self, pod):
        """The pod's log is in `out`. `pytest -s` shows it."""
        (container,) = self.get("pod", pod)["status"]["containerStatuses"]
        ended, log = container["state"]["terminated"], self.kubectl("logs", pod).stdout
        began, over = (datetime.fromisoformat(ended[at]) for at in ("startedAt", "finishedAt"))
        print(f"\n{pod}: exit {ended['exitCode']} after {(over - began).seconds} s\n{log}")
        assert "Traceback (most recent call last)" not in log
        return Result(ended["exitCode"], log, ended.get("message", ""))

    def pods_of(self, job):
        return sorted(self.names("pods", f"-ljob-name={job}"))

    def names(self, kind, *args):
        return [each["metadata"]["name"] for each in self.get(kind, *args)["items"]]

    def remove(self):
        """Each container has a whole copy of the image in memory, until its pod is deleted."""
        self.kubectl("delete", "cronjobs,jobs,pods", "--all", "--grace-period=1")
