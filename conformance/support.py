"""What conformance cases share: table definitions in short, and exact errors."""

import time
from contextlib import contextmanager

import pytest
from botocore.exceptions import ClientError

ENVELOPE = "1 validation error detected: "
INVALID = "One or more parameter values were invalid: "
KEY_MISMATCH = "The provided key element does not match the schema"


def S(text):
    return {"S": text}


def N(number):
    return {"N": str(number)}


def key_schema(partition, sort=None):
    """Each argument is a name or, for a multi-attribute key, a list of names."""

    def elements(names, key_type):
        names = [names] if isinstance(names, str) else names or []
        return [{"AttributeName": name, "KeyType": key_type} for name in names]

    return elements(partition, "HASH") + elements(sort, "RANGE")


def index(name, partition, sort=None, projection="ALL"):
    """`projection` is ALL, KEYS_ONLY, or a list of the attributes to include."""
    if isinstance(projection, str):
        projection = {"ProjectionType": projection}
    else:
        projection = {"ProjectionType": "INCLUDE", "NonKeyAttributes": projection}
    return {"IndexName": name, "KeySchema": key_schema(partition, sort), "Projection": projection}


def definition(partition="pk", sort="sk", types=None, **members):
    """A CreateTable request without its name. Key attributes are strings unless `types` says."""
    request = {"KeySchema": key_schema(partition, sort), **members}
    indexes = members.get("GlobalSecondaryIndexes", []) + members.get("LocalSecondaryIndexes", [])
    keyed = [e["AttributeName"] for owner in (request, *indexes) for e in owner["KeySchema"]]
    types = dict.fromkeys(keyed, "S") | (types or {})
    attributes = [{"AttributeName": name, "AttributeType": kind} for name, kind in types.items()]
    billing = {} if "ProvisionedThroughput" in members else {"BillingMode": "PAY_PER_REQUEST"}
    return {"AttributeDefinitions": attributes, **billing, **request}


@contextmanager
def raises_aws(code, message=None):
    """Expect this error, with exactly this text if one is given."""
    with pytest.raises(ClientError) as caught:
        yield caught
    error = caught.value.response["Error"]
    assert error["Code"] == code, error
    assert message is None or error["Message"] == message


def refused(message):
    return raises_aws("ValidationException", message)


def attempts(seconds):
    """Goes on yielding for so long, with pauses that grow to a second."""
    deadline, pause = time.monotonic() + seconds, 0.01
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 1)
        yield


def eventually(read, expected, seconds=10):
    """On AWS a global index lags its table, so read until it agrees or the time is up."""
    for _ in attempts(seconds):
        if (found := read()) == expected:
            return
    assert found == expected
