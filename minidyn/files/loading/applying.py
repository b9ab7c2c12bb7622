"""Put a seed into the emulator: all of it, or nothing."""

import gc
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from minidyn.engine.context import Context
from minidyn.engine.database import Caller
from minidyn.engine.tables import changeable_table
from minidyn.engine.writes import Write, apply_change, plan, resolve_write
from minidyn.files.errors import LOAD_ERRORS, at, located, shown
from minidyn.files.loading.application import all_or_nothing, install_application
from minidyn.files.loading.placing import placed
from minidyn.files.loading.seed import Batch, Keys, Seed
from minidyn.files.loading.tables import add_table, keys_for_items, table_names, writes_of
from minidyn.protocol import Service
from minidyn.values import TYPES, Json

_LONG_LOAD = 5_000
"""The fewest rows that are worth a progress bar."""

_RUN_LENGTH = 64
"""Each step takes a run of rows at once. Row by row, the same work takes a quarter longer."""

Advance = Callable[[int], None]


@dataclass
class Outcome:
    changes: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Besides the seed's own."""


def apply_seed(
    service: Service,
    caller: Caller,
    seed: Seed,
    *,
    progress: bool = False,
    label: str = "Loading",
    report: Callable[[Outcome], None] | None = None,
) -> Outcome:
    """`report` is called before the load is final, so that it can still undo it by raising."""
    database = service.database

    def call(operation: str, request: Json) -> Json:
        # A file's escapes can spell a lone surrogate, which no request on the wire could carry.
        json.dumps(request, ensure_ascii=False, default=str).encode()
        return service.call(operation, request, caller)

    def work() -> Outcome:
        outcome = Outcome()
        with all_or_nothing(service):
            by_table = placed(seed, table_names(call), outcome.notices.append)
            for definition in seed.definitions:
                with at(definition.place):
                    if notice := add_table(call, definition, seed.way_in):
                        outcome.notices.append(f"{definition.place}: {notice}")
            with progress_bar(seed, label, progress) as advance:
                for name, batches in by_table.items():
                    keys = keys_for_items(call, seed, name, batches)
                    for batch in batches:
                        with at(batch.place):
                            _write(Context(database, caller), name, keys, batch, advance)
            install_application(service, caller, seed.installers, outcome.notices.append)
            if report:
                report(outcome)
        return outcome

    with _collector_paused():
        return database.atomically(work)


@contextmanager
def progress_bar(seed: Seed, label: str, is_wanted: bool) -> Iterator[Advance]:
    rows = sum(batch.length for batch in seed.batches)
    if not is_wanted or rows < _LONG_LOAD:
        yield lambda _: None
        return
    import click

    step = rows // 200
    with click.progressbar(length=rows, label=label, file=sys.stderr, update_min_steps=step) as bar:
        yield bar.update
        # Headers and blank lines were counted too.
        bar.update(rows)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A load makes no cycles, but so many lasting objects that collections would cost an eighth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _write(context: Context, name: str, keys: Keys, batch: Batch, advance: Advance) -> None:
    table = changeable_table(context, name)
    writes = writes_of(batch, keys)
    while run := list(islice(writes, _RUN_LENGTH)):
        targets = []
        for number, write in run:
            try:
                targets.append((number, resolve_write(table, write)))
            except LOAD_ERRORS as error:
                raise located(f"{batch.unit} {number}", error, _hint(write, keys)) from None
        for number, target in targets:
            try:
                apply_change(context, plan(context, target))
            except LOAD_ERRORS as error:
                raise located(f"{batch.unit} {number}", error) from None
        advance(len(run))


def _hint(write: Write, keys: Keys) -> str:
    """For the two slips that AWS's words about a key would not explain."""
    item = write.attributes
    for name in keys.primary:
        if name not in item:
            return f" (it has {shown(list(item))})"
        if TYPES.intersection(item[name].get("M", ())):
            return " (an item's values must be all typed or all plain)"
    return ""
