"""Creating, describing, listing and deleting tables, and what the account says of itself."""

import pytest

from conformance.control import (
    attributes,
    bad,
    deleted,
    describe,
    labelled,
    plain,
    settled,
    stream,
    units,
    updated,
    vector_index,
)
from conformance.support import (
    ENVELOPE,
    INVALID,
    definition,
    index,
    key_schema,
    raises_aws,
    refused,
)

PROVISIONED = {"ProvisionedThroughput": units(5, 5)}
HASH = {"AttributeName": "tenant", "SearchSchemaElementType": "HASH"}


def with_global(*indexes, **members):
    return definition(GlobalSecondaryIndexes=list(indexes), **members)


def with_local(*indexes, **members):
    return definition(LocalSecondaryIndexes=list(indexes), **members)


def with_vectors(*indexes, **members):
    return definition(VectorIndexes=list(indexes), **members)


BAD_TABLES = {
    "no throughput": (
        definition(BillingMode="PROVISIONED"),
        bad(
            "ReadCapacityUnits and WriteCapacityUnits must both be specified "
            "when BillingMode is PROVISIONED"
        ),
    ),
    "throughput on demand": (
        definition(BillingMode="PAY_PER_REQUEST", **PROVISIONED),
        bad(
            "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified "
            "when BillingMode is PAY_PER_REQUEST"
        ),
    ),
    "a cap when provisioned": (
        definition(OnDemandThroughput={"MaxReadRequestUnits": 5}, **PROVISIONED),
        bad(
            "MaxReadRequestUnits for OnDemandThroughput cannot be specified "
            "when table BillingMode is PROVISIONED."
        ),
    ),
    "a cap of -1": (
        definition(OnDemandThroughput={"MaxReadRequestUnits": -1}),
        bad(
            "Requested MaxReadRequestUnits for OnDemandThroughput for table "
            "is outside of valid range"
        ),
    ),
    "less warm than provisioned": (
        definition(WarmThroughput={"ReadUnitsPerSecond": 4}, **PROVISIONED),
        bad(
            "Requested ReadUnitsPerSecond for WarmThroughput for table "
            "is lower than ReadCapacityUnits of ProvisionedThroughput"
        ),
    ),
    "too few definitions": (
        definition(AttributeDefinitions=attributes(pk="S")),
        plain("Invalid KeySchema: Some index key attribute have no definition"),
    ),
    "the wrong definition": (
        definition("pk", None, AttributeDefinitions=attributes(PK="S")),
        bad(
            "Some index key attributes are not defined in AttributeDefinitions. "
            "Keys: [pk], AttributeDefinitions: [PK]"
        ),
    ),
    "a definition twice": (
        definition("pk", None, AttributeDefinitions=attributes(pk="S") * 2),
        plain("Attribute Name is duplicated: pk"),
    ),
    "a definition twice, before one that is missing": (
        definition(AttributeDefinitions=attributes(pk="S") * 2),
        plain("Attribute Name is duplicated: pk"),
    ),
    "a spare definition": (
        definition(types={"spare": "S"}),
        bad(
            "Number of attributes in KeySchema does not exactly match "
            "number of attributes defined in AttributeDefinitions"
        ),
    ),
    "range first": (
        definition(KeySchema=key_schema("pk", "sk")[::-1]),
        plain("Invalid KeySchema: The first KeySchemaElement is not a HASH key type"),
    ),
    "two hashes": (
        definition(["pk", "sk"], None),
        plain("Invalid KeySchema: The second KeySchemaElement is not a RANGE key type"),
    ),
    "no global indexes": (with_global(), bad("List of GlobalSecondaryIndexes is empty")),
    "21 global indexes": (
        with_global(*(index(f"index{n}", "g") for n in range(21))),
        bad("GlobalSecondaryIndex count exceeds the per-table limit of 20"),
    ),
    "a name twice": (
        with_global(index("twin", "g"), LocalSecondaryIndexes=[index("twin", "pk", "r")]),
        bad("Duplicate index name: twin"),
    ),
    "a key attribute twice, before a spare definition": (
        with_global(index("twice", ["g", "g"]), types={"spare": "S"}),
        plain("The KeySchema contains multiple key attributes with the same name"),
    ),
    "five hashes": (
        with_global(index("wide", list("abcde"))),
        bad("The KeySchema exceeds the maximum allowed number of HASH key attributes"),
    ),
    "nothing included": (
        with_global(index("some", "g", projection="INCLUDE")),
        bad("ProjectionType is INCLUDE, but NonKeyAttributes is not specified"),
    ),
    "an index without throughput": (
        with_global(index("bare", "g"), **PROVISIONED),
        bad("ProvisionedThroughput is not specified for index: bare"),
    ),
    "a local index without a range": (
        with_local(index("flat", "pk")),
        bad("Index KeySchema does not have a range key for index: flat"),
    ),
    "a local index on another hash": (
        with_local(index("astray", "g", "r")),
        bad(
            "Index KeySchema does not have the same leading hash key as table KeySchema "
            "for index: astray. index hash key: g, table hash key: pk"
        ),
    ),
    "vectors when provisioned": (
        with_vectors(vector_index(), **PROVISIONED),
        bad("Vector indexes are only supported for PAY_PER_REQUEST tables"),
    ),
    "4097 dimensions": (
        with_vectors(vector_index(Dimensions=4097)),
        bad("Number of dimensions must be between 1 and 4096 inclusive."),
    ),
    "an undefined search attribute": (
        with_vectors(vector_index(SearchSchema=[HASH])),
        bad("One element in SearchSchema is not defined in attribute definitions"),
    ),
    "a stream without a view": (
        definition(StreamSpecification={"StreamEnabled": True}),
        bad("Table is being created with a stream enabled, UpdateViewType is required"),
    ),
    "a local index with three keys": (
        with_local(index("wide", "pk", ["a", "b"])),
        plain(
            f"{ENVELOPE}Value '[KeySchemaElement(attributeName=pk, keyType=HASH), "
            "KeySchemaElement(attributeName=a, keyType=RANGE), "
            "KeySchemaElement(attributeName=b, keyType=RANGE)]' at 'keySchema' "
            "failed to satisfy constraint: Member must have length less than or equal to 2"
        ),
    ),
    "an unknown class, before an unknown mode": (
        definition(TableClass="COLD", BillingMode="FREE"),
        plain(
            "Invalid table-class parameter provided. Please try again with a valid "
            "table-class value: [STANDARD, STANDARD_INFREQUENT_ACCESS]."
        ),
    ),
    "a long KMS key": (
        definition(SSESpecification={"SSEType": "KMS", "KMSMasterKeyId": "a" * 2049}),
        plain(
            f"{ENVELOPE}Value '{'a' * 2049}' at 'sSESpecification.kMSMasterKeyId' "
            "failed to satisfy constraint: Member must have length less than or equal to 2048"
        ),
    ),
    "an unknown encryption, before an unknown view": (
        definition(SSESpecification={"SSEType": "ROT13"}, StreamSpecification=stream("ALL")),
        plain(
            "2 validation errors detected: Value 'ROT13' at 'sSESpecification.sSEType' failed to "
            "satisfy constraint: Member must satisfy enum value set: [AES256, KMS]; Value 'ALL' at "
            "'streamSpecification.streamViewType' failed to satisfy constraint: Member must "
            "satisfy enum value set: [OLD_IMAGE, KEYS_ONLY, NEW_AND_OLD_IMAGES, NEW_IMAGE]"
        ),
    ),
    "a reserved tag": (
        definition(Tags=[{"Key": "aws:x", "Value": ""}]),
        plain("Tag Key cannot be prefixed with aws:, Key: aws:x"),
    ),
}


@pytest.mark.parametrize(
    ("request_", "error"), labelled(BAD_TABLES, inferred=["a definition twice"])
)
def test_a_bad_table_is_not_created(client, new_name, request_, error):
    name = new_name()
    with raises_aws(*error):
        client.create_table(TableName=name, **request_)
    with raises_aws(
        "ResourceNotFoundException", f"Requested resource not found: Table: {name} not found"
    ):
        describe(client, name)


@pytest.mark.measured
@pytest.mark.parametrize("call", ["describe_table", "delete_table", "update_table"])
def test_a_name_is_measured_in_utf_16_units(client, call):
    name = "\N{GRINNING FACE}" * 2
    with refused(
        f"{ENVELOPE}Value '{name}' at 'tableName' failed to satisfy constraint: "
        "Member must satisfy regular expression pattern: [a-zA-Z0-9_.-]+"
    ):
        getattr(client, call)(TableName=name)


@pytest.mark.measured
def test_an_on_demand_table_is_described_more_fully_once_it_exists(client, new_name):
    name = new_name()
    reply = client.create_table(TableName=name, **definition())["TableDescription"]
    table = settled(client, name)

    assert (reply["TableStatus"], table["TableStatus"]) == ("CREATING", "ACTIVE")
    assert reply["BillingModeSummary"] == {"BillingMode": "PAY_PER_REQUEST"}
    assert table.keys() - reply.keys() == {"WarmThroughput"}
    summary = table["BillingModeSummary"]
    assert summary["LastUpdateToPayPerRequestDateTime"] == table["CreationDateTime"]
    assert table["ProvisionedThroughput"] == units(0, 0) | {"NumberOfDecreasesToday": 0}
    warmth = {"ReadUnitsPerSecond": 12000, "WriteUnitsPerSecond": 4000, "Status": "ACTIVE"}
    assert table["WarmThroughput"] == warmth


@pytest.mark.measured
@pytest.mark.slow
def test_warm_throughput_that_is_asked_for_is_echoed_and_then_filled_in(client, new_name):
    name, asked = new_name(), {"ReadUnitsPerSecond": 6}
    request = with_global(index("plain", "g") | PROVISIONED, WarmThroughput=asked, **PROVISIONED)
    reply = client.create_table(TableName=name, **request)["TableDescription"]

    assert reply["WarmThroughput"] == asked | {"Status": "UPDATING"}
    assert "WarmThroughput" not in reply["GlobalSecondaryIndexes"][0]
    filled = asked | {"WriteUnitsPerSecond": 5, "Status": "ACTIVE"}
    assert settled(client, name)["WarmThroughput"] == filled


@pytest.mark.measured
def test_only_create_table_has_its_own_words_for_no_name(client):
    with refused("The parameter 'TableName' is required but was not present in the request"):
        client.create_table(**definition())
    for call in (client.describe_table, client.delete_table, client.update_table):
        with refused(
            f"{ENVELOPE}Value null at 'tableName' failed to satisfy constraint: "
            "Member must not be null"
        ):
            call()


@pytest.mark.measured
def test_an_arn_of_another_region_or_account_is_refused(client, table):
    arn = describe(client, table)["TableArn"]
    region, account = arn.split(":")[3:5]
    with raises_aws("ValidationException") as caught:
        client.update_continuous_backups(
            TableName=arn.replace(region, "sa-east-1"),
            PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": False},
        )
    assert "Invalid AWS region" in str(caught.value)
    for call in (client.describe_table, client.list_backups):
        with raises_aws("AccessDeniedException", "Access is denied"):
            call(TableName=arn.replace(account, "000000000000"))


@pytest.mark.measured
def test_an_arn_of_no_valid_account_is_refused_by_a_read_and_denied_by_the_rest(client, table):
    arn = describe(client, table)["TableArn"]
    arn = arn.replace(arn.split(":")[4], "1" * 11)
    with refused(
        f"{ENVELOPE}Value '{arn}' at 'tableName' failed to satisfy constraint: "
        "Invalid subscriber ID"
    ):
        client.get_item(TableName=arn, Key={"pk": {"S": "a"}})
    with raises_aws("AccessDeniedException", "Access is denied"):
        describe(client, arn)


@pytest.mark.measured
def test_an_arn_that_no_table_could_have_is_refused(client, table):
    arn = describe(client, table)["TableArn"]
    pattern = "must satisfy regular expression pattern: [a-zA-Z0-9_.-]+"
    for named, constraint in {
        f"{arn}\0": f"Table name of ARN {pattern}",
        f"{arn}/index/abc": "Valid ARN format is "
        "'arn:<awsPartition>:<vendor>:<region>:<subscriber>:resourceType/resourceName', "
        "where Resource name must have length less than or equal to 255, "
        f"Resource name must have length greater than or equal to 3, Resource name {pattern}",
    }.items():
        with refused(
            f"{ENVELOPE}Value '{named}' at 'tableName' failed to satisfy constraint: {constraint}"
        ):
            describe(client, named)
    bucket = arn.replace(":dynamodb:", ":s3:")
    with refused(f"{ENVELOPE}Invalid vendor code in '{bucket}'"):
        describe(client, bucket)


@pytest.mark.measured
def test_what_is_unused_is_absent(client, make_table):
    assert describe(client, make_table(**PROVISIONED)).keys() == {
        *("TableName", "TableArn", "TableId", "TableStatus", "CreationDateTime", "KeySchema"),
        *("AttributeDefinitions", "ProvisionedThroughput", "WarmThroughput", "ItemCount"),
        *("TableSizeBytes", "DeletionProtectionEnabled"),
    }


@pytest.mark.measured
def test_names_are_sorted_but_indexes_keep_their_order(client, make_table):
    indexes = [index("zed", "z", projection=["y", "b"]), index("abc", "a")]
    table = describe(client, make_table(GlobalSecondaryIndexes=indexes))

    assert table["AttributeDefinitions"] == attributes(a="S", pk="S", sk="S", z="S")
    zed, abc = table["GlobalSecondaryIndexes"]
    assert zed["Projection"]["NonKeyAttributes"] == ["b", "y"]
    assert (abc["IndexArn"], abc["IndexStatus"]) == (f"{table['TableArn']}/index/abc", "ACTIVE")


@pytest.mark.measured
def test_settings_are_described(client, make_table):
    name = make_table(
        StreamSpecification=stream(),
        SSESpecification={"Enabled": True},
        TableClass="STANDARD_INFREQUENT_ACCESS",
        OnDemandThroughput={"MaxReadRequestUnits": 10},
    )
    table = describe(client, name)

    assert table["LatestStreamArn"] == f"{table['TableArn']}/stream/{table['LatestStreamLabel']}"
    assert table["SSEDescription"]["KMSMasterKeyArn"].startswith("arn:aws:kms:")
    assert table["TableClassSummary"]["TableClass"] == "STANDARD_INFREQUENT_ACCESS"
    assert table["OnDemandThroughput"] == {"MaxReadRequestUnits": 10}
    assert describe(client, table["TableArn"]) == table


@pytest.mark.measured
def test_a_name_is_taken_until_its_table_is_deleted(client, table):
    with raises_aws("ResourceInUseException", f"Table already exists: {table}"):
        client.create_table(TableName=table, **definition())

    reply = deleted(client, table)
    client.create_table(TableName=table, **definition())

    assert reply["TableStatus"] == "DELETING"
    assert not reply.keys() & {"KeySchema", "AttributeDefinitions", "CreationDateTime"}
    assert settled(client, table)["TableId"] != reply["TableId"]


@pytest.mark.measured
def test_a_protected_table_cannot_be_deleted(client, make_table):
    table = make_table(DeletionProtectionEnabled=True)
    with refused(
        "Resource cannot be deleted as it is currently protected against deletion. "
        "Disable deletion protection first."
    ):
        client.delete_table(TableName=table)
    assert not updated(client, table, DeletionProtectionEnabled=False)["DeletionProtectionEnabled"]


@pytest.mark.measured
def test_tables_are_listed_by_name_in_pages(client, make_table):
    ours = {make_table() for _ in range(3)}
    pages = list(client.get_paginator("list_tables").paginate(Limit=2))
    names = [name for page in pages for name in page["TableNames"]]

    assert names == sorted(set(names))
    assert ours <= set(names)
    assert pages[0]["LastEvaluatedTableName"] == names[1]


@pytest.mark.measured
def test_the_account_has_limits_and_an_endpoint(client):
    limits = client.describe_limits()
    assert 0 < limits["TableMaxReadCapacityUnits"] <= limits["AccountMaxReadCapacityUnits"]
    (endpoint,) = client.describe_endpoints()["Endpoints"]
    assert "://" not in endpoint["Address"]
    assert endpoint["CachePeriodInMinutes"] > 0


@pytest.mark.measured
def test_no_legacy_global_table_can_be_made(client, table):
    with refused(
        f"{INVALID}DynamoDB global tables version 2017.11.29 is not supported. We recommend using "
        "DynamoDB global tables version 2019.11.21, instead of version 2017.11.29 (Legacy)."
    ):
        client.create_global_table(
            GlobalTableName=table, ReplicationGroup=[{"RegionName": "us-east-1"}]
        )
    listed = client.list_global_tables()["GlobalTables"]
    assert table not in [entry["GlobalTableName"] for entry in listed]


LEGACY_CALLS = {
    "describe_global_table": ({}, "Global table not found: "),
    "describe_global_table_settings": ({}, ""),
    "update_global_table_settings": ({"GlobalTableBillingMode": "PAY_PER_REQUEST"}, ""),
    "update_global_table": ({"ReplicaUpdates": [{"Delete": {"RegionName": "us-east-2"}}]}, ""),
}


@pytest.mark.measured
@pytest.mark.parametrize("call", LEGACY_CALLS)
def test_no_legacy_global_table_is_found(client, table, call):
    members, opening = LEGACY_CALLS[call]
    text = f"{opening}Global table with name: '{table}' does not exist."
    with raises_aws("GlobalTableNotFoundException", text):
        getattr(client, call)(GlobalTableName=table, **members)


@pytest.mark.measured
@pytest.mark.parametrize("verb", ["describe", "update"])
def test_a_regional_table_has_no_replica_auto_scaling(client, table, verb):
    text = f"Global table with name: '{table}' does not exist."
    with raises_aws("ResourceNotFoundException", text):
        getattr(client, f"{verb}_table_replica_auto_scaling")(TableName=table)
