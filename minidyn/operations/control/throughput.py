"""Provisioned, on-demand and warm throughput. A table and a global index follow the same rules."""

from minidyn.errors import INVALID, validation_error
from minidyn.values import Json

ON_DEMAND = "PAY_PER_REQUEST"
PROVISIONED = "PROVISIONED"
UNITS = ("ReadCapacityUnits", "WriteCapacityUnits")
NO_UNITS = dict.fromkeys(UNITS, 0)
NO_UNITS_ON_DEMAND = (
    "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified "
    "when BillingMode is PAY_PER_REQUEST"
)

_WARM_UNITS = ("ReadUnitsPerSecond", "WriteUnitsPerSecond")
_ON_DEMAND_WARM_UNITS = (12_000, 4000)
_ON_DEMAND_FLOOR = (
    "initial throughput for OnDemand. See: https://docs.aws.amazon.com/amazondynamodb/latest/"
    "developerguide/on-demand-capacity-mode.html#on-demand-capacity-mode-initial"
)
_MOST_UNITS = 10**12
_NO_MAXIMUM = -1
_DAY = 24 * 3600


def billing_mode(definition: Json) -> str:
    return PROVISIONED if definition["ProvisionedThroughput"]["ReadCapacityUnits"] else ON_DEMAND


def units_of(owner: Json) -> Json:
    return {name: owner["ProvisionedThroughput"][name] for name in UNITS}


def mode_asked(request: Json, definition: Json) -> str:
    mode: str = request.get("BillingMode", billing_mode(definition))
    return mode


def check_table_throughput(request: Json, mode: str, *, is_update: bool = False) -> None:
    if mode == ON_DEMAND and "ProvisionedThroughput" in request:
        raise validation_error(INVALID + NO_UNITS_ON_DEMAND)
    _check_amounts(request, mode, None, is_update)


def check_index_throughput(index: Json, mode: str, *, is_update: bool = False) -> None:
    name = index["IndexName"]
    if mode == ON_DEMAND and "ProvisionedThroughput" in index:
        raise validation_error(
            INVALID + f"ProvisionedThroughput should not be specified for index: {name} "
            "when BillingMode is PAY_PER_REQUEST"
        )
    _check_amounts(index, mode, name, is_update)


def _check_amounts(asked: Json, mode: str, index_name: str | None, is_update: bool) -> None:
    for name, units in sorted(asked.get("ProvisionedThroughput", {}).items()):
        if units > _MOST_UNITS:
            raise validation_error(f"Given value {units} for {name} is out of bounds")
    for name, cap in asked.get("OnDemandThroughput", {}).items():
        if mode == PROVISIONED:
            owner = f" for index: {index_name}" if index_name else ""
            cause = "the table BillingMode is PROVISIONED"
            raise validation_error(
                INVALID + f"{name} for OnDemandThroughput{owner} cannot be specified "
                f"when {cause if is_update else cause.removeprefix('the ') + '.'}"
            )
        if not (0 < cap <= _MOST_UNITS or (is_update and cap == _NO_MAXIMUM)):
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


def _check_initial_warm_throughput(asked: Json, mode: str, owner: str) -> None:
    floors = _warm_throughput_floors(asked.get("ProvisionedThroughput", NO_UNITS), mode)
    for name, units_name in zip(_WARM_UNITS, UNITS, strict=True):
        if asked.get("WarmThroughput", {}).get(name, floors[name]) < floors[name]:
            floor = (
                _ON_DEMAND_FLOOR if mode == ON_DEMAND else f"{units_name} of ProvisionedThroughput"
            )
            raise validation_error(
                INVALID + f"Requested {name} for WarmThroughput for {owner} is lower than {floor}"
            )


def _warm_throughput_floors(units: Json, mode: str) -> dict[str, int]:
    floors = _ON_DEMAND_WARM_UNITS if mode == ON_DEMAND else [units[name] for name in UNITS]
    return dict(zip(_WARM_UNITS, floors, strict=True))


def check_warm_throughput(asked: Json, current: Json, owner: str) -> None:
    """Warm throughput only ever rises."""
    for name, units in asked.get("WarmThroughput", {}).items():
        if units < current["WarmThroughput"][name]:
            raise validation_error(
                INVALID + f"Requested {name} for WarmThroughput for {owner} is lower than current "
                "WarmThroughput, decreasing WarmThroughput is not supported"
            )


def settled(asked: Json, current: Json, mode: str, now: float) -> Json:
    """The three throughput members once what was asked for is in force. A new owner has `{}`."""
    before = current.get("ProvisionedThroughput", NO_UNITS)
    units = NO_UNITS if mode == ON_DEMAND else before | asked.get("ProvisionedThroughput", {})
    caps = current.get("OnDemandThroughput", {}) | asked.get("OnDemandThroughput", {})
    warmth = current.get("WarmThroughput", {}) | asked.get("WarmThroughput", {})
    return {
        "ProvisionedThroughput": _provisioned(before, units, now),
        "OnDemandThroughput": {n: c for n, c in caps.items() if c > 0 and mode == ON_DEMAND},
        "WarmThroughput": {
            name: max(warmth.get(name, 0), floor)
            for name, floor in _warm_throughput_floors(units, mode).items()
        },
    }


def _provisioned(before: Json, units: Json, now: float) -> Json:
    after = before | {"NumberOfDecreasesToday": decreases_today(before, now)}
    if any(0 < before[name] < units[name] for name in UNITS):
        after["LastIncreaseDateTime"] = now
    if any(0 < units[name] < before[name] for name in UNITS):
        after["LastDecreaseDateTime"] = now
        after["NumberOfDecreasesToday"] += 1
    return after | {name: units[name] for name in UNITS}


def decreases_today(provisioned: Json, now: float) -> int:
    last = provisioned.get("LastDecreaseDateTime")
    count: int = provisioned.get("NumberOfDecreasesToday", 0)
    return count if last is not None and last // _DAY == now // _DAY else 0
