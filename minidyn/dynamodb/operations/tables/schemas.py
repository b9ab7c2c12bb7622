"""The rules for the keys, attribute definitions and indexes in a request, in AWS's order."""

from collections.abc import Collection
from functools import reduce
from math import ceil

from minidyn.dynamodb.api.error_formats import listed
from minidyn.dynamodb.api.parameters import first_repeat
from minidyn.dynamodb.api.table_shapes import check_key_length
from minidyn.dynamodb.errors import INVALID, validation_error
from minidyn.dynamodb.storage.definition import IndexKind
from minidyn.dynamodb.values import Json

GLOBAL, LOCAL, VECTOR = IndexKind.GLOBAL.value, IndexKind.LOCAL.value, IndexKind.VECTOR.value

INDEX_LIMITS = {GLOBAL: 20, LOCAL: 5, VECTOR: 5}
_TOO_FEW_DEFINITIONS = "Invalid KeySchema: Some index key attribute have no definition"
_TOO_MANY = {
    GLOBAL: "GlobalSecondaryIndex count exceeds the per-table limit of 20",
    LOCAL: "Number of LocalSecondaryIndexes exceeds per-table limit of 5",
    VECTOR: "VectorIndex count exceeds the per-table limit of 5",
}
_SAME_HASH_AND_RANGE = (
    "Both the Hash Key and the Range Key element in the KeySchema have the same name"
)
_KEY_ATTRIBUTES = 4
_PROJECTED_ATTRIBUTES = 100
_DIMENSIONS = 4096
_INLINE_FILTERS = 18


def indexes_of(table: Json) -> list[Json]:
    """The indexes of every kind in a request, or in a table's description."""
    return [*table.get(GLOBAL, ()), *table.get(LOCAL, ()), *table.get(VECTOR, ())]


def keyed_attributes(definition: Json) -> list[str]:
    """The attributes that the table or an index is keyed or searched on."""
    names = (
        element["AttributeName"]
        for owner in (definition, *indexes_of(definition))
        for element in owner.get("KeySchema") or owner.get("SearchSchema", ())
    )
    return list(dict.fromkeys(names))


def attribute_types(owner: Json) -> dict[str, str]:
    return {a["AttributeName"]: a["AttributeType"] for a in owner.get("AttributeDefinitions", ())}


def _key_names(owner: Json) -> list[str]:
    return [element["AttributeName"] for element in owner["KeySchema"]]


def check_schema(request: Json) -> None:
    """Check everything about a CreateTable request's keys and indexes."""
    defined = attribute_types(request)
    _check_definitions(request, request)
    _check_key(request, defined)
    for index in request.get(GLOBAL, ()):
        _check_no_key_repeats(index)
    for kind in (LOCAL, GLOBAL, VECTOR):
        if request.get(kind) == []:
            raise validation_error(f"{INVALID}List of {kind} is empty")
    _check_all_attributes_used(request, defined)
    if LOCAL in request and len(request["KeySchema"]) < 2:
        raise validation_error(
            INVALID + "Table KeySchema does not have a range key, "
            "which is required when specifying a LocalSecondaryIndex"
        )
    for index in request.get(LOCAL, ()):
        _check_local_index(index, request, defined)
    for index in request.get(GLOBAL, ()):
        _check_global_index(index, defined)
    for index in request.get(VECTOR, ()):
        check_vector_index(index, defined)
    if name := first_repeat(index["IndexName"] for index in indexes_of(request)):
        raise validation_error(f"{INVALID}Duplicate index name: {name}")
    check_indexes_together(request)


def _check_definitions(owner: Json, request: Json) -> None:
    """What AWS checks first of a new table's key, or of an added GSI's."""
    if len(owner["KeySchema"]) > len(request["AttributeDefinitions"]):
        raise validation_error(_TOO_FEW_DEFINITIONS)
    if _is_pair(owner):
        _check_no_key_repeats(owner)
    check_no_attribute_repeats(request)


def check_no_attribute_repeats(request: Json) -> None:
    if name := first_repeat(a["AttributeName"] for a in request.get("AttributeDefinitions", ())):
        raise validation_error(f"Attribute Name is duplicated: {name}")


def _check_all_attributes_used(request: Json, defined: Collection[str]) -> None:
    if not indexes_of(request):
        if len(request["AttributeDefinitions"]) != len(request["KeySchema"]):
            raise validation_error(
                INVALID + "Number of attributes in KeySchema does not exactly match "
                "number of attributes defined in AttributeDefinitions"
            )
        return
    _check_vectors_undefined(request)
    used = keyed_attributes(request)
    # A key that lacks its definition is the likelier mistake, and is reported with its index.
    if set(used) < set(defined):
        raise validation_error(
            INVALID
            + f"Some AttributeDefinitions are not used. AttributeDefinitions: {listed(defined)}, "
            f"keys used: {listed(used)}"
        )


def _check_key(owner: Json, defined: Collection[str]) -> None:
    """Check a key of one or two attributes."""
    names = _defined_key_names(owner, defined)
    if first_repeat(names):
        raise validation_error(_SAME_HASH_AND_RANGE)
    _check_starts_with_hash(owner)
    if len(names) == 2 and owner["KeySchema"][1]["KeyType"] != "RANGE":
        raise validation_error(
            "Invalid KeySchema: The second KeySchemaElement is not a RANGE key type"
        )


def _defined_key_names(owner: Json, defined: Collection[str]) -> list[str]:
    names = _key_names(owner)
    if len(set(names)) > len(defined):
        raise validation_error(_TOO_FEW_DEFINITIONS)
    if any(name not in defined for name in names):
        raise validation_error(
            INVALID + "Some index key attributes are not defined in AttributeDefinitions. "
            f"Keys: {_as_java_set(names)}, AttributeDefinitions: {_as_java_set(defined)}"
        )
    return names


def _as_java_set(names: Collection[str]) -> str:
    """The names as AWS lists them: by bucket, in a hash set that is at most three quarters full."""
    buckets = 1 << (ceil(len(names) / 0.75) - 1).bit_length()

    def bucket(name: str) -> int:
        code = reduce(lambda code, character: (31 * code + ord(character)) % 2**32, name, 0)
        return (code ^ code >> 16) % buckets

    return listed(sorted(names, key=bucket))


def _is_pair(owner: Json) -> bool:
    return [element["KeyType"] for element in owner["KeySchema"]] == ["HASH", "RANGE"]


def _check_no_key_repeats(index: Json) -> None:
    if first_repeat(_key_names(index)):
        several = "The KeySchema contains multiple key attributes with the same name"
        raise validation_error(_SAME_HASH_AND_RANGE if _is_pair(index) else several)


def _check_starts_with_hash(owner: Json) -> None:
    if owner["KeySchema"][0]["KeyType"] != "HASH":
        raise validation_error(
            "Invalid KeySchema: The first KeySchemaElement is not a HASH key type"
        )


def _check_local_index(index: Json, table: Json, defined: Collection[str]) -> None:
    check_key_length(index, 2)
    _check_key(index, defined)
    name, ours, theirs = index["IndexName"], _key_names(index), _key_names(table)
    if len(ours) < 2:
        raise validation_error(
            f"{INVALID}Index KeySchema does not have a range key for index: {name}"
        )
    if ours[0] != theirs[0]:
        raise validation_error(
            INVALID + "Index KeySchema does not have the same leading hash key as table KeySchema "
            f"for index: {name}. index hash key: {ours[0]}, table hash key: {theirs[0]}"
        )
    _check_projection(index["Projection"])


def check_added_global_index(index: Json, request: Json) -> None:
    """Check a GSI against its request, which must define even the keys that the table has."""
    if "AttributeDefinitions" not in request:
        raise validation_error(
            f"{INVALID}AttributeDefinitions is not specified for index: {index['IndexName']}"
        )
    check_key_length(index, 2 * _KEY_ATTRIBUTES)
    _check_definitions(index, request)
    _check_global_index(index, attribute_types(request))


def _check_global_index(index: Json, defined: Collection[str]) -> None:
    check_key_length(index, 2 * _KEY_ATTRIBUTES)
    roles = [element["KeyType"] for element in index["KeySchema"]]
    _defined_key_names(index, defined)
    _check_no_key_repeats(index)
    _check_starts_with_hash(index)
    if roles != sorted(roles):
        raise validation_error(
            INVALID + "All HASH key attributes must precede RANGE key attributes in the KeySchema"
        )
    for role in ("HASH", "RANGE"):
        if roles.count(role) > _KEY_ATTRIBUTES:
            raise validation_error(
                INVALID
                + f"The KeySchema exceeds the maximum allowed number of {role} key attributes"
            )
    _check_projection(index["Projection"])


def check_vector_index(index: Json, defined: Collection[str]) -> None:
    if index["Dimensions"] > _DIMENSIONS:
        raise validation_error(
            INVALID + f"Number of dimensions must be between 1 and {_DIMENSIONS} inclusive."
        )
    names = [element["AttributeName"] for element in index.get("SearchSchema", ())]
    if any(name not in defined for name in names):
        raise validation_error(
            INVALID + "One element in SearchSchema is not defined in attribute definitions"
        )
    if first_repeat(names):
        raise validation_error(INVALID + "SearchSchema contains a duplicate AttributeName")
    for role, most in (("HASH", 1), ("INLINE_FILTER", _INLINE_FILTERS)):
        if (count := _search_elements(index, role)) > most:
            raise validation_error(
                INVALID + f"Value '{count}' at 'SearchSchema' failed to satisfy constraint: "
                f"Member must have {role} count less than or equal to {most}"
            )
    _check_projection(index["Projection"])


def _search_elements(index: Json, role: str) -> int:
    return sum(e["SearchSchemaElementType"] == role for e in index.get("SearchSchema", ()))


def _check_projection(projection: Json) -> None:
    kind, included = projection.get("ProjectionType"), projection.get("NonKeyAttributes")
    if kind is None:
        raise validation_error(INVALID + "Unknown ProjectionType: null")
    if kind == "INCLUDE" and not included:
        raise validation_error(
            INVALID + "ProjectionType is INCLUDE, but NonKeyAttributes is not specified"
        )
    if kind != "INCLUDE" and included:
        raise validation_error(
            f"{INVALID}ProjectionType is {kind}, but NonKeyAttributes is specified"
        )
    if name := first_repeat(included or ()):
        raise validation_error(f"{INVALID}Duplicate element in NonKeyAttributes: {name}")


def check_indexes_together(definition: Json) -> None:
    """Check the rules that span a table's indexes, whether they came with it or later."""
    for kind, most in INDEX_LIMITS.items():
        if len(definition.get(kind, ())) > most:
            raise validation_error(INVALID + _TOO_MANY[kind])
    projected = sum(map(_projected_attributes, indexes_of(definition)))
    if projected > _PROJECTED_ATTRIBUTES:
        raise validation_error(
            INVALID + "Number of projected attributes in all indexes exceeds limit of "
            f"{_PROJECTED_ATTRIBUTES}, number of projected attributes:{projected}"
        )
    _check_vectors_undefined(definition)
    dimensions: dict[str, int] = {}
    for index in definition.get(VECTOR, ()):
        name = index["VectorAttribute"]["AttributeName"]
        if dimensions.setdefault(name, index["Dimensions"]) != index["Dimensions"]:
            raise validation_error(
                INVALID + f"Conflicting attribute definition for '{name}'. "
                "All VectorIndexes on the same vector attribute must use the same dimensions."
            )


def _projected_attributes(index: Json) -> int:
    included = len(index["Projection"].get("NonKeyAttributes", ()))
    return included + ("VectorAttribute" in index) + _search_elements(index, "INLINE_FILTER")


def _check_vectors_undefined(definition: Json) -> None:
    defined = attribute_types(definition)
    for index in definition.get(VECTOR, ()):
        if (name := index["VectorAttribute"]["AttributeName"]) in defined:
            raise validation_error(
                INVALID + f"Conflicting attribute definition for '{name}'. An attribute cannot be "
                "defined in AttributeDefinitions when used as a VectorAttribute."
            )
