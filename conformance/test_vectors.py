"""Vector indexes and SearchVectors."""

import math

import pytest

from conformance.support import N, S, eventually, raises_aws, refused

pytestmark = pytest.mark.measured

POINTS = {"same": (1, 0, 0), "across": (0, 1, 0), "opposite": (-1, 0, 0)}
SCORES = {"COSINE": [0, 1, 2], "EUCLIDEAN": [0, math.sqrt(2), 2], "DOT_PRODUCT": [1, 0, -1]}
BY_TENANT = [
    {"AttributeName": "tenant", "SearchSchemaElementType": "HASH"},
    {"AttributeName": "colour", "SearchSchemaElementType": "INLINE_FILTER"},
    {"AttributeName": "price", "SearchSchemaElementType": "INLINE_FILTER"},
]


def vector(*components):
    return {"L": [N(component) for component in components]}


def vector_index(function="COSINE", **members):
    return {
        "IndexName": "near",
        "VectorAttribute": {"AttributeName": "v"},
        "Dimensions": 3,
        "DistanceFunction": function,
        "Projection": {"ProjectionType": "ALL"},
        **members,
    }


def search(client, table, **members):
    request = {"IndexName": "near", "SearchVector": vector(1, 0, 0)["L"], "TopK": 10, **members}
    return client.search_vectors(TableName=table, **request)["SearchResults"]


@pytest.fixture
def table(make_table):
    indexes = [vector_index(SearchSchema=BY_TENANT)]
    return make_table(
        "pk", None, types={"tenant": "S", "colour": "S", "price": "N"}, VectorIndexes=indexes
    )


@pytest.mark.parametrize(("function", "scores"), SCORES.items(), ids=SCORES)
def test_the_best_comes_first_and_without_its_vector(client, make_table, function, scores):
    table = make_table("pk", None, VectorIndexes=[vector_index(function)])
    client.put_item(TableName=table, Item={"pk": S("no vector")})
    for name, point in POINTS.items():
        client.put_item(TableName=table, Item={"pk": S(name), "v": vector(*point)})
    expected = [
        {"Item": {"pk": S(name)}, "Score": pytest.approx(score, abs=1e-6)}
        for name, score in zip(POINTS, scores, strict=True)
    ]
    eventually(lambda: search(client, table), expected)
    assert search(client, table, TopK=1) == expected[:1]


def test_a_condition_narrows_and_a_projection_shows_32_bit_floats(client, table):
    for tenant, colour in [("a", "a"), ("a", "b"), ("b", "a")]:
        item = {"pk": S(tenant + colour), "tenant": S(tenant), "colour": S(colour)}
        client.put_item(TableName=table, Item=item | {"v": vector(1, "0.1", 16777217)})
    members = {
        "SearchConditionExpression": "tenant = :a AND colour = :a",
        "ExpressionAttributeValues": {":a": S("a")},
        "ProjectionExpression": "pk, v",
    }
    eventually(
        lambda: [result["Item"] for result in search(client, table, **members)],
        [{"pk": S("aa"), "v": vector("1.0", "0.1", "16777216.0")}],
    )


def where(condition):
    values = {":a": S("a"), ":five": N(5), ":huge": N("9" * 37 + "8")}
    used = {name: value for name, value in values.items() if name in condition}
    return {"SearchConditionExpression": condition, "ExpressionAttributeValues": used}


PRICES = {"cheap": {"price": N(5)}, "dear": {"price": N("9" * 38)}, "free": {"colour": S("a")}}
FILTERS = {
    "price > :five": ["dear"],
    "price BETWEEN :five AND :five": ["cheap"],
    "price <> :five": ["dear", "free"],
    "(colour IN (:a) OR NOT price > :five)": ["cheap", "free"],
    "attribute_not_exists(price)": ["free"],
    "price = :huge": ["dear"],
}


@pytest.mark.parametrize(("condition", "expected"), FILTERS.items(), ids=list(FILTERS))
def test_inline_filters_compare_numbers_as_doubles(client, table, condition, expected):
    for name, attributes in PRICES.items():
        item = {"pk": S(name), "tenant": S("a"), "v": vector(1, 0, 0), **attributes}
        client.put_item(TableName=table, Item=item)

    def found():
        results = search(client, table, **where(f"tenant = :a AND {condition}"))
        return sorted(result["Item"]["pk"]["S"] for result in results)

    eventually(found, expected)


BAD_CONDITIONS = {
    "colour = :a": "must have all HASH attributes in configured SearchSchema",
    "tenant <> :a": "must use = on the HASH attribute, not inside OR or NOT",
    "tenant = :a OR colour = :a": "must use = on the HASH attribute, not inside OR or NOT",
    "tenant = :a AND tenant = :a": "must contain only one condition on the HASH attribute",
    "tenant = :a AND colour < :a": "only on Number (N) attributes; operator: <, attribute: colour",
    "tenant = :a AND price = :a": "(S) does not match type in search schema (N)",
    "tenant = :a AND weight = :a": "not in SearchSchema. Invalid attribute: weight",
    "begins_with(colour, :a)": "not allowed in a search condition; function: begins_with",
    "colour IN (:a, price)": "must contain only expression attribute values (:value)",
    "tenant = :a AND colour = price": "Multiple attribute names used in one condition",
    "colour.x = :a": "cannot have conditions on nested attributes",
    " AND ".join(["price > :five"] * 51): "number of conditions: 51, maximum: 50",
}


@pytest.mark.parametrize(
    ("condition", "complaint"), BAD_CONDITIONS.items(), ids=[c[:40] for c in BAD_CONDITIONS]
)
def test_a_bad_condition(client, table, condition, complaint):
    with raises_aws("ValidationException") as caught:
        search(client, table, **where(condition))
    assert complaint in str(caught.value)


def test_a_condition_expands_to_a_megabyte_at_most(client, table):
    condition = f"tenant = :tenant AND #c IN ({', '.join([':v'] * 100)})"
    each, rest = divmod(2**20 - len(condition) - len("colour"), 100)

    def search_tenant(size):
        values = {":tenant": S("t" * size), ":v": S("v" * each)}
        members = {
            "ExpressionAttributeNames": {"#c": "colour"},
            "ExpressionAttributeValues": values,
        }
        return search(client, table, SearchConditionExpression=condition, **members)

    assert search_tenant(rest) == []
    with refused(
        "Invalid SearchConditionExpression: Expression size has exceeded the maximum allowed size;"
    ):
        search_tenant(rest + 1)


BAD_VECTORS = {
    "Invalid size for parameter v, Expected: 3, Actual: 2": vector(1, 2),
    "Invalid type for parameter v, Expected: 32-bit floating point number list": S("v"),
    "Invalid type for parameter v[1], Expected: 32-bit floating point number, Actual: S.": {
        "L": [N(1), S("2"), N(3)]
    },
    "Invalid value for parameter v[0], Value: 1E+39 is outside valid range "
    "[-3.4028235E38, 3.4028235E38].": vector("1e39", 0, 0),
}


@pytest.mark.parametrize(("fault", "value"), BAD_VECTORS.items())
def test_a_write_with_an_unfit_vector(client, table, fault, value):
    with refused(f"One or more parameter values were invalid. {fault} IndexName: near"):
        client.put_item(TableName=table, Item={"pk": S("a"), "v": value})


BAD_SEARCHES = {
    "SearchConditionExpression must be provided when SearchSchema has a HASH key": {},
    "Input search vector dimension 1 does not match vector index dimension 3": {
        "SearchVector": [N(1)]
    },
    "Provided TopK value '101' is out of valid range. "
    "The value must be between 1 and 100 inclusive": {"TopK": 101},
    "ExpressionAttributeValues can only be specified when using expressions": {
        "ExpressionAttributeValues": {":a": S("a")}
    },
}


@pytest.mark.parametrize(("message", "members"), BAD_SEARCHES.items())
def test_a_bad_search(client, table, message, members):
    with refused(message):
        search(client, table, **members)


def test_a_vector_is_billed_at_four_bytes_a_dimension(client, table):
    item = {"pk": S("a"), "tenant": S("a"), "v": vector(*["1" * 38] * 3), "fat": S("x" * 2022)}
    reply = client.put_item(TableName=table, Item=item, ReturnConsumedCapacity="INDEXES")
    assert reply["ConsumedCapacity"]["CapacityUnits"] == 2
    assert reply["ConsumedCapacity"]["VectorIndexes"] == {"near": {"VectorWriteRequestBytes": 2048}}


def test_no_statement_reads_a_vector_index(client, table):
    statement = {"Statement": f"""SELECT * FROM "{table}".near WHERE pk = 'a'"""}
    with refused("Scan operation not supported on this index type"):
        client.execute_statement(**statement)
    with refused("Strongly consistent read is not supported on Global Secondary Indexes"):
        client.execute_statement(**statement, ConsistentRead=True)
    (response,) = client.batch_execute_statement(Statements=[statement])["Responses"]
    assert "must specify the primary key" in response["Error"]["Message"]


def test_no_query_or_scan_reads_a_vector_index(client, table):
    request = {"TableName": table, "IndexName": "near"}
    of_a = {"KeyConditionExpression": "pk = :a", "ExpressionAttributeValues": {":a": S("a")}}
    with refused("Scan operation not supported on this index type"):
        client.scan(**request, ConsistentRead=True)
    with refused("Query operation not supported on this index type."):
        client.query(**request, **of_a)
    with refused("Consistent reads are not supported on global secondary indexes"):
        client.query(**request, **of_a, ConsistentRead=True)
