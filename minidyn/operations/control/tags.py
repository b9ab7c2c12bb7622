"""TagResource, UntagResource and ListTagsOfResource."""

import unicodedata

from minidyn.engine.context import Context
from minidyn.errors import validation_error
from minidyn.operations.control import members
from minidyn.operations.control.refusals import first_repeat
from minidyn.operations.control.resources import resource_named
from minidyn.operations.operation import operation
from minidyn.operations.shapes import ListOf, Text
from minidyn.values import Json

_MOST_TAGS = 50
_KEY_LENGTH = 128
_VALUE_LENGTH = 256


@operation("TagResource", ResourceArn=members.RESOURCE_ARN, Tags=members.TAGS.required)
def tag_resource(context: Context, request: Json) -> None:
    resource = resource_named(context, request["ResourceArn"], to_change=True)
    if not request["Tags"]:
        raise validation_error("Atleast one Tag needs to be provided as Input.")
    resource.amend({"Tags": with_tags(resource.settings.get("Tags", {}), request["Tags"])})


@operation("UntagResource", ResourceArn=members.RESOURCE_ARN, TagKeys=ListOf(Text()).required)
def untag_resource(context: Context, request: Json) -> None:
    resource = resource_named(context, request["ResourceArn"], to_change=True)
    if not request["TagKeys"]:
        raise validation_error("Atleast one Tag Key needs to be provided as Input.")
    for key in request["TagKeys"]:
        _check_key(key)
    tags = resource.settings.get("Tags", {})
    resource.amend({"Tags": {key: tags[key] for key in tags if key not in request["TagKeys"]}})


@operation("ListTagsOfResource", ResourceArn=members.RESOURCE_ARN, NextToken=Text())
def list_tags_of_resource(context: Context, request: Json) -> Json:
    tags = resource_named(context, request["ResourceArn"]).settings.get("Tags", {})
    return {"Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}


def with_tags(current: Json, tags: list[Json]) -> Json:
    """`current` with a request's tags added, if all of them are allowed."""
    for tag in tags:
        _check_key(tag.get("Key"))
        if "Value" not in tag or not _is_tag_text(tag["Value"], _VALUE_LENGTH):
            raise validation_error(
                f"The Tag Value provided is invalid, Value: {tag.get('Value', 'null')}"
            )
    if key := first_repeat(tag["Key"] for tag in tags):
        raise validation_error(
            f"Duplicate Tag Keys provided as input: Duplicate Tag Key found {key}"
        )
    merged = current | {tag["Key"]: tag["Value"] for tag in tags}
    if len(merged) > _MOST_TAGS:
        raise validation_error(
            "Number of Tags exceed the current limit for the provided ResourceArn"
        )
    return merged


def _check_key(key: str | None) -> None:
    if not key or not _is_tag_text(key, _KEY_LENGTH):
        raise validation_error(
            f"The Tag Key provided is invalid, Key: {'null' if key is None else key}"
        )
    if key.startswith("aws:"):
        raise validation_error(f"Tag Key cannot be prefixed with aws:, Key: {key}")


def _is_tag_text(text: str, longest: int) -> bool:
    """Letters, numbers and spaces of any script, and a few signs."""
    return len(text) <= longest and all(
        character in "+-=._:/@" or unicodedata.category(character)[0] in "LNZ" for character in text
    )
