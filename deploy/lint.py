"""actionlint and shellcheck on the workflows, the Action and the Dockerfile's commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from check_image import CONTEXT, instructions

PATH = os.pathsep.join([str(CONTEXT / ".cache/linters/bin"), os.environ["PATH"]])


def lay_out(folder: Path) -> None:
    """actionlint reads an Action only where a workflow uses it, and never reads its steps."""
    workflows = shutil.copytree(CONTEXT / ".github/workflows", folder / ".github/workflows")
    (folder / ".git").mkdir()
    shutil.copy(CONTEXT / "action.yml", folder)
    example = (CONTEXT / "deploy/workflow.yml").read_text()
    (workflows / "example.yml").write_text(example)
    (workflows / "example-local.yml").write_text(re.sub(r"uses: OWNER/\S+", "uses: ./", example))
    action = yaml.safe_load((CONTEXT / "action.yml").read_text())
    as_workflow = {
        "on": {"workflow_call": {"inputs": {key: {"type": "string"} for key in action["inputs"]}}},
        "jobs": {"action": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}},
    }
    (workflows / "action-steps.yml").write_text(yaml.safe_dump(as_workflow))
    commands = (rest for word, rest in instructions() if word == "RUN")
    (folder / "Dockerfile.sh").write_text("\n".join(commands))


def main() -> int:
    if not all(shutil.which(name, path=PATH) for name in ("actionlint", "shellcheck")):
        sys.exit("This needs actionlint and shellcheck: install micromamba and run test/run.sh.")
    with TemporaryDirectory() as folder:
        lay_out(Path(folder))
        return max(
            abs(subprocess.run(command, cwd=folder, env=os.environ | {"PATH": PATH}).returncode)
            for command in (["actionlint"], ["shellcheck", "--shell=sh", "Dockerfile.sh"])
        )


if __name__ == "__main__":
    sys.exit(main())
