"""An operation: a name, the shape of its request, and a handler."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from minidyn.engine.context import Context
from minidyn.operations.shapes import Shape, Structure, Violation, report
from minidyn.operations.wording import ErrorStyle
from minidyn.values import Json

Handler = Callable[[Context, Json], Json | None]
"""Returns the reply's body, or None for one of zero length."""

DYNAMODB = "DynamoDB_20120810"
STREAMS = "DynamoDBStreams_20120810"


@dataclass(frozen=True)
class Operation:
    name: str
    shape: Shape
    handler: Handler
    wording: ErrorStyle = ErrorStyle.BARE
    service: str = DYNAMODB

    def read(self, raw: Any) -> Json:
        violations: list[Violation] = []
        request: Json = self.shape.read(raw, violations)
        if violations:
            raise report(violations)
        return request


def operation(
    name: str, wording: ErrorStyle = ErrorStyle.BARE, service: str = DYNAMODB, /, **members: Shape
) -> Callable[[Handler], Operation]:
    """Declare a handler, with its request's members in the order that AWS reports their errors."""
    shape = Structure(f"{name}Input", **members)
    return lambda handler: Operation(name, shape, handler, wording, service)
