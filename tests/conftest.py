"""Spares the suite two costs that have nothing to do with what it tests."""

import compileall
import gc
from pathlib import Path


def pytest_sessionstart():
    # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the package.
    compileall.compile_dir(Path(__file__).parents[1] / "minidyn", quiet=2)


def pytest_collection_finish():
    # Thousands of collected tests live to the end, and each full collection would walk them.
    gc.freeze()
