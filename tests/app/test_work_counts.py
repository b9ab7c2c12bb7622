"""An application with more functions costs no more for each. Work is counted, not timed."""

import pytest

from minidyn import Emulator
from tests.app.functions.support import function, ignore, make_table, template, write
from tests.app.templates.terraform.support import resource, save, table
from tests.dynamodb.test_work_counts import all_work

READING = {"Effect": "Allow", "Action": "dynamodb:GetItem", "Resource": "*"}
HANDLER = "def handler(event, context): pass"


def shared_in_a_template(folder, statements):
    policy = {"PolicyName": "p", "PolicyDocument": {"Statement": [READING] * statements}}
    role = {"Type": "AWS::IAM::Role", "Properties": {"Policies": [policy]}}
    user = function(Role={"Fn::GetAtt": ["Shared", "Arn"]}, Policies=[])
    document = template(Shared=role, first=user, second=user)
    return write(folder, {"template.yaml": document, "src/app.py": HANDLER})


def shared_in_terraform(folder, statements):
    role = resource("aws_iam_role", "shared") + resource(
        "aws_iam_role_policy", "p", role="aws_iam_role.shared.id", policy='file("p.json")'
    )
    archive = 'data "archive_file" "code" {\n  source_dir = "src"\n  output_path = "code.zip"\n}\n'
    functions = resource(
        "aws_lambda_function",
        "each",
        for_each='toset(["first", "second"])',
        function_name="each.key",
        role="aws_iam_role.shared.arn",
        runtime='"python3.12"',
        handler='"app.handler"',
        filename="data.archive_file.code.output_path",
    )
    policy = {"Statement": [READING] * statements}
    source = table() + role + archive + functions
    return save(folder, {"main.tf": source, "p.json": policy, "src/app.py": HANDLER})


@pytest.mark.parametrize("application", [shared_in_a_template, shared_in_terraform])
def test_a_role_that_functions_share_is_read_once(tmp_path, application):
    def lines(statements):
        with Emulator() as db:
            db.load(application(tmp_path / str(statements), statements))
            db.invoke("first", {})
            return all_work(lambda: db.invoke("second", {})).lines

    few = lines(1)

    assert lines(50) < few + 1000


def test_an_idle_delivery_looks_at_each_stream_for_its_own_trigger_only():
    def lines(tables):
        with Emulator() as db:
            for number in range(tables):
                db.trigger(make_table(db, f"table{number}").name, ignore)
            db.deliver()
            return all_work(db.deliver).lines

    few, more, most = lines(1), lines(21), lines(41)

    assert most - more < 1.05 * (more - few)
