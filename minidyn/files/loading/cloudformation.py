"""The tables of a CloudFormation or SAM template."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from minidyn.files.loading.conforming import Unresolved, flag, inside, mapping, mappings, text
from minidyn.files.loading.definitions import GLOBAL, ON_DEMAND, definition_of, key_schema, tag_list
from minidyn.files.loading.errors import LoadError, at, shown
from minidyn.files.loading.intrinsics import TABLE_TYPES, Template
from minidyn.files.loading.seed import Definition, Stack
from minidyn.values import Json

_SIMPLE_TYPES = {"String": "S", "Number": "N", "Binary": "B"}
_OF_A_REPLICA = (
    *("Tags", "TableClass", "DeletionProtectionEnabled", "PointInTimeRecoverySpecification"),
    *("ReadProvisionedThroughputSettings", "ReadOnDemandThroughputSettings"),
)


def is_template(document: Json) -> bool:
    resources = document.get("Resources")
    return "AWSTemplateFormatVersion" in document or (
        isinstance(resources, dict)
        and any(
            name.startswith("Fn::") or (isinstance(entry, dict) and "::" in str(entry.get("Type")))
            for name, entry in resources.items()
        )
    )


def template_tables(
    place: str, document: Json, stack: Stack, name: str = "minidyn"
) -> Iterator[Definition | None]:
    """None stands for a table that its condition leaves out."""
    template = Template(document, stack, name)
    named: dict[str, str] = {}
    for logical_id, resource in template.resources.items():
        if not isinstance(resource, dict) or resource.get("Type") not in TABLE_TYPES:
            continue
        path = f"Resources.{logical_id}"
        if "Condition" in resource:
            with at(f"{path}.Condition"):
                if not template.holds(resource["Condition"]):
                    yield None
                    continue
        with at(path):
            properties = mapping(template.resolve(resource.get("Properties")), "Properties")
            properties = {"TableName": logical_id} | properties
            table = _table(f"{place}: {path}", resource["Type"], properties, stack.region)
            if named.setdefault(table.name, path) != path:
                raise LoadError(f"{named[table.name]} is named {table.name} too")
        yield table


def _table(place: str, kind: str, properties: Json, region: str) -> Definition:
    if kind == "AWS::Serverless::SimpleTable":
        properties = _from_simple_table(properties)
    elif kind == "AWS::DynamoDB::GlobalTable":
        replicas = _known_mappings(properties.get("Replicas"))
        properties = _from_global_table(properties, replicas, region)
    stream = mapping(properties.get("StreamSpecification"), "StreamSpecification")
    members = properties | {
        "StreamSpecification": stream | {"StreamEnabled": True} if stream else None,
        "SSESpecification": _encryption(properties),
        "Tags": list(filter(_is_known, _known_mappings(_tags(properties)))),
        "ResourcePolicy": None,
    }
    return definition_of(place, members)


def _tags(properties: Json) -> Any:
    tags = properties.get("Tags")
    return tag_list(tags) if isinstance(tags, dict) else tags


def _known_mappings(listed: Any) -> list[Json]:
    """For lists that a table can do without."""
    return [entry for entry in listed if isinstance(entry, dict)] if type(listed) is list else []


def _is_known(members: Json) -> bool:
    return not any(isinstance(value, Unresolved) for value in members.values())


def _encryption(properties: Json) -> Json | None:
    """Whether it is on. The key is nearly always another resource, and changes nothing here."""
    with suppress(LoadError):
        if flag(inside(properties, "SSESpecification", "SSEEnabled")):
            return {"Enabled": True}
    return None


def _from_simple_table(properties: Json) -> Json:
    key = mapping(properties.get("PrimaryKey"), "PrimaryKey") or {"Name": "id", "Type": "String"}
    name, kind = (text(key.get(member), f"PrimaryKey.{member}") for member in ("Name", "Type"))
    if kind not in _SIMPLE_TYPES:
        raise LoadError(f"PrimaryKey.Type: expected String, Number or Binary, not {shown(kind)}")
    return properties | {
        "KeySchema": key_schema(name),
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": _SIMPLE_TYPES[kind]}],
        "BillingMode": None if properties.get("ProvisionedThroughput") else ON_DEMAND,
    }


def _from_global_table(properties: Json, replicas: list[Json], region: str) -> Json:
    """The table as its replica in `region` is, or else its first."""
    replica = min(replicas, key=lambda replica: replica.get("Region") != region, default={})
    table = properties | {name: replica[name] for name in _OF_A_REPLICA if name in replica}
    is_on_demand = text(table.get("BillingMode", ""), "BillingMode") == ON_DEMAND
    capacity = _on_demand if is_on_demand else _provisioned
    overrides = {str(index.get("IndexName")): index for index in mappings(replica, GLOBAL)}
    indexes = [
        index | overrides.get(str(index.get("IndexName")), {}) for index in mappings(table, GLOBAL)
    ]
    inherited = {} if is_on_demand else {n: table[n] for n in table if n.endswith("Settings")}
    return table | capacity(table) | {GLOBAL: [i | capacity(inherited | i) for i in indexes]}


def _on_demand(owner: Json) -> Json:
    most = {
        f"Max{use}RequestUnits": units
        for use in ("Read", "Write")
        if (units := inside(owner, f"{use}OnDemandThroughputSettings", f"Max{use}RequestUnits"))
    }
    return {"OnDemandThroughput": most or None}


def _provisioned(owner: Json) -> Json:
    """A table that scales itself starts from its seed capacity, or else from its least."""
    units = {}
    for use in ("Read", "Write"):
        settings, scaling = (
            f"{use}ProvisionedThroughputSettings",
            f"{use}CapacityAutoScalingSettings",
        )
        units[f"{use}CapacityUnits"] = (
            inside(owner, settings, f"{use}CapacityUnits")
            or inside(owner, settings, scaling, "SeedCapacity")
            or inside(owner, settings, scaling, "MinCapacity")
        )
    units["ReadCapacityUnits"] = units["ReadCapacityUnits"] or units["WriteCapacityUnits"]
    return {"ProvisionedThroughput": units}
