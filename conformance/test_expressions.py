"""Which error of an expression is reported, on every path, and what an update may weigh."""

import pytest

from conformance.support import ENVELOPE, N, S, refused

pytestmark = pytest.mark.measured

ABSENT = "minidyn-conformance-absent"
KEY = {"pk": S("a"), "sk": S("b")}
VALUES = {":n": N(1), ":s": S("x"), ":l": {"L": []}, ":b": {"B": b"x"}, ":t": {"BOOL": True}}
NO_NAME = "An expression attribute name used in the document path is not defined; attribute name: "
NO_VALUE = "An expression attribute value used in expression is not defined; attribute value: "
MISUSED = "The function is not allowed to be used this way in an expression; function: "
LEADING_ZERO = 'Syntax error; token: "1", near: "01]"'
LONG_NAME = "Attribute name is too large, must be less than 65536 bytes"


def wrong_type(verb, kind):
    return (
        f"Incorrect operand type for operator or function; operator: {verb}, "
        f"operand type: {kind}, typeSet: ALLOWED_FOR_{verb}_OPERAND"
    )


def update(**members):
    return {"TableName": ABSENT, "Key": KEY, "ExpressionAttributeValues": VALUES, **members}


UPDATES = {
    "SET a = :x, #x = :n": NO_VALUE + ":x",
    "SET a = f(#x)": NO_NAME + "#x",
    "SET a = f(b), c = :x": "Invalid function name; function: f",
    "SET a = :n SET b = :x": NO_VALUE + ":x",
    "SET a = :n SET b = :n ADD c :s": (
        'The "SET" section can only be used once in an update expression;'
    ),
    "SET a = :n, a.b = :n ADD c :b": wrong_type("ADD", "Binary"),
    "ADD a :t": wrong_type("ADD", "BOOL"),
    "DELETE a :n": wrong_type("DELETE", "NUMBER"),
    "SET a = :n + list_append(:l, :l)": MISUSED + "list_append",
    "SET a = if_not_exists(list_append(:l, :l), :x)": MISUSED + "list_append",
    "REMOVE l[01]": LEADING_ZERO,
}


@pytest.mark.parametrize(("text", "problem"), UPDATES.items(), ids=list(UPDATES))
def test_an_update_is_checked_left_to_right_and_operands_first(client, text, problem):
    with refused(f"{ENVELOPE}Invalid UpdateExpression: {problem}"):
        client.update_item(**update(UpdateExpression=text))
    with refused(f"Invalid UpdateExpression: {problem}"):
        client.transact_write_items(TransactItems=[{"Update": update(UpdateExpression=text)}])


CONDITIONS = {
    "f(:x)": NO_VALUE + ":x",
    "attribute_exists(a, :x)": NO_VALUE + ":x",
    "attribute_type(a, :s)": (
        "Invalid attribute type name found; type: x, valid types: {S,SS,N,NS,B,BS,BOOL,NULL,L,M}"
    ),
    "l[99999999999999] = l[01]": LEADING_ZERO,
}


@pytest.mark.parametrize(("text", "problem"), CONDITIONS.items(), ids=list(CONDITIONS))
def test_a_condition_and_a_filter_are_checked_alike(client, text, problem):
    with refused(f"{ENVELOPE}Invalid ConditionExpression: {problem}"):
        client.delete_item(**update(ConditionExpression=text))
    with refused(f"Invalid FilterExpression: {problem}"):
        client.scan(TableName=ABSENT, FilterExpression=text, ExpressionAttributeValues=VALUES)


def test_a_condition_or_filter_is_checked_before_the_other_expressions(client):
    both = update(UpdateExpression="SET #u = :n", ConditionExpression="#c = :n")
    with refused(f"{ENVELOPE}Invalid ConditionExpression: {NO_NAME}#c"):
        client.update_item(**both)
    with refused(f"Invalid ConditionExpression: {NO_NAME}#c"):
        client.transact_write_items(TransactItems=[{"Update": both}])
    with refused(f"Invalid FilterExpression: {NO_VALUE}:f"):
        client.query(TableName=ABSENT, KeyConditionExpression="pk = :k", FilterExpression="a = :f")
    with refused(f"Invalid FilterExpression: {NO_VALUE}:f"):
        client.scan(TableName=ABSENT, FilterExpression="a = :f", Segment=0)


def test_each_operation_words_a_long_name_its_own_way(client):
    long = "x" * 65_536
    put = {"TableName": ABSENT, "Item": KEY | {long: N(1)}}
    aliased = update(UpdateExpression="SET #n = :n", ExpressionAttributeNames={"#n": long})
    with refused(ENVELOPE + LONG_NAME):
        client.put_item(**put)
    with refused(LONG_NAME):
        client.transact_write_items(TransactItems=[{"Put": put}])
    with refused(f"{ENVELOPE}{LONG_NAME} for key #n"):
        client.update_item(**aliased)
    with refused(f"ExpressionAttributeNames contains invalid value: {LONG_NAME} for key #n"):
        client.transact_write_items(TransactItems=[{"Update": aliased}])


# The longest string that each expression takes as `:v`, though a longer one would fit the item.
LONGEST = {
    "SET p = :v": 409_577,
    "SET d.a.b = :v": 409_567,
    "SET p = :v REMOVE d[0]": 409_570,
    "SET p = :v ADD n :n": 409_555,
    "SET p = :v, n = :n - :n": 409_516,
    "SET p = :v, n = n + :n": 409_505,
    "SET p = if_not_exists(d.leaf, :v)": 409_504,
}


@pytest.mark.parametrize(("text", "longest"), LONGEST.items())
def test_update_item_holds_its_expression_to_the_item_limit(client, make_table, text, longest):
    table, key = make_table("pk", None), {"pk": S("k")}
    document = {"L": [S("y")]} if "[" in text else {"M": {"a": {"M": {}}}}
    stored = {
        name: value for name, value in {"d": document, "n": N(1)}.items() if f" {name}" in text
    }
    client.put_item(TableName=table, Item=key | stored)

    def update_with(length):
        values = {":v": S("x" * length)} | ({":n": N(1)} if ":n" in text else {})
        client.update_item(
            TableName=table, Key=key, UpdateExpression=text, ExpressionAttributeValues=values
        )

    with refused("Item size to update has exceeded the maximum allowed size"):
        update_with(longest + 1)
    update_with(longest)


def test_calls_are_among_a_conditions_300_operators(client, table):
    def scan(terms, last="size(a) = :n"):
        condition = " OR ".join(["size(a) = :n"] * (terms - 1) + [last])
        client.scan(
            TableName=table, FilterExpression=condition, ExpressionAttributeValues={":n": N(1)}
        )

    scan(100)
    too_many = "The expression contains too many operators; operator count: 302"
    with refused(f"Invalid FilterExpression: {too_many}"):
        scan(101)
    with refused(f"Invalid FilterExpression: {NO_VALUE}:absent"):
        scan(200, "a = :absent")


def test_a_syntax_error_does_not_echo_a_null_character(client):
    with refused('Invalid FilterExpression: Syntax error; token: "", near: "ab"'):
        client.scan(TableName=ABSENT, FilterExpression="a\0b = c")


OVERLAP = (
    "Two document paths overlap with each other; must remove or rewrite one of these paths; "
    "path one: [a], path two: [a, b]"
)
RESERVED = "Attribute name is a reserved keyword; reserved keyword: name"
PROJECTIONS = {
    "a, a.b, name": OVERLAP,
    "a, a.b, #x": OVERLAP,
    "a, name, a.b": RESERVED,
    "#x.name": NO_NAME + "#x",
    "name.#x": RESERVED,
}


@pytest.mark.parametrize(("text", "problem"), PROJECTIONS.items(), ids=list(PROJECTIONS))
def test_a_projection_is_checked_in_the_order_written(client, text, problem):
    with refused(f"Invalid ProjectionExpression: {problem}"):
        client.get_item(TableName=ABSENT, Key=KEY, ProjectionExpression=text)


def test_size_is_a_name_wherever_it_is_not_called(client, table):
    client.put_item(TableName=table, Item=KEY | {"size": S("x"), "m": {"M": {"SIZE": N(1)}}})
    reply = client.scan(
        TableName=table,
        FilterExpression="size = :s",
        ProjectionExpression="m.SIZE",
        ExpressionAttributeValues={":s": S("x")},
        ConsistentRead=True,
    )
    assert reply["Items"] == [{"m": {"M": {"SIZE": N(1)}}}]
    reply = client.update_item(
        TableName=table,
        Key=KEY,
        UpdateExpression="REMOVE size",
        ConditionExpression="attribute_exists(size)",
        ReturnValues="UPDATED_OLD",
    )
    assert reply["Attributes"] == {"size": S("x")}


def test_a_number_may_be_written_in_another_scripts_digits(client, table):
    def count(number):
        return client.scan(
            TableName=table,
            FilterExpression="n = :n",
            ExpressionAttributeValues={":n": N(number)},
            ConsistentRead=True,
        )["Count"]

    one, astral_one = "\N{DEVANAGARI DIGIT ONE}", "\N{MATHEMATICAL BOLD DIGIT ONE}"
    client.put_item(TableName=table, Item=KEY | {"n": N(1)})
    assert (count(one), count(f"{one}e2")) == (1, 0)
    with refused(f"The parameter cannot be converted to a numeric value: 1{astral_one}"):
        count(one + astral_one)
