"""Which tables, indexes, streams and keys a request names, whether or not they exist.

`subjects` gives one `Subject` for each part of a request: each entry of a batch, each action of
a transaction, and each statement. It looks at no stored state, so a hook may ask at any point.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from minidyn.dynamodb.api.parameters import placeholders_of
from minidyn.dynamodb.errors import DynamoError
from minidyn.dynamodb.expressions import KeyTest, Path, legacy
from minidyn.dynamodb.partiql.statements import Statement, bind, outline, parameters_of
from minidyn.dynamodb.values import Item, Json, members_of
from minidyn.dynamodb.values.arns import Arn, split_arn, table_name
from minidyn.dynamodb.values.normalise import normalise_item, normalise_value

_ACTIONS = {
    "Get": "GetItem",
    "Put": "PutItem",
    "Update": "UpdateItem",
    "Delete": "DeleteItem",
    "ConditionCheck": "ConditionCheckItem",
}
_READS = ("BatchGet", "Describe", "Get", "List", "PartiQLSelect", "Query", "Scan", "Search")
_LISTS_OF_ATTRIBUTES = (
    *("Item", "ExclusiveStartKey", "AttributesToGet", "AttributeUpdates", "Expected"),
    *("KeyConditions", "QueryFilter", "ScanFilter"),
)
_NAMES = ("SourceTableName", "TargetTableName", "GlobalTableName")
_ARNS = (
    *("ResourceArn", "StreamArn", "TableArn", "SourceTableArn"),
    *("BackupArn", "ExportArn", "ImportArn"),
)


class Subject(NamedTuple):
    action: str
    """What is done to it, as IAM names that: PutItem for a transaction's Put, say."""
    table: str
    """Empty for a statement that cannot be read."""
    members: Json
    """The part of the request that names it."""
    index: str | None = None  # type: ignore[assignment]
    arn: Arn | None = None
    """If that is how the request names it: a stream or a backup, say."""

    @property
    def is_read(self) -> bool:
        return self.action.startswith(_READS)

    def key(self, names: Collection[str] | None) -> Item:
        """The values that it gives the key attributes `names`. Empty if they are invalid.

        With None, for a table that is not known: all the values that it gives as a key.
        """
        try:
            return self._values(names)
        except DynamoError:
            return {}

    def key_tests(self) -> Sequence[KeyTest]:
        """A Query's key condition. Empty if it is invalid."""
        members = self.members
        with suppress(DynamoError):
            if "KeyConditionExpression" in members:
                return placeholders_of(members).key_condition(members["KeyConditionExpression"])
            if "KeyConditions" in members:
                return legacy.key_conditions(members["KeyConditions"])
        return ()

    def statement(self) -> Statement | None:
        """None unless it is a PartiQL statement, and a valid one."""
        if "Statement" not in self.members:
            return None
        try:
            return bind(self.members["Statement"], parameters_of(self.members))
        except DynamoError:
            return None

    def attributes(self) -> set[str]:
        """The top-level attributes that it names outside `Key`, up to an invalid expression."""
        listed = members_of(self.members, *_LISTS_OF_ATTRIBUTES).values()
        names = {name for some in listed for name in some}
        with suppress(DynamoError):
            names.update(str(path[0]) for path in self._paths())
        return names

    def _paths(self) -> Iterator[Path]:
        if statement := self.statement():
            yield from ((name,) for name in statement.item)
            for part in (statement.columns, statement.where, statement.update):
                yield from part.paths if part else ()
            return
        members, placeholders = self.members, placeholders_of(self.members)
        if "ProjectionExpression" in members:
            yield from placeholders.projection(members["ProjectionExpression"]).paths
        if "UpdateExpression" in members:
            # Outside PartiQL, IAM does not see the attributes that a SET only reads.
            yield from placeholders.update(members["UpdateExpression"]).targets
        for name, text in members_of(members, "ConditionExpression", "FilterExpression").items():
            yield from placeholders.condition(name, text).paths
        if "KeyConditionExpression" in members:
            tests = placeholders.key_condition(members["KeyConditionExpression"])
            yield from ((test.attribute,) for test in tests)

    def _values(self, names: Collection[str] | None) -> Item:
        if names is None:
            return normalise_item(self.members.get("Key", {})) or self._equalities()
        if (given := self.members.get("Key") or self.members.get("Item")) is not None:
            return {name: normalise_value(given[name]) for name in names if name in given}
        if statement := self.statement():
            values = statement.where.equalities() if statement.where else statement.item
            return members_of(values, *names)
        return members_of(self._equalities(), *names)

    def _equalities(self) -> Item:
        return {test.attribute: test.values[0] for test in self.key_tests() if test.operator == "="}


def subjects(operation: str, request: Json) -> list[Subject]:
    """What a request that fits its shape names, in the order in which it names them."""
    if "TableName" in request:
        return [_item(operation, request["TableName"], request)]
    if "TransactItems" in request:
        actions = (action for entry in request["TransactItems"] for action in entry.items())
        return [_item(_ACTIONS[kind], action["TableName"], action) for kind, action in actions]
    if "RequestItems" in request:
        by_table = request["RequestItems"].items()
        return [_item(operation, name, one) for name, asked in by_table for one in _entries(asked)]
    statements = request.get("Statements") or request.get("TransactStatements") or [request]
    if "Statement" in statements[0]:
        return list(map(_statement, statements))
    return list(_resources(operation, request))


def tables_named(operation: str, request: Json) -> list[str]:
    """The names of the tables among a request's subjects, each once."""
    if "TableName" in request:
        return [name] if (name := table_name(request["TableName"])) else []
    return list(dict.fromkeys(each.table for each in subjects(operation, request) if each.table))


def _item(action: str, table: str, members: Json) -> Subject:
    return Subject(action, table_name(table), members, members.get("IndexName"))


def _entries(asked: Json | list[Json]) -> list[Json]:
    """A batch's entries for one table, each with the members that its single request would have."""
    if isinstance(asked, dict):
        return [asked | {"Key": key} for key in asked["Keys"]]
    return [write for entry in asked for write in entry.values()]


def _statement(members: Json) -> Subject:
    verb, table, index = outline(members["Statement"])
    action = "ConditionCheckItem" if verb == "EXISTS" else f"PartiQL{verb.title()}"
    return Subject(action, table, members, index)


def _resources(operation: str, request: Json) -> Iterator[Subject]:
    # A shard iterator starts with its stream's ARN.
    texts = [*members_of(request, *_ARNS).values(), request.get("ShardIterator", "").split("|")[0]]
    for arn in map(split_arn, texts):
        if arn and arn.table:
            yield Subject(operation, arn.table, request, arn=arn)
    for name in members_of(request, *_NAMES).values():
        yield Subject(operation, name, request)
    if "TableCreationParameters" in request:
        yield Subject(operation, request["TableCreationParameters"]["TableName"], request)
