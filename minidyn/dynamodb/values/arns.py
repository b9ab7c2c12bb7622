"""ARNs: making them, and taking them apart.

arn:aws:dynamodb:us-east-1:123456789012:table/orders
arn:aws:dynamodb:us-east-1:123456789012:table/orders/backup/01791506414432-3f2e5aa4
arn:aws-cn:dynamodb:cn-north-1:123456789012:bulk-operation/01791506414432-3f2e5aa4
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from uuid import uuid4

_ARN = re.compile(r"arn:([^:]*):([^:]*):([^:]*):([^:]*):(.+)", re.DOTALL)
_TABLE = re.compile(r"table/([^/]+)")
_KIND = re.compile(r"(?:table/[^/]+/(?!table/))?([^/]+)/[^/]+")
TIMED_ID = re.compile("[0-9]+-[0-9a-f]{8}")
WRONG_SERVICE = "Invalid vendor code"
_NAME = "[a-zA-Z0-9_.-]+"
_TABLE_FORMAT = (
    "Valid ARN format is "
    "'arn:<awsPartition>:<vendor>:<region>:<subscriber>:resourceType/resourceName', "
    "where Resource name must have length less than or equal to 255, "
    "Resource name must have length greater than or equal to 3, "
    f"Resource name must satisfy regular expression pattern: {_NAME}"
)
_PARTITIONS = {"cn-": "aws-cn", "us-gov-": "aws-us-gov"}


class Arn(NamedTuple):
    partition: str
    service: str
    region: str
    account: str
    resource: str

    def __str__(self) -> str:
        return ":".join(("arn", *self))

    @property
    def kind(self) -> str | None:
        """What it names: "table", "stream", "backup" and so on."""
        match = _KIND.fullmatch(self.resource)
        return match[1] if match else None

    @property
    def table(self) -> str:
        """The table that it names or belongs to, or "" if there is none."""
        match = _TABLE.match(self.resource)
        return match[1] if match else ""

    @property
    def is_in_its_partition(self) -> bool:
        return self.partition == partition_of(self.region)


def partition_of(region: str) -> str:
    return next((name for start, name in _PARTITIONS.items() if region.startswith(start)), "aws")


def split_arn(text: str) -> Arn | None:
    """The parts of any service's ARN. All but the resource may be empty."""
    match = _ARN.fullmatch(text)
    return Arn(*match.groups()) if match else None


def parse_arn(text: str, kind: str | None = None, service: str = "dynamodb") -> Arn | None:
    """The ARN's parts. None unless it is whole, of `service` and, if one is given, of `kind`."""
    arn = split_arn(text)
    if arn is None or not all(arn) or not arn.partition.startswith("aws"):
        return None
    return arn if arn.service == service and kind in (None, arn.kind) else None


def table_name(name_or_arn: str) -> str:
    arn = parse_arn(name_or_arn, "table") if ":" in name_or_arn else None
    return arn.table if arn else name_or_arn


def table_arn_flaw(text: str) -> str | None:
    """If `text` is an ARN that no table could have, the constraint that AWS says it breaks."""
    arn = split_arn(text)
    if arn is None:
        return None
    if not _TABLE.fullmatch(arn.resource):
        return _TABLE_FORMAT
    if arn.service != "dynamodb":
        return WRONG_SERVICE
    if not re.fullmatch(_NAME, arn.table):
        return f"Table name of ARN must satisfy regular expression pattern: {_NAME}"
    return None


def account_flaw(text: str) -> str | None:
    """The same for an ARN's account, whose form only the requests for items check."""
    arn = split_arn(text)
    return "Invalid subscriber ID" if arn and not re.fullmatch("[0-9]{12}", arn.account) else None


def region_of(arn: str) -> str:
    """The region in an ARN that is known to be well formed."""
    return arn.split(":")[3]


def id_of(arn: str) -> str:
    return arn.rpartition("/")[2]


def timed_id(now: float, earlier_arns: Iterable[str] = ()) -> str:
    """A new id for a backup or a job, which sorts after those of the earlier ones."""
    # Several may begin in one millisecond, as under a frozen clock.
    following = (int(id_of(arn).rpartition("-")[0]) + 1 for arn in earlier_arns)
    return f"{max([int(now * 1000), *following]):014}-{uuid4().hex[:8]}"
