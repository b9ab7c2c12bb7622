"""NoSQL Workbench models: tables, and the items in them and in their facets."""

from collections.abc import Iterator

from minidyn.files.conforming import inside, mapping, mappings, sequence, text
from minidyn.files.definitions import GLOBAL, LOCAL, ON_DEMAND, definition_of
from minidyn.files.errors import at
from minidyn.files.loading.items import listed_items
from minidyn.files.loading.seed import Part
from minidyn.values import Json, members_of

_ROLES = {"PartitionKey": "HASH", "SortKey": "RANGE"}
_USUAL_THROUGHPUT = {"ReadCapacityUnits": 5, "WriteCapacityUnits": 5}


def is_model(document: Json) -> bool:
    tables = document.get("DataModel")
    return isinstance(tables, list) and (
        "ModelName" in document or any(isinstance(t, dict) and "TableName" in t for t in tables)
    )


def model_parts(place: str, model: Json) -> Iterator[Part]:
    for number, table in enumerate(mappings(model, "DataModel")):
        path = f"DataModel[{number}]"
        with at(path):
            definition = definition_of(f"{place}: {path}", _members(table))
            yield definition
            facets = enumerate(mappings(table, "TableFacets"))
            owners = {"": table} | {f".TableFacets[{n}]": facet for n, facet in facets}
            for step, owner in owners.items():
                if items := sequence(owner.get("TableData"), "TableData"):
                    yield listed_items(f"{place}: {path}{step}.TableData", items, definition.name)


def _members(table: Json) -> Json:
    mode = table.get("BillingMode") or ON_DEMAND
    # A model gives its indexes no capacity of their own.
    throughput = inside(table, "ProvisionedCapacitySettings", "ProvisionedThroughput")
    capacity = (
        {} if mode == ON_DEMAND else {"ProvisionedThroughput": throughput or _USUAL_THROUGHPUT}
    )
    owners = [table, *mappings(table, GLOBAL), *mappings(table, LOCAL)]
    types = {
        text(key.get("AttributeName"), "KeyAttributes.AttributeName"): key.get("AttributeType")
        for owner in owners
        for key in _key(owner)
    }
    return {
        "TableName": table.get("TableName"),
        "KeySchema": _schema(table),
        "AttributeDefinitions": [{"AttributeName": n, "AttributeType": types[n]} for n in types],
        "BillingMode": mode,
        **capacity,
        GLOBAL: [_index(index) | capacity for index in mappings(table, GLOBAL)],
        LOCAL: [_index(index) for index in mappings(table, LOCAL)],
    }


def _index(index: Json) -> Json:
    projection = mapping(index.get("Projection"), "Projection") or {"ProjectionType": "ALL"}
    if projection.get("ProjectionType") != "INCLUDE":
        projection = projection | {"NonKeyAttributes": None}
    return {
        "IndexName": index.get("IndexName"),
        "KeySchema": _schema(index),
        "Projection": projection,
    }


def _schema(owner: Json) -> list[Json]:
    return [members_of(element, "AttributeName", "KeyType") for element in _key(owner)]


def _key(owner: Json) -> list[Json]:
    elements = []
    for member, role in _ROLES.items():
        found = inside(owner, "KeyAttributes", member)
        for attribute in found if isinstance(found, list) else [found]:
            if mapping(attribute, f"KeyAttributes.{member}"):
                elements.append(attribute | {"KeyType": role})
    return elements
