"""The members that describe a table, shared by the requests that create, update or restore one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from minidyn.dynamodb.api.error_formats import ErrorStyle, listed
from minidyn.dynamodb.api.item_shapes import NAME, NAME_PATTERN, is_valid_name
from minidyn.dynamodb.api.registry import DYNAMODB, Handler, Kind, operation
from minidyn.dynamodb.api.shapes import (
    Choice,
    Flag,
    ListOf,
    Long,
    Shape,
    Structure,
    Text,
    Violation,
)
from minidyn.dynamodb.errors import ENVELOPE, validation_error
from minidyn.dynamodb.values import Json
from minidyn.dynamodb.values.arns import WRONG_SERVICE, table_arn_flaw, table_name

NAME_LENGTH = "TableName must be at least 3 characters long and at most 255 characters long"
NAME_REQUIRED = "The parameter 'TableName' is required but was not present in the request"


def name_length(name: str) -> int:
    """A table name's length as table operations measure it: in UTF-16 units."""
    return len(name.encode("utf-16-le")) // 2


class _TableName(Text):
    """A name as table operations check it: its length first, and ahead of every other member."""

    _RANK = 2

    def read(self, raw: Any, violations: list[Violation]) -> str:
        if type(raw) is str and is_valid_name(raw):
            return raw
        text = Text().read(raw, violations)
        if flaw := table_arn_flaw(text):
            bare = validation_error(f"{ENVELOPE}{flaw} in '{text}'")
            replacement = bare if flaw == WRONG_SERVICE else None
            violations.append(Violation(flaw, f"'{text}'", self._RANK, replacement))
            return text
        name = table_name(text)
        rules = self.broken_bounds(name_length(name))
        rules += Text(pattern=NAME_PATTERN).broken_rules(name)
        violations += [replace(self.violation(name, rule), rank=self._RANK) for rule in rules]
        return text

    def absence(self) -> Violation:
        return replace(super().absence(), rank=self._RANK)


class _TableClass(Choice):
    def violation(self, value: Any, rule: str) -> Violation:
        error = validation_error(
            "Invalid table-class parameter provided. Please try again with a valid "
            f"table-class value: {listed(self.values)}."
        )
        return replace(super().violation(value, rule), rank=1, replacement=error)


class _TableRequest(Structure):
    def read(self, raw: Any, violations: list[Violation]) -> Json:
        request = super().read(raw, violations)
        if "TableName" not in request:
            raise validation_error(NAME_REQUIRED)
        return request


TABLE_NAME = _TableName(3, 255)
ARN = Text(37, 1024)
RESOURCE_ARN = Text(1, 1283).required
ATTRIBUTE_NAME = Text(1, 255)

ATTRIBUTE_DEFINITIONS = ListOf(
    Structure(
        "AttributeDefinition",
        AttributeName=ATTRIBUTE_NAME.required,
        AttributeType=Choice("B", "N", "S").required,
    )
)
_KEY_ELEMENT = Structure(
    "KeySchemaElement",
    AttributeName=ATTRIBUTE_NAME.required,
    KeyType=Choice("HASH", "RANGE").required,
)
KEY_SCHEMA = ListOf(_KEY_ELEMENT, 1, 2)
_INDEX_KEY = ListOf(_KEY_ELEMENT, 1).required

BILLING_MODE = Choice("PROVISIONED", "PAY_PER_REQUEST")
PROVISIONED_THROUGHPUT = Structure(
    "ProvisionedThroughput",
    WriteCapacityUnits=Long(1).required,
    ReadCapacityUnits=Long(1).required,
)
ON_DEMAND_THROUGHPUT = Structure(
    "OnDemandThroughput", MaxReadRequestUnits=Long(), MaxWriteRequestUnits=Long()
)
THROUGHPUT_MEMBERS: dict[str, Shape] = {
    "ProvisionedThroughput": PROVISIONED_THROUGHPUT,
    "OnDemandThroughput": ON_DEMAND_THROUGHPUT,
    "WarmThroughput": Structure(
        "WarmThroughput", ReadUnitsPerSecond=Long(), WriteUnitsPerSecond=Long()
    ),
}

_PROJECTION = Structure(
    "Projection",
    ProjectionType=Choice("ALL", "INCLUDE", "KEYS_ONLY"),
    NonKeyAttributes=ListOf(ATTRIBUTE_NAME, 1, 20),
).required
LOCAL_INDEX = Structure(
    "LocalSecondaryIndex",
    IndexName=NAME.required,
    KeySchema=_INDEX_KEY,
    Projection=_PROJECTION,
)
GLOBAL_INDEX = Structure(
    "GlobalSecondaryIndex",
    IndexName=NAME.required,
    KeySchema=_INDEX_KEY,
    Projection=_PROJECTION,
    **THROUGHPUT_MEMBERS,
)
_SEARCH_ELEMENT = Structure(
    "SearchSchemaElement",
    AttributeName=Text(most=65_535).required,
    SearchSchemaElementType=Choice("HASH", "INLINE_FILTER").required,
)
VECTOR_INDEX = Structure(
    "VectorIndex",
    IndexName=NAME.required,
    VectorAttribute=Structure(
        "VectorAttributeDefinition", AttributeName=ATTRIBUTE_NAME.required
    ).required,
    SearchSchema=ListOf(_SEARCH_ELEMENT, 1),
    Projection=_PROJECTION,
    Dimensions=Long(1).required,
    DistanceFunction=Choice("COSINE", "DOT_PRODUCT", "EUCLIDEAN").required,
)

STREAM_SPECIFICATION = Structure(
    "StreamSpecification",
    StreamEnabled=Flag().required,
    StreamViewType=Choice("OLD_IMAGE", "KEYS_ONLY", "NEW_AND_OLD_IMAGES", "NEW_IMAGE"),
)
SSE_SPECIFICATION = Structure(
    "SSESpecification",
    Enabled=Flag(),
    KMSMasterKeyId=Text(most=2048),
    SSEType=Choice("AES256", "KMS"),
)
TABLE_CLASS = _TableClass("STANDARD", "STANDARD_INFREQUENT_ACCESS")
SETTINGS_REPLICATION_MODE = Choice("ENABLED", "DISABLED", "ENABLED_WITH_OVERRIDES")
TAGS = ListOf(Structure("Tag", Key=Text(), Value=Text()))

CREATE_TABLE_MEMBERS: dict[str, Shape] = {
    "TableName": TABLE_NAME.required,
    "AttributeDefinitions": ATTRIBUTE_DEFINITIONS.required,
    "KeySchema": KEY_SCHEMA.required,
    "BillingMode": BILLING_MODE,
    **THROUGHPUT_MEMBERS,
    "GlobalSecondaryIndexes": ListOf(GLOBAL_INDEX),
    "SSESpecification": SSE_SPECIFICATION,
    "StreamSpecification": STREAM_SPECIFICATION,
    "LocalSecondaryIndexes": ListOf(LOCAL_INDEX),
    "VectorIndexes": ListOf(VECTOR_INDEX),
    "Tags": TAGS,
    "TableClass": TABLE_CLASS,
    "DeletionProtectionEnabled": Flag(),
    "ResourcePolicy": Text(),
    "GlobalTableSourceArn": Text(1, 1024),
    "GlobalTableSettingsReplicationMode": SETTINGS_REPLICATION_MODE,
}


def check_key_length(index: Json, most: int) -> None:
    """Refuse an index's key that is too long. AWS words it as if it were the table's."""
    if len(index["KeySchema"]) > most:
        Structure("Index", KeySchema=ListOf(_KEY_ELEMENT, 1, most)).check(index)


def table_operation(name: str, /, **members: Shape) -> Callable[[Handler], Handler]:
    """`operation`, for those that have their own words for a missing `TableName`."""
    members = {"TableName": TABLE_NAME.required, **members}
    return operation(name, Kind.CONTROL, ErrorStyle.BARE, DYNAMODB, _TableRequest, **members)
