"""Contributor Insights, for a table and each global index. Nothing goes to CloudWatch."""

from minidyn.engine.context import Context
from minidyn.engine.lifecycle import amended, with_index_amended
from minidyn.errors import not_found, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.next_tokens import paged
from minidyn.operations.control.schemas import GLOBAL
from minidyn.operations.control.states import amend, existing_table, timestamp
from minidyn.operations.control.switches import status_of, switching
from minidyn.operations.members import NAME
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Choice, Integer, Text
from minidyn.storage.tables import Table
from minidyn.values import Json

_SETTING = "ContributorInsights"
_FULL_MODE = "ACCESSED_AND_THROTTLED_KEYS"
_PAGE_LENGTH = 100


@operation(
    "UpdateContributorInsights",
    TableName=members.TABLE_NAME.required,
    IndexName=NAME,
    ContributorInsightsAction=Choice("ENABLE", "DISABLE").required,
    ContributorInsightsMode=Choice(_FULL_MODE, "THROTTLED_KEYS"),
)
def update_contributor_insights(context: Context, request: Json) -> Json:
    table = existing_table(context, request["TableName"])
    owner = _owner(table, request)
    setting = owner.get(_SETTING, {})
    is_on = setting.get("Then") == "ENABLED"
    if request["ContributorInsightsAction"] == "ENABLE":
        _check_can_enable(table, owner)
        mode = request.get("ContributorInsightsMode", _FULL_MODE)
        if is_on and mode == setting["Mode"]:
            return _summary(context, table, owner)
        since = setting["Since"] if is_on else int(context.now * 1000)
        change = switching(context, "ENABLING", "ENABLED") | {"Mode": mode, "Since": since}
    elif is_on:
        change = switching(context, "DISABLING", "DISABLED")
    else:
        return _summary(context, table, owner)

    changed = {_SETTING: setting | change | {"UpdatedAt": timestamp(context)}}
    if index_name := request.get("IndexName"):
        context.store.redefine(table, with_index_amended(table.definition, index_name, changed))
    else:
        amend(context, table, changed)
    summary = _summary(context, table, owner | changed)
    return summary | {"ContributorInsightsStatus": change["Passing"]}


@operation("DescribeContributorInsights", TableName=members.TABLE_NAME.required, IndexName=NAME)
def describe_contributor_insights(context: Context, request: Json) -> Json:
    table = existing_table(context, request["TableName"])
    owner = _owner(table, request)
    setting = owner.get(_SETTING, {})
    rules = _rule_names(table, owner) if status_of(context, setting) == "ENABLED" else None
    details = {"LastUpdateDateTime": setting.get("UpdatedAt"), "ContributorInsightsRuleList": rules}
    return amended(_summary(context, table, owner), details)


@operation(
    "ListContributorInsights",
    TableName=members.TABLE_NAME,
    NextToken=Text(),
    MaxResults=Integer(0, _PAGE_LENGTH),
)
def list_contributor_insights(context: Context, request: Json) -> Json:
    name = request.get("TableName")
    summaries = {
        f"{table.name} {owner.get('IndexName', '')}": _summary(context, table, owner)
        for table in ([existing_table(context, name)] if name else context.tables())
        for owner in (table.definition, *table.definition.get(GLOBAL, ()))
        if status_of(context, owner.get(_SETTING, {})) != "DISABLED"
    }
    token, limit = request.get("NextToken"), request.get("MaxResults") or _PAGE_LENGTH
    return paged("ContributorInsightsSummaries", summaries, token, limit, descending=False)


def _owner(table: Table, request: Json) -> Json:
    """The definition of the table, or of the global index that the request names."""
    if "IndexName" not in request:
        return table.definition
    indexes: list[Json] = table.definition.get(GLOBAL, [])
    for index in indexes:
        if index["IndexName"] == request["IndexName"]:
            return index
    raise not_found(f"Index: {request['IndexName']} not found for table: {table.name}")


def _check_can_enable(table: Table, owner: Json) -> None:
    for holder, status in ((table.definition, "TableStatus"), (owner, "IndexStatus")):
        if holder.get(status) == "CREATING":
            raise validation_error(
                "Table or Index is not in a valid state to update Key Access Insights: "
                f"{status} must be ACTIVE to enable ContributorInsights."
            )


def _summary(context: Context, table: Table, owner: Json) -> Json:
    setting = owner.get(_SETTING, {})
    return amended(
        {"TableName": table.name},
        {
            "IndexName": owner.get("IndexName"),
            "ContributorInsightsStatus": status_of(context, setting),
            "ContributorInsightsMode": setting.get("Mode"),
        },
    )


def _rule_names(table: Table, owner: Json) -> list[str]:
    """By partition key (PK) and sort key (SK): units consumed (C) and requests throttled (T)."""
    setting = owner[_SETTING]
    keys = ("PK", "SK") if owner["KeySchema"][-1]["KeyType"] == "RANGE" else ("PK",)
    subject = "-".join(filter(None, [table.name, owner.get("IndexName")]))
    return [
        f"DynamoDBContributorInsights-{key}{measure}-{subject}-{setting['Since']}"
        for measure in ("CT" if setting["Mode"] == _FULL_MODE else "T")
        for key in keys
    ]
