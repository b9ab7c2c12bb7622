"""ImportTable, DescribeImport and ListImports."""

from collections.abc import Iterable

from minidyn.engine.context import Context
from minidyn.engine.transfers import (
    BadRecord,
    CsvOptions,
    Format,
    InputObject,
    Location,
    TransferError,
)
from minidyn.errors import INVALID_REQUEST, DynamoError, validation_error
from minidyn.operations.control.creation import activate, add_table, new_definition
from minidyn.operations.control.description import members_of
from minidyn.operations.control.members import ARN, CREATE_TABLE_MEMBERS
from minidyn.operations.control.next_tokens import paged
from minidyn.operations.control.schemas import GLOBAL, VECTOR, attribute_types
from minidyn.operations.members import NAME
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Choice, ListOf, Structure, Text
from minidyn.operations.transfers import ingestion, members
from minidyn.operations.transfers.identifiers import id_of, region_of
from minidyn.operations.transfers.jobs import Jobs
from minidyn.storage.tables import Table
from minidyn.values import Json

_IMPORTS = Jobs(
    "Import",
    (
        "ImportConflictException",
        "Import conflict: Duplicate request detected with conflicting parameters",
    ),
)
_SOME_FAILED = (
    "Some of the items failed validation checks and were not imported. "
    "Please check CloudWatch error logs for more details."
)
_COUNTS = ("ProcessedItemCount", "ImportedItemCount", "ErrorCount", "ProcessedSizeBytes")
_SUMMARY_MEMBERS = (
    *("ImportArn", "ImportStatus", "TableArn", "S3BucketSource", "CloudWatchLogGroupArn"),
    *("InputFormat", "StartTime", "EndTime"),
)
_PAGE_LENGTH = 25

_CSV = Structure(
    "CsvOptions",
    Delimiter=Text(1, 1, r"[,;:|\t ]"),
    HeaderList=ListOf(Text(1, 65_536, r"[\x20-\x21\x23-\x2B\x2D-\x7E]*"), 1, 255),
)
_TABLE = Structure(
    "TableCreationParameters",
    TableName=NAME.required,
    **members_of(
        CREATE_TABLE_MEMBERS,
        *("AttributeDefinitions", "KeySchema", "BillingMode", "ProvisionedThroughput"),
        *("OnDemandThroughput", "SSESpecification", GLOBAL, VECTOR),
    ),
)


@operation(
    "ImportTable",
    ClientToken=members.CLIENT_TOKEN,
    S3BucketSource=Structure("S3BucketSource", **members.SOURCE_MEMBERS).required,
    InputFormat=Choice("DYNAMODB_JSON", "ION", "CSV").required,
    InputFormatOptions=Structure("InputFormatOptions", Csv=_CSV),
    InputCompressionType=members.COMPRESSION,
    TableCreationParameters=_TABLE.required,
)
def import_table(context: Context, request: Json) -> Json:
    # Under a known token, AWS does not notice that the source has changed.
    token, compared = request.get("ClientToken"), request | {"S3BucketSource": None}
    started = _IMPORTS.once_per_token(context, token, compared, lambda: _import(context, request))
    return {"ImportTableDescription": started}


@operation("DescribeImport", ImportArn=ARN.required)
def describe_import(context: Context, request: Json) -> Json:
    region_of(context, request["ImportArn"], "Import")
    if not (job := _IMPORTS.find(context, request["ImportArn"])):
        raise DynamoError("ImportNotFoundException", "The specified import was not found.")
    return {"ImportTableDescription": _IMPORTS.description(context, job)}


@operation(
    "ListImports",
    TableArn=Text(1, 1024),
    PageSize=members.PAGE_LENGTH,
    NextToken=Text(112, 1024, members.HEX_TOKEN),
)
def list_imports(context: Context, request: Json) -> Json:
    summaries = {
        id_of(arn): members_of(described, *_SUMMARY_MEMBERS)
        for arn, described in _IMPORTS.descriptions(context).items()
        if request.get("TableArn") in (None, described["TableArn"])
    }
    token, limit = request.get("NextToken"), request.get("PageSize", _PAGE_LENGTH)
    return paged("ImportSummaryList", summaries, token, limit, descending=True)


def _import(context: Context, request: Json) -> Json:
    format = _format(request)
    definition = new_definition(context, request["TableCreationParameters"])
    if context.find_table(name := definition["TableName"]):
        raise DynamoError("ResourceInUseException", f"Table already exists: {name}")
    context.database.transfers.check_supported(format)

    def work(_: Json) -> Json:
        objects = context.database.transfers.read(Location.of(request["S3BucketSource"]), format)
        table = add_table(context, definition)
        outcome = _fill(ingestion.as_service(context), table, objects)
        activate(context, table)
        return outcome

    account = context.database.options.account_id
    log_group = f"arn:aws:logs:{context.caller.region}:{account}:log-group:/aws-dynamodb/imports:*"
    started = request | {
        "ImportArn": f"{definition['TableArn']}/import/{_IMPORTS.new_id(context)}",
        **members_of(definition, "TableArn", "TableId"),
        "S3BucketSource": {"S3BucketOwner": account} | request["S3BucketSource"],
        "InputCompressionType": format.compression,
        "CloudWatchLogGroupArn": log_group,
        **dict.fromkeys(_COUNTS, 0),
    }
    return _IMPORTS.run(context, started, work)


def _format(request: Json) -> Format:
    name, compression = request["InputFormat"], request.get("InputCompressionType", "NONE")
    options = request.get("InputFormatOptions", {})
    if name == "CSV":
        csv = options.get("Csv", {})
        types = attribute_types(request["TableCreationParameters"])
        return Format(
            name, compression, CsvOptions(csv.get("Delimiter", ","), csv.get("HeaderList"), types)
        )
    if options:
        raise validation_error(
            INVALID_REQUEST + f"Unsupported InputFormatOptions for the given input format: {name}."
        )
    return Format(name, compression)


def _fill(service: Context, table: Table, objects: Iterable[InputObject]) -> Json:
    """One bad item fails the import, but the table stays, and keeps all the good ones."""
    processed = imported = size = 0
    failure = None
    try:
        for source in objects:
            size += source.size
            for record in source.records:
                processed += 1
                imported += _put(service, table, record)
    except TransferError as error:
        failure = error
    if imported < processed and not failure:
        failure = TransferError("ItemValidationError", _SOME_FAILED)
    counts = dict(zip(_COUNTS, (processed, imported, processed - imported, size), strict=True))
    return counts | (_IMPORTS.failure(failure) if failure else {})


def _put(service: Context, table: Table, record: Json | BadRecord) -> bool:
    if isinstance(record, BadRecord):
        return False
    try:
        ingestion.put_record(service, table, ingestion.read_record(ingestion.PLAIN_RECORD, record))
    except DynamoError:
        return False
    service.changes.clear()
    service.charges.clear()
    return True
