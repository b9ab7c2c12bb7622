"""A key condition is a condition of a narrow shape: ANDed tests of attributes against values."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from minidyn.errors import Stage, validation_error
from minidyn.expressions.rules import Checklist, condition_rules, expression_error
from minidyn.expressions.tree import Attribute, Call, Node, Operation, Parameter, Values, clauses
from minidyn.values import Value

PARAMETER = "KeyConditionExpression"
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPERATORS = (*_MIRRORED, "BETWEEN", "begins_with")


class KeyTest(NamedTuple):
    attribute: str
    operator: str
    values: tuple[Value, ...]


class _Unbound(NamedTuple):
    attribute: str
    operator: str
    names: list[str]


class CompiledKeyCondition:
    def __init__(self, tree: Node) -> None:
        self._tree = tree
        self._checklist = Checklist(condition_rules(tree))

    def bind(self, values: Values) -> Sequence[KeyTest]:
        self._checklist.enforce(values, PARAMETER)
        return [
            KeyTest(attribute, operator, tuple(map(values.__getitem__, names)))
            for attribute, operator, names in self._tests
        ]

    @cached_property
    def _tests(self) -> list[_Unbound]:
        # Built on first use, as any problem of an ordinary condition outranks one of shape.
        return list(_one_per_attribute(self._tree))


def _one_per_attribute(tree: Node) -> Iterator[_Unbound]:
    seen = set()
    for clause in clauses(tree):
        assert isinstance(clause, Operation | Call)
        test = _key_test(clause)
        if test.attribute in seen:
            raise expression_error(
                PARAMETER, f"{PARAMETER}s must only contain one condition per key"
            )
        seen.add(test.attribute)
        yield test


def _key_test(clause: Operation | Call) -> _Unbound:
    operator, operands = clause.name, clause.operands
    if operator not in _OPERATORS:
        raise validation_error(f"Invalid operator used in {PARAMETER}: {operator}", Stage.REQUEST)
    if any(isinstance(operand, Call) for operand in operands):
        raise validation_error(f"{PARAMETER}s cannot contain nested operations", Stage.REQUEST)
    paths = [operand.path for operand in operands if isinstance(operand, Attribute)]
    problem = None
    if len(paths) > 1:
        problem = "Multiple attribute names used in one condition"
    elif not paths:
        problem = "No key attribute specified"
    elif isinstance(operands[0], Parameter):
        if operator in _MIRRORED:
            operator = _MIRRORED[operator]
        else:
            problem = f"{operator} operator must have the key attribute as its first operand"
    if problem:
        raise validation_error(f"Invalid condition in {PARAMETER}: {problem}", Stage.REQUEST)
    if len(paths[0]) > 1:
        raise expression_error(
            PARAMETER, f"{PARAMETER}s cannot have conditions on nested attributes"
        )
    names = [operand.name for operand in operands if isinstance(operand, Parameter)]
    return _Unbound(str(paths[0][0]), operator, names)
