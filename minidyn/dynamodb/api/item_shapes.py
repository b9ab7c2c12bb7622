"""The members that the requests for items share."""

import re
from dataclasses import replace
from typing import Any

from minidyn.dynamodb.api.shapes import (
    AttributeValue,
    Choice,
    ExpressionValues,
    Flag,
    ListOf,
    MapOf,
    Shape,
    Structure,
    Text,
    Violation,
)
from minidyn.dynamodb.errors import ENVELOPE, INVALID, Stage, validation_error
from minidyn.dynamodb.values.arns import account_flaw, table_arn_flaw, table_name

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
        if flaw := table_arn_flaw(_ANY_TEXT.read(raw, violations)) or account_flaw(raw):
            violations.append(Violation(flaw, f"'{raw}'", self.rank))
            return raw
        name = table_name(raw)
        rules = NAME.broken_rules(name) if name else ["have length greater than or equal to 1"]
        # Length is judged first, though it is listed last.
        for rule in rules[-1:] if self.first_error_only else rules:
            violation = self.violation(name, rule)
            if self.rank and not name:
                violation.replacement = validation_error(
                    f"{ENVELOPE}Value at 'TableName' failed to satisfy constraint: "
                    f"{violation.constraint}"
                )
            violations.append(violation)
        return raw


class _RewordedChoice(Choice):
    """An enum whose error, when it is the only one reported, is `text` with the value in `{}`."""

    def __init__(self, *values: str, text: str) -> None:
        super().__init__(*values)
        self.text = text

    def violation(self, value: Any, rule: str) -> Violation:
        error = validation_error(self.text.format(value), Stage.REQUEST)
        return replace(super().violation(value, rule), replacement=error)


class _AttributeName(Text):
    reads_null = True

    def read_element(self, raw: Any, violations: list[Violation]) -> str:
        """A null is an empty name."""
        return self.read("" if raw is None else raw, violations)


_ANY_TEXT = Text()

TABLE_NAME = TableName(alone=False).required
ITEM_TABLE_NAME = TableName(alone=True, first_error_only=True).required

EXPRESSION = Text()
NAMES = MapOf(_AttributeName())
VALUES = ExpressionValues()
ATTRIBUTES_TO_GET = ListOf(_AttributeName(), 1)

_NOT_IN_SET = "to satisfy constraint: Member must satisfy enum value set:"
RETURN_VALUES = _RewordedChoice(
    *("ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"),
    text=f"Failed {_NOT_IN_SET} [ALL_OLD, UPDATED_OLD, ALL_NEW, UPDATED_NEW, NONE]",
)
RETURN_CONSUMED_CAPACITY = Choice("INDEXES", "TOTAL", "NONE")
RETURN_ITEM_COLLECTION_METRICS = Choice("SIZE", "NONE")
RETURN_VALUES_ON_FAILURE = Choice("ALL_OLD", "NONE")
CLIENT_REQUEST_TOKEN = Text(1, 36)

CONDITIONAL_OPERATOR = _RewordedChoice(
    "OR", "AND", text=f"Value '{{}}' at 'conditionalOperator' failed {_NOT_IN_SET} [AND, OR]"
).ranked(1)
_COMPARISONS = (
    *("IN", "NULL", "BETWEEN", "LT", "NOT_CONTAINS", "EQ", "GT"),
    *("NOT_NULL", "NE", "LE", "BEGINS_WITH", "GE", "CONTAINS"),
)
_COMPARISON = _RewordedChoice(*_COMPARISONS, text=f"{INVALID}Invalid comparison operator")
CONDITIONS = MapOf(
    Structure(
        "Condition",
        AttributeValueList=ListOf(AttributeValue()),
        ComparisonOperator=_COMPARISON.required,
    )
)
EXPECTED = MapOf(
    Structure(
        "ExpectedAttributeValue",
        Value=AttributeValue(),
        Exists=Flag(),
        ComparisonOperator=Choice(*_COMPARISONS),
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
