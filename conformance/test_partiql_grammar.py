"""What PartiQL refuses before it looks for a table. The table here never exists."""

import re

import pytest

from conformance.support import ENVELOPE, INVALID, N, S, raises_aws, refused

pytestmark = pytest.mark.measured

T = '"minidyn-conformance-absent"'
WHERE = f"SELECT * FROM {T} WHERE "
ILL_FORMED = "Statement wasn't well formed, can't be processed: "
LEFTOVER = "Unexpected token after expression"
NO_RIGHT_SIDE = "Missing right-hand side expression of infix operator"
OPERAND_TYPE = "Incorrect operand type for operator or function; operator or function: "
OPERAND_COUNT = "Incorrect number of operands for operator or function; operator or function: "
OVERFLOW = (
    "Number overflow. Attempting to store a number with magnitude larger than supported range"
)
UNDERFLOW = (
    "Number underflow. Attempting to store a number with magnitude smaller than supported range"
)
NOT_A_NUMBER = "The parameter cannot be converted to a numeric value"
TOO_DEEP = "Nesting Levels have exceeded supported limits"
MISPLACED_EXISTS = "EXISTS can only be used in ExecuteTransaction write requests."
BAD_NAME = (
    "Table name should be within the length [3, 255] and only contain "
    "'a-z', 'A-Z', '0-9', '-', '_', '.'."
)


def update(action):
    return f"UPDATE {T} {action} WHERE pk = 'a'"


def insert(value):
    return f"INSERT INTO {T} VALUE {{'a': {value}}}"


def nested(depth):
    return {"M": {"n": nested(depth - 1)}} if depth else S("leaf")


def rows(table):
    """Each text with each statement that earns it."""
    return [
        pytest.param(statement, text, id=statement.replace(T, "t")[:70])
        for text, statements in table.items()
        for statement in statements
    ]


SYNTAX_ERRORS = {
    "": [
        WHERE + f"a = {bad}"
        for bad in ("#b", "é", "'b", "1 /* b", "1e+", "1..2", "1e2147483648", "1.5e-2147483647")
    ],
    LEFTOVER: [
        WHERE + "a = 1 b",
        WHERE + "a = 1.2.3",
        WHERE + "a = 1)",
        f"SELECT * FROM {T} AS x WHERE a = 1 b",
        f"SELECT * FROM {T} ORDER BY pk WHERE a = 1",
        f"DELETE FROM {T} WHERE pk = 1 ORDER BY pk",
        f"INSERT INTO {T} x VALUE {{'pk': 1}}",
        f"FROM {T} SET a = 1 WHERE pk = 1",
        f"INSRT INTO {T}",
        update("REMOVE a, b"),
    ],
    "Unexpected term": [
        *(WHERE + tail for tail in ("", ";", "NOT", "(", "a = asc", "a IN [1,,2]", "a IN ()")),
        *(f"SELECT {word} FROM {T}" for word in ("as", "first", "nulls")),
        "SELECT * FROM",
        f"INSERT INTO {T}",
    ],
    "Unexpected keyword": [WHERE + "ORDER BY a", WHERE + "value = 1", "SELECT * FROM WHERE"],
    "Unexpected operator": [WHERE + "IS NULL", WHERE + "= 1", WHERE + "a = LIKE"],
    NO_RIGHT_SIDE: [WHERE + f"a {op}" for op in ("AND", "OR", "=", "+", "IN", "BETWEEN", "LIKE")],
    "Expected AND keyword": [WHERE + "a BETWEEN 1"],
    "Expected expression after AND": [WHERE + "a BETWEEN 1 AND"],
    "Expected expression after ESCAPE": [WHERE + "a LIKE 'b' ESCAPE"],
    "Expected FROM after DELETE": [WHERE + "delete = 1"],
    "Expected identifier for simple path": ["DELETE FROM;", update("SET value = 1")],
    "Invalid path dot component": [WHERE + "m.inner = 1", update("REMOVE m.inner")],
    "Expected data manipulation": [f"SLECT * FROM {T} WHERE a = 1", f"SELECT value FROM {T}"],
    "Expected type name": [WHERE + "a IS FOO"],
    "Expected identifier for AS-alias": [f"SELECT * FROM {T} AS"],
    "Expected RIGHT_BRACKET": [WHERE + "a IN [1"],
    "Expected RIGHT_DOUBLE_ANGLE_BRACKET": [WHERE + "a = <<1"],
    "Expected ( MODIFIED | ALL ) ( NEW | OLD ) in each returning element.": [
        update("SET a = 1") + " RETURNING ALL"
    ],
}


@pytest.mark.parametrize(("statement", "detail"), rows(SYNTAX_ERRORS))
def test_syntax_errors(client, statement, detail):
    with refused(ILL_FORMED + detail):
        client.execute_statement(Statement=statement)


# `^` marks the token that the error points at, and `@n` stands for its place and length.
REFUSALS = {
    "Aliasing is not supported": [
        f"SELECT * FROM {T} x",
        f"SELECT a AS b FROM {T}",
        f"DELETE FROM {T} x WHERE pk = 1",
        'SELECT * FROM "x" AS y',
    ],
    "Unsupported clause: LIMIT at @2": [f"SELECT count(*) FROM {T} LIMIT ^20"],
    "Unexpected path component at @5": [f"SELECT ^COUNT(*) FROM {T}"],
    "Unexpected path component at @1": [f"SELECT a,\n  ^1 FROM {T}", WHERE + "m[^?] = 1"],
    "List index is not within the allowable range; index: [-1] at @1": [WHERE + "l[-^1] = 1"],
    "Path component cannot be an empty string": [
        'SELECT * FROM ""',
        f'SELECT * FROM {T}.idx.""',
        WHERE + "m[''] = 1",
    ],
    "A path may contain at most 2 components in the FROM clause": [f"SELECT * FROM {T}.idx.x"],
    BAD_NAME: ["SELECT a b FROM t", f'SELECT * FROM {T}."a b"', 'INSERT INTO "" VALUE {}'],
    "This operation is not supported on an index": [f"DELETE FROM {T}.idx WHERE pk = 1"],
    "Unsupported operation: Inserting multiple items in a single statement is not supported, "
    'use "INSERT INTO tableName VALUE item" instead': [f"INSERT INTO {T} {{'pk': 1}}"],
    "Unsupported operation: Id": ["x"],
    "Unsupported operation: Struct": ["{'a': 1}"],
    "Unsupported operation: IsType": ["x IS DOUBLE PRECISION"],
    MISPLACED_EXISTS: ["1 + 1", f"EXISTS({WHERE}pk = 1 AND a = 1)"],
    "Number of parameters in request and statement don't match.": [WHERE + "a = ? AND b LIKE 1"],
    f"{OVERFLOW} under root.x[1]": [insert("{'x': [1, 1e126]}")],
    f"{OVERFLOW} under root": [WHERE + "1e126 IS INT4"],
    f"{UNDERFLOW} under root": [update("SET a = 1e-131")],
    f"{TOO_DEEP} under root{'[0]' * 32}": [insert("[" * 32 + "1" + "]" * 32)],
    "Unsupported data type: Parameter under key root[0] at @1": [insert("[^?]")],
    "Unsupported data type: set_add under key root at @7": [insert("^set_add(a, b)")],
    "Empty bags are not supported": [insert("<<>>")],
    "Unsupported data type in Bag. DynamoDB only supports either numbers or strings in bags "
    "at @1": [insert("<<^?>>")],
    f"{INVALID}Input collection [x, x] contains duplicates.": [insert("<<'x', 'x'>>")],
    "Ion Literals are not supported: INT under key root at @3": [insert("^`1`")],
    f"{OPERAND_TYPE}<, operand type: BOOL": [
        WHERE + "a < true",
        update("SET a = 1e126") + " AND a < true",
    ],
    f"{OPERAND_TYPE}begins_with, operand type: N": [WHERE + "BEGINS_WITH(a, 1)"],
    f"{OPERAND_COUNT}attribute_exists, number of operands: 0": [WHERE + "attribute_exists()"],
    f"{OPERAND_COUNT}-, number of operands: 1": [update("SET a = -b")],
    "Unrecognized function: exists at @6": [WHERE + "^EXISTS(a)"],
    "Unsupported operator in Condition Expression. Operator: like": [WHERE + "a LIKE 1e126"],
    "Unsupported operator in Condition Expression. Operator: +": [WHERE + "unheard_of(a + 1)"],
    "Unsupported token in expression: SELECT at @6": [WHERE + f"a IN (^SELECT a FROM {T})"],
    "Unsupported data type: b under key root at @1": [insert("^b")],
    "Unsupported data type: Id under key root[0] at @1": [WHERE + "a IN ((^b, 1))"],
    "Duplicate keys in tuple. Key: a under root at @3": [insert("1, ^'a': 2")],
    "Duplicate keys in tuple. Key: x under root[0] at @1": [insert("[^{'x': 1, 'x': 2}]")],
    "WHERE clause must contain an expression that resolves to a boolean": [WHERE + "a"],
    "The arguments to AND/OR must be Expressions": [WHERE + "a AND b = 1"],
    "The argument to NOT must be a Type or Expression": [WHERE + "NOT a"],
    "Negative zero decimal is not supported under key root at @3": [
        WHERE + "a = -^0.0",
        WHERE + "a = - -^0.0",
        insert("-^0e0"),
        update("SET a = -(^0.0)"),
    ],
    "Negative zero decimal is not supported under key root[1] at @2": [insert("[-0, -^.0]")],
    "Unsupported data type for IS operator: CharacterVaryingType. Supported data types are "
    "[MISSING, NULL, BOOLEAN, BLOB, STRING, NUMERIC, STRUCT, TUPLE, LIST] at @1": [
        WHERE + "^a IS VARCHAR(10)"
    ],
    "FROM clause may only contain a single table name in data manipulation statements at @3": [
        "INSERT INTO ^abc.def VALUE {'pk': 'a'}"
    ],
    "MISSING must be compared using IS operator": [WHERE + "a = MISSING"],
    "Unsupported data type for IS operator: IntegerType. Supported data types are [MISSING, NULL, "
    "BOOLEAN, BLOB, STRING, NUMERIC, STRUCT, TUPLE, LIST] at @1": [WHERE + "^a IS INT"],
    "The left hand side argument to IS must be a Variable Reference, Literal, or Path": [
        WHERE + "? IS NULL"
    ],
    "IN operator must have a left hand argument of type Variable Reference and right hand "
    "argument of type Seq with at least one member": [WHERE + "a IN []"],
    "The IN operator is provided with too many operands; number of operands: 101": [
        WHERE + f"a IN {list(range(101))}"
    ],
    "The expression contains too many operators; operator count: 301": [
        WHERE + " OR ".join(["a = 1"] * 151)
    ],
    "Duplicate identifiers in select clause: b": [f"SELECT m.b, b FROM {T}"],
    "Two document paths overlap with each other; must remove or rewrite one of these paths; "
    "path one: [m], path two: [m, k]": [f"SELECT m.k, m FROM {T}", update("SET m.k = 1, m = 2")],
    "Argument to ORDER BY must be of type VariableReference. Type: PATH at @1": [
        WHERE + "pk = 1 ORDER BY ^m.k"
    ],
    "The function is not allowed in an update expression; function: size": [
        update(f"SET a = {value}") for value in ("size(b)", "upper(size(b))", "size(b), c = 1e126")
    ],
    "IS operator is not supported in update expressions": [update("SET a = b IS NULL")],
    "SET_ADD must have exactly two arguments at @7": [update("SET s = ^set_add(s)")],
    "The first argument to SET_DELETE must equal the assignment value at @10": [
        update("SET s = ^set_delete(z, <<1>>)")
    ],
    "The second argument to SET_ADD must be a value with type SET at @1": [
        update("SET s = set_add(^s, [1])")
    ],
    "Invalid returning clause: RETURNING ALL NEW *. "
    "Only RETURNING ALL OLD * is allowed in DELETE statements.": [
        f"DELETE FROM {T} WHERE pk = 1 RETURNING all new *"
    ],
}


@pytest.mark.parametrize(("statement", "text"), rows(REFUSALS))
def test_parsed_and_then_refused(client, statement, text):
    lines = statement.partition("^")[0].split("\n")
    with refused(text.replace("@", f"{len(lines)}:{len(lines[-1]) + 1}:")):
        client.execute_statement(Statement=statement.replace("^", ""))


BAD_PARAMETERS = {
    "no number": ([N("abc")], f"{NOT_A_NUMBER}: abc"),
    "empty number": ([N("")], NOT_A_NUMBER),
    "wide exponent": ([{"NS": ["1", "1e2147483648"]}], f"{NOT_A_NUMBER}: 1e2147483648"),
    "wide scale": ([{"L": [N("1e-2147483648")]}], f"{NOT_A_NUMBER}: 1e-2147483648"),
    "exponent that wraps round": ([N("1e2147483647")], UNDERFLOW),
    "first of two faults": ([{"L": [N("1e126"), N("1e99999999999")]}], OVERFLOW),
    "deep before unreadable": (
        [{"M": {"deep": nested(40), "bad": N("1e99999999999")}}],
        f"{TOO_DEEP}: Attributes in the item have nested levels beyond supported limit",
    ),
}


@pytest.mark.parametrize(("parameters", "text"), BAD_PARAMETERS.values(), ids=BAD_PARAMETERS)
def test_parameters_are_checked_before_the_text(client, parameters, text):
    member = {"Statement": "SELECT", "Parameters": parameters}
    with refused(text):
        client.execute_statement(**member)
    with refused(text):
        client.execute_transaction(TransactStatements=[{"Statement": f"DELETE FROM {T}"}, member])
    with refused("Validation failed in TransactStatements[0]: Unsupported operation: Id"):
        client.execute_transaction(TransactStatements=[{"Statement": "x"}, member])
    responses = client.batch_execute_statement(Statements=[member])["Responses"]
    assert responses == [{"Error": {"Code": "ValidationError", "Message": text}}]


def test_members_are_checked_first(client):
    rule = "failed to satisfy constraint: Member must have {} greater than or equal to 1"
    with refused(f"{ENVELOPE}Value '0' at 'limit' {rule.format('value')}"):
        client.execute_statement(Statement="x", Limit=0)
    with refused(f"{ENVELOPE}Value '[]' at 'statements' {rule.format('length')}"):
        client.batch_execute_statement(Statements=[])
    with refused(f"{ENVELOPE}Value '[]' at 'transactStatements' {rule.format('length')}"):
        client.execute_transaction(TransactStatements=[])


def test_the_order_in_which_members_are_reported(client):
    def reported(call, **request):
        with raises_aws("ValidationException") as caught:
            call(ReturnConsumedCapacity="X", **request)
        return " ".join(re.findall(r"at '(\w+)", str(caught.value)))

    lone = reported(client.execute_statement, Statement="", Limit=0, NextToken="")
    assert lone == "nextToken limit statement returnConsumedCapacity"
    together = reported(client.execute_transaction, TransactStatements=[{"Statement": ""}])
    assert together == "transactStatements returnConsumedCapacity"


@pytest.mark.parametrize("statement", [f"SELECT * FROM {T} ORDER BY a", f"DELETE FROM {T}"])
def test_a_missing_table_outranks_faults_of_keys(client, statement):
    with raises_aws("ResourceNotFoundException", "Requested resource not found"):
        client.execute_statement(Statement=statement)


def test_an_aggregate_is_no_value_to_set(client):
    with raises_aws("ValidationException") as caught:
        client.execute_statement(Statement=update("SET a = SUM(b)"))
    assert "Unsupported token in expression" in str(caught.value)
