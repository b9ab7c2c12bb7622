"""`--minidyn-report` and `--minidyn-report-json`, in one process or across xdist's workers."""

import json
from pathlib import Path
from typing import Any

import pytest

from minidyn.emulator.facade import assembly_of
from minidyn.insight.report import Report
from minidyn.pytest_plugin.emulators import Emulators


class Reporter:
    def __init__(self, config: pytest.Config, emulators: Emulators) -> None:
        self._config = config
        self._report = report = Report()
        name = config.getoption("minidyn_report_json")
        self._file = _writable(config.invocation_params.dir / name) if name else None
        emulators.on_new = lambda emulator: report.watch(assembly_of(emulator).insight)
        emulators.on_rollback = lambda emulator: report.collect_advice(
            assembly_of(emulator).insight
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        # A worker that crashed leaves no output.
        if text := getattr(node, "workeroutput", {}).pop("minidyn", None):
            self._report.merge(json.loads(text))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        text = json.dumps(self._report.as_json(), indent=2)
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["minidyn"] = text
        elif self._file:
            self._file.write_text(text + "\n", encoding="utf-8")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._config.getoption("minidyn_report"):
            terminalreporter.section("minidyn report")
            terminalreporter.line(self._report.render())


def _writable(file: Path) -> Path:
    """Found out now, rather than after the whole suite has run."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.open("a").close()
    except OSError as error:
        raise pytest.UsageError(f"--minidyn-report-json: {error}") from None
    return file
