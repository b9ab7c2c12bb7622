"""The table that a restore asks for: its source, with the request's overrides laid over it."""

from minidyn.engine.lifecycle import amended, without_spare_attributes
from minidyn.errors import INVALID_REQUEST, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.description import members_of
from minidyn.operations.control.schemas import GLOBAL, LOCAL, VECTOR, index_schema
from minidyn.operations.control.throughput import ON_DEMAND, PROVISIONED
from minidyn.operations.members import NAME
from minidyn.operations.shapes import ListOf, Shape
from minidyn.values import Json

RESTORE_MEMBERS: dict[str, Shape] = {
    "TargetTableName": NAME.required,
    "BillingModeOverride": members.BILLING_MODE,
    "GlobalSecondaryIndexOverride": ListOf(members.GLOBAL_INDEX),
    "LocalSecondaryIndexOverride": ListOf(members.LOCAL_INDEX),
    "VectorIndexOverride": ListOf(members.VECTOR_INDEX),
    "ProvisionedThroughputOverride": members.PROVISIONED_THROUGHPUT,
    "OnDemandThroughputOverride": members.ON_DEMAND_THROUGHPUT,
    "SSESpecificationOverride": members.SSE_SPECIFICATION,
}
_INDEX_OVERRIDES = {
    GLOBAL: "GlobalSecondaryIndexOverride",
    LOCAL: "LocalSecondaryIndexOverride",
    VECTOR: "VectorIndexOverride",
}
_THROUGHPUT = {PROVISIONED: "ProvisionedThroughput", ON_DEMAND: "OnDemandThroughput"}


def create_request(source: Json, request: Json) -> Json:
    """A CreateTable request. `source` is what `backup_store.source_of` gives."""
    details, features = source["SourceTableDetails"], source["SourceTableFeatureDetails"]
    mode = request.get("BillingModeOverride", details["BillingMode"])
    _check_throughput(request, mode)
    capacity = _THROUGHPUT[mode]
    table = {
        "TableName": request["TargetTableName"],
        "KeySchema": details["KeySchema"],
        "AttributeDefinitions": source["AttributeDefinitions"],
        "BillingMode": mode,
        capacity: request.get(f"{capacity}Override", details.get(capacity)),
        "SSESpecification": request.get("SSESpecificationOverride", _encryption(features)),
    }
    for kind, override in _INDEX_OVERRIDES.items():
        recorded = features.get(kind, [])
        for index in request.get(override, ()):
            _check_existed(index, recorded)
        kept = [index_schema(index) | members_of(index, capacity) for index in recorded]
        table[kind] = request.get(override, kept)
    for index in table[GLOBAL]:
        _check_index_throughput(index, mode)
    return without_spare_attributes(amended({}, table))


def _encryption(features: Json) -> Json | None:
    if "SSEDescription" not in features:
        return None
    key = features["SSEDescription"]["KMSMasterKeyArn"]
    return {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": key}


def _check_throughput(request: Json, mode: str) -> None:
    has_units = "ProvisionedThroughputOverride" in request
    if has_units and mode == ON_DEMAND:
        raise validation_error(
            INVALID_REQUEST
            + "Cannot override ProvisionedThroughput unless BillingMode is PROVISIONED"
        )
    if not has_units and request.get("BillingModeOverride") == PROVISIONED:
        raise validation_error(
            INVALID_REQUEST
            + "Must override ProvisionedThroughput if BillingMode is overridden to PROVISIONED"
        )
    for name in request.get("OnDemandThroughputOverride", ()):
        if mode == PROVISIONED:
            raise validation_error(
                INVALID_REQUEST + f"Cannot override {name} for OnDemandThroughput "
                "unless BillingModeOverride is PAY_PER_REQUEST"
            )


def _check_index_throughput(index: Json, mode: str) -> None:
    name = index["IndexName"]
    has_units = any(index.get("ProvisionedThroughput", {}).values())
    if mode == PROVISIONED and not has_units:
        raise validation_error(
            f"{INVALID_REQUEST}Must specify provisioned throughput for index {name}"
        )
    if mode == ON_DEMAND and has_units:
        raise validation_error(
            INVALID_REQUEST
            + "Cannot override ProvisionedThroughput if BillingMode is overridden to "
            f"PAY_PER_REQUEST for index {name}"
        )


def _check_existed(index: Json, recorded: list[Json]) -> None:
    """An override may rename an index, but not reshape it."""
    name = {"IndexName": index["IndexName"]}
    if index_schema(index) not in [index_schema(other) | name for other in recorded]:
        raise validation_error(
            INVALID_REQUEST
            + f"Index {index['IndexName']} does not match a secondary index that existed in the "
            "source table and cannot be created during the restore operation"
        )
