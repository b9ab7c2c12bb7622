"""Updates, in two steps, so that every operand and index refers to the old item.

First each action works out its target's new value (None to remove it) from the
old item. Then one pass writes them all into a copy, which shares whatever it
does not change. So `SET a = b, b = a` swaps, and `REMOVE l[0], l[1]` removes
the first two elements.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

from minidyn.dynamodb import limits
from minidyn.dynamodb.errors import Stage, validation_error
from minidyn.dynamodb.expressions.operand_rules import Rule
from minidyn.dynamodb.expressions.paths import Branches, Reader, branches, is_list, reader
from minidyn.dynamodb.expressions.projections import Projection
from minidyn.dynamodb.expressions.rules import Checklist, update_rules
from minidyn.dynamodb.expressions.tree import (
    Action,
    Attribute,
    Node,
    Parameter,
    Path,
    Values,
    fold,
    paths_in,
    walk,
)
from minidyn.dynamodb.values import Item, Value, numbers, text_size, type_of
from minidyn.dynamodb.values.normalise import check_depth, sorted_set
from minidyn.dynamodb.values.sizes import growth, item_size, value_size

UPDATE_TOO_LARGE = "Item size to update has exceeded the maximum allowed size"
_MISSING_OPERAND = "The provided expression refers to an attribute that does not exist in the item"
_WRONG_TYPE = "An operand in the update expression has an incorrect data type"
_BAD_PATH = "The document path provided in the update expression is invalid for update"
# One update can copy a 400 KB value hundreds of times. Past a few actions, outcomes are
# measured as they come, so that it is refused before all of those copies are walked.
_FEW_ACTIONS = 8

_Outcomes: TypeAlias = list[Value | None]
_Operand: TypeAlias = Callable[[Item, Values], Value]


class CompiledUpdate:
    """All that can be known of an update without its values.

    `mismatch` is the complaint when ADD or DELETE meets a stored value of another type.
    """

    def __init__(
        self, actions: Sequence[Action], rules: Iterable[Rule], mismatch: str = _WRONG_TYPE
    ) -> None:
        self.actions = actions
        self.targets = tuple(action.target.path for action in actions)
        self.paths = paths_in(*(part for action in actions for part in action.parts))
        self.only_removes = bool(actions) and all(a.verb in ("REMOVE", "DELETE") for a in actions)
        self._checklist = Checklist(rules)
        self._mismatch = mismatch

        assignments = [action for action in actions if action.verb == "SET"]
        self.assigned_names_size = sum(
            text_size(step) for a in assignments for step in a.target.path if isinstance(step, str)
        )
        self.assigned_values = [
            node.name for a in assignments for node in walk(*a.parts) if isinstance(node, Parameter)
        ]
        self.added_values = [
            a.operand.name for a in actions if a.verb == "ADD" and isinstance(a.operand, Parameter)
        ]
        self.literals = {
            str(a.target.path[0]): a.operand.name
            for a in assignments
            if len(a.target.path) == 1 and isinstance(a.operand, Parameter)
        }
        self.computed = {
            str(a.target.path[0]): a.operand
            for a in actions
            if len(a.target.path) == 1 and a.operand and a.target.path[0] not in self.literals
        }

    def bind(
        self, values: Values, parameter: str | None = None, sizes: dict[str, int] | None = None
    ) -> "Update":
        """Run the static checks. Their errors start `Invalid <parameter>: `, if one is named.

        `sizes` are those of the values, where they are known.
        """
        self._checklist.enforce(values, parameter)
        return Update(self, values, sizes or {})

    # These are built on first use, by when the actions have passed their checks.

    @cached_property
    def projection(self) -> Projection:
        return Projection(self.targets)

    @cached_property
    def run(self) -> Callable[[Item, Values], Item]:
        steps = [_outcome(action, self._mismatch) for action in self.actions]
        targets = branches(self.targets)
        is_measured = len(steps) > _FEW_ACTIONS

        def run(item: Item, values: Values) -> Item:
            outcomes = []
            room = limits.ITEM_SIZE
            for outcome in steps:
                value = outcome(item, values)
                if value and is_measured and (room := room - value_size(value)) < 0:
                    raise validation_error(UPDATE_TOO_LARGE, Stage.ITEM)
                outcomes.append(value)
            updated = _write_entries(item, targets, outcomes)
            for value, path in zip(outcomes, self.targets, strict=True):
                if value and ("M" in value or "L" in value):
                    check_depth(value, limits.NESTING_LEVELS + 1 - len(path))
            return updated

        return run

    @cached_property
    def overhead(self) -> int:
        """The size that UpdateItem counts for this expression, less that of its values."""
        size = 3 + _skeleton_size(branches(self.targets))
        for action in self.actions:
            size += 18 * (action.verb in ("SET", "ADD"))
            size += any(isinstance(step, int) for step in action.target.path)
            size += sum(map(_operand_overhead, walk(*action.parts[1:])))
        return size


def compile_update(actions: Sequence[Action]) -> CompiledUpdate:
    """For PartiQL which, of two paths that clash, names the later one first."""
    return CompiledUpdate(actions, update_rules(actions, later_first=True))


class Update:
    __slots__ = ("_compiled", "_sizes", "only_removes", "paths", "targets", "values")

    def __init__(self, compiled: CompiledUpdate, values: Values, sizes: dict[str, int]) -> None:
        self._compiled = compiled
        self.values = values
        self._sizes = sizes
        self.targets: Sequence[Path] = compiled.targets
        self.paths: Sequence[Path] = compiled.paths
        self.only_removes = compiled.only_removes

    @property
    def projection(self) -> Projection:
        """Of the targets: what UPDATED_OLD and UPDATED_NEW return."""
        return self._compiled.projection

    def apply(self, item: Item) -> Item:
        return self._compiled.run(item, self.values)

    def literal_assignments(self) -> dict[str, Value]:
        """Each top-level `SET a = :v`, whose outcome is known without the item."""
        return {target: self.values[name] for target, name in self._compiled.literals.items()}

    def result_types(self) -> dict[str, str]:
        """The type of each other top-level target, where the operation alone decides it."""
        types = {}
        for target, operand in self._compiled.computed.items():
            if isinstance(operand, Parameter):
                types[target] = type_of(self.values[operand.name])
            elif not isinstance(operand, Attribute) and operand.name in _COMBINATIONS:
                types[target], _ = _COMBINATIONS[operand.name]
        return types

    def size_after(self, old: Item, old_size: int, new: Item) -> int:
        """The size of `new`, which this update made of `old`.

        It measures what changed or, if the values assigned are much of the item, all but those.
        """
        literals = self._compiled.literals
        assigned = self._plus_values(0, literals.values())
        if assigned <= old_size // 2:
            return old_size + growth(old, new)
        rest = {name: value for name, value in new.items() if name not in literals}
        return assigned + text_size("".join(literals)) + item_size(rest)

    def written_size(self) -> int:
        """What AWS holds to the item size limit before it even tests the condition."""
        return self._plus_values(self._compiled.assigned_names_size, self._compiled.assigned_values)

    def expression_size(self) -> int:
        """What UpdateItem, alone among writes, also holds to the item size limit."""
        compiled = self._compiled
        return self._plus_values(
            compiled.overhead, compiled.assigned_values + compiled.added_values
        )

    def _plus_values(self, size: int, names: Iterable[str]) -> int:
        """Counting stops once it is past the item size limit."""
        for name in names:
            if name not in self._sizes:
                self._sizes[name] = value_size(self.values[name])
            size += self._sizes[name]
            if size > limits.ITEM_SIZE:
                break
        return size


def _skeleton_size(targets: Branches) -> int:
    """The size of an item made of these paths alone, with nothing at their ends."""
    size = 0
    for step, below in targets.items():
        size += 1 + (text_size(step) if isinstance(step, str) else 0)
        size += 0 if isinstance(below, int) else 3 + _skeleton_size(below)
    return size


def _operand_overhead(node: Node) -> int:
    if isinstance(node, Parameter):
        return 0
    if isinstance(node, Attribute):
        return 1 + sum(15 if isinstance(step, int) else 14 + text_size(step) for step in node.path)
    return {"+": 34, "-": 37}.get(node.name, 26 + len(node.name))


def _outcome(action: Action, mismatch: str) -> Reader:
    if action.operand is None:
        return lambda item, values: None
    operand: _Operand = fold(action.operand, _operand)
    if action.verb == "SET":
        return operand
    read, merge = reader(action.target.path), _add if action.verb == "ADD" else _delete

    def run(item: Item, values: Values) -> Value | None:
        stored, given = read(item, values), operand(item, values)
        if stored is None:
            return given if merge is _add else None
        (kind,) = given
        if kind not in stored:
            raise validation_error(mismatch, Stage.ITEM)
        return merge(kind, stored, given)

    return run


def _add(kind: str, stored: Value, given: Value) -> Value | None:
    if kind == "N":
        return {"N": numbers.add(stored["N"], given["N"])}
    if kind == "L":
        return {"L": stored["L"] + given["L"]}
    return {kind: sorted_set(kind, {*stored[kind], *given[kind]})}


def _delete(kind: str, stored: Value, given: Value) -> Value | None:
    unwanted = set(given[kind])
    members = [member for member in stored[kind] if member not in unwanted]
    return {kind: members} if members else None


def _operand(node: Node, operands: list[_Operand]) -> _Operand:
    if isinstance(node, Parameter):
        name = node.name
        return lambda _, values: values[name]
    if isinstance(node, Attribute):
        return _required(reader(node.path))
    if node.name == "if_not_exists":
        read, default = reader(paths_in(node.operands[0])[0]), operands[1]
        return lambda item, values: read(item, values) or default(item, values)
    return _combination(node.name, *operands)


def _required(read: Reader) -> _Operand:
    def run(item: Item, values: Values) -> Value:
        if (value := read(item, values)) is None:
            raise validation_error(_MISSING_OPERAND, Stage.ITEM)
        return value

    return run


def _combination(name: str, left: _Operand, right: _Operand) -> _Operand:
    kind, combine = _COMBINATIONS[name]

    def run(item: Item, values: Values) -> Value:
        # A mistyped left operand is reported before a missing right one.
        if kind not in (first := left(item, values)) or kind not in (second := right(item, values)):
            raise validation_error(_WRONG_TYPE, Stage.ITEM)
        return {kind: combine(first[kind], second[kind])}

    return run


_COMBINATIONS: dict[str, tuple[str, Callable[..., object]]] = {
    "+": ("N", numbers.add),
    "-": ("N", numbers.subtract),
    "list_append": ("L", operator.add),
}


def _write_entries(old: Item, targets: Branches, outcomes: _Outcomes) -> Item:
    entries = old.copy()
    for name, below in targets.items():
        if value := _written(old.get(name), below, outcomes):
            entries[name] = value
        else:
            entries.pop(name, None)
    return entries


def _write_elements(old: list[Value], targets: Branches, outcomes: _Outcomes) -> list[Value]:
    elements: _Outcomes = [*old]
    for index, below in targets.items():
        if index < len(old):
            elements[index] = _written(old[index], below, outcomes)
        else:
            elements.append(_written(None, below, outcomes))
    return list(filter(None, elements))


def _written(old: Value | None, targets: Branches | int, outcomes: _Outcomes) -> Value | None:
    if isinstance(targets, int):
        return outcomes[targets]
    kind = "L" if is_list(targets) else "M"
    if old is None or kind not in old:
        raise validation_error(_BAD_PATH, Stage.ITEM)
    write = _write_elements if kind == "L" else _write_entries
    return {kind: write(old[kind], targets, outcomes)}
