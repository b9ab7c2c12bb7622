"""Wall time of a whole pytest process, start-up included, in at most three rounds. In one suite,
each test has one of the four example models, with 20 items. In the other, each test makes a new
session, client and table, and four calls. moto runs as `mock_aws()`, with its defaults."""

import os
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import boto3

import minidyn
from tests.benchmarks.measuring import Row, duration, ratio_row, seconds_per_call, take_turns

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[1]
SEEDED = {"minidyn": "seeded for each test", "minidyn_session": "seeded once"}
AFRESH = {"mock": "with a new session in each test"}


def rows(scale):
    yield new_session_row(scale)
    if not find_spec("moto"):
        yield Row("A suite: moto / minidyn", "moto is missing: `pip install moto`")
        return
    tests = 4 * scale.count(50)
    yield from suite_rows(scale, "suite_cases.py", tests, SEEDED, to_reach=5, goal=20)
    yield from suite_rows(scale, "suite_cases_afresh.py", tests, AFRESH, to_reach=4, goal=10)


def new_session_row(scale):
    def plain():
        services = ["dynamodb"] * scale.count(10)
        return seconds_per_call(lambda service: boto3.Session().resource(service), services)

    ours, theirs = take_turns(scale.rounds, minidyn.mock(plain), plain)
    return ratio_row("A new session and resource: intercepting / not", ours, theirs, 0.2)


def suite_rows(scale, cases, tests, ways, to_reach, goal):
    contenders = [partial(run_pytest, cases, way, tests) for way in ["moto", *ways]]
    moto, *ours = take_turns(min(scale.rounds, 3), *contenders, warm_up=False)
    for label, seconds in zip(ways.values(), ours, strict=True):
        measure = f"Suite of {tests} tests: moto / minidyn {label}"
        figures = f"{duration(moto)} / {duration(seconds)}"
        yield Row(measure, figures, moto / seconds, to_reach, goal, more_is_better=True)


def run_pytest(cases, way, tests):
    settings = {"SUITE_WAY": way, "SUITE_TESTS": str(tests), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plugins = [] if way == "moto" else ["-p", "minidyn.pytest_plugin"]
    command = [sys.executable, "-m", "pytest", "-q", "-o", "addopts=", *plugins, FOLDER / cases]
    start = time.perf_counter()
    run = subprocess.run(
        command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
    )
    if f"{tests} passed" not in run.stdout:
        raise RuntimeError(f"the suite failed on {way}:\n{run.stdout}{run.stderr}")
    return time.perf_counter() - start
