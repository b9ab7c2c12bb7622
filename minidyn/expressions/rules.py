"""What AWS refuses in an expression before it reads anything, in AWS's order.

Some problems are plain from the tree (`size(a, b)`), others depend on the values
(`a < :flag`), and AWS interleaves the two. So each language lists its rules in
order: a string is a problem already found, and a function looks for one in the
values. The list is made once per tree; a request only runs the functions.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from minidyn import limits
from minidyn.errors import DynamoError, Stage, validation_error
from minidyn.expressions import operand_rules
from minidyn.expressions.names import ReservedWord, UndefinedAlias
from minidyn.expressions.operand_rules import Rule
from minidyn.expressions.paths import clashes, show_path
from minidyn.expressions.tree import (
    CONDITION_FUNCTIONS,
    CONNECTIVES,
    UPDATE_FUNCTIONS,
    Action,
    Attribute,
    Call,
    Node,
    Operation,
    Parameter,
    Values,
    clauses,
    is_test,
    walk,
    walk_upward,
)

_LARGEST_INDEX = 2**31 - 1
_MISUSED = "The function is not allowed to be used this way in an expression; function: {}"
_Check: TypeAlias = Callable[[Values], str | None]


def expression_error(parameter: str | None, problem: str) -> DynamoError:
    return validation_error(
        f"Invalid {parameter}: {problem}" if parameter else problem, Stage.REQUEST
    )


class Checklist:
    """Rules up to the first certain problem. Each may assume that those before it hold."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._checks: list[_Check] = []
        self._problem = None
        for rule in rules:
            if isinstance(rule, str):
                self._problem = rule
                break
            self._checks.append(rule)

    def enforce(self, values: Values, parameter: str | None) -> None:
        for check in self._checks:
            if problem := check(values):
                raise expression_error(parameter, problem)
        if self._problem:
            raise expression_error(parameter, self._problem)


def condition_rules(tree: Node, *, tests_as_operands: bool = False) -> Iterator[Rule]:
    nodes = list(walk(tree))
    tests = list(clauses(tree, CONNECTIVES))
    yield from _known_functions(nodes, CONDITION_FUNCTIONS, "a condition")
    for test in tests:
        yield from _function_positions(test, tests_as_operands)
    yield from _reserved_words(nodes)
    # Calls are free only while they cannot nest, so the limit always bounds a tree's depth.
    yield from _operator_count(nodes, calls_count=tests_as_operands)
    for test in tests:
        parts = walk_upward(test)
        for node in parts:
            yield from _defined_aliases([node])
            yield from _defined_values([node])
        yield from _path_limits(parts)
        yield from _operands(parts, operand_rules.count, _distinct, operand_rules.kinds)


def update_rules(actions: Sequence[Action], repeated_verb: str | None = None) -> Iterator[Rule]:
    parts = [part for action in actions for part in action.parts]
    nodes = list(walk(*parts))
    yield from _reserved_words(nodes)
    yield from _known_functions(nodes, UPDATE_FUNCTIONS, "an update")
    if repeated_verb:
        yield f'The "{repeated_verb}" section can only be used once in an update expression;'
    yield from _defined_aliases(nodes)
    yield from _defined_values(nodes)
    yield from _path_limits(nodes)
    yield from _operator_count(nodes, calls_count=True)
    yield from clashes([action.target.path for action in actions])
    for action in actions:
        yield from operand_rules.action_kind(action)
    yield from _operands(
        walk_upward(*parts), operand_rules.count, operand_rules.kinds, _unnested_append
    )


def projection_rules(attributes: Sequence[Attribute]) -> Iterator[Rule]:
    yield from _reserved_words(attributes)
    yield from _defined_aliases(attributes)
    yield from _path_limits(attributes)
    yield from clashes([attribute.path for attribute in attributes])


def _known_functions(nodes: Iterable[Node], allowed: frozenset[str], place: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Call) and node.name not in allowed:
            if node.name in CONDITION_FUNCTIONS | UPDATE_FUNCTIONS:
                yield f"The function is not allowed in {place} expression; function: {node.name}"
            else:
                yield f"Invalid function name; function: {node.name}"


def _function_positions(test: Node, tests_as_operands: bool) -> Iterator[str]:
    if isinstance(test, Call) and not is_test(test):
        yield _MISUSED.format(test.name)
    for node in walk(*test.operands):
        if isinstance(node, Call) and is_test(node) and not tests_as_operands:
            yield _MISUSED.format(node.name)


def _reserved_words(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ReservedWord):
            yield f"Attribute name is a reserved keyword; reserved keyword: {node.word}"


def _defined_aliases(nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, UndefinedAlias):
            yield (
                "An expression attribute name used in the document path is not defined; "
                f"attribute name: {node.alias}"
            )


def _defined_values(nodes: Iterable[Node]) -> Iterator[Rule]:
    return (_defined(node.name) for node in nodes if isinstance(node, Parameter))


def _defined(name: str) -> Rule:
    problem = (
        f"An expression attribute value used in expression is not defined; attribute value: {name}"
    )
    return lambda values: None if name in values else problem


def _path_limits(nodes: Iterable[Node]) -> Iterator[str]:
    for path in (node.path for node in nodes if isinstance(node, Attribute)):
        for step in path:
            if isinstance(step, int) and step > _LARGEST_INDEX:
                yield f"List index is not within the allowable range; index: [{step}]"
        if len(path) > limits.NESTING_LEVELS:
            yield f"The document path has too many nesting levels; nesting levels: {len(path)}"


def _operator_count(nodes: Iterable[Node], *, calls_count: bool) -> Iterator[str]:
    count = 0
    for node in nodes:
        if isinstance(node, Operation):
            count += len(node.operands) - 1 if node.name in ("AND", "OR") else 1
        elif isinstance(node, Call) and calls_count:
            count += 1
    if count > limits.EXPRESSION_OPERATORS:
        # AWS stops counting at the first one too many.
        counted = limits.EXPRESSION_OPERATORS + 1
        yield f"The expression contains too many operators; operator count: {counted}"


def _operands(
    nodes: Sequence[Node], *aspects: Callable[[Operation | Call], Iterator[Rule]]
) -> Iterator[Rule]:
    for aspect in aspects:
        for node in nodes:
            if isinstance(node, Operation | Call):
                yield from aspect(node)


def _distinct(node: Operation | Call) -> Iterator[str]:
    match node.operands:
        case (Attribute(left), Attribute(right)) if left == right and node.name != "IN":
            yield (
                "The first operand must be distinct from the remaining operands for this operator "
                f"or function; operator: {node.name}, first operand: {show_path(left)}"
            )


def _unnested_append(node: Operation | Call) -> Iterator[str]:
    for operand in node.operands:
        if isinstance(operand, Call) and node.name == operand.name == "list_append":
            yield _MISUSED.format(node.name)
