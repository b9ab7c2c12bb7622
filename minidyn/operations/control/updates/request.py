"""UpdateTable's members, and which of them may share a request."""

from minidyn.errors import INVALID, validation_error
from minidyn.operations.control import members, throughput
from minidyn.operations.control.replicas.request import REPLICA_UPDATES, WITNESS_UPDATES
from minidyn.operations.control.updates import indexes
from minidyn.operations.members import NAME
from minidyn.operations.shapes import Choice, Flag, ListOf, Shape, Structure
from minidyn.values import Json

_DELETE_INDEX = Structure("DeleteGlobalSecondaryIndexAction", IndexName=NAME.required)
_UPDATE_INDEX = Structure(
    "UpdateGlobalSecondaryIndexAction", IndexName=NAME.required, **members.THROUGHPUT_MEMBERS
)

UPDATE_TABLE_MEMBERS: dict[str, Shape] = {
    "AttributeDefinitions": members.ATTRIBUTE_DEFINITIONS,
    "BillingMode": members.BILLING_MODE,
    **members.THROUGHPUT_MEMBERS,
    "GlobalSecondaryIndexUpdates": ListOf(
        Structure(
            "GlobalSecondaryIndexUpdate",
            Update=_UPDATE_INDEX,
            Create=members.GLOBAL_INDEX,
            Delete=_DELETE_INDEX,
        )
    ),
    "VectorIndexUpdates": ListOf(
        Structure("VectorIndexUpdate", Create=members.VECTOR_INDEX, Delete=_DELETE_INDEX)
    ),
    "StreamSpecification": members.STREAM_SPECIFICATION,
    "SSESpecification": members.SSE_SPECIFICATION,
    "TableClass": members.TABLE_CLASS,
    "DeletionProtectionEnabled": Flag(),
    "ReplicaUpdates": REPLICA_UPDATES,
    "MultiRegionConsistency": Choice("EVENTUAL", "STRONG"),
    "GlobalTableWitnessUpdates": WITNESS_UPDATES,
    "GlobalTableSettingsReplicationMode": members.SETTINGS_REPLICATION_MODE,
    "DisassociationProtectionEnabled": Flag(),
}

_NOT_CHANGES = (
    *("TableName", "AttributeDefinitions"),
    *("MultiRegionConsistency", "GlobalTableWitnessUpdates"),
)
# In the order in which AWS names one of several.
_SOLITARY = {
    "ReplicaUpdates": "Replica modification",
    "SSESpecification": "Server-Side Encryption modification",
    "TableClass": "TableClass modification",
    "DeletionProtectionEnabled": "DeletionProtection modification",
    "DisassociationProtectionEnabled": "DisassociationProtection modification",
    "WarmThroughput": "WarmThroughput",
}


def check_request(request: Json) -> None:
    """All that can be said without the table."""
    changes = {name for name in request if name not in _NOT_CHANGES and request[name] != []}
    if request.get("OnDemandThroughput") == {}:
        changes.remove("OnDemandThroughput")
    if not changes:
        raise validation_error(
            "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, "
            "GlobalSecondaryIndexUpdates, SSESpecification, ReplicaUpdates, "
            "MultiAccountReplicaReady, ReplicaTransitRoleArn, MultiRegionConsistency, "
            "DeletionProtectionEnabled, OnDemandThroughput, WarmThroughput "
            "or TableClass is required"
        )
    indexes.check_entries(request)
    _check_exclusive_parameters(request, changes)
    mode = request.get("BillingMode")
    if mode == throughput.PROVISIONED and "ProvisionedThroughput" not in request:
        raise validation_error(
            INVALID + "ProvisionedThroughput must be specified when BillingMode is PROVISIONED"
        )
    if mode is not None:
        throughput.check_table_throughput(request, mode, is_update=True)
    if stream := request.get("StreamSpecification"):
        _check_stream_specification(stream)


def _check_exclusive_parameters(request: Json, changes: set[str]) -> None:
    if changes != {"ReplicaUpdates"} and (
        "GlobalTableWitnessUpdates" in request or "MultiRegionConsistency" in request
    ):
        raise validation_error(
            "Requests that modify replicas or witnesses must not also modify other fields"
        )
    for name, operation in _SOLITARY.items():
        if name in changes and len(changes) > 1:
            raise validation_error(
                f"{INVALID}{operation} must be the only operation in the request"
            )
    if "OnDemandThroughput" in changes and changes - {"OnDemandThroughput", "BillingMode"}:
        raise validation_error(
            INVALID
            + "OnDemandThroughput can only be combined with BillingMode in an UpdateTable request"
        )
    if {"StreamSpecification", "ProvisionedThroughput"} <= changes:
        raise validation_error(
            INVALID + "You cannot modify stream status while updating table IOPS"
        )
    if indexes.additions_and_drops(request):
        if "ProvisionedThroughput" in changes:
            raise validation_error(
                INVALID + "You cannot create or delete index while updating table IOPS"
            )
        if "StreamSpecification" in changes:
            raise validation_error(
                INVALID + "You cannot create or delete index while changing stream status"
            )


def _check_stream_specification(stream: Json) -> None:
    if stream["StreamEnabled"] and "StreamViewType" not in stream:
        raise validation_error(
            INVALID + "If stream is being enabled then UpdateViewType is required"
        )
    if not stream["StreamEnabled"] and "StreamViewType" in stream:
        raise validation_error(
            INVALID + "If stream is being disabled, then UpdateViewType must not be specified"
        )
