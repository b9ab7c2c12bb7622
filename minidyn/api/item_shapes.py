"""The members that the requests for items share."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from minidyn.api.shapes import (
    Attributes,
    AttributeValue,
    Choice,
    Flag,
    ListOf,
    MapOf,
    Shape,
    Structure,
    Text,
    Violation,
)
from minidyn.errors import ENVELOPE, Stage, validation_error
from minidyn.values.arns import table_name

NAME_PATTERN = "[a-zA-Z0-9_.-]+"
NAME = Text(3, 255, NAME_PATTERN)
"""An index name, or a table name where no ARN may stand for it."""

is_valid_name = re.compile("[a-zA-Z0-9_.-]{3,255}").fullmatch


class TableName(Shape):
    """A table's name, or its ARN. With `alone`, its errors hide those of other members."""

    def __init__(self, *, alone: bool, first_error_only: bool = False) -> None:
        self.rank = 2 if alone else 0
        self.first_error_only = first_error_only

    def read(self, raw: Any, violations: list[Violation]) -> Any:
        if type(raw) is str and is_valid_name(raw):
            return raw
        name = table_name(_ANY_TEXT.read(raw, violations))
        rules = (
            list(NAME.broken_rules(name)) if name else ["have length greater than or equal to 1"]
        )
        # Length is judged first, though it is listed last.
        for rule in rules[-1:] if self.first_error_only else rules:
            violation = replace(self.violation(name, rule), rank=self.rank)
            if self.rank and not name:
                violation.replacement = validation_error(
                    f"{ENVELOPE}Value at 'TableName' failed to satisfy constraint: "
                    f"{violation.constraint}"
                )
            violations.append(violation)
        return raw


class _RewordedChoice(Choice):
    """An enum whose error, when it is the only one reported, gives `listed` and names no member."""

    def __init__(self, *values: str, listed: str, rank: int = 0) -> None:
        super().__init__(*values)
        self.listed, self.rank = listed, rank

    def violation(self, value: Any, rule: str) -> Violation:
        text = f"Failed to satisfy constraint: Member must satisfy enum value set: [{self.listed}]"
        return replace(
            super().violation(value, rule),
            rank=self.rank,
            replacement=validation_error(text, Stage.REQUEST),
        )


_ANY_TEXT = Text()

TABLE_NAME = TableName(alone=False).required
ITEM_TABLE_NAME = TableName(alone=True, first_error_only=True).required

EXPRESSION = Text()
NAMES = MapOf(Text())
VALUES = Attributes()
ATTRIBUTES_TO_GET = ListOf(Text(), 1)

_return_values = partial(
    _RewordedChoice,
    *("ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"),
    listed="ALL_OLD, UPDATED_OLD, ALL_NEW, UPDATED_NEW, NONE",
)
RETURN_VALUES = _return_values()
UPDATE_RETURN_VALUES = _return_values(rank=1)
RETURN_CONSUMED_CAPACITY = Choice("INDEXES", "TOTAL", "NONE")
RETURN_ITEM_COLLECTION_METRICS = Choice("SIZE", "NONE")
RETURN_VALUES_ON_FAILURE = Choice("ALL_OLD", "NONE")
CLIENT_REQUEST_TOKEN = Text(1, 36)

# "ALL" for "AND" is AWS's own slip.
CONDITIONAL_OPERATOR = _RewordedChoice("OR", "AND", listed="ALL, OR", rank=1)
_COMPARISON_OPERATOR = Choice(
    *("IN", "NULL", "BETWEEN", "LT", "NOT_CONTAINS", "EQ", "GT"),
    *("NOT_NULL", "NE", "LE", "BEGINS_WITH", "GE", "CONTAINS"),
)
CONDITIONS = MapOf(
    Structure(
        "Condition",
        AttributeValueList=ListOf(AttributeValue()),
        ComparisonOperator=_COMPARISON_OPERATOR.required,
    )
)
EXPECTED = MapOf(
    Structure(
        "ExpectedAttributeValue",
        Value=AttributeValue(),
        Exists=Flag(),
        ComparisonOperator=_COMPARISON_OPERATOR,
        AttributeValueList=ListOf(AttributeValue()),
    )
)

CONDITION_MEMBERS: dict[str, Shape] = {
    "ConditionExpression": EXPRESSION,
    "ExpressionAttributeNames": NAMES,
    "ExpressionAttributeValues": VALUES,
    "ReturnValuesOnConditionCheckFailure": RETURN_VALUES_ON_FAILURE,
}
PROJECTION_MEMBERS: dict[str, Shape] = {
    "ProjectionExpression": EXPRESSION,
    "ExpressionAttributeNames": NAMES,
}
