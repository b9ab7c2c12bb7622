"""A step is one actor's request. Its footprint is what it read and wrote.

Two steps commute unless one writes what the other reads. Runs that differ only in the order of
steps that commute end alike, so the search needs just one of them:

    a: put x    b: put y    b: query x..z

Here b's put commutes with a's, but its query does not, though x may not exist until a's put.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from minidyn.dynamodb import limits
from minidyn.dynamodb.api.hooks import Exchange, Injection
from minidyn.dynamodb.engine.context import Context
from minidyn.dynamodb.storage.tables import Change
from minidyn.insight.calls.origin import Origin

DELIVER, HANDLED, LOCK, ADVANCE, SWEEP = "deliver", "handled", "lock", "advance", "expire_ttl"
"""The operations of the steps that are not requests."""
CHECK = "_"
"""In place of a task's id, for the deliveries that the check makes."""

Place = tuple[str, str | None, bytes]
"""A table's name, an index's or None, and a position. Replicas share their places."""


def shared(what: str) -> Place:
    """The place of something that is not an item, and that steps may yet contend for."""
    return "", what, b""


class KeyRange(NamedTuple):
    table: str
    index_name: str | None
    low: bytes
    high: bytes | None

    def holds(self, place: Place) -> bool:
        table, index, position = place
        is_within = self.low <= position and (self.high is None or position < self.high)
        return is_within and table == self.table and index == self.index_name


@dataclass(slots=True)
class Footprint:
    reads: set[Place] = field(default_factory=set)
    writes: set[Place] = field(default_factory=set)
    ranges: list[KeyRange] = field(default_factory=list)
    reads_all: bool = False
    writes_all: bool = False

    def affects(self, other: "Footprint") -> bool:
        """Whether this writes anything that `other` reads."""
        if self.writes_all or not self.writes:
            return self.writes_all
        if other.reads_all or not self.writes.isdisjoint(other.reads):
            return True
        return any(span.holds(place) for span in other.ranges for place in self.writes)

    def conflicts_with(self, other: "Footprint") -> bool:
        return self.affects(other) or other.affects(self)

    def use(self, place: Place) -> None:
        self.reads.add(place)
        self.writes.add(place)

    def add(self, other: "Footprint") -> None:
        self.add_reads_of(other)
        self.writes |= other.writes
        self.writes_all |= other.writes_all

    def cover(self, other: "Footprint") -> None:
        """Like `add`, but a range counts as reading everything, so that no list of them grows."""
        self.reads |= other.reads
        self.writes |= other.writes
        self.reads_all |= other.reads_all or bool(other.ranges)
        self.writes_all |= other.writes_all

    def add_reads_of(self, other: "Footprint") -> None:
        self.reads |= other.reads
        self.ranges += [span for span in other.ranges if span not in self.ranges]
        self.reads_all |= other.reads_all

    def add_request(self, exchange: Exchange, triggered: Collection[str]) -> None:
        """Add what a request that has run read and wrote. Some tables have a trigger."""
        context = exchange.context
        if not exchange.kind or exchange.operation == "SearchVectors":
            self.reads_all = True
            self.writes_all |= not exchange.only_reads()
            return
        # From the request, as a write that fails has read its item all the same.
        self.reads.update(filter(None, items_named(exchange, context)))
        for page in context.pages:
            read = page.read
            index_name = read.index.name if read.index else None
            self.ranges.append(KeyRange(read.table.name, index_name, read.low, read.high))
        for change in context.changes:
            if change.alters:
                table = change.table.name
                self.reads.add((table, None, change.position))
                self.writes.update(places_changed(change))
                if table in triggered:  # The order of its records is there for a handler to see.
                    self.use(shared(f"stream of {table}"))
        if token := exchange.request.get("ClientRequestToken"):
            self.use(shared(f"token {token}"))
        for table in _tables_with_shared_limits(exchange):
            self.use(shared(f"limits of {table}"))


def places_changed(change: Change) -> Iterator[Place]:
    yield change.table.name, None, change.position
    for index, *entries in change.moves:
        yield from ((change.table.name, index.name, e.position) for e in entries if e)


def items_named(exchange: Exchange, context: Context) -> Iterator[Place | None]:
    """For each subject of a request, the item whose whole key it gives, if it gives one."""
    for subject in exchange.subjects():
        table = context.namespace.tables.get(subject.table)
        parts = table.key.parts(subject.key(table.key.names)) if table else None
        yield (table.name, None, table.key.place(parts)) if table and parts else None


def _tables_with_shared_limits(exchange: Exchange) -> Iterable[str]:
    """The tables on which one request can use up what a request for another item needs."""
    options = exchange.context.database.options
    is_limited = options.item_collection_limit < limits.ITEM_COLLECTION_SIZE
    return exchange.tables() if options.enforce_capacity or is_limited else ()


Details = tuple[int | str, ...]


class Hazard(NamedTuple):
    """One of the `failures`, with what it takes to repeat it. See `hazards` and `timing`."""

    name: str
    details: Details = ()
    """Each string among them is a task's id."""


class Pin(NamedTuple):
    """A hazard, and the step that is to meet it."""

    task: str
    step: int
    hazard: Hazard


Plan = frozenset[Pin]


@dataclass(slots=True, eq=False)
class Step:
    task: str
    number: int
    """Among its task's steps, from 0."""
    operation: str
    origin: Origin | None
    exchange: Exchange | None
    """None for a turn that is no request, such as a stream's delivery."""
    sleeps: int = 0
    """How often its actor had slept before it."""
    offset: float = 0
    """The time at which it was taken, since the run began."""
    footprint: Footprint = field(default_factory=Footprint)
    changes: Sequence[Change] = ()
    variants: int = 0
    """For a delivery, in how many other orders the records could come."""
    has_more_variants: bool = False
    planned: Hazard | None = None
    """The hazard that the plan has for it."""
    injection: Injection | None = None
    polled: Sequence["Step"] = ()
    """The round of polling that it repeats."""
    gave_way: bool = False
    was_last_resort: bool = False
    """Whether it was taken, though polling, because nobody else could move."""
    is_unending: bool = False
    """Whether its wait was given the chance to run out, and did not."""
    holds_timer: bool = False
    """Whether a timer of its actor would have gone off, had it been slow."""
    after: Counter[str] = field(default_factory=Counter)
    """Vector clock of what its task had done or waited for."""
    position: int = -1
    """Among all the steps of the run, once it has been taken."""
    clock: Counter[str] = field(default_factory=Counter)
    """Vector clock, by task."""
    races: tuple["Step", ...] = ()
    """The conflicting steps of other tasks that it follows directly, and might have preceded."""

    @property
    def hazard(self) -> str | None:
        """The name of the hazard that struck it."""
        return self.injection.name if self.injection and self.injection.has_struck else None

    def meet_planned_hazard(self) -> None:
        assert self.planned
        self.injection = Injection(self.planned.name, has_struck=True)

    def follows(self, other: "Step") -> bool:
        """Whether it is `other`, or comes after it in every run that ends like this one."""
        return self.clock[other.task] > other.number

    @property
    def has_changed_data(self) -> bool:
        return self.footprint.writes_all or any(table for table, _, _ in self.footprint.writes)


def order_after(step: Step, before: Counter[str], taken: Mapping[str, Sequence[Step]]) -> None:
    """Give a step its clock, its races and its time. `taken` has each task's earlier steps."""
    clock, latest = before.copy(), []
    for task, steps in taken.items():
        for earlier in reversed(steps[clock[task] :]):
            if earlier.footprint.conflicts_with(step.footprint):
                latest.append(earlier)
                break
    for earlier in latest:
        clock |= earlier.clock
        step.offset = max(step.offset, earlier.offset)
    clock[step.task] += 1
    step.clock = clock
    step.races = tuple(e for e in latest if not any(o is not e and o.follows(e) for o in latest))
