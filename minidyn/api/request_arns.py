"""Holding the ARNs in a request to the caller's account and region."""

from minidyn.engine.context import Context
from minidyn.errors import INVALID, DynamoError, validation_error
from minidyn.values.arns import Arn, parse_arn


def check_account(context: Context, arn: Arn) -> None:
    if arn.account != context.database.options.account_id:
        raise DynamoError("AccessDeniedException", "Access is denied")


def own_arn(context: Context, text: str) -> Arn:
    """Parse an ARN that must be of the caller's account and region."""
    if not text.startswith("arn:"):
        raise validation_error(f"{INVALID}ARNs must start with 'arn:': {text}")
    if arn := parse_arn(text):
        check_account(context, arn)
    if arn is None or context.is_elsewhere(arn.region):
        raise validation_error(f"Invalid TableArn: Invalid ResourceArn provided as input {text}")
    return arn


def arn_of_kind(context: Context, text: str, noun: str) -> Arn:
    """Parse an ARN that must be of a `noun`, such as "Backup", in the caller's account."""
    arn = parse_arn(text, noun.lower().replace(" ", "-"))
    if arn is None:
        raise validation_error(f"Invalid {noun} ARN")
    check_account(context, arn)
    return arn
