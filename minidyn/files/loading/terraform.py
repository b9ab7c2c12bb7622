"""The tables in `terraform show -json`, of a state or a plan, and in a raw state file.

Terraform writes a block as a list, and a value that is not set as null, "" or 0.
"""

from collections.abc import Iterator

from minidyn.files.loading.conforming import inside, mapping, mappings
from minidyn.files.loading.definitions import (
    GLOBAL,
    LOCAL,
    ON_DEMAND,
    definition_of,
    key_schema,
    tag_list,
)
from minidyn.files.loading.errors import LoadError, at
from minidyn.files.loading.seed import Definition
from minidyn.values import Json

_ON_DEMAND_LIMITS = {
    "MaxReadRequestUnits": "max_read_request_units",
    "MaxWriteRequestUnits": "max_write_request_units",
}
_CAPACITY = {"ReadCapacityUnits": "read_capacity", "WriteCapacityUnits": "write_capacity"}


def is_output(document: Json) -> bool:
    return (
        document.keys() == {"format_version"}
        or ("terraform_version" in document and isinstance(document.get("resources"), list))
        or any(
            isinstance(values, dict) and "root_module" in values
            for values in map(document.get, ("values", "planned_values"))
        )
    )


def tables(place: str, document: Json) -> Iterator[Definition]:
    planned = inside(document, "planned_values", "root_module")
    root = planned if planned is not None else inside(document, "values", "root_module")
    for resource in _resources(document if root is None else mapping(root, "root_module")):
        if resource.get("type") != "aws_dynamodb_table" or resource.get("mode") == "data":
            continue
        address = resource.get("address") or f"aws_dynamodb_table.{resource.get('name')}"
        with at(address):
            instances = [instance.get("attributes") for instance in mappings(resource, "instances")]
            for values in instances if "instances" in resource else [resource.get("values")]:
                # A plan leaves out a name that it cannot know yet.
                named = {"name": resource.get("name")} | _set(mapping(values, "values"))
                yield _table(f"{place}: {address}", named)


def _resources(module: Json) -> Iterator[Json]:
    yield from mappings(module, "resources")
    for child in mappings(module, "child_modules"):
        yield from _resources(child)


def _table(place: str, values: Json) -> Definition:
    if "hash_key" not in values:
        raise LoadError("hash_key is missing, or not known until the plan is applied")
    mode = values.get("billing_mode")
    key = key_schema(values["hash_key"], values.get("range_key"))
    ttl, recovery = _block(values, "ttl"), _block(values, "point_in_time_recovery")
    stream = {"StreamEnabled": True, "StreamViewType": values.get("stream_view_type")}
    tags = mapping(values.get("tags_all"), "tags_all") | mapping(values.get("tags"), "tags")
    members = {
        "TableName": values["name"],
        "KeySchema": key,
        "AttributeDefinitions": [
            {"AttributeName": attribute.get("name"), "AttributeType": attribute.get("type")}
            for attribute in mappings(values, "attribute")
        ],
        "BillingMode": mode,
        **_throughput(values, mode),
        GLOBAL: [
            _index(index, index.get("hash_key")) | _throughput(_set(index), mode)
            for index in mappings(values, "global_secondary_index")
        ],
        LOCAL: [_index(i, values["hash_key"]) for i in mappings(values, "local_secondary_index")],
        "StreamSpecification": stream if values.get("stream_enabled") else None,
        "SSESpecification": {"Enabled": _block(values, "server_side_encryption").get("enabled")},
        "TableClass": values.get("table_class"),
        "DeletionProtectionEnabled": values.get("deletion_protection_enabled"),
        "Tags": tag_list({name: value for name, value in tags.items() if value is not None}),
        "TimeToLiveSpecification": {
            "Enabled": ttl.get("enabled", False),
            "AttributeName": ttl.get("attribute_name"),
        },
        "PointInTimeRecoverySpecification": {
            "PointInTimeRecoveryEnabled": recovery.get("enabled"),
            "RecoveryPeriodInDays": recovery.get("recovery_period_in_days"),
        },
    }
    return definition_of(place, members)


def _index(index: Json, partition_key: object) -> Json:
    ordered = [
        {"AttributeName": element.get("attribute_name"), "KeyType": element.get("key_type")}
        for element in mappings(index, "key_schema")
    ]
    return {
        "IndexName": index.get("name"),
        "KeySchema": ordered or key_schema(partition_key, index.get("range_key")),
        "Projection": {
            "ProjectionType": index.get("projection_type"),
            "NonKeyAttributes": index.get("non_key_attributes"),
        },
    }


def _throughput(owner: Json, mode: object) -> Json:
    if mode == ON_DEMAND:
        limits = _renamed(_block(owner, "on_demand_throughput"), _ON_DEMAND_LIMITS)
        return {"OnDemandThroughput": limits or None}
    return {"ProvisionedThroughput": _renamed(owner, _CAPACITY) or None}


def _renamed(values: Json, names: dict[str, str]) -> Json:
    return {ours: values[theirs] for ours, theirs in names.items() if theirs in values}


def _block(owner: Json, name: str) -> Json:
    return _set(next(iter(mappings(owner, name)), {}))


def _set(values: Json) -> Json:
    return {name: value for name, value in values.items() if value not in (None, "", "0")}
