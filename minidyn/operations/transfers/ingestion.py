"""A record from S3 becomes a put, by the rules and the write path of PutItem."""

from minidyn.engine.context import Context
from minidyn.engine.writes import Verb, perform, resolve_write
from minidyn.operations import members
from minidyn.operations.parameters import write_of
from minidyn.operations.shapes import Attributes, Structure, Violation, report
from minidyn.storage.tables import Table
from minidyn.values import Json

PLAIN_RECORD = Structure("Record", Item=Attributes().required)
CONDITIONAL_RECORD = Structure(
    "Record",
    **PLAIN_RECORD.members,
    ConditionExpression=members.EXPRESSION,
    ExpressionAttributeNames=members.NAMES,
    ExpressionAttributeValues=members.VALUES,
)


def read_record(shape: Structure, raw: Json) -> Json:
    violations: list[Violation] = []
    record = shape.read(raw, violations)
    if violations:
        raise report(violations)
    return record


def as_service(context: Context) -> Context:
    """The service's own writes are never throttled, and are no part of the caller's request."""
    service = Context(context.database, context.caller._replace(internal=True))
    service.now = context.now
    return service


def put_record(service: Context, table: Table, record: Json) -> None:
    perform(service, resolve_write(table, write_of(Verb.PUT, record)))
