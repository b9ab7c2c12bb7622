"""Tables in the API's own shapes. Every other format is translated into these."""

from minidyn.api.shapes import Flag, Integer, Structure
from minidyn.api.table_shapes import CREATE_TABLE_MEMBERS
from minidyn.files.loading.conforming import conform, flag, inside, mapping, mappings, text
from minidyn.files.loading.errors import LoadError
from minidyn.files.loading.seed import Definition
from minidyn.values import Json

GLOBAL = "GlobalSecondaryIndexes"
LOCAL = "LocalSecondaryIndexes"
ON_DEMAND = "PAY_PER_REQUEST"

_CREATE_TABLE = Structure("CreateTableInput", **CREATE_TABLE_MEMBERS)
_RECOVERY = Structure("Recovery", PointInTimeRecoveryEnabled=Flag(), RecoveryPeriodInDays=Integer())


def definition_of(place: str, members: Json) -> Definition:
    """From CreateTable's members, with TTL and recovery beside them as in CloudFormation."""
    request = conform(_CREATE_TABLE, members)
    if "TableName" not in request:
        raise LoadError("the table has no TableName")
    name = "PointInTimeRecoverySpecification"
    recovery = conform(_RECOVERY, members.get(name), name)
    is_recoverable = recovery.get("PointInTimeRecoveryEnabled")
    return Definition(place, request, _time_to_live(members), recovery if is_recoverable else None)


def described(place: str, table: Json, beside: Json | None = None) -> Definition:
    """From DescribeTable's reply, which also reports what nobody asked for.

    `beside` may hold the replies of DescribeTimeToLive and ListTagsOfResource, as our exports do.
    """
    beside = beside or {}
    ttl = mapping(beside.get("TimeToLiveDescription"), "TimeToLiveDescription")
    mode = inside(table, "BillingModeSummary", "BillingMode") or table.get("BillingMode")
    if mode is None and str(inside(table, "ProvisionedThroughput", "ReadCapacityUnits")) == "0":
        mode = ON_DEMAND

    def as_asked(owner: Json) -> Json:
        unused = "ProvisionedThroughput" if mode == ON_DEMAND else "OnDemandThroughput"
        return owner | {unused: None, "WarmThroughput": None}

    members = as_asked(table) | {
        "BillingMode": mode,
        GLOBAL: [as_asked(index) for index in mappings(table, GLOBAL)],
        "TableClass": inside(table, "TableClassSummary", "TableClass"),
        # AWS's own tags, such as a stack's, are ones that nobody else may set.
        "Tags": [t for t in mappings(beside, "Tags") if not str(t.get("Key")).startswith("aws:")],
        "TimeToLiveSpecification": ttl
        | {"Enabled": ttl.get("TimeToLiveStatus") in ("ENABLED", "ENABLING")},
    }
    if inside(table, "StreamSpecification", "StreamEnabled") is False:
        members["StreamSpecification"] = None
    if inside(table, "SSEDescription", "Status") in ("ENABLED", "UPDATING"):
        key = table["SSEDescription"].get("KMSMasterKeyArn")
        members["SSESpecification"] = {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": key}
    return definition_of(place, members)


def key_schema(partition: object, sort: object = None) -> list[Json]:
    names = {"HASH": partition, "RANGE": sort}
    return [{"AttributeName": name, "KeyType": role} for role, name in names.items() if name]


def tag_list(tags: Json) -> list[Json]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def _time_to_live(members: Json) -> str | None:
    name = "TimeToLiveSpecification"
    setting = mapping(members.get(name), name)
    if not setting or not flag(setting.get("Enabled"), f"{name}.Enabled"):
        return None
    return text(setting.get("AttributeName"), f"{name}.AttributeName")
