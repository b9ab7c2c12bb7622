"""A request's `#names` and `:values`, and the expressions that use them.

Work is cached at the two points where it stops depending on something:

    text  --parse-->  tree  --names-->  checks and closures  --values-->  result
          cached            cached                           per request
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

from minidyn.dynamodb import limits
from minidyn.dynamodb.errors import DynamoError, Stage, validation_error
from minidyn.dynamodb.expressions import key_conditions
from minidyn.dynamodb.expressions.conditions import CompiledCondition, Condition, compile_condition
from minidyn.dynamodb.expressions.key_conditions import CompiledKeyCondition, KeyTest
from minidyn.dynamodb.expressions.names import resolve, resolve_action, resolve_attribute
from minidyn.dynamodb.expressions.parser import (
    Parsed,
    Section,
    parse_condition,
    parse_projection,
    parse_update,
)
from minidyn.dynamodb.expressions.projections import Projection, compile_projection
from minidyn.dynamodb.expressions.rules import update_rules
from minidyn.dynamodb.expressions.tree import Attribute, Node
from minidyn.dynamodb.expressions.updates import CompiledUpdate, Update
from minidyn.dynamodb.values import Json, Value, text_size
from minidyn.dynamodb.values.normalise import (
    OPERAND_LEVELS,
    OverLimit,
    SoundValues,
    UntypedValue,
    check_attribute_name,
    normalise_value,
)
from minidyn.dynamodb.values.sizes import value_size

Tree = TypeVar("Tree")
Compiled = TypeVar("Compiled")

_NAMES = "ExpressionAttributeNames"
_VALUES = "ExpressionAttributeValues"
_KEY_SYNTAX = {_NAMES: re.compile(r"#\w+", re.ASCII), _VALUES: re.compile(r":\w+", re.ASCII)}
_CACHED_EXPRESSIONS = 1024
_SUBSTITUTIONS_SIZE = 2 * limits.MB


class Placeholders:
    __slots__ = ("_names", "_sizes", "_used", "values")

    def __init__(self, names: Json | None, values: Json | None) -> None:
        self._names: dict[str, str] = names or {}
        self._used: set[str] = set()
        size = 0 if names is None else _check_names(names)
        self.values, self._sizes = ({}, {}) if values is None else _sized_values(values)
        if size + sum(map(len, self._sizes)) + sum(self._sizes.values()) > _SUBSTITUTIONS_SIZE:
            raise validation_error(
                f"{_NAMES} and {_VALUES} have exceeded the maximum allowed size", Stage.REQUEST
            )

    def condition(self, parameter: str, text: str) -> Condition:
        compiled = self._compile(parse_condition, _condition, parameter, text)
        return compiled.bind(self.values, parameter)

    def key_condition(self, text: str) -> Sequence[KeyTest]:
        compiled = self._compile(parse_condition, _key_condition, key_conditions.PARAMETER, text)
        return compiled.bind(self.values)

    def update(self, text: str) -> Update:
        compiled = self._compile(parse_update, _update, "UpdateExpression", text)
        return compiled.bind(self.values, "UpdateExpression", self._sizes)

    def projection(self, text: str) -> Projection:
        return self._compile(parse_projection, _projection, "ProjectionExpression", text)

    def check_all_used(self) -> None:
        # Whatever was used is defined, or its expression would have been refused.
        if len(self._used) == len(self._names) + len(self.values):
            return
        for parameter, defined in ((_NAMES, self._names), (_VALUES, self.values)):
            if unused := ", ".join(key for key in defined if key not in self._used):
                raise validation_error(
                    f"Value provided in {parameter} unused in expressions: keys: {{{unused}}}",
                    Stage.REQUEST,
                )

    def _compile(
        self,
        parse: Callable[[str, str], Parsed[Tree]],
        build: Callable[[Tree, Mapping[str, str]], Compiled],
        parameter: str,
        text: str,
    ) -> Compiled:
        parsed = _parsed(parse, parameter, text)
        self._used |= parsed.placeholders
        compiled: Compiled = _built(build, parsed, *map(self._names.get, parsed.aliases))
        return compiled


@lru_cache(_CACHED_EXPRESSIONS)
def _parsed(parse: Callable[[str, str], Parsed[Any]], parameter: str, text: str) -> Parsed[Any]:
    return parse(parameter, text)


@lru_cache(_CACHED_EXPRESSIONS)
def _built(build: Callable[..., Any], parsed: Parsed[Any], *meanings: str | None) -> Any:
    pairs = zip(parsed.aliases, meanings, strict=True)
    return build(parsed.tree, {alias: name for alias, name in pairs if name})


def _condition(tree: Node, names: Mapping[str, str]) -> CompiledCondition:
    return compile_condition(resolve(tree, names))


def _key_condition(tree: Node, names: Mapping[str, str]) -> CompiledKeyCondition:
    return CompiledKeyCondition(resolve(tree, names))


def _update(sections: list[Section], names: Mapping[str, str]) -> CompiledUpdate:
    resolved = [[resolve_action(action, names) for action in section] for section in sections]
    return CompiledUpdate(list(chain(*resolved)), update_rules(*resolved))


def _projection(written: list[Attribute], names: Mapping[str, str]) -> Projection:
    attributes = [resolve_attribute(attribute, names) for attribute in written]
    return compile_projection(attributes, "ProjectionExpression")


def _check_names(names: Json) -> int:
    """Returns their total size."""
    size = 0
    for key, name in names.items():
        try:
            check_attribute_name(name)
        except DynamoError as error:
            _blame(error, _NAMES, key)
            is_large = isinstance(error, OverLimit)
            error.message = f"{error.message} for key {key}" if is_large else error.old_message
            raise
        size += len(key) + text_size(name)
    _check_keys(_NAMES, names)
    return size


def _sized_values(raw: Json) -> tuple[dict[str, Value], dict[str, int]]:
    _check_keys(_VALUES, raw)
    if type(raw) is SoundValues:
        return raw.canonical, raw.sizes
    values = {}
    for key, value in raw.items():
        try:
            values[key] = normalise_value(value, OPERAND_LEVELS)
        except DynamoError as error:
            _blame(error, _VALUES, key)
            if isinstance(error, UntypedValue):
                error.message = error.old_message
            raise
    return values, {key: value_size(value) for key, value in values.items()}


def _check_keys(parameter: str, definitions: Json) -> None:
    if not definitions:
        raise validation_error(f"{parameter} must not be empty", Stage.REQUEST)
    well_formed = _KEY_SYNTAX[parameter].fullmatch
    for key in definitions:
        if well_formed(key) and len(key) <= limits.PLACEHOLDER_SIZE:
            continue
        if not key:
            problem = "The expression attribute map contains an empty key;"
        elif (size := text_size(key)) > limits.PLACEHOLDER_SIZE:
            problem = (
                f"The expression attribute map contains a key that is too long; size of key: {size}"
            )
        else:
            problem = f'Syntax error; key: "{key}"'
        raise validation_error(f"{parameter} contains invalid key: {problem}", Stage.REQUEST)


def _blame(error: DynamoError, parameter: str, key: str) -> None:
    """AWS's older validator says which placeholder was to blame."""
    problem = error.old_message or error.message
    error.old_message = f"{parameter} contains invalid value: {problem} for key {key}"
