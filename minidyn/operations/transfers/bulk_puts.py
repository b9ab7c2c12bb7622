"""The work of one bulk operation: its writes, its counts, and its report.

[PREFIX/]AWSDynamoDB/BulkOperation/
    ACCOUNT:ID/manifest-files.json                  how far each input object was read
    ACCOUNT:ID-0/output/errors/output-00000.json.gz
    ACCOUNT:ID-0/output/condition-check-failures/output-00000.json.gz
"""

from collections import Counter

from minidyn import limits
from minidyn.engine.context import Context
from minidyn.engine.transfers import BadRecord, Format, InputObject, Location, TransferError
from minidyn.errors import DynamoError, validation_error
from minidyn.operations.transfers import ingestion
from minidyn.storage.indexes import Index, IndexKind
from minidyn.storage.tables import Table
from minidyn.values import Json

REPORT_FOLDERS = {"ERROR": "errors", "CONDITION_CHECK_FAILURE": "condition-check-failures"}


class BulkPut:
    def __init__(self, context: Context, table: Table) -> None:
        self.failure: TransferError | None = None
        self.errors: list[Json] = []
        self._failed_conditions: list[Json] = []
        self._manifest: list[Json] = []
        self._service = ingestion.as_service(context)
        self._transfers = context.database.transfers
        self._table = table
        self._processed = self._input_size = 0
        self._usage: Counter[Index | None] = Counter()

    def write(self, source: Location, format: Format) -> None:
        try:
            for stored in self._transfers.read(source, format):
                self._write_object(f"arn:aws:s3:::{source.bucket}/{stored.key}", stored)
        except TransferError as error:
            self.failure = error

    def report(self, output: Json, folder: str) -> None:
        if "S3Bucket" not in output or (self.failure and not self._manifest):
            return
        location = Location.of(output)
        reports = {"ERROR": self.errors, "CONDITION_CHECK_FAILURE": self._failed_conditions}
        try:
            for kind, lines in reports.items():
                if lines and kind in output["OutputType"]:
                    name = f"{folder}-0/output/{REPORT_FOLDERS[kind]}/output-00000.json.gz"
                    self._transfers.write_lines(location, name, lines)
            self._transfers.write_lines(location, f"{folder}/manifest-files.json", self._manifest)
        except TransferError as error:
            self.failure = TransferError(error.code, f"Manifest is not available. {error}")

    def figures(self) -> Json:
        counts: Json = {
            "ProcessedItemCount": self._processed,
            "FailedItemCount": len(self.errors),
            "ProcessedInputBytes": self._input_size,
            "BulkOperationUsage": [self._usage_shown()],
        }
        return counts if self.failure else counts | {"TotalInputBytes": self._input_size}

    def _write_object(self, arn: str, stored: InputObject) -> None:
        entry: Json = {
            "inputSourceArn": arn,
            "fileProcessingStatus": "PARTIALLY_PROCESSED",
            "processedRanges": [],
            "etag": stored.etag,
        }
        self._manifest.append(entry)
        self._input_size += stored.stored_size
        for number, raw in enumerate(stored.records):
            self._processed += 1
            record = raw if isinstance(raw, BadRecord) else _structured(raw)
            place = {"inputSourceArn": arn, "itemIndex": number}
            if not isinstance(record, BadRecord):
                self._put(record, place)
            elif record.ends_object:
                self.errors.append(_line({"inputSourceArn": arn}, record.message))
                return
            else:
                self.errors.append(_line(place, record.message))
            entry["processedRanges"] = [[0, number]]
        entry["fileProcessingStatus"] = "FULLY_PROCESSED"

    def _put(self, record: Json, place: Json) -> None:
        service = self._service
        try:
            ingestion.put_record(service, self._table, record)
        except DynamoError as error:
            if error.code == "ItemCollectionSizeLimitExceededException":
                raise TransferError(f"DynamoDB{error.code}", str(error.message)) from None
            if service.failed_conditions:
                target, stored = service.failed_conditions.pop()
                images = {"newImage": target.write.attributes, "oldImage": stored}
                present = {name: image for name, image in images.items() if image}
                self._failed_conditions.append(_line(place, error.message) | present)
            else:
                self.errors.append(_line(place, error.message))
        for charge in service.charges:
            units = int(charge.units) * limits.WRITE_UNIT_SIZE
            self._usage[charge.index] += units + charge.vector_bytes
        service.charges.clear()
        service.changes.clear()

    def _usage_shown(self) -> Json:
        total = self._usage[None]
        usage: Json = {"TableName": self._table.name, "Table": {"BulkPutBytes": total}}
        for index, size in self._usage.items():
            if index:
                is_vector = index.kind is IndexKind.VECTOR
                member = "BulkPutVectorBytes" if is_vector else "BulkPutBytes"
                usage.setdefault(index.kind.value, {})[index.name] = {member: size}
                total += 0 if is_vector else size
        return usage | {"BulkPutBytes": total}


def _structured(raw: Json) -> Json | BadRecord:
    """A record of the wrong structure ends its object, as one that cannot be parsed does."""
    try:
        for name in raw.keys() - ingestion.CONDITIONAL_RECORD.members.keys():
            raise validation_error(f"Unknown top-level field: {name}")
        return ingestion.read_record(ingestion.CONDITIONAL_RECORD, raw)
    except DynamoError as error:
        return BadRecord(error.message or error.code, ends_object=True)


def _line(place: Json, message: str | None) -> Json:
    return {"itemLocation": place, "errorMessages": [message]}
