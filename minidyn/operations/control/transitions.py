"""A change to a table that takes time: what shows at once, and what follows."""

from enum import StrEnum, auto

from minidyn.engine import lifecycle
from minidyn.engine.context import Context
from minidyn.engine.lifecycle import Step
from minidyn.operations.control.refusals import in_use
from minidyn.operations.control.states import schedule
from minidyn.storage.tables import Table
from minidyn.values import Json

_JOB = "UpdatingFor"


class Job(StrEnum):
    """What has to wait while a table is UPDATING. All but the last two make it so."""

    THROUGHPUT = auto()
    STREAM = auto()
    TABLE_CLASS = auto()
    INDEX_CREATION = auto()
    INDEX_DELETION = auto()
    REPLICAS = auto()
    ON_DEMAND_CAPS = auto()
    TABLE_DELETION = auto()


_BUSY = "Table: {table} is in the process of being updated."
_INDEX_MUST_WAIT = {
    Job.THROUGHPUT: (
        "Can't create or delete indexes while table IOPS are being updated. Table: {table}"
    ),
    Job.STREAM: "Can't create or delete an index when stream status is being updated.",
    Job.TABLE_CLASS: "Can't create or delete an index when a table class update is in progress.",
}
_CAPS = "OnDemandThroughput cannot be updated while "
# By the job that is asked for, then by the one under way.
_REFUSALS = {
    Job.THROUGHPUT: {
        Job.THROUGHPUT: "Table IOPS are currently being updated. Table: {table}",
        Job.INDEX_DELETION: (
            "Can't change table IOPS when an index is being deleted. "
            "Table: {table} Indexes: [{indexes}]"
        ),
    },
    Job.STREAM: {Job.INDEX_CREATION: "Can't change stream status when an index is being created"},
    Job.TABLE_CLASS: {
        Job.STREAM: "Can't update table class when stream status is being updated. Table: {table}"
    },
    Job.INDEX_CREATION: _INDEX_MUST_WAIT,
    Job.INDEX_DELETION: _INDEX_MUST_WAIT,
    Job.ON_DEMAND_CAPS: {
        Job.INDEX_CREATION: _CAPS + "index creation is in progress for indexes: [{indexes}]",
        Job.INDEX_DELETION: _CAPS + "index deletion is in progress for indexes: [{indexes}]",
    },
    Job.TABLE_DELETION: {Job.STREAM: "Cannot delete table while stream is being enabled/disabled."},
}


def check_admitted(table: Table, job: Job) -> None:
    if _JOB in table.definition:
        text = _REFUSALS.get(job, {}).get(table.definition[_JOB], _BUSY)
        raise in_use(text.format(table=table.name, indexes=", ".join(indexes_in_transit(table))))


def check_idle(table: Table, job: Job) -> None:
    """Some jobs also wait for what goes on while a table says ACTIVE, such as a backfill."""
    check_admitted(table, job)
    if lifecycle.NEXT_CHANGE in table.definition:
        raise in_use(_BUSY.format(table=table.name))


def indexes_in_transit(table: Table) -> list[str]:
    """The index that is being added or dropped, if there is one."""
    return [
        index["IndexName"]
        for index in lifecycle.indexes_of(table.definition)
        if index.get("IndexStatus") in ("CREATING", "DELETING")
    ]


class Transition:
    """Drafted, then begun, so that a reply can show the passing state, and then let run."""

    def __init__(self, context: Context, table: Table) -> None:
        self.context = context
        self.table = table
        self.definition = table.definition
        self._steps: list[Step] = []

    def at_once(self, members: Json, index_name: str | None = None) -> None:
        self.definition = lifecycle.after(self.definition, index_name, members)

    def later(self, members: Json | None, index_name: str | None = None, phases: int = 1) -> None:
        self._steps.append(Step(members, index_name, phases))

    def hold(self, job: Job) -> None:
        """Keep the table UPDATING for one period."""
        self.at_once({"TableStatus": "UPDATING", _JOB: job.value})
        self.later({"TableStatus": "ACTIVE", _JOB: None})

    def begin(self) -> None:
        self.context.store.redefine(self.table, self.definition)

    def run(self) -> None:
        schedule(self.context, self.table, self._steps)
