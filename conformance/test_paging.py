"""Where a page ends, and which keys and tokens a read goes on from."""

import pytest

from conformance.support import INVALID, S, eventually, index, refused

BAD_SHAPE = "The provided starting key is invalid"
FINAL = "The provided exclusive start key is invalid"
OUT_OF_RANGE = "The provided starting key does not match the range key predicate"
ONE_ROW = "The query can return at most one row and cannot be restarted"
OUTSIDE = "The provided starting key is outside query boundaries based on provided conditions"
FORWARD, BACKWARD = True, False


@pytest.fixture
def table(client, make_table):
    """The partition `p`, with the sort keys 1 to 5, which an index repeats as `r`."""
    table = make_table(LocalSecondaryIndexes=[index("local", "pk", "r")])
    for digit in "12345":
        client.put_item(TableName=table, Item={"pk": S("p"), "sk": S(digit), "r": S(digit)})
    return table


def query(client, table, condition, forward=True, **members):
    """In `condition`, a placeholder such as `:2` stands for its own digit."""
    condition = " AND ".join(filter(None, ["pk = :p", condition]))
    return client.query(
        TableName=table,
        KeyConditionExpression=condition,
        ExpressionAttributeValues={f":{v}": S(v) for v in "p12345" if f":{v}" in condition},
        ScanIndexForward=forward,
        ConsistentRead=True,
        **members,
    )


LAST_PAGES = [
    pytest.param("sk = :3", FORWARD, 1, marks=pytest.mark.measured),
    pytest.param("sk <= :3", FORWARD, 3, marks=pytest.mark.measured),
    pytest.param("sk BETWEEN :2 AND :3", FORWARD, 2, marks=pytest.mark.measured),
    pytest.param("sk >= :4", BACKWARD, 2, marks=pytest.mark.measured),
    pytest.param("sk BETWEEN :2 AND :3", BACKWARD, 2, marks=pytest.mark.inferred),
    pytest.param("begins_with(sk, :2)", BACKWARD, 1, marks=pytest.mark.inferred),
]


@pytest.mark.parametrize(("condition", "forward", "rows"), LAST_PAGES)
def test_a_page_that_ends_on_its_bound_has_no_last_key(client, table, condition, forward, rows):
    page = query(client, table, condition, forward, Limit=rows)
    assert page["Count"] == rows
    assert "LastEvaluatedKey" not in page


@pytest.mark.measured
def test_a_table_with_no_sort_key_gives_no_last_key_and_takes_no_start_key(client, make_table):
    table = make_table("pk", None)
    client.put_item(TableName=table, Item={"pk": S("p")})
    for members in ({}, {"FilterExpression": "n = :p"}, {"Select": "COUNT"}):
        page = query(client, table, "", Limit=1, **members)
        assert page["ScannedCount"] == 1
        assert "LastEvaluatedKey" not in page
    for partition in "pq":
        with refused(FINAL):
            query(client, table, "", ExclusiveStartKey={"pk": S(partition)})


# The condition, its direction, the start key's two values, and the error.
BAD_STARTS = [
    ("sk > :3", FORWARD, "p3", OUT_OF_RANGE),
    ("sk <= :3", FORWARD, "p3", OUT_OF_RANGE),
    ("sk >= :3", BACKWARD, "p3", OUT_OF_RANGE),
    ("sk BETWEEN :2 AND :4", FORWARD, "p4", OUT_OF_RANGE),
    ("sk BETWEEN :2 AND :4", BACKWARD, "p2", OUT_OF_RANGE),
    ("sk <= :3", FORWARD, "q3", OUT_OF_RANGE),
    ("sk = :3", FORWARD, "q1", OUT_OF_RANGE),
    ("sk = :3", FORWARD, "q3", ONE_ROW),
    ("sk >= :1", FORWARD, "q3", ONE_ROW),
    ("", BACKWARD, "q3", OUTSIDE),
    ("sk = :3", BACKWARD, "p3", FINAL),
    ("begins_with(sk, :3)", BACKWARD, "p3", OUTSIDE),
]


@pytest.mark.measured
@pytest.mark.parametrize(("condition", "forward", "start", "message"), BAD_STARTS)
def test_a_start_key_must_leave_something_to_read(
    client, table, condition, forward, start, message
):
    key = {"pk": S(start[0]), "sk": S(start[1])}
    with refused(message):
        query(client, table, condition, forward, ExclusiveStartKey=key)


@pytest.mark.measured
def test_a_start_key_of_another_shape(client, table):
    for key in {"pk": S("p")}, {"pk": S("p"), "sk": {"N": "1"}}:
        with refused(BAD_SHAPE):
            query(client, table, "", ExclusiveStartKey=key)


@pytest.mark.measured
@pytest.mark.parametrize(
    ("condition", "forward"), [("r = :3", FORWARD), ("r <= :3", FORWARD), ("r >= :3", BACKWARD)]
)
def test_an_index_takes_a_start_key_on_its_bound(client, table, condition, forward):
    key = {"pk": S("p"), "sk": S("3"), "r": S("3")}
    page = query(client, table, condition, forward, IndexName="local", ExclusiveStartKey=key)
    assert page["Items"] == []


@pytest.fixture
def select(client, make_table):
    """Gives every page of a SELECT on the items 00 to 24, whose `g` is their `pk`."""
    table = make_table("pk", None, GlobalSecondaryIndexes=[index("global", "g")])
    items = [{"pk": S(name), "g": S(name)} for name in names(range(25))]
    client.batch_write_item(RequestItems={table: [{"PutRequest": {"Item": i}} for i in items]})

    def select(where, on="", **members):
        members |= {"Statement": f'SELECT * FROM "{table}"{on} WHERE {where}'}
        while True:
            yield (page := client.execute_statement(**members, ConsistentRead=not on))
            if "NextToken" not in page:
                return
            members["NextToken"] = page["NextToken"]

    return select


def names(numbers):
    return [f"{number:02}" for number in numbers]


def numbers_in(page):
    return [int(item["pk"]["S"]) for item in page["Items"]]


def sizes(pages):
    return [len(page["Items"]) for page in pages]


MANY_KEYS = {
    "ten": (f"pk IN {names(range(10))}", {}, [10]),
    "eleven": (f"pk IN {names(range(11))}", {}, [10, 1]),
    "by OR": (" OR ".join(f"pk = '{name}'" for name in names(range(11))), {}, [10, 1]),
    "a higher limit": (f"pk IN {names(range(25))}", {"Limit": 100}, [10, 10, 5]),
    "a lower limit": (f"pk IN {names(range(25))}", {"Limit": 7}, [7, 7, 7, 4]),
    "absent": (f"pk IN {names(range(50, 61))}", {}, [0, 0]),
    "an index": (f"g IN {names(range(11))}", {"on": '."global"'}, [10, 1]),
}


@pytest.mark.measured
@pytest.mark.parametrize(("where", "members", "expected"), MANY_KEYS.values(), ids=MANY_KEYS)
def test_a_select_reads_ten_keys_a_page(select, where, members, expected):
    eventually(lambda: sizes(select(where, **members)), expected)


@pytest.mark.measured
def test_each_page_of_a_select_pays_for_its_own_reads(select):
    pages = select(f"pk IN {names(range(11))}", ReturnConsumedCapacity="TOTAL")
    assert [page["ConsumedCapacity"]["CapacityUnits"] for page in pages] == [10, 1]


@pytest.mark.measured
@pytest.mark.parametrize(
    ("limit", "last_keys"), [(6, ["05", "11"]), (10, ["09", None]), (11, [None, None])]
)
def test_only_a_page_of_limit_items_has_a_last_key(select, limit, last_keys):
    pages = select(f"pk IN {names(range(12))}", Limit=limit)
    expected = [key and {"pk": S(key)} for key in last_keys]
    assert [page.get("LastEvaluatedKey") for page in pages] == expected


@pytest.mark.measured
def test_past_sixteen_keys_only_the_first_page_is_in_order(select):
    pages = select(f"pk IN {names(range(21))[::-1]}")
    expected = [[*range(10)], [*range(16, 21), *range(10, 15)], [15]]
    assert list(map(numbers_in, pages)) == expected


@pytest.mark.measured
def test_a_refused_key_takes_its_turn_and_is_reported_last(select):
    pages = select(f"pk IN {[*names(range(11)), '05' + 'x' * 2048]}")
    assert [numbers_in(next(pages)), numbers_in(next(pages))] == [[*range(9)], [9, 10]]
    with refused(f"{INVALID}Size of hashkey has exceeded the maximum size limit of2048 bytes"):
        next(pages)


@pytest.mark.measured
def test_a_lone_key_that_fills_its_page_is_followed_by_an_empty_one(select):
    assert sizes(select("pk = '01'", Limit=1)) == [1, 0]
    assert sizes(select("pk = '01'", Limit=2)) == [1]
