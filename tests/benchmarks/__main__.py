"""Runs the benchmarks that are named, or else all, and prints a Markdown report."""

import argparse
import os
from importlib import import_module

from tests import offline
from tests.benchmarks import report
from tests.benchmarks.measuring import FULL, QUICK

NAMES = [
    "in_process",
    "over_http",
    "calls",
    "set_up",
    "suite",
    "scaling",
    "memory",
    "undo",
    "snapshots",
    "loading",
    "console",
    "exploring",
    "roles",
    "triggers",
    "sql",
    "reruns",
    "features",
    "soak",
]


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="small sizes: a check, not a result")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}")
    return arguments


def stay_on_this_machine():
    for name in [name for name in os.environ if name.startswith(("AWS_", "MINIDYN_"))]:
        del os.environ[name]
    os.environ.update(offline.ENVIRONMENT)


def main():
    arguments = parse_arguments()
    stay_on_this_machine()
    scale = QUICK if arguments.quick else FULL
    modules = {name: import_module(f"{__package__}.{name}") for name in arguments.names or NAMES}
    print(report.HEADER)
    for module in modules.values():
        for row in module.rows(scale):
            print(report.line(row), flush=True)
    print(f"\nContenders take turns, and each figure is the median of {scale.rounds} rounds.\n")
    for name, module in modules.items():
        print(report.method(name, module))
    print(f"\n{report.hardware()}")
    if arguments.quick:
        print(f"\nWith --quick, sizes are divided by {scale.shrink}: these figures prove nothing.")


if __name__ == "__main__":
    main()
