"""Terraform source, loaded as a user would."""

import json
import sys

import pytest

from minidyn import LoadWarning
from minidyn.app.templates.terraform.hcl import syntax
from tests.app.templates.terraform.shop import check_shop, save_shop
from tests.app.templates.terraform.support import block, resource, save, table

pytestmark = pytest.mark.filterwarnings("error")

NAMED = 'variable "name" { default = "default" }\n' + table(name="var.name")


def call(name, source, /, **inputs):
    return block(f'module "{name}"', source=f'"{source}"', **inputs)


def test_a_project_gives_its_tables_roles_functions_and_triggers(minidyn, tmp_path):
    minidyn.load(save_shop(tmp_path))

    check_shop(minidyn)


PRECEDENCE = [
    *("default", "environment", "terraform.tfvars", "terraform.tfvars.json"),
    *("a.auto.tfvars.json", "b.auto.tfvars", "z.tfvars", "y.tfvars", "parameter"),
]


@pytest.mark.parametrize("last", range(len(PRECEDENCE)), ids=PRECEDENCE)
def test_each_way_to_set_a_variable_outranks_those_before(load, monkeypatch, last):
    ways = PRECEDENCE[: last + 1]
    if "environment" in ways:
        monkeypatch.setenv("TF_VAR_name", "environment")
    files = {w: {"name": w} if "json" in w else f'name = "{w}"' for w in ways if "tfvars" in w}
    named = [way for way in ways if way[1:] == ".tfvars"]
    parameters = {"name": "parameter"} if "parameter" in ways else {}

    assert load({"main.tf": NAMED, **files}, *named, parameters=parameters) == [ways[-1]]


@pytest.mark.parametrize("given", [["aaa", "bbb"], '["aaa", "bbb"]'])
def test_a_parameter_takes_its_variables_type(load, given):
    source = 'variable "names" { type = set(string) }\n' + table(
        for_each="var.names", name="each.key"
    )

    assert load(source, parameters={"names": given}) == ["aaa", "bbb"]


def test_all_that_the_tables_lack_is_named_at_once(load):
    source = 'variable "app" {}\nvariable "stage" {}\nvariable "secret" {}\n' + resource(
        "random_id", "x"
    )
    source += table(name='"${var.app}-${var.stage}"') + table(label="b", name="random_id.x.hex")

    with pytest.raises(ValueError, match=r"app.*stage.*random_id\.x\.hex.*dev\.tfvars") as refusal:
        load({"main.tf": source, "env/dev.tfvars": ""})
    assert "secret" not in str(refusal.value)
    with pytest.warns(LoadWarning, match="skipped: env/"):
        names = load({}, parameters={"app": "a", "stage": "b", "random_id.x.hex": "ffff"})
    assert names == ["a-b", "ffff"]


def test_another_states_output_can_be_given(load):
    output = "data.terraform_remote_state.shared.outputs.name"
    source = block('data "terraform_remote_state" "shared"') + table(name=output)

    assert load(source, parameters={output: "books"}) == ["books"]


ASSUMPTIONS = {
    "items that are not known": (
        table()
        + resource("aws_dynamodb_table_item", "i", count=3, table_name='"books"', item="uuid()"),
        r"aws_dynamodb_table_item\.i is skipped",
    ),
    "a file that is not named": ({"main.tf": NAMED, "prod.tfvars": 'name = "x"'}, "prod.tfvars"),
    "the workspace": (table(name="terraform.workspace"), "workspace is taken to be default"),
    "the account": (
        'data "aws_caller_identity" "me" {}\n'
        + table(name="data.aws_caller_identity.me.account_id"),
        "account is taken to be",
    ),
    "a remote module": (
        table() + call("other", "acme/tables/aws"),
        "downloaded them: module.other",
    ),
    "a tag": (table(tags="{ at = timestamp() }"), "tags are skipped"),
    "roles that cannot be counted": (
        'variable "n" {}\n' + table() + resource("aws_iam_role", "r", count="var.n"),
        "aws_iam_role.r is skipped",
    ),
}


@pytest.mark.parametrize(("files", "notice"), ASSUMPTIONS.values(), ids=ASSUMPTIONS)
def test_what_is_assumed_or_skipped_is_said_once(load, files, notice):
    with pytest.warns(LoadWarning, match=notice) as warned:
        assert len(load(files)) == 1
    assert len(warned) == 1


def test_what_nothing_of_ours_needs_is_not_evaluated(load):
    source = table() + 'variable "n" {}\nlocals {\n  a = local.a\n}\n'
    source += resource("aws_instance", "web", ami="= broken") + call("net", "./net", count="var.n")

    assert load({"main.tf": source, "net/main.tf": resource("aws_vpc", "main")}) == ["books"]


def test_a_provider_gives_its_region_and_tags_to_a_module(load, minidyn):
    tags = block("default_tags", tags='{ team = "shop" }')
    root = block('provider "aws"', tags, alias='"west"', region='"eu-west-1"')
    root += call("m", "./m", providers="{ aws = aws.west }")
    inner = 'data "aws_region" "here" {}\n' + table(name="data.aws_region.here.name")

    assert load({"main.tf": root, "m/main.tf": inner}) == ["eu-west-1"]
    arn = minidyn.client().describe_table(TableName="eu-west-1")["Table"]["TableArn"]
    listed = minidyn.client().list_tags_of_resource(ResourceArn=arn)["Tags"]
    assert listed == [{"Key": "team", "Value": "shop"}]


IN_JSON = {
    "variable": {"name": {"type": "string", "default": "books"}},
    "resource": {
        "aws_dynamodb_table": {
            "t": {
                "name": "${var.name}",
                "hash_key": "id",
                "attribute": {"name": "id", "type": "S"},
                "read_capacity": 1,
                "write_capacity": 1,
            }
        }
    },
}
INSTALLED = {"Modules": [{"Key": "m", "Dir": ".terraform/modules/m"}]}
SHAPES = {
    "JSON": {"cdk.tf.json": IN_JSON},
    "saved on Windows": {"main.tf": "\ufeff" + table().replace("\n", "\r\n").rstrip()},
    "an override": {
        "main.tf": table(name='"old"'),
        "a_override.tf": resource("aws_dynamodb_table", "books", name='"books"'),
    },
    "OpenTofu's own file": {"main.tf": table(name='"old"'), "main.tofu": table()},
    "an installed module": {
        "main.tf": call("m", "acme/tables/aws"),
        ".terraform/modules/modules.json": INSTALLED,
        ".terraform/modules/m/main.tf": table(),
    },
    "null for a variable that takes none": {
        "main.tf": call("m", "./m", name="null"),
        "m/main.tf": block('variable "name"', default='"books"', nullable="false")
        + table(name="var.name"),
    },
    "a network from the registry": {
        "main.tf": table() + call("m", "terraform-aws-modules/vpc/aws")
    },
    "tags as a block": {"main.tf": table(block("tags", team='"shop"'))},
    "a name from a file": {
        "main.tf": table(name='yamldecode(file("${path.module}/conf/app.yaml")).table'),
        "conf/app.yaml": "table: books",
    },
    "its state beside it": {
        "main.tf": table(),
        "state.json": {"terraform_version": "1.9.0", "resources": [{"type": "aws_dynamodb_table"}]},
        "backend.hcl": 'key = "dev"',
        "outputs.tf": "",
    },
    "under a project's folder": {
        ".git/HEAD": "",
        "infra/main.tf": call("m", "./modules/m", name='"books"'),
        "infra/modules/m/main.tf": NAMED,
    },
}


@pytest.mark.parametrize("files", SHAPES.values(), ids=SHAPES)
def test_each_shape_of_project_loads(load, files):
    assert load(files) == ["books"]


def test_files_stand_for_their_folder_which_is_read_once(minidyn, tmp_path):
    save(tmp_path, {"a.tf": 'variable "name" {}', "b.tf": table(name="var.name")})

    minidyn.load(tmp_path / "a.tf", tmp_path / "b.tf", parameters={"name": "books"})

    assert minidyn.client().list_tables()["TableNames"] == ["books"]


def test_items_come_from_resources_and_from_files_beside_the_source(load, minidyn):
    item = resource(
        "aws_dynamodb_table_item",
        "seed",
        for_each='toset(["a", "b"])',
        table_name="aws_dynamodb_table.books.name",
        item="jsonencode({ id = { S = each.key } })",
    )
    load({"main.tf": table() + item, "books.json": [{"id": "c"}]})

    assert sorted(each["id"] for each in minidyn.items("books")) == ["a", "b", "c"]


def chain(depth):
    """Each module calls the next twice."""
    calls = (call("a", f"../m{n + 1}") + call("b", f"../m{n + 1}") for n in range(depth))
    files = {f"m{n}/main.tf": text for n, text in enumerate([*calls, table()])}
    return files | {"main.tf": call("a", "./m0")}


REFUSED = {
    "a cycle": (
        "locals {\n  a = local.b\n  b = local.a\n}\n" + table(name="local.a"),
        "refers to itself",
    ),
    "a module that calls itself": (table() + call("again", "./"), "calls itself"),
    "a module that is not there": (call("m", "./gone"), "there is no folder"),
    "a misspelt variable": (NAMED.replace("var.name", "var.nmae"), "var has no nmae"),
    "one address twice": ({"a.tf": table(), "b.tf": table()}, "also declared in a.tf"),
    "a syntax error": ("\n\n" + table(name="= 1"), "main.tf: line 4: this is not valid HCL"),
    "an unknown count": ('variable "n" {}\n' + table(count="var.n"), "the variable n has no value"),
    "unknown blocks": (
        'variable "n" {}\n' + table(block('dynamic "ttl"', "content {}", for_each="var.n")),
        "books.ttl: the variable n has no value",
    ),
    "a huge count": (table(count="1e12"), "expands past the limit"),
    "modules that double": (chain(30), "expands past the limit"),
    "a template that includes itself": (
        {"main.tf": table(name='templatefile("t", {})'), "t": '${templatefile("t", {})}'},
        "refers to itself",
    ),
}


@pytest.mark.parametrize(("files", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_loaded_is_refused_with_its_cause(load, files, cause):
    with pytest.raises(ValueError, match=cause):
        load(files)


def test_the_missing_extra_is_named(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "hcl2", None)
    syntax._parsed.cache_clear()

    with pytest.raises(ValueError, match=r"minidyn\[terraform\]"):
        load(table())


def test_try_does_not_hide_a_missing_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "re2", None)

    with pytest.raises(ValueError, match=r"minidyn\[terraform\]"):
        load(table(name='try(regex("never compiled", "x"), "fallback")'))


def test_the_registrys_modules_are_built_in(load, minidyn):
    source = call(
        "books",
        "terraform-aws-modules/dynamodb-table/aws",
        name='"books"',
        hash_key='"id"',
        attributes='[{ name = "id", type = "S" }]',
        stream_enabled="true",
        stream_view_type='"KEYS_ONLY"',
    )
    statement = {
        "actions": ["dynamodb:PutItem"],
        "resources": ["${module.books.dynamodb_table_arn}"],
    }
    source += call(
        "work",
        "git::https://example.com/terraform-aws-modules/terraform-aws-lambda.git?ref=v8",
        function_name='"worker"',
        runtime='"python3.12"',
        handler='"app.handler"',
        source_path='[{ path = "${path.module}/src", pip_requirements = true }]',
        environment_variables="{ TABLE = module.books.dynamodb_table_id }",
        attach_policy_statements="true",
        policy_statements=json.dumps({"write": statement}),
        attach_policies="true",
        number_of_policies=1,
        policies='["arn:aws:iam::aws:policy/service-role/AWSLambdaDynamoDBExecutionRole"]',
        event_source_mapping=block(
            "{ s =",
            event_source_arn="module.books.dynamodb_table_stream_arn",
            starting_position='"LATEST"',
        )
        + "}",
    )
    load({"main.tf": source, "src/app.py": "def handler(event, context): pass"})

    with minidyn.role("work"):
        minidyn.resource().Table("books").put_item(Item={"id": "a"})
        with pytest.raises(Exception, match="not authorized to perform: dynamodb:Scan"):
            minidyn.client().scan(TableName="books")
    assert minidyn.environment("worker") == {"TABLE": "books"}
    assert len(minidyn.deliver().invocations) == 1


@pytest.mark.parametrize(
    ("kind", "empty", "name"),
    [("list(string)", "[]", "typed"), ("map(string)", "{}", "typed"), ("any", "[]", "plain")],
)
def test_an_empty_collection_does_not_equal_an_empty_literal(load, kind, empty, name):
    variable = block('variable "v"', type=kind, default=empty)

    assert load(variable + table(name=f'var.v == {empty} ? "plain" : "typed"')) == [name]
