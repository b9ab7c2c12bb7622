"""The transform between an export and an import: it gives older items today's shape."""

import gzip
import json
from pathlib import Path


def exported_items(folder):
    """The items under a folder in DynamoDB's S3 export layout, as typed JSON."""
    for path in sorted(Path(folder).rglob("*.json.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            yield from (json.loads(line)["Item"] for line in lines)


def as_document(item):
    """One spelling of the type and of the sort key, and the keys that put the item in GSI1."""
    return {
        **item,
        "SK": {"S": "DOC#" + item["SK"]["S"].removeprefix("DOC#")},
        "EntityType": {"S": "Document"},
        "GSI1PK": item["PK"],
        "GSI1SK": item["UpdatedAt"],
    }


def write_items(path, items):
    with Path(path).open("w", encoding="utf-8") as lines:
        lines.writelines(json.dumps({"Item": item}) + "\n" for item in items)
