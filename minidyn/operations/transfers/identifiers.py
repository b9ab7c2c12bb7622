"""The ARNs of backups and jobs. Each ends in an id such as `01791506414432-3f2e5aa4`."""

import re
from collections.abc import Iterable
from uuid import uuid4

from minidyn.engine.context import Context
from minidyn.errors import DynamoError, validation_error

_ARN = re.compile(
    r"arn:aws[a-z-]*:dynamodb:(?P<region>[^:]+):(?P<account>[^:]+):"
    r"(table/[^/]+/)?(?P<kind>backup|export|import|bulk-operation)/[^/]+"
)


def timed_id(now: float, earlier_arns: Iterable[str] = ()) -> str:
    """The time in milliseconds, and a random part. It sorts after the earlier ones."""
    # Several may begin in one millisecond, as under a frozen clock.
    following = (int(id_of(arn).rpartition("-")[0]) + 1 for arn in earlier_arns)
    return f"{max([int(now * 1000), *following]):014}-{uuid4().hex[:8]}"


def id_of(arn: str) -> str:
    return arn.rpartition("/")[2]


def region_of(context: Context, arn: str, noun: str) -> str:
    """Refuse an ARN that is not of a `noun`, such as "Backup", in the caller's account."""
    match = _ARN.fullmatch(arn)
    if match is None or match["kind"] != noun.lower().replace(" ", "-"):
        raise validation_error(f"Invalid {noun} ARN")
    check_account(context, match["account"])
    return match["region"]


def check_account(context: Context, account: str) -> None:
    if account != context.database.options.account_id:
        raise DynamoError("AccessDeniedException", "Access is denied")


def is_elsewhere(context: Context, region: str) -> bool:
    """Unless regions are isolated, all of them are the caller's own."""
    return context.database.options.isolate == "region" and region != context.caller.region
