"""`ReplicaUpdates` and `GlobalTableWitnessUpdates`, read as what they do to which regions."""

from typing import NamedTuple

from minidyn.errors import validation_error
from minidyn.operations.control import members
from minidyn.operations.members import NAME
from minidyn.operations.shapes import Choice, ListOf, Long, Shape, Structure, Text
from minidyn.values import Json

REGION = Text().required

_READ_OVERRIDES: dict[str, Shape] = {
    "ProvisionedThroughputOverride": Structure(
        "ProvisionedThroughputOverride", ReadCapacityUnits=Long(1)
    ),
    "OnDemandThroughputOverride": Structure(
        "OnDemandThroughputOverride", MaxReadRequestUnits=Long()
    ),
}
_SETTINGS: dict[str, Shape] = {
    "RegionName": REGION,
    "KMSMasterKeyId": Text(),
    **_READ_OVERRIDES,
    "GlobalSecondaryIndexes": ListOf(
        Structure("ReplicaGlobalSecondaryIndex", IndexName=NAME.required, **_READ_OVERRIDES), 1
    ),
    "TableClassOverride": members.TABLE_CLASS,
}
REPLICA_UPDATES = ListOf(
    Structure(
        "ReplicationGroupUpdate",
        Create=Structure("CreateReplicationGroupMemberAction", **_SETTINGS),
        Update=Structure("UpdateReplicationGroupMemberAction", **_SETTINGS),
        Delete=Structure("DeleteReplicationGroupMemberAction", RegionName=REGION),
        Disassociate=Structure(
            "DisassociateReplicationGroupMemberAction",
            RegionName=REGION,
            DisassociationMode=Choice("WAIT_FOR_REPLICATION").required,
        ),
    ),
    1,
)
WITNESS_UPDATES = ListOf(
    Structure(
        "GlobalTableWitnessGroupUpdate",
        Create=Structure("CreateGlobalTableWitnessGroupMemberAction", RegionName=REGION),
        Delete=Structure("DeleteGlobalTableWitnessGroupMemberAction", RegionName=REGION),
    ),
    1,
    1,
)

NO_ACTIONS = "There are no actions specified in the Replica Update Action of the request."


class Actions(NamedTuple):
    """One verb, for one or more regions."""

    verb: str
    by_region: dict[str, Json]


def actions_of(entries: list[Json]) -> Actions:
    if not all(entries):
        raise validation_error(NO_ACTIONS)
    verbs = {verb for entry in entries for verb in entry}
    if len(verbs) > 1:
        raise validation_error(
            "Update table operation with more than one type of replica actions not allowed."
        )
    (verb,) = verbs
    return Actions(verb, {entry[verb]["RegionName"]: entry[verb] for entry in entries})
