"""Have a seed's tables exist. Only API calls are made, so any endpoint will do."""

from collections.abc import Callable, Iterator

from minidyn.engine.writes import Write
from minidyn.errors import DynamoError
from minidyn.files.loading.definitions import ON_DEMAND, key_schema
from minidyn.files.loading.errors import LOAD_ERRORS, LoadError, at, located, shown
from minidyn.files.loading.seed import Batch, Definition, Keys, Seed
from minidyn.operations.tables.schemas import indexes_of
from minidyn.values import SCALAR_TYPES, Json, type_of

Call = Callable[[str, Json], Json]
"""An operation and its request, to the reply. An error is raised as `DynamoError`."""


def prepare_tables(call: Call, seed: Seed) -> dict[str, Keys]:
    """Create the tables that are missing. Returns the keys of those that items go to."""
    for definition in seed.definitions:
        with at(definition.place):
            if existing := find_table(call, definition.name):
                _check_agreement(call, existing, definition, seed)
            else:
                create(call, definition)
    return {name: _keys_for_items(call, seed, name) for name in seed.batches}


def find_table(call: Call, name: str) -> Json | None:
    try:
        table: Json = call("DescribeTable", {"TableName": name})["Table"]
    except DynamoError as error:
        if error.code != "ResourceNotFoundException":
            raise
        return None
    return table


def writes_of(batch: Batch, keys: Keys) -> Iterator[tuple[int, Write]]:
    decode = batch.decode
    for number, row in batch.rows(keys):
        try:
            yield number, decode(row)
        except LOAD_ERRORS as error:
            raise located(f"{batch.unit} {number}", error) from None


def create(call: Call, definition: Definition) -> None:
    call("CreateTable", definition.request)
    table = {"TableName": definition.name}
    if definition.time_to_live:
        setting = {"Enabled": True, "AttributeName": definition.time_to_live}
        call("UpdateTimeToLive", table | {"TimeToLiveSpecification": setting})
    if recovery := definition.recovery:
        call("UpdateContinuousBackups", table | {"PointInTimeRecoverySpecification": recovery})


def _check_agreement(call: Call, existing: Json, definition: Definition, seed: Seed) -> None:
    """An existing table is kept, with its items, if it has all that the file relies on."""
    if definition.is_exported and definition.name == seed.table:
        return
    wanted, found = _features(definition.request), _features(existing)
    if definition.is_exported:
        wanted = {"the key": wanted["the key"]}
    elif definition.time_to_live:
        reply = call("DescribeTimeToLive", {"TableName": definition.name})
        wanted["time to live"] = definition.time_to_live
        found["time to live"] = reply["TimeToLiveDescription"].get("AttributeName", "none")
    for feature, value in wanted.items():
        if found.get(feature) != value:
            raise LoadError(
                f"the table {definition.name} already exists, but {feature} differs: "
                f"it is {found.get(feature, 'none')} there and {value} in this file; "
                "update or delete the table first"
            )


def _features(table: Json) -> dict[str, str]:
    """What code can tell about a table, from a CreateTable request or a description."""
    types = _types(table)

    def key(owner: Json) -> str:
        names = (element.get("AttributeName") for element in owner.get("KeySchema", ()))
        return ",".join(f"{name}:{types.get(name)}" for name in names)

    features = {"the key": key(table)}
    for index in indexes_of(table):
        projection = index.get("Projection", {})
        included = sorted(projection.get("NonKeyAttributes", ()))
        projected = " ".join([projection.get("ProjectionType", ""), *included])
        features[f"the index {index.get('IndexName')}"] = f"{key(index)} ({projected})"
    if view := table.get("StreamSpecification", {}).get("StreamViewType"):
        features["the stream"] = view
    return features


def _types(table: Json) -> dict[str, str]:
    declared = table.get("AttributeDefinitions", ())
    return {entry.get("AttributeName"): entry.get("AttributeType") for entry in declared}


def _keys_for_items(call: Call, seed: Seed, name: str) -> Keys:
    batches = seed.batches[name]
    with at(batches[0].place):
        table = find_table(call, name)
        if table is None and seed.key is None:
            raise LoadError(
                f"there is no table {name}; load its definition too, "
                "or give key= (--key PK,SK) to create it"
            )
    if table is None:
        assert seed.key
        table = _keyed_table(name, seed.key, batches)
        with at(batches[0].place):
            call("CreateTable", table)
    keys = Keys(tuple(element["AttributeName"] for element in table["KeySchema"]), _types(table))
    if seed.key and name == seed.table and seed.key.primary != keys.primary:
        raise LoadError(
            f"{batches[0].place}: the table {name} already has the key {','.join(keys.primary)}, "
            f"not {','.join(seed.key.primary)}"
        )
    return keys


def _keyed_table(name: str, key: Keys, batches: list[Batch]) -> Json:
    types = dict.fromkeys(key.primary, "S") | _first_types(key, batches) | key.types
    return {
        "TableName": name,
        "KeySchema": key_schema(*key.primary),
        "AttributeDefinitions": [
            {"AttributeName": n, "AttributeType": t} for n, t in types.items()
        ],
        "BillingMode": ON_DEMAND,
    }


def _first_types(key: Keys, batches: list[Batch]) -> dict[str, str]:
    """The types that the key has in the first item."""
    for batch in batches:
        with at(batch.place):
            for number, write in writes_of(batch, key):
                item = write.attributes
                for name in key.primary:
                    if name not in item or type_of(item[name]) not in SCALAR_TYPES:
                        raise LoadError(
                            f"{batch.unit} {number}: the key {name} must be a string, a number or "
                            f"binary in every item, and this one has {shown(item)}"
                        )
                return {name: type_of(item[name]) for name in key.primary}
    return {}
