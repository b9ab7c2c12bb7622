"""What a table is, apart from its items: its keys, its indexes and its settings.

A definition is frozen. To change a table, give `Store.redefine` a new one:

    store.redefine(table, table.definition.replace(ttl_attribute="expires"))

Its JSON is DescribeTable's reply, with the settings that other operations report beside it.
That JSON is what the data file holds, so a change to it is a new format.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import Annotated, ClassVar, Self

from minidyn.dynamodb import limits
from minidyn.dynamodb.storage.serialisable import Changing, Serialisable, TimedChange
from minidyn.dynamodb.storage.settings import (
    BillingMode,
    BillingModeSummary,
    ContributorInsights,
    Encryption,
    KinesisDestination,
    OnDemandThroughput,
    PointInTimeRecovery,
    ProvisionedThroughput,
    Replica,
    ResourcePolicy,
    RestoreSummary,
    Status,
    StreamSpecification,
    TableClassSummary,
    WarmThroughput,
    Witness,
)
from minidyn.dynamodb.values import Json
from minidyn.dynamodb.values.arns import region_of


class IndexKind(Enum):
    """Each value is the member of a request or a reply that lists that kind."""

    GLOBAL = "GlobalSecondaryIndexes"
    LOCAL = "LocalSecondaryIndexes"
    VECTOR = "VectorIndexes"


class UpdateKind(StrEnum):
    """What has to wait while a table is UPDATING. All but the last two make it so."""

    THROUGHPUT = auto()
    STREAM = auto()
    TABLE_CLASS = auto()
    INDEX_CREATION = auto()
    INDEX_DELETION = auto()
    REPLICAS = auto()
    MAX_REQUEST_UNITS = auto()
    TABLE_DELETION = auto()


@dataclass(frozen=True)
class AttributeName(Serialisable):
    name: Annotated[str, "AttributeName"]


@dataclass(frozen=True)
class AttributeDefinition(AttributeName):
    type: Annotated[str, "AttributeType"]


@dataclass(frozen=True)
class KeyElement(AttributeName):
    role: Annotated[str, "KeyType"]


@dataclass(frozen=True)
class SearchElement(KeyElement):
    role: Annotated[str, "SearchSchemaElementType"]


@dataclass(frozen=True)
class IndexProjection(Serialisable):
    projection_type: str
    non_key_attributes: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, members: Json) -> Self:
        return cls(members["ProjectionType"], tuple(sorted(members.get("NonKeyAttributes", ()))))


@dataclass(frozen=True, kw_only=True)
class Capacity(Serialisable):
    """What a table and each of its GSIs have of their own."""

    provisioned: Annotated[ProvisionedThroughput, "ProvisionedThroughput"]
    on_demand: Annotated[OnDemandThroughput, "OnDemandThroughput"] = field(
        default_factory=OnDemandThroughput
    )
    warm: Annotated[WarmThroughput, "WarmThroughput"] = field(default_factory=WarmThroughput)
    contributor_insights: ContributorInsights | None = None

    @property
    def billing_mode(self) -> BillingMode:
        """An index that is added with a switch of mode has the new one before its table does."""
        return BillingMode.PROVISIONED if self.provisioned.read_units else BillingMode.ON_DEMAND


@dataclass(frozen=True, kw_only=True)
class Resource(Serialisable):
    """What a `ResourceArn` can name: a table or a stream."""

    tags: Mapping[str, str] = field(default_factory=dict)
    resource_policy: ResourcePolicy | None = None


@dataclass(frozen=True, kw_only=True)
class IndexDefinition(Serialisable):
    """An LSI, and what the other two kinds of index share with it."""

    kind: ClassVar[IndexKind] = IndexKind.LOCAL

    name: Annotated[str, "IndexName"]
    key_schema: tuple[KeyElement, ...]
    projection: IndexProjection
    status: Annotated[Status | None, "IndexStatus"] = None
    """An LSI has none."""
    backfilling: bool | None = None

    @property
    def is_in_transit(self) -> bool:
        """Whether the index is being added or dropped."""
        return self.status in (Status.CREATING, Status.DELETING)

    def schema_json(self) -> Json:
        """What the index is, without its capacity or state."""
        return self.members_json(INDEX_SCHEMA_MEMBERS)


INDEX_SCHEMA_MEMBERS = (
    *("IndexName", "KeySchema", "Projection"),
    *("VectorAttribute", "SearchSchema", "Dimensions", "DistanceFunction"),
)


@dataclass(frozen=True, kw_only=True)
class GlobalIndexDefinition(IndexDefinition, Capacity):
    kind: ClassVar[IndexKind] = IndexKind.GLOBAL


@dataclass(frozen=True, kw_only=True)
class VectorIndexDefinition(IndexDefinition):
    kind: ClassVar[IndexKind] = IndexKind.VECTOR

    key_schema: Annotated[tuple[SearchElement, ...], "SearchSchema"] = ()
    vector_attribute: AttributeName
    dimensions: int
    distance_function: str


_INDEX_FIELDS = {
    IndexKind.GLOBAL: "global_indexes",
    IndexKind.LOCAL: "local_indexes",
    IndexKind.VECTOR: "vector_indexes",
}


@dataclass(frozen=True, kw_only=True)
class TableDefinition(Changing, Capacity, Resource):
    name: Annotated[str, "TableName"]
    id: Annotated[str, "TableId"]
    arn: Annotated[str, "TableArn"]
    created_at: Annotated[float, "CreationDateTime"]
    status: Annotated[Status, "TableStatus"]
    updating_for: UpdateKind | None = None

    attribute_definitions: tuple[AttributeDefinition, ...]
    key_schema: tuple[KeyElement, ...]
    global_indexes: Annotated[tuple[GlobalIndexDefinition, ...], "GlobalSecondaryIndexes"] = ()
    local_indexes: Annotated[tuple[IndexDefinition, ...], "LocalSecondaryIndexes"] = ()
    vector_indexes: tuple[VectorIndexDefinition, ...] = ()

    billing_mode_summary: BillingModeSummary | None = None
    """None until the table has been on demand."""
    table_class_summary: TableClassSummary | None = None
    encryption: Annotated[Encryption | None, "SSEDescription"] = None
    """None stands for the key that AWS owns."""
    deletion_protection_enabled: bool
    ttl_attribute: Annotated[str | None, "TimeToLiveAttribute"] = None

    stream_specification: StreamSpecification | None = None
    latest_stream_label: str | None = None
    latest_stream_arn: str | None = None
    kinesis_destinations: Mapping[str, KinesisDestination] = field(default_factory=dict)
    """By the ARN of the Kinesis stream."""

    recovery: Annotated[PointInTimeRecovery | None, "PointInTimeRecovery"] = None
    has_had_recovery: bool = False
    restore_summary: RestoreSummary | None = None

    replicas: tuple[Replica, ...] = ()
    """The other members of its global table."""
    witnesses: Annotated[tuple[Witness, ...], "GlobalTableWitnesses"] = ()
    global_table_version: str | None = None
    settings_replication_mode: Annotated[str | None, "GlobalTableSettingsReplicationMode"] = None
    multi_region_consistency: str | None = None
    disassociation_protection_enabled: bool | None = None
    auto_scaling: Mapping[str, Json] = field(default_factory=dict)
    """Each target's settings, as they are described. They scale nothing."""

    @cached_property
    def is_live(self) -> bool:
        """Whether items can be read and written, as they can until a DELETING table is gone."""
        return self.status is not Status.CREATING

    @property
    def is_in_transit(self) -> bool:
        """Whether the table is being created or deleted."""
        return self.status in (Status.CREATING, Status.DELETING)

    @cached_property
    def logs(self) -> dict[str, int]:
        """The change logs that each write is added to, and the seconds that each keeps it."""
        logs = {}
        if self.stream_specification and self.latest_stream_arn:
            logs[self.latest_stream_arn] = limits.STREAM_RETENTION_SECONDS
        if self.recovery:
            logs[self.history_log] = self.recovery.days * limits.DAY
        return logs

    @property
    def history_log(self) -> str:
        """The name of the change log that PITR keeps."""
        return f"history/{self.id}"

    @property
    def region(self) -> str:
        return region_of(self.arn)

    @property
    def attribute_types(self) -> dict[str, str]:
        return {attribute.name: attribute.type for attribute in self.attribute_definitions}

    @property
    def indexes(self) -> tuple[IndexDefinition, ...]:
        return *self.global_indexes, *self.local_indexes, *self.vector_indexes

    def index(self, name: str) -> IndexDefinition | None:
        return next((index for index in self.indexes if index.name == name), None)

    def global_index(self, name: str) -> GlobalIndexDefinition | None:
        return next((index for index in self.global_indexes if index.name == name), None)

    def with_indexes(
        self, indexes: Sequence[IndexDefinition], new_types: Mapping[str, str] | None = None
    ) -> Self:
        """A copy with exactly these indexes, and the attribute definitions that it then needs."""
        by_field: dict[str, tuple[IndexDefinition, ...]] = dict.fromkeys(_INDEX_FIELDS.values(), ())
        for index in indexes:
            by_field[_INDEX_FIELDS[index.kind]] += (index,)
        types = {**(new_types or {}), **self.attribute_types}
        keys = (*self.key_schema, *(element for i in indexes for element in i.key_schema))
        names = sorted({element.name for element in keys})
        return self.replace(
            attribute_definitions=tuple(AttributeDefinition(name, types[name]) for name in names),
            **by_field,
        )

    def with_index(self, index: IndexDefinition) -> Self:
        """A copy with `index` in place of its namesake, which has the same kind and key."""
        name = _INDEX_FIELDS[index.kind]
        indexes = [index if each.name == index.name else each for each in getattr(self, name)]
        return self.replace(**{name: tuple(indexes)})

    def after(self, step: TimedChange) -> Self:
        if step.index is None:
            return super().after(step)
        index = self.index(step.index)
        if index is None or step.changes is None:
            return self.with_indexes([other for other in self.indexes if other is not index])
        return self.with_index(index.replace(**step.changes))

    def to_json(self) -> Json:
        steps = [
            {
                "At": step.at,
                "Index": step.index,
                "Set": step.changes and _changed_by(step.index).fields_to_json(step.changes),
            }
            for step in self.pending
        ]
        later = {"PendingChanges": steps, "NextChangeAt": steps[0]["At"]} if steps else {}
        return super().to_json() | later | ({"Logs": self.logs} if self.logs else {})

    @classmethod
    def from_json(cls, members: Json) -> Self:
        steps = (
            TimedChange(
                step["At"],
                step["Set"] and _changed_by(step["Index"]).fields_from_json(step["Set"]),
                step["Index"],
            )
            for step in members.get("PendingChanges", ())
        )
        return cls(**cls.fields_from_json(members), pending=tuple(steps))


def _changed_by(index: str | None) -> type[Serialisable]:
    """The record whose fields a step sets. A GSI has all that can change in any index."""
    return TableDefinition if index is None else GlobalIndexDefinition
