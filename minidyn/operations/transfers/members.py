"""The members that exports, imports and bulk operations share."""

import re
from collections.abc import Iterator

from minidyn.errors import INVALID_REQUEST, validation_error
from minidyn.operations.shapes import Choice, Integer, Shape, Text
from minidyn.values import Json


class _BucketName(Text):
    """AWS's pattern takes cubic time to fail in `re`, so an equal one stands in for it."""

    _SHOWN = r"^[a-z0-9A-Z]+[\.\-\w]*[a-z0-9A-Z]+$"
    _EQUAL = re.compile(r"[a-z0-9A-Z][.\w-]*[a-z0-9A-Z]", re.ASCII)

    def broken_rules(self, text: str) -> Iterator[str]:
        if not self._EQUAL.fullmatch(text):
            yield f"satisfy regular expression pattern: {self._SHOWN}"
        yield from super().broken_rules(text)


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


def check_encryption(output: Json) -> None:
    if "S3SseKmsKeyId" in output and output.get("S3SseAlgorithm") != "KMS":
        raise validation_error(
            INVALID_REQUEST + "KMS Key Id is not supported for this encryption type"
        )
