"""Keeping each member's list of the others."""

from collections.abc import Collection

from minidyn.engine.context import Context
from minidyn.errors import validation_error
from minidyn.operations.control.states import replica_group
from minidyn.operations.control.transitions import Job, Transition
from minidyn.storage.tables import Table
from minidyn.values import Json

WITNESSES = "GlobalTableWitnesses"

_REGIONAL = dict.fromkeys(
    (
        *("Replicas", WITNESSES, "GlobalTableVersion", "GlobalTableSettingsReplicationMode"),
        *("MultiRegionConsistency", "DisassociationProtectionEnabled", "AutoScaling"),
    )
)
"""The members to unset when a table leaves its group, or is the last one in it."""


def home_of(table: Table) -> str:
    return table.arn.split(":")[3]


def regions_of(table: Table) -> list[str]:
    """Its own, then its replicas'."""
    replicas = table.definition.get("Replicas", ())
    return [home_of(table), *(replica["RegionName"] for replica in replicas)]


def is_strong(table: Table) -> bool:
    return "MultiRegionConsistency" in table.definition


def entry_for(region: str) -> Json:
    return {"RegionName": region, "ReplicaStatus": "ACTIVE"}


def marked(entries: list[Json], regions: Collection[str], status: str) -> list[Json]:
    return [e | {"ReplicaStatus": status} if e["RegionName"] in regions else e for e in entries]


def check_may_leave_alone(table: Table) -> None:
    if is_strong(table):
        raise validation_error(
            "Deletion of only one table replica is not supported for global tables "
            "with MultiRegionConsistency set to STRONG."
        )


def plan_replica_removal(transition: Transition, regions: Collection[str]) -> None:
    """One member's side of some regions leaving the group, its own perhaps among them."""
    entries = transition.definition["Replicas"]
    if home_of(transition.table) in regions:
        transition.at_once(_REGIONAL)
        return
    staying = [entry for entry in entries if entry["RegionName"] not in regions]
    witnesses = transition.definition.get(WITNESSES, ())
    transition.at_once(
        {
            "Replicas": marked(entries, regions, "DELETING"),
            WITNESSES: [witness | {"WitnessStatus": "DELETING"} for witness in witnesses],
        }
    )
    transition.later({"Replicas": staying} if staying else _REGIONAL)
    transition.hold(Job.REPLICAS)


def leave_group(context: Context, table: Table) -> None:
    if "Replicas" in table.definition:
        for member in replica_group(context, table):
            transition = Transition(*member)
            plan_replica_removal(transition, [home_of(table)])
            transition.begin()
            transition.run()
