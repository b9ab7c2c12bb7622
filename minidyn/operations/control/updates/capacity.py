"""Changing the billing mode, and the throughput of a table and its global indexes."""

from minidyn.engine import lifecycle
from minidyn.errors import INVALID, validation_error
from minidyn.operations.control import throughput
from minidyn.operations.control.schemas import GLOBAL, VECTOR
from minidyn.operations.control.states import timestamp
from minidyn.operations.control.throughput import ON_DEMAND, PROVISIONED
from minidyn.operations.control.transitions import Job, Transition, check_admitted
from minidyn.operations.control.updates.indexes import capacity_updates
from minidyn.storage.tables import Table
from minidyn.values import Json


def check(table: Table, request: Json) -> None:
    definition = table.definition
    mode = throughput.mode_asked(request, definition)
    is_switch = mode != throughput.billing_mode(definition)
    if is_switch or "ProvisionedThroughput" in request:
        check_admitted(table, Job.THROUGHPUT)
    if "OnDemandThroughput" in request:
        check_admitted(table, Job.ON_DEMAND_CAPS)
    if mode == PROVISIONED and VECTOR in definition:
        raise validation_error(
            INVALID + "Tables with vector indexes must be in PAY_PER_REQUEST mode"
        )
    throughput.check_table_throughput(request, mode, is_update=True)
    throughput.check_warm_throughput(request, definition, "table")
    _check_units_change(request, definition, "the table", "the table")
    updates = capacity_updates(request)
    for index in definition.get(GLOBAL, ()):
        if index["IndexName"] in updates or (is_switch and mode == PROVISIONED):
            _check_index(updates.get(index["IndexName"], {}), index, mode, is_switch)


def _check_index(asked: Json, index: Json, mode: str, is_switch: bool) -> None:
    name = index["IndexName"]
    is_empty = asked.keys() <= {"IndexName"}
    if mode == ON_DEMAND and (is_empty or "ProvisionedThroughput" in asked):
        raise validation_error(
            INVALID
            + f"The only Updates for index: {name} when TableThroughputMode is PAY_PER_REQUEST "
            "can be to OnDemandThroughput, WarmThroughput"
        )
    if mode == PROVISIONED and (is_empty or is_switch) and "ProvisionedThroughput" not in asked:
        raise validation_error(
            f"{INVALID}ProvisionedThroughput must be specified for index: {name}"
        )
    throughput.check_index_throughput(asked, mode, is_update=True)
    throughput.check_warm_throughput(asked, index, f"index {name}")
    _check_units_change(asked, index, f"the index {name}", f"index {name}")


def _check_units_change(asked: Json, current: Json, subject: str, owner: str) -> None:
    units = throughput.units_of(current)
    if asked.get("ProvisionedThroughput") == units:
        figures = (
            f"Current {name} provisioned for {owner}: {amount}. Requested {name}: {amount}. "
            for name, amount in units.items()
        )
        raise validation_error(
            f"The provisioned throughput for {subject} will not change. "
            f"The requested value equals the current value. {''.join(figures)}"
            "Refer to the Amazon DynamoDB Developer Guide for current limits "
            "and how to request higher limits."
        )


def draft(transition: Transition, request: Json) -> None:
    # Changes may overlap, so each starts from where the earlier ones will end.
    coming = lifecycle.eventual(transition.definition)
    current = throughput.billing_mode(transition.definition)
    is_switch = request.get("BillingMode", current) != current
    mode = request["BillingMode"] if is_switch else throughput.billing_mode(coming)
    now = timestamp(transition.context)

    if is_switch:
        summary = coming.get("BillingModeSummary", {}) | {"BillingMode": mode}
        if mode == ON_DEMAND:
            summary["LastUpdateToPayPerRequestDateTime"] = now
        transition.later({"BillingModeSummary": summary})
    settled = throughput.settled(request, coming, mode, now)
    if is_switch or "ProvisionedThroughput" in request:
        transition.hold(Job.THROUGHPUT)
        transition.later(settled)
    else:
        _draft_caps_and_warmth(transition, request, transition.definition, settled, None)

    updates = capacity_updates(request)
    for index in coming.get(GLOBAL, ()):
        name = index["IndexName"]
        asked = updates.get(name, {})
        settled = throughput.settled(asked, index, mode, now)
        if is_switch or "ProvisionedThroughput" in asked:
            transition.later(settled, name)
        else:
            _draft_caps_and_warmth(transition, asked, index, settled, name)
        if asked.keys() & {"ProvisionedThroughput", "OnDemandThroughput"}:
            transition.at_once({"IndexStatus": "UPDATING"}, name)
            transition.later({"IndexStatus": "ACTIVE"}, name)


def _draft_caps_and_warmth(
    transition: Transition, asked: Json, current: Json, settled: Json, index_name: str | None
) -> None:
    if "OnDemandThroughput" in asked:
        transition.at_once({"OnDemandThroughput": settled["OnDemandThroughput"]}, index_name)
    if "WarmThroughput" in asked:
        warming = current["WarmThroughput"] | {"Status": "UPDATING"}
        transition.at_once({"WarmThroughput": warming}, index_name)
        transition.later({"WarmThroughput": settled["WarmThroughput"]}, index_name)
