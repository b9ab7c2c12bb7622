"""`--minidyn-hazards` and `--minidyn-races`: watches each test, and re-runs those worth it.

the test's own run      reported as ever. Its wider fixtures are not yet torn down
its re-runs             unseen, fenced in, and undone
the rest of its teardown
"""

import json
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import pytest

from minidyn.dynamodb.protocol import Service
from minidyn.hazards.rerun.bugs import RACE, Tally, shell_line, short_path
from minidyn.hazards.rerun.guards import Fence, seconds_allowed
from minidyn.hazards.rerun.hunting import HazardHunt, PassedTest, parse_strike
from minidyn.hazards.rerun.races import RaceHunt, RaceReplay
from minidyn.hazards.rerun.sources import Sources
from minidyn.hazards.rerun.state import Memory, rewound
from minidyn.hazards.rerun.strikes import INJURIES, Observer, Strike
from minidyn.hazards.rerun.verdicts import RunResult, Unrepeatable
from minidyn.insight.text import count
from minidyn.intercept.routes import Interceptions
from minidyn.pytest_plugin import repeating
from minidyn.pytest_plugin.reporting import Reporter, ignored_by_ini, ignored_by_markers
from minidyn.pytest_plugin.rollback import Rollback

_PROGRESS_SECONDS = 30
_DEBUGGING_SECONDS = 24 * 3600
_PHASES = 3


class _Escaped(Exception):
    """A re-run tried to reach outside the process."""


class _OwnRun:
    """A test's own run."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.reports: list[pytest.TestReport] = []
        self.keeps_wider_fixtures = False

    @property
    def has_passed(self) -> bool:
        phases = {report.when for report in self.reports}
        return "call" in phases and all(report.passed for report in self.reports)


class Rerunner:
    def __init__(self, config: pytest.Config) -> None:
        self.tally = Tally()
        self.reporter: Reporter | None = None
        self._config = config
        self._ignored = ignored_by_ini(config)
        self._sources = Sources(config.rootpath, config.getini("minidyn_source"))
        self._replay = _replay_of(config)
        self._hazards = HazardHunt(self._sources, self.tally)
        self._races = RaceHunt(self._sources, self.tally)
        self._hunts: list[HazardHunt | RaceHunt] = []
        self._rules: list[str] = []
        if config.getoption("minidyn_hazards") or isinstance(self._replay, Strike):
            self._hunts.append(self._hazards)
            self._rules += INJURIES
        if config.getoption("minidyn_races") or isinstance(self._replay, RaceReplay):
            self._hunts.append(self._races)
            self._rules.append(RACE)
        self._fence = Fence(_is_minidyn)
        self._own_run: _OwnRun | None = None
        self._observer = Observer(self._sources)
        """Of the run or re-run that is under way."""
        self._announced = time.monotonic()
        self.tally.counts.update({"test": 0, "re-run": 0})
        standing = ExitStack()
        standing.enter_context(self._fence.standing())
        config.add_cleanup(standing.close)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function):
            self._sources.test_files.add(item.path)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        strike = self._replay if isinstance(self._replay, Strike) else None
        run = self._own_run = _OwnRun(Observer(self._sources, strike))
        try:
            with self._observing(run.observer):
                result = yield
        finally:
            self._own_run = None
        if run.keeps_wider_fixtures:
            if run.has_passed:
                self._examine(item, run)
            repeating.end_wider_fixtures(item, nextitem)
        return result

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        ignored_by_markers(item)  # A mistake in them is an error of this test.

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        observer, phase, crossing = self._observer, self._observer.phase, self._fence.crossing
        is_repeated = fixturedef.scope == "function"
        observer.phase = "setup" if is_repeated and phase else ""
        try:
            return (yield)
        finally:
            observer.phase = phase
            if not is_repeated:
                self._fence.crossing = crossing

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        self._observer.begin_call()
        try:
            return (yield)
        finally:
            self._observer.end_call()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        if not ((run := self._own_run) and run.has_passed and self._needs_reruns(item, run)):
            return (yield)
        run.keeps_wider_fixtures = True
        with repeating.keeping_wider_fixtures(item):
            return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._own_run:
            self._own_run.reports.append(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if text := getattr(node, "workeroutput", {}).pop("minidyn_bugs", None):
            self.tally.merge(json.loads(text))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["minidyn_bugs"] = json.dumps(self.tally.as_json())
        elif self.tally.bugs and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._replay and not self.tally.counts["re-run"]:
            return
        terminalreporter.section("minidyn bugs")
        terminalreporter.line(self.tally.render(self._rules, "call site"))
        if self.tally.bugs:
            terminalreporter.line(
                f"FAILED minidyn found {count(len(self.tally.bugs), 'bug')}. To accept one, add "
                "its RULE:TABLE to minidyn_ignore, as an ini option or a marker.",
                red=True,
            )

    @contextmanager
    def _observing(self, observer: Observer) -> Iterator[None]:
        self._observer, self._fence.crossing = observer, None
        with observer.watching():
            yield

    def _needs_reruns(self, item: pytest.Item, run: _OwnRun) -> bool:
        observer = run.observer
        if not observer.requests:
            return False
        self.tally.counts["test"] += 1
        if reason := self._reason_to_skip(item, run):
            self.tally.skip("test", reason, item.nodeid)
            return False
        return bool(self._replay) or any(hunt.has_work(observer) for hunt in self._hunts)

    def _reason_to_skip(self, item: pytest.Item, run: _OwnRun) -> str | None:
        if self._fence.crossing:
            return f"it {self._fence.crossing}"
        if not run.observer.located_requests:
            return "none of its requests comes from the application; see minidyn_source"
        if run.observer.has_own_hazards:
            return "it sets faults or explores by itself"
        if not isinstance(item, pytest.Function):
            return "it is not a test function"
        if len(run.reports) >= _PHASES or getattr(item.obj, "is_hypothesis_test", False):
            return "it has subtests, retries or generated examples"
        return None

    def _examine(self, item: pytest.Item, run: _OwnRun) -> None:
        if self._fence.crossing:
            self.tally.skip("test", f"it {self._fence.crossing}", item.nodeid)
            return
        memory = Memory(self._sources, repeating.wider_fixture_values(item))
        if memory.shortfall:
            reason = f"after a re-run, {memory.shortfall} are not put back"
            self.tally.skip("clean-up", reason, item.nodeid)
        rerun = partial(self._rerun, item, run, memory)
        ignored = [self._ignored, ignored_by_markers(item)]
        command = partial(self._command, item)
        test = PassedTest(item.nodeid, run.observer, ignored, rerun, command, _intercepting)
        try:
            self._hunt(test)
        except Unrepeatable:
            self.tally.skip("test", "it fails when it is run again with no hazard", item.nodeid)
        except _Escaped as escape:
            self.tally.skip("test", f"it {escape}", item.nodeid)
        except Exception as error:  # A fault of ours must not cost the suite its results.
            self.tally.skip("test", f"minidyn could not re-run it, for {error!r}", item.nodeid)

    def _hunt(self, test: PassedTest) -> None:
        if isinstance(self._replay, Strike):
            # Its own run was struck, and so is no baseline.
            test.rerun(clean := Observer(self._sources))
            self._hazards.examine(test._replace(observer=clean), self._replay)
        elif self._replay:
            self._races.examine(test, self._replay)
        else:
            for hunt in self._hunts:
                if hunt.has_work(test.observer):
                    hunt.examine(test)

    def _rerun(
        self, item: pytest.Item, run: _OwnRun, memory: Memory, observer: Observer
    ) -> RunResult:
        seconds = sum(report.duration for report in run.reports)
        self.tally.counts["re-run"] += 1
        self._announce_progress(item)
        with ExitStack() as stack:
            stack.callback(memory.restore)
            stack.enter_context(self.reporter.paused() if self.reporter else nullcontext())
            for service, changes in run.observer.history.items():
                if not any(isinstance(hook, Rollback) for hook in service.hooks):
                    stack.enter_context(rewound(service.database, changes))
            stack.enter_context(self._observing(observer))
            self._fence.refuses = True
            stack.callback(setattr, self._fence, "refuses", False)
            limit = _DEBUGGING_SECONDS if self._replay else seconds_allowed(seconds)
            limit += observer.extra_seconds
            observer.result.failure = repeating.repeat(item, self._sources, limit)
        if self._fence.crossing:
            raise _Escaped(self._fence.crossing)
        return observer.result

    def _announce_progress(self, item: pytest.Item) -> None:
        """Under xdist, the controller's line of dots is all the progress there is."""
        terminal: Any = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and time.monotonic() - self._announced > _PROGRESS_SECONDS:
            self._announced = time.monotonic()
            reruns, bugs = self.tally.counts["re-run"], len(self.tally.bugs)
            terminal.write_line(
                f"\nminidyn: {count(reruns, 're-run')} and {count(bugs, 'bug')} so far, "
                f"now at {item.nodeid}"
            )

    def _command(self, item: pytest.Item, replay: str) -> str:
        test = f"{short_path(str(item.path))}::{item.nodeid.partition('::')[2]}"
        return shell_line(["pytest", test, f"--minidyn-replay={replay}"])


def _is_minidyn(address: Any) -> bool:
    if not isinstance(address, tuple) or address[0] not in ("127.0.0.1", "localhost"):
        return False
    return any(url.endswith(f":{address[1]}") for _, url in Interceptions.active.values())


def _intercepting() -> Service | None:
    destination = Interceptions.innermost("dynamodb")
    return destination.service if destination else None


def _replay_of(config: pytest.Config) -> Strike | RaceReplay | None:
    if not (text := config.getoption("minidyn_replay")):
        return None
    rule, _, rest = text.partition(":")
    with suppress(ValueError):
        if rule == RACE:
            first, second, schedule = rest.split(":", 2)
            return RaceReplay(first, second, schedule)
        if rule in INJURIES:
            return parse_strike(text, lambda file: str(config.invocation_params.dir / file))
    raise pytest.UsageError(f"--minidyn-replay takes what a bug's report gave, not {text!r}")
