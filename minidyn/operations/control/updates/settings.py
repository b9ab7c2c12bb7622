"""Changing a table's stream, encryption, class and protections."""

from minidyn.engine.context import Context
from minidyn.errors import INVALID, validation_error
from minidyn.operations.control import encryption
from minidyn.operations.control.refusals import in_use
from minidyn.operations.control.states import timestamp
from minidyn.operations.control.stream_store import close_stream, open_stream
from minidyn.operations.control.transitions import Job, Transition, check_admitted
from minidyn.storage.tables import Table
from minidyn.values import Json

_REPLICATION_MODE = "GlobalTableSettingsReplicationMode"
_SET_AT_ONCE = ("DeletionProtectionEnabled", "DisassociationProtectionEnabled", _REPLICATION_MODE)


def check(context: Context, table: Table, request: Json) -> None:
    definition = table.definition
    if "StreamSpecification" in request:
        _check_stream(table, request["StreamSpecification"]["StreamEnabled"])
    if "SSESpecification" in request:
        _check_encryption(context, definition.get("SSEDescription"), request["SSESpecification"])
    if "TableClass" in request:
        check_admitted(table, Job.TABLE_CLASS)
    # Only a member of an eventually consistent global table has the setting.
    if "DisassociationProtectionEnabled" in request.keys() - definition.keys():
        raise validation_error(
            INVALID
            + "DisassociationProtectionEnabled can only be set on a replica of a global table "
            "with MultiRegionConsistency set to EVENTUAL"
        )
    if request.get(_REPLICATION_MODE) == "ENABLED_WITH_OVERRIDES":
        raise validation_error(
            f"Value 'ENABLED_WITH_OVERRIDES' at '{_REPLICATION_MODE}' failed to satisfy "
            "constraint: Only ENABLED and DISABLED settings replication are supported"
        )
    if _REPLICATION_MODE in request and "Replicas" in definition:
        raise validation_error(f"{INVALID}{_REPLICATION_MODE} can only be set on a regional table")


def _check_stream(table: Table, enables: bool) -> None:
    if not enables and "Replicas" in table.definition:
        raise validation_error(
            INVALID + "Disabling Stream is not allowed for a Global Table replica."
        )
    check_admitted(table, Job.STREAM)
    if enables and "StreamSpecification" in table.definition:
        raise validation_error(f"Table already has an enabled stream: TableName: {table.name}")
    if not enables and "StreamSpecification" not in table.definition:
        raise validation_error(f"Table has no stream to disable: TableName: {table.name}")


def _check_encryption(context: Context, current: Json | None, specification: Json) -> None:
    asked = encryption.sse_description(context, specification)
    if current is None:
        if asked is None:
            raise validation_error(INVALID + "Table is already encrypted by default")
    elif current["Status"] == "UPDATING":
        raise in_use("Server-Side Encryption is still being updated")
    # An alias or id of the same key is accepted.
    elif specification.get("KMSMasterKeyId") == current["KMSMasterKeyArn"]:
        raise validation_error(
            INVALID + "Table is already encrypted with given KMSMasterKeyId. "
            "Use KMSMasterKeyId parameter if you want to change Master Key"
        )


def draft_regional(transition: Transition, request: Json) -> None:
    """What changes only in the region that was asked."""
    transition.at_once({name: request[name] for name in _SET_AT_ONCE if name in request})
    if "StreamSpecification" in request:
        transition.hold(Job.STREAM)
    if encryption.is_customer_key(request.get("SSESpecification", {}).get("KMSMasterKeyId")):
        _draft_encryption(transition, request["SSESpecification"])


def draft_shared(transition: Transition, request: Json) -> None:
    """What changes in every replica."""
    specification = request.get("SSESpecification")
    if specification is not None and not encryption.is_customer_key(
        specification.get("KMSMasterKeyId")
    ):
        _draft_encryption(transition, specification)
    current = transition.definition.get("TableClassSummary", {}).get("TableClass", "STANDARD")
    if request.get("TableClass", current) != current:
        now = timestamp(transition.context)
        transition.hold(Job.TABLE_CLASS)
        transition.later(
            {"TableClassSummary": {"TableClass": request["TableClass"], "LastUpdateDateTime": now}}
        )


def _draft_encryption(transition: Transition, specification: Json) -> None:
    current = transition.definition.get("SSEDescription", {})
    transition.at_once({"SSEDescription": current | {"Status": "UPDATING"}})
    asked = encryption.sse_description(transition.context, specification)
    transition.later({"SSEDescription": asked})


def switch_stream(context: Context, table: Table, request: Json) -> None:
    if stream := request.get("StreamSpecification"):
        if stream["StreamEnabled"]:
            open_stream(context, table, stream["StreamViewType"])
        else:
            close_stream(context, table)
