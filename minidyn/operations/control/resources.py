"""What a `ResourceArn` names: a table or a stream. Either can have tags and a policy."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from minidyn.engine.context import Context
from minidyn.engine.lifecycle import amended
from minidyn.errors import INVALID, DynamoError, not_found, validation_error
from minidyn.operations.control.states import amend, check_changeable
from minidyn.operations.control.stream_store import find_stream, save_stream
from minidyn.values import Json

_ARN = re.compile(r"arn:aws[a-z-]*:dynamodb:([^:]+):([^:]+):(.+)")
_TABLE_OR_STREAM = re.compile(r"table/[a-zA-Z0-9_.-]{3,255}(/stream/[^/]+)?")


class Resource(NamedTuple):
    settings: Json
    amend: Callable[[Json], None]


def resource_named(context: Context, arn: str, *, to_change: bool = False) -> Resource:
    match = _TABLE_OR_STREAM.fullmatch(own_resource(context, arn))
    if match is None:
        raise validation_error(
            INVALID + "Invalid resource arn provided, only table or stream is accepted. "
            f"Provided resource arn: {arn}"
        )
    if stream := find_stream(context, arn):
        return Resource(stream, lambda members: save_stream(context, amended(stream, members)))
    table = context.find_table(arn)
    if table is None:
        raise not_found(f"ResourceArn: {arn} not found")
    if to_change:
        check_changeable(table)
    return Resource(table.definition, partial(amend, context, table))


def own_resource(context: Context, arn: str) -> str:
    """The last part of an ARN, which must be of the caller's account and region."""
    if not arn.startswith("arn:"):
        raise validation_error(f"{INVALID}ARNs must start with 'arn:': {arn}")
    match = _ARN.fullmatch(arn)
    if match is None:
        raise validation_error(f"Invalid TableArn: Invalid ResourceArn provided as input {arn}")
    region, account, resource = match.groups()
    options = context.database.options
    if account != options.account_id:
        raise DynamoError("AccessDeniedException", "Access is denied")
    if options.isolate == "region" and region != context.caller.region:
        raise validation_error(f"Invalid TableArn: Invalid ResourceArn provided as input {arn}")
    return resource
