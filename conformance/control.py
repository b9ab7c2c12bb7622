"""What the control plane's cases share."""

import pytest
from botocore.exceptions import ClientError

from conformance.support import INVALID, attempts, eventually


def units(read, write):
    return {"ReadCapacityUnits": read, "WriteCapacityUnits": write}


def stream(view_type="NEW_AND_OLD_IMAGES"):
    return {"StreamEnabled": True, "StreamViewType": view_type}


def attributes(**types):
    return [{"AttributeName": name, "AttributeType": kind} for name, kind in types.items()]


def vector_index(name="near", **members):
    return {
        "IndexName": name,
        "VectorAttribute": {"AttributeName": "v"},
        "Dimensions": 2,
        "DistanceFunction": "COSINE",
        "Projection": {"ProjectionType": "ALL"},
        **members,
    }


def bad(text):
    return "ValidationException", INVALID + text


def plain(text):
    return "ValidationException", text


def labelled(rows, inferred):
    """Named rows as parameters. All but those named in `inferred` are marked as measured."""
    assert set(inferred) <= rows.keys()
    marks = dict.fromkeys(inferred, pytest.mark.inferred)
    return [
        pytest.param(*row, id=name, marks=marks.get(name, pytest.mark.measured))
        for name, row in rows.items()
    ]


def describe(client, table):
    return client.describe_table(TableName=table)["Table"]


def settled(client, table):
    """The description, once nothing in it is under way. On AWS a backfill takes many minutes."""
    for _ in attempts(2400):
        description = describe(client, table)
        if not any(
            f"'{state}'" in str(description) for state in ("CREATING", "UPDATING", "DELETING")
        ):
            return description
    raise TimeoutError(description)


def updated(client, table, **members):
    client.update_table(TableName=table, **members)
    return settled(client, table)


def exists(client, table):
    try:
        return bool(describe(client, table))
    except client.exceptions.ResourceNotFoundException:
        return False


def deleted(client, table):
    """DeleteTable's reply, once the table is gone."""
    reply = client.delete_table(TableName=table)["TableDescription"]
    eventually(lambda: exists(client, table), False, seconds=300)
    return reply


def despite(codes, call, **request):
    """Repeat a call for as long as AWS refuses it with a code that means "not yet"."""
    for _ in attempts(300):
        try:
            return call(**request)
        except ClientError as error:
            if error.response["Error"]["Code"] not in codes:
                raise
    return call(**request)
