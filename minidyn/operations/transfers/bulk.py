"""StartBulkPutItems, DescribeBulkOperation, ListBulkOperations and CancelBulkOperation."""

from minidyn.engine.context import Context
from minidyn.engine.lifecycle import indexes_of
from minidyn.engine.transfers import Format, Location, TransferError
from minidyn.errors import INVALID_REQUEST, not_found, validation_error
from minidyn.operations.control.description import members_of
from minidyn.operations.control.members import ARN, TABLE_NAME
from minidyn.operations.control.next_tokens import paged
from minidyn.operations.control.refusals import in_use
from minidyn.operations.control.states import changeable_table
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Choice, ListOf, Long, Structure, Text
from minidyn.operations.transfers import members
from minidyn.operations.transfers.bulk_puts import REPORT_FOLDERS, BulkPut
from minidyn.operations.transfers.identifiers import id_of, region_of
from minidyn.operations.transfers.jobs import Jobs
from minidyn.storage.tables import Table
from minidyn.values import Json

_OPERATIONS = Jobs(
    "BulkOperation",
    (
        "IdempotentParameterMismatchException",
        "Specified idempotent token was used with different request parameters "
        "within the idempotency window",
    ),
)
_STATUS = "BulkOperationStatus"
_PAGE_LENGTH = 10

_INPUT = Structure(
    "InputS3Configuration",
    **members.SOURCE_MEMBERS,
    InputFormat=Choice("DYNAMODB_JSON", "ION").required,
    InputCompressionType=members.COMPRESSION,
)
_OUTPUT = Structure(
    "OutputS3Configuration",
    **(members.SOURCE_MEMBERS | {"S3Bucket": members.BUCKET}),
    **members.ENCRYPTION_MEMBERS,
    OutputType=ListOf(Choice(*REPORT_FOLDERS)).required,
)


@operation(
    "StartBulkPutItems",
    ClientToken=members.CLIENT_TOKEN,
    InputS3Configuration=_INPUT.required,
    OutputS3Configuration=_OUTPUT.required,
    TableName=TABLE_NAME.required,
    MaxWriteRequestUnits=Long(1024),
    PerformanceTier=Choice("STANDARD", "ACCELERATED"),
)
def start_bulk_put_items(context: Context, request: Json) -> Json:
    _check_output(request["OutputS3Configuration"])
    token = request.get("ClientToken")
    started = _OPERATIONS.once_per_token(context, token, request, lambda: _start(context, request))
    return {"BulkOperationDescription": started}


@operation("DescribeBulkOperation", BulkOperationArn=ARN.required)
def describe_bulk_operation(context: Context, request: Json) -> Json:
    job = _existing(context, request["BulkOperationArn"])
    return {"BulkOperationDescription": _OPERATIONS.description(context, job)}


@operation(
    "ListBulkOperations", MaxResults=members.PAGE_LENGTH, NextToken=Text(1, 1024, members.HEX_TOKEN)
)
def list_bulk_operations(context: Context, request: Json) -> Json:
    summaries = {
        id_of(arn): members_of(described, "BulkOperationArn", _STATUS, "StartTime", "EndTime")
        for arn, described in _OPERATIONS.descriptions(context).items()
    }
    token, limit = request.get("NextToken"), request.get("MaxResults", _PAGE_LENGTH)
    return paged("BulkOperationsSummaryList", summaries, token, limit, descending=True)


@operation("CancelBulkOperation", BulkOperationArn=ARN.required)
def cancel_bulk_operation(context: Context, request: Json) -> Json:
    """Cancelling undoes nothing, and comes too late for an operation that has ended."""
    job = _existing(context, request["BulkOperationArn"])
    if context.now < job["EndsAt"]:
        reason = TransferError("RequestCancelled", "The bulk operation was cancelled.")
        outcome = job["Outcome"] | _OPERATIONS.failure(reason) | {_STATUS: "CANCELLED"}
        started = job["Started"] | {_STATUS: "CANCELLING"}
        _OPERATIONS.save(context, job | {"Started": started, "Outcome": outcome})
    return {"BulkOperationArn": request["BulkOperationArn"], _STATUS: "CANCELLING"}


def _start(context: Context, request: Json) -> Json:
    table = changeable_table(context, request["TableName"])
    _check_table(context, table, request)
    source = {"InputCompressionType": "NONE"} | request["InputS3Configuration"]
    format = Format(source["InputFormat"], source["InputCompressionType"])
    context.database.transfers.check_supported(format)

    account, job_id = context.database.options.account_id, _OPERATIONS.new_id(context)
    arn = f"arn:aws:dynamodb:{context.caller.region}:{account}:bulk-operation/{job_id}"
    started = {
        "BulkOperationArn": arn,
        "TableDetails": [{"TableName": table.name, "TableId": table.id}],
        "InputS3Configuration": source,
        "PerformanceTier": request.get("PerformanceTier", "STANDARD"),
        **members_of(request, "ClientToken", "OutputS3Configuration", "MaxWriteRequestUnits"),
    }

    def work(_: Json) -> Json:
        bulk = BulkPut(context, table)
        bulk.write(Location.of(source), format)
        bulk.report(request["OutputS3Configuration"], f"BulkOperation/{account}:{job_id}")
        if bulk.failure:
            return bulk.figures() | _OPERATIONS.failure(bulk.failure)
        return bulk.figures() | {_STATUS: "COMPLETED_WITH_ERRORS" if bulk.errors else "COMPLETED"}

    return _OPERATIONS.run(context, started, work)


def _check_output(output: Json) -> None:
    if not output["OutputType"]:
        raise validation_error(
            INVALID_REQUEST + "OutputType must include ERROR, CONDITION_CHECK_FAILURE or both"
        )
    members.check_encryption(output)
    if output.get("S3SseAlgorithm") == "KMS" and "S3SseKmsKeyId" not in output:
        raise validation_error(
            INVALID_REQUEST + "S3SseKmsKeyId is required when S3SseAlgorithm is KMS"
        )


def _check_table(context: Context, table: Table, request: Json) -> None:
    if "Replicas" in table.definition:
        raise validation_error(INVALID_REQUEST + "Bulk put items does not support global tables")
    if table.vector_indexes and request.get("PerformanceTier") == "ACCELERATED":
        raise validation_error(
            INVALID_REQUEST
            + "The ACCELERATED tier is not available for a table with vector indexes"
        )
    if any(index.get("IndexStatus") == "CREATING" for index in indexes_of(table.definition)):
        raise in_use(f"An index is being created on table: {table.name}")
    for other in _OPERATIONS.descriptions(context).values():
        if "EndTime" not in other and other["TableDetails"][0]["TableId"] == table.id:
            raise in_use(f"A bulk operation is in progress on table: {table.name}")


def _existing(context: Context, arn: str) -> Json:
    if ":bulk-operation/" in arn:
        region_of(context, arn, "Bulk Operation")
    if not (job := _OPERATIONS.find(context, arn)):
        raise not_found(f"Bulk operation: {arn} not found")
    return job
