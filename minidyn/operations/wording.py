"""The one place that knows how each operation words an error.

AWS replaced its validator one operation at a time, so the same error has up to
three spellings. A transaction has a fourth: a reason for its cancellation.
"""

from collections.abc import Sequence
from enum import Enum, auto

from minidyn.errors import ENVELOPE, DynamoError, Stage
from minidyn.values import Json

_SHORT_CODES = {
    "ValidationException": "ValidationError",
    "ThrottlingException": "ThrottlingError",
}


class ErrorStyle(Enum):
    BARE = auto()
    ENVELOPED = auto()
    """The newer validator on single writes, which prefixes errors in the request."""
    OLD = auto()


def format_error(error: DynamoError, wording: ErrorStyle) -> DynamoError:
    text = error.message
    if wording is ErrorStyle.OLD:
        text = error.old_message or text
    elif wording is ErrorStyle.ENVELOPED and error.stage is Stage.REQUEST:
        text = f"{ENVELOPE}{text}"
    if text == error.message:
        return error
    return DynamoError(error.code, text, extra=error.extra)


def reason(error: DynamoError | None) -> Json:
    """An error as one member of a transaction or a batch reports it."""
    if error is None:
        return {"Code": "None"}
    code = _SHORT_CODES.get(error.code, error.code.removesuffix("Exception"))
    item = {"Item": error.extra["Item"]} if "Item" in error.extra else {}
    return {"Code": code, "Message": error.message, **item}


def cancellation(errors: Sequence[DynamoError | None]) -> DynamoError:
    reasons = [reason(error) for error in errors]
    codes = ", ".join(entry["Code"] for entry in reasons)
    return DynamoError(
        "TransactionCanceledException",
        f"Transaction cancelled, please refer cancellation reasons for specific reasons [{codes}]",
        extra={"CancellationReasons": reasons},
    )


def cancellation_by(error: DynamoError, at: int, actions: int) -> DynamoError:
    return cancellation([error if number == at else None for number in range(actions)])
