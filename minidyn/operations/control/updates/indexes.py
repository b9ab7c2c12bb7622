"""Adding and dropping global and vector indexes, one at a time.

An added index is allocated for one period, with its table UPDATING, and backfills for
another. The store fills it at once and keeps it current; the phases only keep readers out.
"""

from collections.abc import Iterator
from typing import NamedTuple

from minidyn.engine import lifecycle
from minidyn.errors import INVALID, DynamoError, not_found, validation_error
from minidyn.operations.control import creation, schemas, throughput
from minidyn.operations.control.refusals import first_repeat, in_use, over_limit
from minidyn.operations.control.schemas import GLOBAL, VECTOR
from minidyn.operations.control.states import timestamp
from minidyn.operations.control.transitions import (
    Job,
    Transition,
    check_admitted,
    indexes_in_transit,
)
from minidyn.storage.tables import Table
from minidyn.values import Json


class _List(NamedTuple):
    member: str
    noun: str
    entry: str
    verbs: tuple[str, ...]


_LISTS = {
    GLOBAL: _List(
        "GlobalSecondaryIndexUpdates",
        "global secondary index",
        "GlobalSecondaryIndexUpdate",
        ("Update", "Create", "Delete"),
    ),
    VECTOR: _List("VectorIndexUpdates", "vector index", "VectorIndexUpdate", ("Create", "Delete")),
}


class Action(NamedTuple):
    kind: str
    verb: str
    asked: Json
    name: str


def _actions(request: Json) -> Iterator[Action]:
    for kind, listed in _LISTS.items():
        for entry in request.get(listed.member, ()):
            for verb, asked in entry.items():
                yield Action(kind, verb, asked, asked["IndexName"])


def additions_and_drops(request: Json) -> list[Action]:
    return [action for action in _actions(request) if action.verb != "Update"]


def capacity_updates(request: Json) -> dict[str, Json]:
    return {action.name: action.asked for action in _actions(request) if action.verb == "Update"}


def check_entries(request: Json) -> None:
    for member, noun, entry_name, verbs in _LISTS.values():
        entries = request.get(member)
        if entries == []:
            raise validation_error(f"{INVALID}List of {member} is empty")
        for entry in entries or ():
            if not entry:
                choices = ", ".join(f"{entry_name}.{verb}" for verb in verbs)
                raise validation_error(f"{INVALID}One of {choices} must not be null")
            if len(entry) > 1:
                raise validation_error(
                    f"{INVALID}Only one {noun} action is allowed per {entry_name} object"
                )
        names = (asked["IndexName"] for entry in entries or () for asked in entry.values())
        if name := first_repeat(names):
            raise validation_error(
                INVALID
                + f"Only one {noun} update per index is allowed simultaneously. Index: {name}"
            )


def check(table: Table, request: Json) -> None:
    actions = additions_and_drops(request)
    if len(actions) > 1:
        raise _one_at_a_time()
    for action in _actions(request):
        if action.verb == "Create":
            _check_addition(table, request, action)
        else:
            _check_state(table, action)
    for action in actions:
        if indexes_in_transit(table) not in ([], [action.name]):
            raise _one_at_a_time()
        check_admitted(table, Job.INDEX_CREATION if action.verb == "Create" else Job.INDEX_DELETION)


def draft(transition: Transition, request: Json) -> None:
    for action in additions_and_drops(request):
        if action.verb == "Create":
            mode = throughput.mode_asked(request, transition.definition)
            index = creation.new_index(action.asked, mode, timestamp(transition.context))
            transition.definition = _with_index(transition.definition, request, action.kind, index)
            transition.hold(Job.INDEX_CREATION)
            transition.at_once({"Backfilling": False}, action.name)
            transition.later({"Backfilling": True}, action.name)
            transition.later({"IndexStatus": "ACTIVE", "Backfilling": None}, action.name, phases=2)
        else:
            transition.definition = lifecycle.without_steps_for(transition.definition, action.name)
            transition.hold(Job.INDEX_DELETION)
            transition.at_once({"IndexStatus": "DELETING", "Backfilling": None}, action.name)
            transition.later(None, action.name)


def _with_index(definition: Json, request: Json, kind: str, index: Json) -> Json:
    types = schemas.attribute_types(request) | schemas.attribute_types(definition)
    return definition | {
        "AttributeDefinitions": schemas.attribute_definitions(types),
        kind: [*definition.get(kind, ()), index],
    }


def _check_addition(table: Table, request: Json, action: Action) -> None:
    # The request itself must define the new index's keys, even those that the table has.
    defined = schemas.attribute_types(request)
    schemas.check_no_attribute_repeats(request)
    mode = throughput.mode_asked(request, table.definition)
    if action.kind == VECTOR:
        schemas.check_vector_index(action.asked, defined)
        creation.check_vectors_allowed(mode)
    else:
        _check_new_global_index(action, defined, mode)
    if action.name in table.indexes:
        raise validation_error("Attempting to create an index which already exists")
    _check_types_kept(action.asked, schemas.attribute_types(table.definition), defined)
    most = schemas.INDEX_LIMITS[GLOBAL]
    if action.kind == GLOBAL and len(table.definition.get(GLOBAL, ())) == most:
        raise over_limit(f"Number of global secondary indexes exceeds per-table limit of {most}")
    schemas.check_indexes_together(
        _with_index(table.definition, request, action.kind, action.asked)
    )


def _check_new_global_index(action: Action, defined: dict[str, str], mode: str) -> None:
    if not defined:
        raise validation_error(
            f"{INVALID}AttributeDefinitions is not specified for index: {action.name}"
        )
    schemas.check_global_index(action.asked, defined)
    if mode == throughput.PROVISIONED and "ProvisionedThroughput" not in action.asked:
        raise validation_error(
            INVALID + "Both ReadCapacityUnits and WriteCapacityUnits must be specified "
            f"for index: {action.name}"
        )
    throughput.check_index_throughput(action.asked, mode)


def _check_types_kept(index: Json, stored: dict[str, str], defined: dict[str, str]) -> None:
    for element in index.get("KeySchema") or index.get("SearchSchema", ()):
        name, role = element.values()
        if stored.get(name, defined[name]) != defined[name]:
            raise validation_error(
                INVALID
                + "Attributes cannot be redefined. Please check that your attribute has the same "
                "type as previously defined. "
                f"Existing schema: Schema:[SchemaElement: key{{{name}:{stored[name]}:{role}}}] "
                f"New schema: Schema:[SchemaElement: key{{{name}:{defined[name]}:{role}}}]"
            )


def _check_state(table: Table, action: Action) -> None:
    """An index that is to be updated or dropped must exist, and be free for it."""
    index = table.indexes.get(action.name)
    if index is None or index.kind.value != action.kind:
        if index and (action.kind, action.verb) == (GLOBAL, "Delete"):
            raise validation_error(
                f"Cannot delete an index that is not a GlobalSecondaryIndex: {action.name}"
            )
        raise not_found(f"Index {action.name} for table {table.name}")
    listed = table.definition_of(index)
    status, where = listed["IndexStatus"], f"Table: {table.name} Index: {action.name}"
    if status == "CREATING" and action.verb == "Delete":
        if not listed["Backfilling"]:
            raise in_use(
                "Index creation is in resource allocation phase. Retry deletion during "
                f"backfilling phase or when the index is active. {where}"
            )
    elif status != "ACTIVE":
        participle = {"CREATING": "created", "UPDATING": "updated", "DELETING": "deleted"}[status]
        raise in_use(f"Index is being {participle}. {where}")


def _one_at_a_time() -> DynamoError:
    return over_limit("Only 1 online index can be created or deleted simultaneously per table")
