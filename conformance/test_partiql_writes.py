"""INSERT, UPDATE and DELETE, alone, in a batch and in a transaction."""

from uuid import uuid4

import pytest

from conformance.support import (
    INVALID,
    KEY_MISMATCH,
    N,
    S,
    eventually,
    index,
    raises_aws,
    refused,
)

KEY = {"pk": S("a"), "sk": S("1")}
STORED = KEY | {"n": N(1), "l": {"L": [S("x"), S("y"), S("z")]}, "s": {"SS": ["x"]}}
AT_KEY = "WHERE pk = 'a' AND sk = '1'"
ELSEWHERE = "WHERE pk = 'b' AND sk = '1'"
FAILED = "The conditional request failed"
DUPLICATE = "Duplicate primary key exists in table"
NO_KEY = "Where clause does not contain a mandatory equality on all key attributes"
KEY_UPDATE = f"{INVALID}Cannot update attribute sk. This attribute is part of the key"
KEY_TYPE = "Key attribute's data type should match its data type in table's schema: Key pk"
WHOLE_KEY = "Select statements within {} must specify the primary key in the where clause."
ALL_OLD = {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}


class Session:
    """Runs statements in which `$t` stands for a table that starts with one item."""

    def __init__(self, client, table):
        self.client, self.table = client, table
        client.put_item(TableName=table, Item=STORED)

    def member(self, text, *parameters, **members):
        members["Statement"] = text.replace("$t", f'"{self.table}"')
        return members | ({"Parameters": list(parameters)} if parameters else {})

    def run(self, text, *parameters, **members):
        return self.client.execute_statement(**self.member(text, *parameters, **members))

    def batch(self, *texts, **members):
        listed = [self.member(text, **ALL_OLD, ConsistentRead=True) for text in texts]
        return self.client.batch_execute_statement(Statements=listed, **members)

    def transact(self, *texts, **members):
        listed = [self.member(text, **ALL_OLD) for text in texts]
        return self.client.execute_transaction(TransactStatements=listed, **members)

    def reasons(self, *texts):
        with raises_aws("TransactionCanceledException") as caught:
            self.transact(*texts)
        assert self.items() == [STORED]
        return caught.value.response["CancellationReasons"]

    def items(self):
        return self.client.scan(TableName=self.table, ConsistentRead=True)["Items"]


@pytest.fixture
def sql(client, make_table):
    return Session(client, make_table(GlobalSecondaryIndexes=[index("by-g", "g")]))


def failure(code, message, **members):
    return {"Code": code, "Message": message, **members}


@pytest.mark.measured
def test_insert_stores_every_kind_of_value(sql):
    values = "'n': -1.50e1, 'm': {'l': [null, true]}, 'ns': <<2>>, 'b': ?"
    assert sql.run(f"INSERT INTO $t VALUE {{'pk': 'b', 'sk': '1', {values}}}", {"B": b"\0"})
    assert sql.run(f"DELETE FROM $t {ELSEWHERE} RETURNING ALL OLD *")["Items"] == [
        {
            "pk": S("b"),
            "sk": S("1"),
            "n": N(-15),
            "m": {"M": {"l": {"L": [{"NULL": True}, {"BOOL": True}]}}},
            "ns": {"NS": ["2"]},
            "b": {"B": b"\0"},
        }
    ]
    assert sql.items() == [STORED]


UPDATES = {
    "SET n = n + 2 - 0.5, m = n": {"n": N("2.5"), "m": N(1)},
    "SET m = if_not_exists(m, 1) + 1 REMOVE n": {"m": N(2)},
    "SET l = list_append(['w'], l)": {"l": {"L": [S("w"), S("x"), S("y"), S("z")]}},
    "REMOVE l[1]": {"l": {"L": [S("z")]}},
    "SET l[9] = 'w'": None,
    "SET z = set_add(z, <<1>>) SET s = SET_DELETE(s, <<'x'>>)": {"z": {"NS": ["1"]}},
}


@pytest.mark.measured
@pytest.mark.parametrize("form", ["UPDATE $t {actions} {key}", "FROM $t {key} {actions}"])
@pytest.mark.parametrize(("actions", "modified"), UPDATES.items(), ids=list(UPDATES))
def test_updates(sql, form, actions, modified):
    reply = sql.run(form.format(actions=actions, key=AT_KEY) + " RETURNING MODIFIED NEW *")
    assert reply["Items"] == ([modified] if modified else [])
    assert sql.items() != [STORED]


@pytest.mark.measured
@pytest.mark.parametrize(
    ("returning", "items"),
    [
        ("", []),
        ("RETURNING ALL OLD *", [STORED]),
        ("RETURNING ALL NEW *", [STORED | {"n": N(2)}]),
        ("RETURNING MODIFIED OLD *", [{"n": N(1)}]),
    ],
)
def test_returning(sql, returning, items):
    assert sql.run(f"UPDATE $t SET n = ? {AT_KEY} {returning}", N(2))["Items"] == items


CONFLICTS = {
    "INSERT INTO $t VALUE {'pk': 'a', 'sk': '1'}": ("DuplicateItemException", DUPLICATE, None),
    f"UPDATE $t SET n = 2 {ELSEWHERE}": ("ConditionalCheckFailedException", FAILED, None),
    f"UPDATE $t SET n = 2 {AT_KEY} AND n = 2": ("ConditionalCheckFailedException", FAILED, STORED),
    f"DELETE FROM $t {AT_KEY} AND n = 2": ("ConditionalCheckFailedException", FAILED, STORED),
}


@pytest.mark.measured
@pytest.mark.parametrize(("statement", "outcome"), CONFLICTS.items(), ids=list(CONFLICTS))
def test_conflicts(sql, statement, outcome):
    code, text, shown = outcome
    with raises_aws(code, text) as caught:
        sql.run(statement, **ALL_OLD)
    assert caught.value.response.get("Item") == shown
    assert sql.items() == [STORED]


@pytest.mark.measured
def test_deleting_an_absent_item_succeeds_whatever_the_condition(sql):
    assert sql.run(f"DELETE FROM $t {ELSEWHERE} AND n = 2 RETURNING ALL OLD *")["Items"] == []


REFUSALS = {
    "DELETE FROM $t": NO_KEY,
    "DELETE FROM $t WHERE pk = 'a' AND (sk = '1' OR sk = '2')": NO_KEY,
    f"DELETE FROM $t {AT_KEY} AND pk = 'b'": (
        "Multiple conditions on same key pk. Only single item Update/Insert/Delete are supported"
    ),
    "DELETE FROM $t WHERE pk = 1 AND sk = '1'": KEY_TYPE,
    "INSERT INTO $t VALUE {'pk': 'b'}": "Key attribute should be present in the item: Key sk",
    "INSERT INTO $t VALUE {'pk': 1, 'sk': '1'}": KEY_TYPE,
    f"UPDATE $t REMOVE sk {AT_KEY}": KEY_UPDATE,
    f"UPDATE $t SET s = set_add(s, <<1>>) {AT_KEY}": (
        "An operand in the update expression has an incorrect data type"
    ),
    f"UPDATE $t SET m.k = 1 {AT_KEY}": (
        "The document path provided in the update expression is invalid for update"
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("statement", "text"), REFUSALS.items(), ids=list(REFUSALS))
def test_refusals(sql, statement, text):
    with refused(text):
        sql.run(statement)
    assert sql.items() == [STORED]


UNFIT = {
    "empty key": {"sk": S("")},
    "long key": {"sk": S("x" * 1025)},
    "index key of another type": {"g": N(1)},
    "empty index key": {"g": S("")},
    "long index key": {"g": S("x" * 2049)},
}


@pytest.mark.inferred
@pytest.mark.parametrize("unfit", UNFIT.values(), ids=UNFIT)
def test_insert_refuses_in_the_words_of_put_item(sql, unfit):
    item = {"pk": S("b"), "sk": S("1")} | unfit
    with raises_aws("ValidationException") as put:
        sql.client.put_item(TableName=sql.table, Item=item)
    members = ", ".join(f"'{name}': ?" for name in item)
    with refused(put.value.response["Error"]["Message"]):
        sql.run(f"INSERT INTO $t VALUE {{{members}}}", *item.values())
    assert sql.items() == [STORED]


@pytest.mark.measured
def test_an_item_holds_400_kb_to_the_byte(sql):
    fits = "x" * (409_600 - len("pk" + "b" + "sk" + "1" + "p"))
    insert = "INSERT INTO $t VALUE {'pk': 'b', 'sk': '1', 'p': ?}"
    with refused("Item size has exceeded the maximum allowed size"):
        sql.run(insert, S(fits + "x"))
    sql.run(insert, S(fits))
    with refused("Item size to update has exceeded the maximum allowed size"):
        sql.run(f"UPDATE $t SET p = ? {ELSEWHERE}", S(fits + "y"))
    sql.run(f"UPDATE $t SET p = ? {ELSEWHERE}", S(fits.upper()))


@pytest.mark.measured
def test_writes_keep_indexes_and_pay_for_them(sql):
    def indexed():
        return sql.client.scan(TableName=sql.table, IndexName="by-g")["Count"]

    text = f"UPDATE $t SET g = 'x', p = ? {AT_KEY}"
    assert sql.run(text, S("x" * 1024), ReturnConsumedCapacity="INDEXES")["ConsumedCapacity"] == {
        "TableName": sql.table,
        "CapacityUnits": 4,
        "Table": {"CapacityUnits": 2},
        "GlobalSecondaryIndexes": {"by-g": {"CapacityUnits": 2}},
    }
    eventually(indexed, 1)
    sql.run(f"DELETE FROM $t {AT_KEY}")
    eventually(indexed, 0)


@pytest.mark.documented
def test_writes_reach_the_stream(client, streams, make_table):
    stream = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
    sql = Session(client, make_table(StreamSpecification=stream))
    sql.run(f"UPDATE $t SET n = 2 {AT_KEY}")
    sql.batch(f"DELETE FROM $t {AT_KEY}")
    sql.transact("INSERT INTO $t VALUE {'pk': 'a', 'sk': '1'}")
    arn = client.describe_table(TableName=sql.table)["Table"]["LatestStreamArn"]

    def events():
        for shard in streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]:
            start = streams.get_shard_iterator(
                StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
            )
            for record in streams.get_records(ShardIterator=start["ShardIterator"])["Records"]:
                yield record["eventName"]

    eventually(lambda: list(events()), ["INSERT", "MODIFY", "REMOVE", "INSERT"])


@pytest.mark.measured
def test_a_batch_of_reads(sql):
    assert sql.batch(
        "SELECT l[0] FROM $t WHERE pk IN ['a'] AND sk = '1'",
        f"SELECT * FROM $t {ELSEWHERE}",
        f"SELECT * FROM $t {AT_KEY} AND n = 1",
        "DELETE FROM $t",
    )["Responses"] == [
        {"TableName": sql.table, "Item": {"l[0]": S("x")}},
        {"TableName": sql.table},
        {"Error": failure("ValidationError", WHOLE_KEY.format("BatchExecuteStatement"))},
        {"Error": failure("ValidationError", NO_KEY)},
    ]


@pytest.mark.measured
def test_a_batch_of_writes(sql):
    reply = sql.batch(
        "INSERT INTO $t VALUE {'pk': 'b', 'sk': '1'}",
        f"DELETE FROM $t {AT_KEY} AND n = 2",
        f"UPDATE $t SET sk = '2' {AT_KEY}",
        f'DELETE FROM "minidyn-conformance-absent" {AT_KEY}',
        ReturnConsumedCapacity="INDEXES",
    )
    named = {"TableName": sql.table}
    assert reply["Responses"] == [
        named,
        named | {"Error": failure("ConditionalCheckFailed", FAILED, Item=STORED)},
        named | {"Error": failure("ValidationError", KEY_UPDATE)},
        {"Error": failure("ResourceNotFound", "Requested resource not found")},
    ]
    assert reply["ConsumedCapacity"] == [
        named | {"CapacityUnits": 2, "Table": {"CapacityUnits": 1}}
    ]
    assert len(sql.items()) == 2


@pytest.mark.measured
def test_what_spoils_a_whole_batch(sql):
    with refused("Read and write requests together in the same batch is not supported."):
        sql.batch(f"DELETE FROM $t {AT_KEY}", "SELECT * FROM $t")
    with refused("Provided list of item keys contains duplicates"):
        sql.batch(f"DELETE FROM $t {AT_KEY}", f"UPDATE $t SET n = 2 {AT_KEY}")
    assert sql.items() == [STORED]


@pytest.mark.measured
def test_a_transaction_of_reads_keeps_paths_nested(sql):
    reply = sql.transact(f"SELECT l[1] FROM $t {AT_KEY}", f"SELECT * FROM $t {ELSEWHERE}")
    assert reply["Responses"] == [{"Item": {"l": {"L": [S("y")]}}}, {}]
    assert sql.transact(f"SELECT absent FROM $t {AT_KEY}")["Responses"] == [{"Item": {}}]


@pytest.mark.measured
def test_exists_fails_on_a_second_value_for_a_key(sql):
    check = f"EXISTS(SELECT * FROM $t {AT_KEY} AND pk = 'b')"
    assert sql.reasons(check) == [failure("ConditionalCheckFailed", FAILED)]


@pytest.mark.measured
def test_exists_does_not_need_its_item(sql):
    check = f"EXISTS(SELECT * FROM $t {ELSEWHERE} AND n IS %s)"
    assert sql.reasons(check % "NOT MISSING") == [failure("ConditionalCheckFailed", FAILED)]
    sql.transact(check % "MISSING", f"DELETE FROM $t {AT_KEY}")
    assert sql.items() == []


@pytest.mark.measured
def test_a_missing_table_outranks_its_index_and_returning_in_a_transaction(sql):
    for statement in (
        f'SELECT * FROM "minidyn-conformance-absent"."by-g" {AT_KEY}',
        f'DELETE FROM "minidyn-conformance-absent" {AT_KEY} RETURNING MODIFIED OLD *',
    ):
        reasons = sql.reasons(statement)
        assert reasons == [failure("ResourceNotFound", "Requested resource not found")]


@pytest.mark.measured
def test_exists_ignores_what_it_selects(sql):
    check = f"EXISTS(SELECT COUNT(*) FROM $t {AT_KEY} AND n = 1 ORDER BY pk)"
    sql.transact(check, "INSERT INTO $t VALUE {'pk': 'b', 'sk': '1'}")
    assert len(sql.items()) == 2


@pytest.mark.measured
def test_a_path_into_a_key_is_refused_early_only_beside_values(sql):
    early, late = (f"DELETE FROM $t {AT_KEY} AND {test}" for test in ("pk.a = 1", "NOT pk.a = 1"))
    text = (
        "Key attributes must be scalars; list random access '[]' and map lookup '.' "
        "are not allowed: Key"
    )
    assert sql.batch(early, late)["Responses"] == [
        {"Error": failure("ValidationError", f"{text} pk")},
        {"Error": failure("ValidationError", f"{text}: pk"), "TableName": sql.table},
    ]
    assert [reason["Code"] for reason in sql.reasons(early)] == ["ValidationError"]
    for statement in late, f"EXISTS({late.replace('DELETE', 'SELECT *')})":
        assert sql.reasons(statement) == [failure("ValidationError", f"{text}: pk")]
    with refused(f"Validation failed in TransactStatements[0]: {text} pk"):
        sql.transact(f"EXISTS({early.replace('DELETE', 'SELECT *')})")


def too_deep():
    value = S("leaf")
    for _ in range(32):
        value = {"L": [value]}
    return value


@pytest.mark.measured
def test_a_parameter_may_be_one_level_too_deep_to_store(sql):
    deep = too_deep()
    sql.run(f"UPDATE $t SET n = 1 {AT_KEY} AND n <> ?", deep)
    for text in (
        "INSERT INTO $t VALUE {'pk': 'b', 'sk': '1', 'n': ?}",
        f"UPDATE $t SET n = ? {AT_KEY}",
    ):
        with refused("Nesting Levels have exceeded supported limits"):
            sql.run(text, deep)
    with refused("The document path provided in the update expression is invalid for update"):
        sql.run(f"UPDATE $t SET absent.n = ? {AT_KEY}", deep)
    assert sql.items() == [STORED]


@pytest.mark.measured
def test_a_transaction_finds_an_insert_too_deep_with_its_conditions(sql):
    insert = sql.member("INSERT INTO $t VALUE {'pk': 'b', 'sk': '1', 'n': ?}", too_deep())

    def codes(other):
        with raises_aws("TransactionCanceledException") as caught:
            sql.client.execute_transaction(TransactStatements=[sql.member(other), insert])
        return [reason["Code"] for reason in caught.value.response["CancellationReasons"]]

    false = f"UPDATE $t SET n = 2 {AT_KEY} AND n = 2"
    assert codes(false) == ["ConditionalCheckFailed", "ValidationError"]
    assert codes(f"UPDATE absent SET n = 2 {AT_KEY}") == ["ResourceNotFound", "None"]


@pytest.mark.measured
def test_a_transaction_writes_once_for_its_token(sql):
    members = {"ClientRequestToken": uuid4().hex, "ReturnConsumedCapacity": "TOTAL"}
    for units in ("WriteCapacityUnits", "ReadCapacityUnits"):
        reply = sql.transact(f"UPDATE $t SET n = n + 1 {AT_KEY}", **members)
        assert (reply["Responses"], reply["ConsumedCapacity"][0][units]) == ([], 2)
    with raises_aws("IdempotentParameterMismatchException"):
        sql.transact(f"DELETE FROM $t {AT_KEY}", **members)
    assert sql.items() == [STORED | {"n": N(2)}]


@pytest.mark.measured
def test_a_transaction_is_all_or_nothing(sql):
    insert = "INSERT INTO $t VALUE {'pk': 'c', 'sk': '1'}"
    delete_absent = f"DELETE FROM $t {ELSEWHERE} AND n = 1"
    failed = failure("ConditionalCheckFailed", FAILED)
    check = f"EXISTS(SELECT * FROM $t {AT_KEY} AND n = %d)"
    assert sql.reasons(insert, check % 2, delete_absent) == [{"Code": "None"}, failed, failed]
    assert sql.reasons(f"DELETE FROM $t {AT_KEY} AND n = 2") == [failed | {"Item": STORED}]
    assert sql.reasons(insert.replace("'c'", "'a'")) == [failure("DuplicateItem", DUPLICATE)]
    sql.transact(insert, check % 1, delete_absent)
    assert len(sql.items()) == 2


@pytest.mark.measured
def test_a_bad_table_or_key_cancels_before_any_condition(sql):
    false = f"DELETE FROM $t {AT_KEY} AND n = 2"
    for statement, reason in {
        'DELETE FROM "minidyn-conformance-absent"': failure(
            "ResourceNotFound", "Requested resource not found"
        ),
        "DELETE FROM $t WHERE pk = 'a'": failure("ValidationError", KEY_MISMATCH),
        f"UPDATE $t SET sk = '2' {AT_KEY}": failure("ValidationError", KEY_UPDATE),
    }.items():
        assert sql.reasons(false, statement) == [{"Code": "None"}, reason]


SECOND = "Validation failed in TransactStatements[1]: "
TRANSACTION_REFUSALS = {
    "x": f"{SECOND}Unsupported operation: Id",
    "size(1)": f"{SECOND}Unsupported operation in transaction.",
    "EXISTS(SELECT * FROM $t.\"by-g\" WHERE g = 'x' AND n = 1)": (
        f"{SECOND}Operations on indices are not supported in transactions"
    ),
    'EXISTS(SELECT * FROM "minidyn-conformance-absent"."by-g" WHERE n = 1)': (
        f"{SECOND}Operations on indices are not supported in transactions"
    ),
    "SELECT * FROM $t WHERE pk = 'a'": SECOND + WHOLE_KEY.format("ExecuteTransaction"),
    'SELECT * FROM $t."by-g"': f"{SECOND}Reads on indices are not supported within transactions.",
    f"DELETE FROM $t {ELSEWHERE} RETURNING ALL OLD *": (
        f"{SECOND}RETURNING clause is not supported in ExecuteTransaction."
    ),
    f"DELETE FROM $t {ELSEWHERE} RETURNING ALL NEW *": (
        f"{SECOND}Invalid returning clause: RETURNING ALL NEW *. "
        "Only RETURNING ALL OLD * is allowed in DELETE statements."
    ),
    f"EXISTS(SELECT * FROM $t {ELSEWHERE})": (
        f"{SECOND}EXISTS() must contain a single item read with additional condition"
    ),
    f"SELECT * FROM $t {ELSEWHERE}": (
        "ExecuteTransaction API does not support both read and write operations "
        "in the same request."
    ),
    f"DELETE FROM $t {AT_KEY}": (
        "Transaction request cannot include multiple operations on one item"
    ),
}


@pytest.mark.measured
def test_transaction_refusals(sql):
    for statement, text in TRANSACTION_REFUSALS.items():
        with refused(text):
            sql.transact(f"DELETE FROM $t {AT_KEY}", statement)
    assert sql.items() == [STORED]
