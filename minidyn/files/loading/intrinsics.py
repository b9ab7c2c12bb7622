"""CloudFormation's parameters, conditions and intrinsic functions.

`resolve` never fails. What it cannot work out becomes `Unresolved`, for whoever reads it.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from minidyn.files.loading.conforming import (
    Unresolved,
    flag,
    inside,
    mapping,
    sequence,
    text,
    whole_number,
)
from minidyn.files.loading.errors import LoadError, shown
from minidyn.files.loading.seed import Stack
from minidyn.values import Json

TABLE_TYPES = ("AWS::DynamoDB::Table", "AWS::DynamoDB::GlobalTable", "AWS::Serverless::SimpleTable")
EXPANSION = 1_000_000
"""The values and characters that one template's functions or variables may produce."""

_PLACEHOLDER = re.compile(r"\$\{([^${}]*)\}")
_LOOP = "Fn::ForEach::"


class Allowance:
    """Stops a small template that doubles itself at every step, or refers to itself."""

    def __init__(self) -> None:
        self._left = EXPANSION
        self._open: list[str] = []

    def spend(self, amount: int = 1) -> None:
        self._left -= amount
        if self._left < 0:
            raise LoadError(f"it expands past the limit of {EXPANSION:,} values and characters")

    @contextmanager
    def following(self, reference: str) -> Iterator[None]:
        if reference in self._open:
            raise LoadError(f"{reference} refers to itself")
        self._open.append(reference)
        try:
            yield
        finally:
            self._open.pop()


class Template:
    def __init__(self, document: Json, stack: Stack, name: str) -> None:
        self._document = document
        self._given = stack.parameters
        self._allowance = Allowance()
        self._parameters = mapping(document.get("Parameters"), "Parameters")
        self._pseudo = _pseudo_parameters(stack, stack.parameters.get("AWS::StackName", name))
        stack.declared.update(self._parameters, self._pseudo)
        self.resources: Json = {}
        self._conditions: Json = {}
        self._conditions = self._unrolled(mapping(document.get("Conditions"), "Conditions"))
        self.resources = self._unrolled(mapping(document.get("Resources"), "Resources"))

    def resolve(self, value: Any) -> Any:
        """None stands for `AWS::NoValue`."""
        self._allowance.spend()
        if isinstance(value, list):
            return [element for element in map(self.resolve, value) if element is not None]
        if isinstance(value, str) and "{{resolve:" in value:
            return Unresolved(f"{shown(value)} is known only to AWS")
        if not isinstance(value, dict):
            return value
        name = next(iter(value), "")
        if len(value) == 1 and (name in ("Ref", "Condition") or name.startswith("Fn::")):
            try:
                return self._call(name, value[name])
            except LoadError as error:
                return Unresolved(str(error))
        resolved = {name: self.resolve(member) for name, member in value.items()}
        return {name: member for name, member in resolved.items() if member is not None}

    def holds(self, condition: Any) -> bool:
        name = text(condition, "Condition")
        if name not in self._conditions:
            raise LoadError(f"there is no condition {name}")
        with self._allowance.following(f"the condition {name}"):
            return flag(self.resolve(self._conditions[name]))

    def _call(self, name: str, argument: Any) -> Any:
        functions: dict[str, Callable[[Any], Any]] = {
            "Ref": lambda name: self._reference(text(self.resolve(name), "Ref")),
            "Condition": self.holds,
            "Fn::If": self._choose,
            "Fn::Sub": self._substitute,
            "Fn::FindInMap": self._find_in_map,
            "Fn::Join": self._join,
            "Fn::Base64": lambda value: b64encode(text(self.resolve(value)).encode()).decode(),
            "Fn::Length": lambda value: len(sequence(self.resolve(value))),
        }
        if name in functions:
            return functions[name](argument)
        if name not in _PURE_FUNCTIONS:
            raise LoadError(f"{name} {shown(argument)} is known only to AWS")
        counts, function = _PURE_FUNCTIONS[name]
        return function(*map(self.resolve, _arguments(name, argument, *counts)))

    def _reference(self, name: str) -> Any:
        if name in self._parameters:
            return self._parameter(name, mapping(self._parameters[name], f"Parameters.{name}"))
        if name in self._pseudo:
            return self._given.get(name, self._pseudo[name])
        if name not in self.resources:
            raise LoadError(f"there is no parameter or resource {name}")
        resource = mapping(self.resources[name])
        if resource.get("Type") not in TABLE_TYPES:
            raise LoadError(f"the name of the resource {name} is known only to AWS")
        with self._allowance.following(name):
            return self.resolve(inside(resource, "Properties", "TableName")) or name

    def _parameter(self, name: str, declared: Json) -> Any:
        kind = str(declared.get("Type"))
        # The default of such a parameter is where to look the value up, not the value.
        is_stored = kind.startswith("AWS::SSM::Parameter::Value")
        value = self._given.get(name, None if is_stored else declared.get("Default"))
        if value is None:
            lack = "is stored in SSM" if is_stored else "has no default"
            raise LoadError(
                f"the parameter {name} {lack}; give it with parameters= or --param {name}=VALUE"
            )
        if "List" in kind:
            listed = value if isinstance(value, list) else text(value).split(",")
            return [text(element).strip() for element in listed]
        allowed = [text(choice) for choice in sequence(declared.get("AllowedValues"))]
        if allowed and text(value) not in allowed:
            raise LoadError(f"the parameter {name} is {shown(value)}, not one of {shown(allowed)}")
        return value

    def _choose(self, argument: Any) -> Any:
        condition, then, otherwise = _arguments("Fn::If", argument, 3)
        return self.resolve(then if self.holds(self.resolve(condition)) else otherwise)

    def _substitute(self, argument: Any) -> str:
        listed = argument if isinstance(argument, list) else [argument]
        pattern, *rest = _arguments("Fn::Sub", listed, 1, 2)
        own = mapping(rest[0] if rest else None, "Fn::Sub")

        def replacement(match: re.Match[str]) -> str:
            name = match[1].strip()
            if name.startswith("!"):
                return f"${{{name[1:]}}}"
            function = "Fn::GetAtt" if "." in name else "Ref"
            value = text(self.resolve(own.get(name, {function: name})))
            self._allowance.spend(len(value))
            return value

        return _PLACEHOLDER.sub(replacement, text(self.resolve(pattern)))

    def _join(self, argument: Any) -> str:
        separator, listed = map(self.resolve, _arguments("Fn::Join", argument, 2))
        pieces = [text(piece) for piece in sequence(listed)]
        self._allowance.spend(sum(map(len, pieces)) + len(pieces) * len(text(separator)))
        return text(separator).join(pieces)

    def _find_in_map(self, argument: Any) -> Any:
        listed = _arguments("Fn::FindInMap", argument, 3, 4)
        path = [text(self.resolve(step)) for step in listed[:3]]
        found = inside(self._document, "Mappings", *path)
        if found is not None:
            return found
        if len(listed) == 3:
            raise LoadError(f"Mappings has no {'.'.join(path)}")
        return self.resolve(mapping(listed[3]).get("DefaultValue"))

    def _unrolled(self, section: Json) -> Json:
        """A section with each `Fn::ForEach` replaced by what it generates."""
        entries = {}
        for name, entry in section.items():
            if not name.startswith(_LOOP):
                entries[name] = entry
                continue
            try:
                variable, collection, body = _arguments(name, entry, 3)
                for value in sequence(self.resolve(collection)):
                    bound = self._bound(body, text(variable), text(value))
                    entries.update(self._unrolled(mapping(bound)))
            except LoadError as error:
                if any(kind in str(entry) for kind in TABLE_TYPES):
                    raise LoadError(f"{name}: {error}") from None
        return entries

    def _bound(self, body: Any, variable: str, value: str) -> Any:
        self._allowance.spend()
        if body == {"Ref": variable}:
            return value
        if isinstance(body, str) and "{" in body:
            self._allowance.spend(len(body) + body.count("{") * len(value))
            alphanumeric = re.sub("[^A-Za-z0-9]", "", value)
            return body.replace(f"${{{variable}}}", value).replace(f"&{{{variable}}}", alphanumeric)
        if isinstance(body, list):
            return [self._bound(element, variable, value) for element in body]
        if isinstance(body, dict):
            return dict(self._bound(list(pair), variable, value) for pair in body.items())
        return body


def _pseudo_parameters(stack: Stack, name: str) -> Json:
    region = stack.region
    partition = {"cn": "aws-cn", "us-gov": "aws-us-gov"}.get(region.rsplit("-", 2)[0], "aws")
    return {
        "AWS::AccountId": stack.account_id,
        "AWS::NoValue": None,
        "AWS::Partition": partition,
        "AWS::Region": region,
        "AWS::StackId": f"arn:{partition}:cloudformation:{region}:{stack.account_id}:stack/{name}"
        "/00000000-0000-0000-0000-000000000000",
        "AWS::StackName": name,
        "AWS::URLSuffix": "amazonaws.com.cn" if partition == "aws-cn" else "amazonaws.com",
    }


def _arguments(function: str, argument: Any, *counts: int) -> list[Any]:
    if len(sequence(argument, function)) not in counts:
        raise LoadError(f"{function} cannot take {shown(argument)}")
    return list(argument)


def _select(index: Any, listed: Any) -> Any:
    if not 0 <= whole_number(index) < len(sequence(listed)):
        raise LoadError(f"Fn::Select finds no element {index} in {shown(listed)}")
    return listed[whole_number(index)]


def _split(separator: Any, joined: Any) -> list[str]:
    if not text(separator):
        raise LoadError("Fn::Split needs a separator")
    return text(joined).split(text(separator))


def _connective(decisive: bool) -> Callable[..., bool]:
    """One operand can decide an `And` or an `Or`, whatever the unresolved ones would be."""

    def combine(*operands: Any) -> bool:
        known_first = sorted(operands, key=lambda operand: isinstance(operand, Unresolved))
        return decisive if decisive in map(flag, known_first) else not decisive

    return combine


_PURE_FUNCTIONS: dict[str, tuple[range | tuple[int], Callable[..., Any]]] = {
    "Fn::And": (range(1, 11), _connective(False)),
    "Fn::Or": (range(1, 11), _connective(True)),
    "Fn::Not": ((1,), lambda operand: not flag(operand)),
    "Fn::Equals": ((2,), lambda one, other: text(one) == text(other)),
    "Fn::Select": ((2,), _select),
    "Fn::Split": ((2,), _split),
}
