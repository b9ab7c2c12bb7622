"""Time to live, tags and resource policies."""

import json

import pytest

from conformance.control import bad, describe, despite
from conformance.support import eventually, raises_aws, refused


@pytest.fixture
def arn(client, table):
    return describe(client, table)["TableArn"]


def set_time_to_live(client, table, enabled, name="expires"):
    specification = {"Enabled": enabled, "AttributeName": name}
    return client.update_time_to_live(TableName=table, TimeToLiveSpecification=specification)


@pytest.mark.measured
def test_time_to_live_is_off_until_it_is_enabled(client, table):
    def described():
        return client.describe_time_to_live(TableName=table)["TimeToLiveDescription"]

    assert described() == {"TimeToLiveStatus": "DISABLED"}
    with refused("TimeToLive is already disabled"):
        set_time_to_live(client, table, False)

    reply = set_time_to_live(client, table, True)

    assert reply["TimeToLiveSpecification"] == {"Enabled": True, "AttributeName": "expires"}
    assert described() == {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}
    with refused("TimeToLive is already enabled"):
        set_time_to_live(client, table, True)


@pytest.mark.measured
@pytest.mark.parametrize("enabled", [True, False])
def test_time_to_live_keeps_to_its_attribute(client, table, enabled):
    set_time_to_live(client, table, True)
    with refused(
        "TimeToLive is active on a different AttributeName: current AttributeName is expires"
    ):
        set_time_to_live(client, table, enabled, "other")


def tags(*pairs):
    return [{"Key": key, "Value": value} for key, value in pairs]


def tags_of(client, arn):
    listed = client.list_tags_of_resource(ResourceArn=arn)["Tags"]
    return {tag["Key"]: tag["Value"] for tag in listed}


@pytest.mark.measured
def test_tags_are_merged_and_removed(client, make_table):
    table = make_table(Tags=tags(("team", "a"), ("größe", "")))
    arn = describe(client, table)["TableArn"]

    client.tag_resource(ResourceArn=arn, Tags=tags(("team", "b"), ("cost", "1")))
    eventually(lambda: tags_of(client, arn), {"team": "b", "größe": "", "cost": "1"})

    # AWS takes one change of tags at a time.
    busy = ("LimitExceededException", "ResourceInUseException")
    despite(busy, client.untag_resource, ResourceArn=arn, TagKeys=["team", "absent"])
    eventually(lambda: tags_of(client, arn), {"größe": "", "cost": "1"})


BAD_TAGS = {
    "none": ([], "Atleast one Tag needs to be provided as Input."),
    "a bad key": (tags(("ok", ""), ("a!", "")), "The Tag Key provided is invalid, Key: a!"),
    "a bad value": (tags(("a", "b*")), "The Tag Value provided is invalid, Value: b*"),
    "a key too long in UTF-16": (
        tags(("\U00020000" * 65, "")),
        "The Tag Key provided is invalid, Key: " + "\U00020000" * 65,
    ),
    "no value": ([{"Key": "a"}], "The Tag Value provided is invalid, Value: null"),
    "a reserved key": (tags(("aws:a", "")), "Tag Key cannot be prefixed with aws:, Key: aws:a"),
    "a reserved key in capitals": (
        tags(("AWS:a", "")),
        "Tag Key cannot be prefixed with aws:, Key: AWS:a",
    ),
    "a reserved key with a long s": (
        tags(("aw\N{LATIN SMALL LETTER LONG S}:a", "")),
        "One or more parameter values were invalid",
    ),
    "a key twice": (
        tags(("a", "1"), ("a", "2")),
        "Duplicate Tag Keys provided as input: Duplicate Tag Key found a",
    ),
    "too many": (
        tags(*((f"k{n}", "") for n in range(51))),
        "Number of Tags exceed the current limit for the provided ResourceArn",
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("bad_tags", "text"), BAD_TAGS.values(), ids=BAD_TAGS)
def test_one_bad_tag_fails_them_all(client, arn, bad_tags, text):
    with refused(text):
        client.tag_resource(ResourceArn=arn, Tags=bad_tags)
    assert tags_of(client, arn) == {}


BAD_ARNS = {
    "no ARN": ("nonsense", bad("ARNs must start with 'arn:': {}")),
    "an index": (
        "{}/index/some",
        bad(
            "Invalid resource arn provided, only table or stream is accepted. "
            "Provided resource arn: {}"
        ),
    ),
    "no such table": (
        "{}-absent",
        ("ResourceNotFoundException", "Requested resource not found: ResourceArn: {} not found"),
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("pattern", "error"), BAD_ARNS.values(), ids=BAD_ARNS)
def test_tags_need_a_table_or_a_stream(client, arn, pattern, error):
    named = pattern.format(arn)
    with raises_aws(error[0], error[1].format(named)):
        client.tag_resource(ResourceArn=named, Tags=tags(("a", "b")))


@pytest.mark.measured
def test_tags_need_a_known_kind_of_resource_in_this_partition(client, arn):
    for named, words in [
        (arn.replace(":table/", ":shelf/"), "Provided Arn is not a DynamoDB resource arn"),
        (arn.replace("arn:aws:", "arn:aws-cn:"), "Invalid TableArn"),
    ]:
        with raises_aws("ValidationException") as caught:
            client.tag_resource(ResourceArn=named, Tags=tags(("a", "b")))
        assert words in str(caught.value)


@pytest.mark.measured
def test_tags_are_judged_before_their_table_is_looked_for(client, arn):
    with refused("The Tag Key provided is invalid, Key: a?"):
        client.tag_resource(ResourceArn=f"{arn}-absent", Tags=tags(("a?", "")))
    with refused("The Tag Key provided is invalid, Key: a?"):
        client.untag_resource(ResourceArn=f"{arn}-absent", TagKeys=["a?"])


def policy_for(arn):
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": f"arn:aws:iam::{arn.split(':')[4]}:root"},
        "Action": ["dynamodb:GetItem"],
        "Resource": arn,
    }
    return {"Version": "2012-10-17", "Statement": [statement]}


def policy_of(client, arn):
    try:
        reply = client.get_resource_policy(ResourceArn=arn)
    except client.exceptions.PolicyNotFoundException:
        return None
    return reply["Policy"], reply["RevisionId"]


@pytest.mark.measured
def test_a_policy_comes_back_minified(client, arn):
    policy = policy_for(arn)
    assert policy_of(client, arn) is None

    put = client.put_resource_policy(ResourceArn=arn, Policy=json.dumps(policy, indent=2))

    policy["Statement"][0]["Action"] = "dynamodb:GetItem"
    expected = json.dumps(policy, separators=(",", ":")), put["RevisionId"]
    eventually(lambda: policy_of(client, arn), expected)


@pytest.mark.measured
def test_a_policy_is_put_only_on_the_expected_revision(client, arn):
    request = {"ResourceArn": arn, "Policy": json.dumps(policy_for(arn))}
    with raises_aws("PolicyNotFoundException"):
        client.put_resource_policy(**request, ExpectedRevisionId="1")
    assert client.put_resource_policy(**request, ExpectedRevisionId="NO_POLICY")["RevisionId"]


@pytest.mark.measured
def test_deleting_no_policy_succeeds(client, arn):
    assert "RevisionId" not in client.delete_resource_policy(ResourceArn=arn)


BAD_POLICIES = {
    "not JSON": ("{", bad("Invalid policy document: This policy contains invalid Json")),
    "too long": (json.dumps("x" * 20_480), bad("Maximum policy size of 20480 bytes exceeded")),
}


@pytest.mark.measured
@pytest.mark.parametrize(("policy", "error"), BAD_POLICIES.values(), ids=BAD_POLICIES)
def test_a_bad_policy_is_refused(client, arn, policy, error):
    with raises_aws(*error):
        client.put_resource_policy(ResourceArn=arn, Policy=policy)
    assert policy_of(client, arn) is None


@pytest.mark.inferred
def test_a_policy_needs_a_statement(client, arn):
    with raises_aws("ValidationException"):
        client.put_resource_policy(ResourceArn=arn, Policy="{}")
