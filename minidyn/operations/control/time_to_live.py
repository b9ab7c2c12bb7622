"""UpdateTimeToLive and DescribeTimeToLive. The deleting is done by `engine.expiry`."""

from minidyn.engine import expiry
from minidyn.engine.context import Context
from minidyn.errors import validation_error
from minidyn.operations.control import members
from minidyn.operations.control.states import amend, changeable_table, existing_table, replica_group
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Flag, Structure
from minidyn.values import Json

_SPECIFICATION = Structure(
    "TimeToLiveSpecification",
    Enabled=Flag().required,
    AttributeName=members.ATTRIBUTE_NAME.required,
)


@operation(
    "UpdateTimeToLive",
    TableName=members.TABLE_NAME.required,
    TimeToLiveSpecification=_SPECIFICATION.required,
)
def update_time_to_live(context: Context, request: Json) -> Json:
    table = changeable_table(context, request["TableName"])
    specification = request["TimeToLiveSpecification"]
    current = table.definition.get(expiry.ATTRIBUTE)
    if current not in (None, specification["AttributeName"]):
        raise validation_error(
            f"TimeToLive is active on a different AttributeName: current AttributeName is {current}"
        )
    if specification["Enabled"] == (current is not None):
        raise validation_error(f"TimeToLive is already {'enabled' if current else 'disabled'}")
    attribute = specification["AttributeName"] if specification["Enabled"] else None
    for there, replica in replica_group(context, table):
        amend(there, replica, {expiry.ATTRIBUTE: attribute})
    return {"TimeToLiveSpecification": specification}


@operation("DescribeTimeToLive", TableName=members.TABLE_NAME.required)
def describe_time_to_live(context: Context, request: Json) -> Json:
    table = existing_table(context, request["TableName"])
    return {"TimeToLiveDescription": time_to_live_of(table.definition)}


def time_to_live_of(definition: Json) -> Json:
    if expiry.ATTRIBUTE not in definition:
        return {"TimeToLiveStatus": "DISABLED"}
    return {"TimeToLiveStatus": "ENABLED", "AttributeName": definition[expiry.ATTRIBUTE]}
