"""What the jobs share: members of their requests, and putting a record from S3 as PutItem would."""

import re

from minidyn.dynamodb.api import item_shapes
from minidyn.dynamodb.api.parameters import write_of
from minidyn.dynamodb.api.shapes import Attributes, Choice, Integer, Shape, Structure, Text
from minidyn.dynamodb.engine.accesses import Verb
from minidyn.dynamodb.engine.context import Context
from minidyn.dynamodb.engine.writes import perform, resolve_write
from minidyn.dynamodb.storage.tables import Table
from minidyn.dynamodb.values import Json


class _BucketName(Text):
    """A bucket's name. AWS's pattern takes cubic time to fail in `re`, so we use an equal one."""

    _SHOWN = r"^[a-z0-9A-Z]+[\.\-\w]*[a-z0-9A-Z]+$"
    _EQUAL = re.compile(r"[a-z0-9A-Z][.\w-]*[a-z0-9A-Z]", re.ASCII)

    def broken_rules(self, text: str) -> list[str]:
        rules = super().broken_rules(text)
        if not self._EQUAL.fullmatch(text):
            rules.insert(0, f"satisfy regular expression pattern: {self._SHOWN}")
        return rules


BUCKET = _BucketName(most=255)
BUCKET_OWNER = Text(pattern="[0-9]{12}")
PREFIX = Text(most=1024)
CLIENT_TOKEN = Text(pattern=r"^[^\$]+$")
COMPRESSION = Choice("ZSTD", "NONE", "GZIP")
PAGE_LENGTH = Integer(1, 25)
HEX_TOKEN = "([0-9a-f]{16})+"

SOURCE_MEMBERS: dict[str, Shape] = {
    "S3BucketOwner": BUCKET_OWNER,
    "S3Bucket": BUCKET.required,
    "S3KeyPrefix": PREFIX,
}
ENCRYPTION_MEMBERS: dict[str, Shape] = {
    "S3SseAlgorithm": Choice("AES256", "KMS"),
    "S3SseKmsKeyId": Text(1, 2048),
}

PLAIN_RECORD = Structure("Record", Item=Attributes().required)
CONDITIONAL_RECORD = Structure(
    "Record",
    **PLAIN_RECORD.members,
    ConditionExpression=item_shapes.EXPRESSION,
    ExpressionAttributeNames=item_shapes.NAMES,
    ExpressionAttributeValues=item_shapes.VALUES,
)


def service_context(context: Context) -> Context:
    """A context for the service's own writes: never throttled, and no part of the request."""
    service = Context(context.database, context.caller._replace(is_throttled=False))
    service.now = context.now
    return service


def put_record(service: Context, table: Table, record: Json) -> None:
    perform(service, resolve_write(table, write_of(Verb.PUT, record)))
