"""`ExclusiveStartKey`: it need not name an item, but it must lie within what is being read."""

from minidyn.engine.key_checks import KEY_MISMATCH, fits_exactly, length_error
from minidyn.engine.reads import Read
from minidyn.errors import DynamoError, validation_error
from minidyn.storage.keys import HASH_SIZE
from minidyn.values import Item, Json
from minidyn.values.normalise import normalise_item
from minidyn.values.ordering import scalar_bytes

_INVALID = "The provided starting key is invalid"


def read(request: Json) -> Item | None:
    if "ExclusiveStartKey" not in request:
        return None
    key = request["ExclusiveStartKey"]
    try:
        return normalise_item(key)
    except DynamoError as error:
        # Errors in numbers and sets are found by an earlier layer, which adds no prefix.
        if any(
            value and (value.get("N") is not None or _has_members(value)) for value in key.values()
        ):
            raise
        raise validation_error(f"{_INVALID}: {error.message}") from None


def _has_members(value: Json) -> bool:
    return bool(value.get("SS") or value.get("BS")) or value.get("NS") is not None


def check_fits(read: Read, key: Item) -> None:
    schemas = [read.table.key, read.index.key] if read.index else [read.table.key]
    attributes = [attribute for schema in schemas for attribute in schema.attributes]
    if key.keys() != {attribute.name for attribute in attributes}:
        raise validation_error(_INVALID)
    if not fits_exactly(key, attributes):
        raise validation_error(KEY_MISMATCH if read.key_tests else f"{_INVALID}: {KEY_MISMATCH}")
    for schema in schemas:
        for attribute in schema.attributes:
            if error := length_error(schema, attribute, scalar_bytes(key[attribute.name])):
                raise validation_error(f"{_INVALID}: {error.message}")


def resume_query(read: Read, key: Item) -> None:
    position = read.position_of(key)
    if position[:HASH_SIZE] != read.low[:HASH_SIZE]:
        raise validation_error(
            "The provided starting key is outside query boundaries based on provided conditions"
        )
    if not _within(read, position):
        raise validation_error("The provided starting key does not match the range key predicate")
    if read.index is None and not read.table.key.sort:
        ((name, value),) = key.items()
        ((kind, content),) = value.items()
        raise validation_error(
            "The provided exclusive start key is invalid: "
            f"ExclusiveStartKey: {{{name}=AttributeValue: {{{kind}:{content}}}}}"
        )
    read.resume_after(position)


def resume_scan(read: Read, key: Item, segment: int, total: int) -> None:
    position = read.position_of(key)
    if not _within(read, position):
        raise validation_error(
            f"{_INVALID}: Invalid ExclusiveStartKey. Please use ExclusiveStartKey with correct "
            f"Segment. TotalSegments: {total} Segment: {segment}"
        )
    read.resume_after(position)


def _within(read: Read, position: bytes) -> bool:
    return read.low <= position and (read.high is None or position < read.high)
