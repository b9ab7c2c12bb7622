"""ExportTableToPointInTime, DescribeExport and ListExports."""

from minidyn.engine.context import Context
from minidyn.engine.transfers import Format, Location
from minidyn.errors import INVALID, INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations import members as item_members
from minidyn.operations.control.description import members_of
from minidyn.operations.control.members import ARN
from minidyn.operations.control.next_tokens import paged
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Choice, Double, Structure, Text
from minidyn.operations.transfers import members
from minidyn.operations.transfers.export_contents import INCREMENTAL, contents_of
from minidyn.operations.transfers.identifiers import check_account, is_elsewhere, region_of
from minidyn.operations.transfers.jobs import Jobs
from minidyn.storage.tables import Table
from minidyn.values import Json
from minidyn.values.arns import parse_table_arn

_EXPORTS = Jobs(
    "Export",
    (
        "ExportConflictException",
        "Export conflict: Duplicate request detected with conflicting parameters",
    ),
)
_DEFAULTS = {"ExportFormat": "DYNAMODB_JSON", "S3SseAlgorithm": "AES256"}
_PAGE_LENGTH = 25


@operation(
    "ExportTableToPointInTime",
    TableArn=Text(1, 1024).required,
    ExportTime=Double(),
    ClientToken=members.CLIENT_TOKEN,
    S3Bucket=members.BUCKET.required,
    S3BucketOwner=members.BUCKET_OWNER,
    S3Prefix=members.PREFIX,
    **members.ENCRYPTION_MEMBERS,
    ExportFormat=Choice("DYNAMODB_JSON", "ION"),
    ExportType=Choice("FULL_EXPORT", "INCREMENTAL_EXPORT"),
    IncrementalExportSpecification=Structure(
        INCREMENTAL,
        ExportFromTime=Double(),
        ExportToTime=Double(),
        ExportViewType=Choice("NEW_IMAGE", "NEW_AND_OLD_IMAGES"),
    ),
    FilterSpecification=Structure(
        "FilterSpecification",
        FilterExpression=item_members.EXPRESSION,
        KeyConditionExpression=item_members.EXPRESSION,
        ExpressionAttributeValues=item_members.VALUES,
        **item_members.PROJECTION_MEMBERS,
    ),
)
def export_table_to_point_in_time(context: Context, request: Json) -> Json:
    members.check_encryption(request)
    _check_type(request)
    token = request.get("ClientToken")
    started = _EXPORTS.once_per_token(context, token, request, lambda: _export(context, request))
    return {"ExportDescription": started}


@operation("DescribeExport", ExportArn=ARN.required)
def describe_export(context: Context, request: Json) -> Json:
    arn = request["ExportArn"]
    if is_elsewhere(context, region_of(context, arn, "Export")):
        raise DynamoError("ExportNotFoundException", "Export not found: Invalid export arn")
    if not (job := _EXPORTS.find(context, arn)):
        # AWS does say it twice.
        raise DynamoError("ExportNotFoundException", f"Export not found: Export not found: {arn}")
    return {"ExportDescription": _EXPORTS.description(context, job)}


@operation("ListExports", TableArn=Text(1, 1024), MaxResults=members.PAGE_LENGTH, NextToken=Text())
def list_exports(context: Context, request: Json) -> Json:
    # By the table that has the ARN now: one that had it before is another table.
    table = context.find_table(request["TableArn"]) if "TableArn" in request else None
    summaries = {
        arn: {"ExportType": "FULL_EXPORT"}
        | members_of(export, "ExportArn", "ExportStatus", "ExportType")
        for arn, export in _EXPORTS.descriptions(context).items()
        if "TableArn" not in request or (table and table.id == export["TableId"])
    }
    token, limit = request.get("NextToken"), request.get("MaxResults", _PAGE_LENGTH)
    return paged("ExportSummaries", summaries, token, limit, descending=True)


def _export(context: Context, request: Json) -> Json:
    table = _table(context, request["TableArn"])
    moment, lines = contents_of(context, table, request)
    identity = {
        "ExportArn": f"{table.arn}/export/{_EXPORTS.new_id(context)}",
        "TableArn": table.arn,
        "TableId": table.id,
    }
    asked = {name: member for name, member in request.items() if name != "ExportTime"}
    started = _DEFAULTS | asked | moment | identity
    transfers, location = context.database.transfers, Location.of(started)
    transfers.check_supported(Format(started["ExportFormat"]))
    return _EXPORTS.run(
        context, started, lambda export: transfers.write_export(location, export, lines)
    )


def _table(context: Context, text: str) -> Table:
    if not text.startswith("arn:"):
        raise validation_error(INVALID + "tableArn is not a valid ARN")
    if not (arn := parse_table_arn(text)):
        raise validation_error(INVALID_REQUEST + "Table ARN is invalid.")
    check_account(context, arn.account)
    table = context.find_table(text)
    if table is None or table.definition["TableStatus"] == "CREATING":
        raise DynamoError("TableNotFoundException", f"Table not found: {text}")
    return table


def _check_type(request: Json) -> None:
    kind = request.get("ExportType")
    if INCREMENTAL not in request:
        if kind == "INCREMENTAL_EXPORT":
            raise validation_error(
                INVALID_REQUEST + "Incremental Export Specification expected "
                "when export type is set as Incremental Export"
            )
    elif kind is None:
        raise validation_error(
            INVALID_REQUEST + "Export Type expected to be Incremental Export "
            "when incremental export specification is provided"
        )
    elif kind == "FULL_EXPORT":
        raise validation_error(
            INVALID_REQUEST + "When Export Type is Full Export , "
            "Incremental Export Specification should not be provided"
        )
    elif "ExportFromTime" not in request[INCREMENTAL]:
        raise validation_error(f"{INVALID_REQUEST}ExportFromTime must be provided in {INCREMENTAL}")
