"""UpdateTable with `ReplicaUpdates`: adding, changing, deleting and disassociating replicas."""

from minidyn.engine import expiry, lifecycle
from minidyn.engine.context import Context
from minidyn.operations.control import creation
from minidyn.operations.control.description import members_of
from minidyn.operations.control.encryption import key_description
from minidyn.operations.control.members import THROUGHPUT_MEMBERS
from minidyn.operations.control.replicas import membership, overrides, rules
from minidyn.operations.control.replicas.membership import WITNESSES, entry_for, home_of, marked
from minidyn.operations.control.replicas.request import actions_of
from minidyn.operations.control.schemas import GLOBAL, LOCAL, VECTOR, index_schema
from minidyn.operations.control.states import amend, replica_group
from minidyn.operations.control.stream_store import open_stream
from minidyn.operations.control.tables import retire
from minidyn.operations.control.transitions import Job, Transition
from minidyn.storage.tables import Table
from minidyn.values import Json

# Tags, the policy, recovery and the protections belong to one region.
_COPIED = (
    *("AttributeDefinitions", "KeySchema", LOCAL, "BillingModeSummary", *THROUGHPUT_MEMBERS),
    *("StreamSpecification", "TableClassSummary", "AutoScaling", expiry.ATTRIBUTE),
)


def update_replicas(context: Context, table: Table, request: Json) -> list[Transition]:
    """Check the request, and begin its transitions."""
    verb, by_region = actions = actions_of(request["ReplicaUpdates"])
    rules.check(context, table, request, actions)
    if verb == "Create":
        return _create(context, table, request, by_region)
    transitions = [Transition(*member) for member in replica_group(context, table)]
    for transition in transitions:
        if verb == "Update":
            _draft_update(transition, by_region)
        else:
            membership.plan_replica_removal(transition, by_region)
        transition.begin()
    for transition in transitions:
        if verb == "Delete" and home_of(transition.table) in by_region:
            retire(transition.context, transition.table)
    return [t for t in transitions if t.table.definition["TableStatus"] != "DELETING"]


def _create(
    context: Context, table: Table, request: Json, by_region: dict[str, Json]
) -> list[Transition]:
    if "StreamSpecification" not in table.definition:
        open_stream(context, table, "NEW_AND_OLD_IMAGES")
    group = _group_members(request)
    regions = [*membership.regions_of(table), *by_region]
    transitions = [Transition(*member) for member in replica_group(context, table)]
    added = []
    for region, asked in by_region.items():
        there, entry = context.in_region(region), entry_for(region)
        if there.namespace is context.namespace:
            entry[overrides.KEPT] = asked
        else:
            others = [entry_for(other) for other in regions if other != region]
            replica = creation.add_table(there, _copy(there, table, asked), table.rows)
            # Only now, or its first items would be replicated back.
            amend(there, replica, group | {"Replicas": others})
            creation.activate(there, replica)
        added.append(entry)
    for transition in transitions:
        _draft_joining(transition, group, added)
        transition.begin()
    return transitions


def _group_members(request: Json) -> Json:
    """What a table's description gains by being in a group."""
    members: Json = {
        "GlobalTableVersion": "2019.11.21",
        "GlobalTableSettingsReplicationMode": "ENABLED_WITH_OVERRIDES",
    }
    if request.get("MultiRegionConsistency") != "STRONG":
        return members | {"DisassociationProtectionEnabled": True}
    updates = request.get("GlobalTableWitnessUpdates", ())
    witnesses = [entry["Create"] | {"WitnessStatus": "ACTIVE"} for entry in updates]
    return lifecycle.amended(members, {"MultiRegionConsistency": "STRONG", WITNESSES: witnesses})


def _copy(there: Context, source: Table, asked: Json) -> Json:
    """The definition of a new replica."""
    ours = source.definition
    members = {**members_of(ours, *_COPIED), "DeletionProtectionEnabled": False}
    for kind in (GLOBAL, VECTOR):
        members[kind] = [
            index_schema(index)
            | members_of(index, *THROUGHPUT_MEMBERS)
            | {"IndexStatus": "CREATING"}
            for index in ours.get(kind, ())
        ]
    if "SSEDescription" in ours:
        members["SSEDescription"] = key_description(there, None)
    definition = lifecycle.amended(creation.new_identity(there, source.name), members)
    return overrides.overridden(there, definition, asked)


def _draft_joining(transition: Transition, group: Json, added: list[Json]) -> None:
    if "Replicas" not in transition.definition:
        witnesses = group.get(WITNESSES, [])
        passing = [witness | {"WitnessStatus": "CREATING"} for witness in witnesses]
        transition.at_once(group | {WITNESSES: passing})
        transition.later({WITNESSES: witnesses})
    entries = [*transition.definition.get("Replicas", ()), *added]
    _draft_entries(transition, entries, [entry["RegionName"] for entry in added], "CREATING")


def _draft_update(transition: Transition, by_region: dict[str, Json]) -> None:
    context, table = transition.context, transition.table
    if asked := by_region.get(home_of(table)):
        changed = overrides.overridden(context, table.definition, asked)
        transition.later(overrides.overridable(changed))
        for index in changed.get(GLOBAL, ()):
            transition.later(overrides.overridable(index), index["IndexName"])
    entries = [
        entry | {overrides.KEPT: overrides.merged(entry[overrides.KEPT], asked)}
        if overrides.KEPT in entry and (asked := by_region.get(entry["RegionName"]))
        else entry
        for entry in table.definition["Replicas"]
    ]
    _draft_entries(transition, entries, list(by_region), "UPDATING")


def _draft_entries(
    transition: Transition, entries: list[Json], regions: list[str], status: str
) -> None:
    transition.at_once({"Replicas": marked(entries, regions, status)})
    transition.later({"Replicas": entries})
    transition.hold(Job.REPLICAS)
