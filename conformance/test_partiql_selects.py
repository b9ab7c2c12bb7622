"""SELECT: what matches, how it is planned and paid for, its order, and its pages."""

import pytest

from conformance.support import INVALID, N, S, eventually, index, refused

OVERLAP = "Overlapping conditions with range keys are not supported in where clause"
KEY_TYPE = "Key attribute's data type should match its data type in table's schema: Key "
KEY_IN_FILTER = (
    "Filter Expression can only contain non-primary key attributes: Primary key attribute: sk"
)


def selector(client, table):
    def select(where, columns="*", on="", **members):
        statement = f'SELECT {columns} FROM "{table}"{on} {where}'
        members.setdefault("ConsistentRead", "global" not in on)
        return client.execute_statement(
            Statement=statement, ReturnConsumedCapacity="INDEXES", **members
        )

    return select


def keys(reply):
    return " ".join(item["pk"]["S"] + item["sk"]["S"] for item in reply["Items"])


@pytest.fixture
def select(client, table):
    """On the items a1, a2, a3, b1, b2 and b3, each with its digit as `n`."""
    for pk in "ab":
        for n in "123":
            client.put_item(TableName=table, Item={"pk": S(pk), "sk": S(n), "n": N(n)})
    return selector(client, table)


DOCUMENT = {
    "pk": S("a"),
    "sk": S("1"),
    "name": S("it's"),
    "a.b": N(-5),
    "nil": {"NULL": True},
    "tags": {"SS": ["x", "y"]},
    "m": {"M": {"k": N("0.5"), "l": {"L": [S("p"), {"BOOL": True}]}}},
}
CONDITIONS = {
    "name = 'it''s' -- a comment": True,
    "/* one more */ @name != 'x';": True,
    "NAME = 'it''s'": False,
    '"a.b" = - 5.': True,
    "m.k = .5 AND m['k'] = 00.5 AND m[\"k\"] = 5E-1 AND m[k] = (0.50)": True,
    "m = {'l': ['p', TRUE], 'k': 0.5} AND tags = <<'y', 'x'>>": True,
    "m.l = [true, 'p']": False,
    "absent <> 1 AND NOT absent < 1 AND NOT name > 1": True,
    "m.k BETWEEN 0 AND 1 AND m.k NOT BETWEEN 1 AND 2": True,
    "m.l[0] IN ('p') AND size(name) NOT IN [1, 2]": True,
    "(name = 'x' AND nil = 1 OR NOT nil = 1)": True,
    "contains(tags, 'x') AND Begins_With(name, 'it') AND attribute_type(tags, 'SS')": True,
    "attribute_exists(absent) = false": True,
    "absent IS MISSING AND absent IS NOT NULL AND nil IS NULL AND nil IS NOT MISSING": True,
    "m IS TUPLE AND m.l IS LIST AND m.l[1] IS BOOLEAN AND m.k IS NUMERIC AND name IS STRING": True,
    "name IS BLOB": False,
}


@pytest.mark.measured
def test_conditions(client, table):
    client.put_item(TableName=table, Item=DOCUMENT)
    select = selector(client, table)
    found = {test: bool(select(f"WHERE pk = 'a' AND {test}")["Items"]) for test in CONDITIONS}
    assert found == CONDITIONS


@pytest.mark.measured
def test_columns_are_flattened(client, table):
    client.put_item(TableName=table, Item=DOCUMENT)
    reply = selector(client, table)("WHERE pk = 'a'", 'm.k, m.l[0], "a.b", absent')
    assert reply["Items"] == [{"k": N("0.5"), "l[0]": S("p"), "a.b": N(-5)}]


# Each read costs a unit, and a scan four, so the bill shows the plan.
PLANS = {
    "pk = 'a' AND sk = '2' AND n = 2": ("a2", 1),
    "'a' = pk AND pk = 'a' AND '1' < sk": ("a2 a3", 1),
    "pk = 'a' AND (n = 1 OR n = 3)": ("a1 a3", 1),
    "pk = 'a' AND sk IN ['3', '0', '1']": ("a1 a3", 3),
    "pk = 'a' AND (sk > '2' OR sk < '2')": ("a1 a3", 2),
    "pk = 'a' AND (begins_with(sk, '1') OR sk BETWEEN '2' AND '3') ORDER BY sk DESC": (
        "a3 a2 a1",
        2,
    ),
    "(pk = 'b' AND n = 1) OR (pk = 'a' AND n = 2) ORDER BY pk": ("a2 b1", 2),
    "pk IN ['b', 'a'] AND sk IN ['1', '2'] ORDER BY pk, sk": ("a1 a2 b1 b2", 4),
    "pk IN ['a', 'b'] AND sk <= '2' ORDER BY pk DESC NULLS LAST": ("b2 b1 a2 a1", 2),
    "pk > 'a' AND sk = '1'": ("b1", 4),
    "pk = 'a' AND sk >= '1' AND sk <= '2'": ("a1 a2", 4),
    "pk = 'a' AND sk <> '2'": ("a1 a3", 4),
    "pk = 'a' AND NOT sk = '2' OR pk = 'a' AND sk = '1'": ("a1 a3", 4),
    "n = 9 OR pk = 1": ("", 4),
    "pk = 'a' AND (sk = '1' OR n = 2) AND (sk = '2' OR n = 1)": ("a1 a2", 4),
    "pk = true AND (sk >= '1' AND sk <= '2' OR sk >= '3' AND sk <= '4')": ("", 4),
    "pk = 'a' AND (sk = '0' AND sk = '0' OR sk = '2')": ("a2", 2),
}


@pytest.mark.inferred
@pytest.mark.parametrize(("where", "expected"), PLANS.items(), ids=list(PLANS))
def test_plans(select, where, expected):
    reply = select(f"WHERE {where}")
    assert (keys(reply), reply["ConsumedCapacity"]["CapacityUnits"]) == expected


ODD_KEY_TESTS = {
    "pk = 'a' AND size(sk) = 1": "a1 a2 a3",
    "pk = 'b' AND 1 = size(sk)": "b1 b2 b3",
    "pk = 'a' AND sk IN [n, '2']": "a2",
    "pk = 'a' AND sk > '1' = true": "a2 a3",
    "(pk = 'a' AND sk = '1') <> true": "a1",
    "pk = 'a' <> false": "",
    "pk = 'a' = false OR pk = 'b'": "b1 b2 b3",
    "pk IN ['a'] = false": "b1 b2 b3",
    "pk = 'a' AND n = 1 <> true": "a2 a3",
}


@pytest.mark.measured
def test_key_tests_that_a_query_would_refuse(select):
    assert {test: keys(select(f"WHERE {test}")) for test in ODD_KEY_TESTS} == ODD_KEY_TESTS


REFUSALS = {
    "WHERE sk.x = 1": "Key attributes must be scalars; list random access '[]' and map lookup '.' "
    "are not allowed: Key sk",
    "WHERE pk = 1 ORDER BY n": "Attribute n in ORDER BY clause must be part of the primary key",
    "WHERE pk = true": "Key value must be of type S, N, or B. Key name: pk, Key type: BOOL",
    "WHERE pk = 1 AND sk = 1": f"{KEY_TYPE}sk",
    "WHERE pk = 1 OR n = 1": f"{KEY_TYPE}pk",
    "ORDER BY pk": "Must have WHERE clause in the statement when using ORDER BY clause.",
    "WHERE n = 1 ORDER BY pk": "Must have at least one non-optional hash key condition in WHERE "
    "clause when using ORDER BY clause.",
    "WHERE pk IN ['a', 'b'] ORDER BY sk": "Must have hash key in ORDER BY clause when more than "
    "one hash key condition specified in WHERE clause.",
    "WHERE pk IN ['a', 'a']": OVERLAP,
    "WHERE pk = 'a' AND (sk <= '2' OR sk >= '2')": OVERLAP,
    "WHERE pk = 'a' AND (sk = '2' OR n = 1)": OVERLAP,
    "WHERE pk = 'a' AND (sk = n OR n = 1)": OVERLAP,
    f"WHERE pk IN {list('abc')} AND sk IN {list('abcdefghijklmnopq')}": (
        "Too many decomposed read operations for a given query."
    ),
    "WHERE pk = 'a' AND sk = n": KEY_IN_FILTER,
    "WHERE pk = 'a' AND (NOT sk = '1' OR n = 1)": KEY_IN_FILTER,
}


@pytest.mark.measured
@pytest.mark.parametrize(("where", "text"), REFUSALS.items(), ids=list(REFUSALS))
def test_refused_plans(client, table, where, text):
    with refused(text):
        selector(client, table)(where)


PAGES = {
    "sk = '1'": ["a1"],
    "sk IN ['1', '3']": ["a1", "a3"],
    "sk IN ['1', '9']": ["a1", ""],
    "sk IN ['0', '1']": ["a1"],
    "sk IN ['0', '2'] ORDER BY sk DESC": ["a2", ""],
    "sk IN ['1', '15', '2'] ORDER BY sk DESC": ["a2", "a1"],
    "sk <= '2' AND n = 2": ["", "a2"],
    "sk >= '2' ORDER BY sk DESC": ["a3", "a2"],
    "(sk BETWEEN '0' AND '1' OR sk BETWEEN 'x' AND 'y')": ["a1", ""],
}


def pages(select, where, **members):
    reply = select(where, **members)
    yield keys(reply)
    if "NextToken" in reply:
        yield from pages(select, where, **members | {"NextToken": reply["NextToken"]})


@pytest.mark.measured
@pytest.mark.parametrize(("where", "expected"), PAGES.items(), ids=list(PAGES))
def test_pages_of_one(select, where, expected):
    assert list(pages(select, f"WHERE pk = 'a' AND {where}", Limit=1)) == expected


@pytest.mark.measured
def test_a_scan_pages_through_everything(select):
    assert " ".join(pages(select, "", Limit=4)).split() == keys(select("")).split()


@pytest.mark.measured
def test_a_page_of_whole_keys_stops_short_of_a_megabyte(client, table):
    for sk in "1234":
        client.put_item(TableName=table, Item={"pk": S("a"), "sk": S(sk), "p": S("x" * 390_000)})
    where = f"WHERE pk = 'a' AND sk IN {list('1234')}"
    assert list(pages(selector(client, table), where, columns="pk, sk")) == ["a1 a2", "a3 a4"]


@pytest.mark.measured
def test_a_page_that_passes_a_megabyte_inside_a_partition_has_a_last_key(client, table):
    for pk, sk in "a1", "a2", "b1", "b2":
        client.put_item(TableName=table, Item={"pk": S(pk), "sk": S(sk), "p": S("x" * 390_000)})
    reply = selector(client, table)("WHERE pk IN ['a', 'b']", columns="pk, sk")
    assert keys(reply) == "a1 a2 b1"
    assert reply["LastEvaluatedKey"] == {"pk": S("b"), "sk": S("1")}


@pytest.mark.measured
def test_an_oversized_key_is_refused_only_when_it_is_reached(select):
    walk = pages(select, "WHERE pk IN ['a', ?]", Parameters=[S("x" * 2049)])
    assert next(walk) == "a1 a2 a3"
    with refused(f"{INVALID}Size of hashkey has exceeded the maximum size limit of2048 bytes"):
        next(walk)


@pytest.mark.measured
def test_a_token_is_bound_to_its_request(select):
    where = "WHERE pk = 'a' AND n <> ?"
    token = select(where, Parameters=[N(100)], Limit=1)["NextToken"]
    assert keys(select(where, Parameters=[N(100)], NextToken=token)) == "a2 a3"
    for text, number in [(where + " ", "100"), (where, "1E2")]:
        with refused("NextToken does not match request"):
            select(text, Parameters=[N(number)], NextToken=token)
    for garbage in ("garbage!", "é", "AAAA"):
        with refused("Invalid NextToken"):
            select(where, Parameters=[N(100)], NextToken=garbage)


@pytest.fixture
def indexed(client, make_table):
    table = make_table(
        GlobalSecondaryIndexes=[
            index("global1", "g", projection="KEYS_ONLY"),
            index("global2", ["g", "l"]),
        ],
        LocalSecondaryIndexes=[index("local1", "pk", "l", "KEYS_ONLY")],
    )
    for sk, local in zip("123", "xyy", strict=True):
        item = {"pk": S("a"), "sk": S(sk), "g": S(sk), "l": S(local), "n": N(sk)}
        client.put_item(TableName=table, Item=item)
    client.put_item(TableName=table, Item={"pk": S("a"), "sk": S("in no index")})
    return selector(client, table)


@pytest.mark.measured
def test_an_index_shows_only_what_it_holds(indexed):
    row = {"pk": S("a"), "sk": S("1"), "g": S("1")}
    eventually(lambda: indexed("WHERE g = '1'", on=".global1")["Items"], [row])
    eventually(lambda: len(indexed("WHERE n IS MISSING", on=".global1")["Items"]), 3)


@pytest.mark.measured
def test_a_local_index_fetches_what_it_lacks(indexed):
    reply = indexed("WHERE pk = 'a'", "n", ".local1")
    assert sorted(item["n"]["N"] for item in reply["Items"]) == ["1", "2", "3"]
    assert reply["ConsumedCapacity"]["Table"] == {"CapacityUnits": 3}
    assert reply["ConsumedCapacity"]["LocalSecondaryIndexes"] == {"local1": {"CapacityUnits": 1}}


@pytest.mark.measured
def test_pages_keep_rows_that_share_an_index_key(indexed):
    walk = pages(indexed, "WHERE pk = 'a' AND l IN ['x', 'y']", on=".local1", Limit=1)
    assert sorted(filter(None, walk)) == ["a1", "a2", "a3"]


INDEX_REFUSALS = {
    "The table does not have the specified index": {"on": ".absent"},
    "Strongly consistent read is not supported on Global Secondary Indexes": {
        "ConsistentRead": True
    },
    f"{INVALID}Global secondary index global1 does not project [n, b]": {"columns": "n, pk, b"},
    f"{INVALID}Secondary index global1 does not project one or more filter attributes: [n]": {
        "where": "WHERE g IN ['1', '2'] AND n = 1",
        "columns": "b",
    },
    "PartiQL statements cannot be executed on tables with multi-attribute HASH keys "
    "or multi-attribute RANGE keys.": {"on": ".global2", "columns": "COUNT(*)"},
}


@pytest.mark.measured
def test_index_refusals(indexed):
    for text, arguments in INDEX_REFUSALS.items():
        with refused(text):
            indexed(**{"where": "", "on": ".global1"} | arguments)
