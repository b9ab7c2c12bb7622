"""CPU time of a whole pytest process, on the suite of the four example models, seeded once. The
result is what a flag adds, as a multiple of the suite's own time."""

import os
import subprocess
import sys
from functools import partial

from tests.benchmarks.measuring import Row, duration, take_turns
from tests.benchmarks.suite import FOLDER, ROOT

TARGETS = {"--minidyn-hazards": 2, "--minidyn-races": 4, "--minidyn-report": 0.15}


def rows(scale):
    tests = 4 * scale.count(250)
    contenders = [partial(run_pytest, tests, *flag) for flag in [[], *zip(TARGETS)]]
    plain, *flagged = take_turns(scale.rounds, *contenders, warm_up=False)
    for (flag, target), seconds in zip(TARGETS.items(), flagged, strict=True):
        figures = f"{duration(seconds)} / {duration(plain)}"
        yield Row(f"Added to {tests:,} tests by `{flag}`", figures, seconds / plain - 1, target)


def run_pytest(tests, *flags):
    settings = {
        "SUITE_WAY": "minidyn_session",
        "SUITE_TESTS": str(tests),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    # The process times itself, as Windows does not add up a child's CPU time.
    script = "import pytest, time; pytest.main(); print(time.process_time())"
    options = ["-q", "-o", "addopts=", "-p", "minidyn.pytest_plugin", *flags]
    command = [sys.executable, "-c", script, *options, FOLDER / "suite_cases.py"]
    run = subprocess.run(
        command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
    )
    if f"{tests} passed" not in run.stdout:
        raise RuntimeError(f"the suite failed with {flags}:\n{run.stdout}{run.stderr}")
    return float(run.stdout.split()[-1])
