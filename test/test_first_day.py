"""A short run of bench/first_day.py, with made-up logs."""

import subprocess
import sys

from support import ROOT
from support.cases import actions_log


def test_a_rough_first_day_ends_with_everything_posted_once(tmp_path, make_pgbouncer):
    for number in range(3):
        error = f"KeyError: 'SETTING_{'ABC'[number]}' is not set in the environment"
        (tmp_path / f"{number}.log").write_text(actions_log(error))
    options = ["--logs=3", "--no-wheel", "--seconds=400"]

    done = subprocess.run(
        [sys.executable, ROOT / "bench/first_day.py", tmp_path, *options],
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0 and "3 diagnoses" in done.stdout, done.stdout + done.stderr
