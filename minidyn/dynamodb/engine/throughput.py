"""Provisioned, on-demand and warm throughput. A table and a GSI follow the same rules."""

from typing import TypeVar

from minidyn.dynamodb.errors import INVALID, validation_error
from minidyn.dynamodb.storage.definition import Capacity, TableDefinition
from minidyn.dynamodb.storage.settings import (
    NO_UNITS,
    BillingMode,
    OnDemandThroughput,
    ProvisionedThroughput,
    Status,
    WarmThroughput,
)
from minidyn.dynamodb.values import Json

AnyCapacity = TypeVar("AnyCapacity", bound=Capacity)

NO_UNITS_ON_DEMAND = (
    "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified "
    "when BillingMode is PAY_PER_REQUEST"
)

_UNITS = ("ReadCapacityUnits", "WriteCapacityUnits")
_WARM_UNITS = ("ReadUnitsPerSecond", "WriteUnitsPerSecond")
_ON_DEMAND_WARM_UNITS = (12_000, 4000)
_ON_DEMAND_FLOOR = (
    "initial throughput for OnDemand. See: https://docs.aws.amazon.com/amazondynamodb/latest/"
    "developerguide/on-demand-capacity-mode.html#on-demand-capacity-mode-initial"
)
_MOST_UNITS = 10**12
_NO_MAXIMUM = -1


def mode_asked(request: Json, definition: TableDefinition) -> BillingMode:
    return BillingMode(request.get("BillingMode", definition.billing_mode))


def check_table_throughput(request: Json, mode: BillingMode, *, is_update: bool = False) -> None:
    if mode is BillingMode.ON_DEMAND and "ProvisionedThroughput" in request:
        raise validation_error(INVALID + NO_UNITS_ON_DEMAND)
    _check_amounts(request, mode, None, is_update)


def check_index_throughput(index: Json, mode: BillingMode, *, is_update: bool = False) -> None:
    name = index["IndexName"]
    if mode is BillingMode.ON_DEMAND and "ProvisionedThroughput" in index:
        raise validation_error(
            INVALID + f"ProvisionedThroughput should not be specified for index: {name} "
            "when BillingMode is PAY_PER_REQUEST"
        )
    _check_amounts(index, mode, name, is_update)


def _check_amounts(asked: Json, mode: BillingMode, index_name: str | None, is_update: bool) -> None:
    for name, units in sorted(asked.get("ProvisionedThroughput", {}).items()):
        if units > _MOST_UNITS:
            raise validation_error(f"Given value {units} for {name} is out of bounds")
    for name, maximum in asked.get("OnDemandThroughput", {}).items():
        if mode is BillingMode.PROVISIONED:
            owner = f" for index: {index_name}" if index_name else ""
            cause = "the table BillingMode is PROVISIONED"
            raise validation_error(
                INVALID + f"{name} for OnDemandThroughput{owner} cannot be specified "
                f"when {cause if is_update else cause.removeprefix('the ') + '.'}"
            )
        if not (0 < maximum <= _MOST_UNITS or (is_update and maximum == _NO_MAXIMUM)):
            owner = f"index : {index_name}" if index_name else "table"
            raise validation_error(
                INVALID
                + f"Requested {name} for OnDemandThroughput for {owner} is outside of valid range"
            )
    if not is_update:
        _check_initial_warm_throughput(
            asked, mode, f"index {index_name}" if index_name else "table"
        )
    elif asked.get("WarmThroughput") == {}:
        raise validation_error(
            INVALID + "WarmThroughput must have at least one of "
            "ReadUnitsPerSecond or WriteUnitsPerSecond specified"
        )


def _check_initial_warm_throughput(asked: Json, mode: BillingMode, owner: str) -> None:
    if "WarmThroughput" not in asked:
        return
    floors = _warm_throughput_floors(NO_UNITS.updated(asked.get("ProvisionedThroughput", {})), mode)
    for name, units_name, least in zip(_WARM_UNITS, _UNITS, floors, strict=True):
        if asked["WarmThroughput"].get(name, least) < least:
            floor = (
                _ON_DEMAND_FLOOR
                if mode is BillingMode.ON_DEMAND
                else f"{units_name} of ProvisionedThroughput"
            )
            raise validation_error(
                INVALID + f"Requested {name} for WarmThroughput for {owner} is lower than {floor}"
            )


def _warm_throughput_floors(units: ProvisionedThroughput, mode: BillingMode) -> tuple[int, int]:
    if mode is BillingMode.ON_DEMAND:
        return _ON_DEMAND_WARM_UNITS
    return units.read_units, units.write_units


def check_warm_throughput(asked: Json, current: Capacity, owner: str) -> None:
    """Refuse a decrease: warm throughput only ever rises."""
    for name, units in asked.get("WarmThroughput", {}).items():
        if units < current.warm.to_json()[name]:
            raise validation_error(
                f"{INVALID}Requested {name} for WarmThroughput for {owner} is lower than current "
                "WarmThroughput, decreasing WarmThroughput is not supported"
            )


def with_throughput(owner: AnyCapacity, asked: Json, mode: BillingMode, now: float) -> AnyCapacity:
    """A copy of a table or a GSI with a request's three throughput members in force."""
    units, maxima = NO_UNITS, OnDemandThroughput()
    if mode is BillingMode.PROVISIONED:
        units = owner.provisioned.updated(asked.get("ProvisionedThroughput", {}))
    elif changes := asked.get("OnDemandThroughput"):
        maxima = owner.on_demand.updated({n: m if m > 0 else None for n, m in changes.items()})
    else:
        maxima = owner.on_demand
    warm = owner.warm.updated(asked.get("WarmThroughput", {}))
    read_floor, write_floor = _warm_throughput_floors(units, mode)
    return owner.replace(
        provisioned=_provisioned(owner.provisioned, units, now),
        on_demand=maxima,
        warm=WarmThroughput(
            max(warm.read_units_per_second, read_floor),
            max(warm.write_units_per_second, write_floor),
        ),
    )


def with_first_throughput(
    owner: AnyCapacity, asked: Json, mode: BillingMode, now: float
) -> AnyCapacity:
    """`with_throughput` for a new owner, whose warm throughput is UPDATING if it was asked for."""
    owner = with_throughput(owner, asked, mode, now)
    if asked.get("WarmThroughput"):
        return owner.replace(warm=owner.warm.replace(status=Status.UPDATING))
    return owner


def _provisioned(
    before: ProvisionedThroughput, asked: ProvisionedThroughput, now: float
) -> ProvisionedThroughput:
    if asked is before and not before.decreases:
        return before
    pairs = (before.read_units, asked.read_units), (before.write_units, asked.write_units)
    rises = any(0 < old < new for old, new in pairs)
    falls = any(0 < new < old for old, new in pairs)
    return asked.replace(
        decreases=before.decreases_today(now) + falls,
        increased_at=now if rises else before.increased_at,
        decreased_at=now if falls else before.decreased_at,
    )
