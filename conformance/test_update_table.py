"""UpdateTable on a regional table: capacity, settings and indexes."""

import pytest

from conformance.control import (
    attributes,
    bad,
    describe,
    labelled,
    plain,
    settled,
    stream,
    units,
    updated,
    vector_index,
)
from conformance.support import INVALID, N, S, eventually, index, raises_aws, refused

ONE_AT_A_TIME = (
    "LimitExceededException",
    "Subscriber limit exceeded: "
    "Only 1 online index can be created or deleted simultaneously per table",
)
TO_PROVISIONED = {"BillingMode": "PROVISIONED", "ProvisionedThroughput": units(5, 5)}
CAP = {"OnDemandThroughput": {"MaxReadRequestUnits": 10}}
WARM = {"WarmThroughput": {"ReadUnitsPerSecond": 12_000}}
PROTECT = {"DeletionProtectionEnabled": True}
DROP = {"Delete": {"IndexName": "global"}}
NEW_REPLICA = {"ReplicaUpdates": [{"Create": {"RegionName": "eu-west-3"}}]}


def index_updates(*entries, **members):
    return {"GlobalSecondaryIndexUpdates": list(entries), **members}


def adding(new_index, **types):
    defined = {"AttributeDefinitions": attributes(**types)} if types else {}
    return index_updates({"Create": new_index}, **defined)


def resizing(name, read, write):
    return {"Update": {"IndexName": name, "ProvisionedThroughput": units(read, write)}}


def alone(operation):
    return bad(f"{operation} must be the only operation in the request")


@pytest.fixture
def indexed(make_table):
    return make_table(
        GlobalSecondaryIndexes=[index("global", "g")],
        LocalSecondaryIndexes=[index("local", "pk", "r")],
    )


BAD_UPDATES = {
    "nothing": (
        index_updates(AttributeDefinitions=attributes(pk="S")),
        plain(
            "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, "
            "GlobalSecondaryIndexUpdates, SSESpecification, ReplicaUpdates, "
            "MultiAccountReplicaReady, ReplicaTransitRoleArn, MultiRegionConsistency, "
            "DeletionProtectionEnabled, OnDemandThroughput, WarmThroughput "
            "or TableClass is required"
        ),
    ),
    "an empty list": (
        index_updates(**PROTECT),
        bad("List of GlobalSecondaryIndexUpdates is empty"),
    ),
    "a replica and more": (NEW_REPLICA | PROTECT, alone("Replica modification")),
    "encryption and more": (
        {"SSESpecification": {"Enabled": True}, "TableClass": "STANDARD"},
        alone("Server-Side Encryption modification"),
    ),
    "a class and more": ({"TableClass": "STANDARD"} | PROTECT, alone("TableClass modification")),
    "protection and more": (CAP | PROTECT, alone("DeletionProtection modification")),
    "warmth and more": (
        {"WarmThroughput": {"ReadUnitsPerSecond": 13000}, "BillingMode": "PAY_PER_REQUEST"},
        alone("WarmThroughput"),
    ),
    "a cap and a stream": (
        CAP | {"StreamSpecification": stream()},
        bad("OnDemandThroughput can only be combined with BillingMode in an UpdateTable request"),
    ),
    "throughput and a stream": (
        TO_PROVISIONED | {"StreamSpecification": stream()},
        bad("You cannot modify stream status while updating table IOPS"),
    ),
    "an index and a stream": (
        index_updates(DROP, StreamSpecification=stream()),
        bad("You cannot create or delete index while changing stream status"),
    ),
    "provisioned without throughput": (
        {"BillingMode": "PROVISIONED"},
        bad("ProvisionedThroughput must be specified when BillingMode is PROVISIONED"),
    ),
    "provisioned without an index's throughput": (
        TO_PROVISIONED,
        bad("ProvisionedThroughput must be specified for index: global"),
    ),
    "throughput on demand": (
        {"ProvisionedThroughput": units(1, 1)},
        bad(
            "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified "
            "when BillingMode is PAY_PER_REQUEST"
        ),
    ),
    "an index's throughput on demand": (
        index_updates(resizing("global", 1, 1)),
        bad(
            "The only Updates for index: global when TableThroughputMode is PAY_PER_REQUEST "
            "can be to OnDemandThroughput, WarmThroughput"
        ),
    ),
    "a cap of 0": (
        {"OnDemandThroughput": {"MaxReadRequestUnits": 0}},
        bad(
            "Requested MaxReadRequestUnits for OnDemandThroughput for table "
            "is outside of valid range"
        ),
    ),
    "cooling": (
        {"WarmThroughput": {"ReadUnitsPerSecond": 1}},
        bad(
            "Requested ReadUnitsPerSecond for WarmThroughput for table is lower than current "
            "WarmThroughput, decreasing WarmThroughput is not supported"
        ),
    ),
    "no encryption again": (
        {"SSESpecification": {"Enabled": False}},
        bad("Table is already encrypted by default"),
    ),
    "a stream without a view": (
        {"StreamSpecification": {"StreamEnabled": True}},
        bad("If stream is being enabled then UpdateViewType is required"),
    ),
    "an empty entry": (
        index_updates({}),
        bad(
            "One of GlobalSecondaryIndexUpdate.Update, GlobalSecondaryIndexUpdate.Create, "
            "GlobalSecondaryIndexUpdate.Delete must not be null"
        ),
    ),
    "two actions in an entry": (
        index_updates(DROP | resizing("other", 1, 1)),
        bad(
            "Only one global secondary index action is allowed "
            "per GlobalSecondaryIndexUpdate object"
        ),
    ),
    "one index twice": (
        index_updates(DROP, DROP),
        bad(
            "Only one global secondary index update per index is allowed simultaneously. "
            "Index: global"
        ),
    ),
    "one index twice in an entry": (
        index_updates(DROP | resizing("global", 1, 1)),
        bad(
            "Only one global secondary index update per index is allowed simultaneously. "
            "Index: global"
        ),
    ),
    "warmth and a cap": (
        WARM | CAP,
        bad("OnDemandThroughput can only be combined with BillingMode in an UpdateTable request"),
    ),
    "warmth and a drop": (
        index_updates(DROP, **WARM),
        bad("Delete global secondary index cannot be specified when updating WarmThroughput"),
    ),
    "encryption, throughput and a stream": (
        TO_PROVISIONED | {"StreamSpecification": stream(), "SSESpecification": {"Enabled": True}},
        bad("You cannot modify stream status while updating table IOPS"),
    ),
    "a key alone": (
        {"SSESpecification": {"KMSMasterKeyId": "alias/ours"}},
        bad("SSEType KMS is required if KMSMasterKeyId is specified"),
    ),
    "no definitions, before a stream": (
        adding(index("new", "x")) | {"StreamSpecification": stream()},
        bad("AttributeDefinitions is not specified for index: new"),
    ),
    "an empty list of definitions": (
        adding(index("new", "x")) | {"AttributeDefinitions": []},
        plain("Invalid KeySchema: Some index key attribute have no definition"),
    ),
    "two drops": (index_updates(DROP, {"Delete": {"IndexName": "other"}}), ONE_AT_A_TIME),
    "two vector indexes": (
        {"VectorIndexUpdates": [{"Create": vector_index(name)} for name in ("one", "two")]},
        ONE_AT_A_TIME,
    ),
    "dropping a local index": (
        index_updates({"Delete": {"IndexName": "local"}}),
        plain("Cannot delete an index that is not a GlobalSecondaryIndex: local"),
    ),
    "a local index's name": (
        adding(index("local", "x"), x="S"),
        plain("Attempting to create an index which already exists"),
    ),
    "no definitions": (
        adding(index("new", "pk")),
        bad("AttributeDefinitions is not specified for index: new"),
    ),
    "a table key left undefined": (
        adding(index("new", "pk", "x"), x="S", y="S"),
        bad(
            "Some index key attributes are not defined in AttributeDefinitions. "
            "Keys: [x, pk], AttributeDefinitions: [x, y]"
        ),
    ),
    "fewer definitions than keys": (
        adding(index("new", "pk", "x"), x="S"),
        plain("Invalid KeySchema: Some index key attribute have no definition"),
    ),
    "a key retyped": (adding(index("new", "g"), g="N"), ("ValidationException",)),
    "a replica that is not there": (
        {"ReplicaUpdates": [{"Delete": {"RegionName": "eu-west-3"}}]},
        plain(
            "Update global table operation failed because one or more replicas were not part "
            "of the global table. Please retry the request without these replicas: [eu-west-3]."
        ),
    ),
    "strong with two regions": (
        NEW_REPLICA | {"MultiRegionConsistency": "STRONG"},
        plain(
            "Unsupported replica count for global tables with MultiRegionConsistency set to STRONG."
        ),
    ),
}


@pytest.mark.parametrize(
    ("members", "error"),
    labelled(
        BAD_UPDATES,
        inferred=["an empty list", "a replica that is not there", "strong with two regions"],
    ),
)
def test_a_refused_update_changes_nothing(client, indexed, members, error):
    before = describe(client, indexed)
    with raises_aws(*error):
        client.update_table(TableName=indexed, **members)
    assert describe(client, indexed) == before


BAD_KEYS = {
    "a key left undefined": (
        index("new", "g", "r"),
        attributes(pk="S", y="S", z="S"),
        bad(
            "Some index key attributes are not defined in AttributeDefinitions. "
            "Keys: [r, g], AttributeDefinitions: [y, z, pk]"
        ),
    ),
    "too few definitions, before a key twice": (
        index("new", "g", "g"),
        attributes(g="S"),
        plain("Invalid KeySchema: Some index key attribute have no definition"),
    ),
    "a key twice, before a definition twice": (
        index("new", "g", "g"),
        attributes(g="S") * 2,
        plain("Both the Hash Key and the Range Key element in the KeySchema have the same name"),
    ),
    "a definition twice, before a key left undefined": (
        index("new", "g", "r"),
        attributes(g="S") * 2,
        plain("Attribute Name is duplicated: g"),
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("added", "defined", "error"), BAD_KEYS.values(), ids=BAD_KEYS)
def test_a_new_indexs_key_is_checked_before_the_table(client, new_name, added, defined, error):
    with raises_aws(*error):
        client.update_table(
            TableName=new_name(), AttributeDefinitions=defined, **index_updates({"Create": added})
        )


@pytest.mark.measured
def test_an_unknown_index_is_not_found(client, table):
    text = f"Requested resource not found: Index global for table {table}"
    with raises_aws("ResourceNotFoundException", text):
        client.update_table(TableName=table, **index_updates(DROP))


@pytest.mark.measured
def test_encryption_is_judged_before_the_table_is_looked_for(client, new_name):
    with refused(f"{INVALID}SSEType AES256 is not supported"):
        client.update_table(TableName=new_name(), SSESpecification={"SSEType": "AES256"})


@pytest.mark.measured
@pytest.mark.slow
def test_a_table_and_its_index_are_warmed_together(client, indexed):
    request = index_updates({"Update": {"IndexName": "global", **WARM}}, **WARM)
    reply = client.update_table(TableName=indexed, **request)["TableDescription"]

    owners = [reply, *reply["GlobalSecondaryIndexes"]]
    assert [owner["WarmThroughput"]["Status"] for owner in owners] == ["UPDATING"] * 2
    assert settled(client, indexed)["WarmThroughput"]["Status"] == "ACTIVE"


@pytest.mark.measured
def test_the_reply_has_the_old_throughput(client, make_table):
    table = make_table(ProvisionedThroughput=units(5, 5))

    reply = client.update_table(TableName=table, ProvisionedThroughput=units(9, 2))
    after = settled(client, table)

    assert reply["TableDescription"]["TableStatus"] == "UPDATING"
    assert units(5, 5).items() <= reply["TableDescription"]["ProvisionedThroughput"].items()
    provisioned, warm = after["ProvisionedThroughput"], after["WarmThroughput"]
    assert (units(9, 2) | {"NumberOfDecreasesToday": 1}).items() <= provisioned.items()
    assert (warm["ReadUnitsPerSecond"], warm["WriteUnitsPerSecond"]) == (9, 5)


@pytest.mark.measured
def test_the_same_throughput_is_refused(client, make_table):
    table = make_table(ProvisionedThroughput=units(5, 6))
    with refused(
        "The provisioned throughput for the table will not change. The requested value equals the "
        "current value. Current ReadCapacityUnits provisioned for the table: 5. Requested "
        "ReadCapacityUnits: 5. Current WriteCapacityUnits provisioned for the table: 6. Requested "
        "WriteCapacityUnits: 6. Refer to the Amazon DynamoDB Developer Guide for current limits "
        "and how to request higher limits."
    ):
        client.update_table(TableName=table, ProvisionedThroughput=units(5, 6))


@pytest.mark.measured
@pytest.mark.slow
def test_billing_switches_with_the_indexes(client, make_table):
    def read_units(table):
        owners = [table, *table["GlobalSecondaryIndexes"]]
        return [owner["ProvisionedThroughput"]["ReadCapacityUnits"] for owner in owners]

    name = make_table(GlobalSecondaryIndexes=[index("global", "g")], **CAP)

    table = updated(client, name, **index_updates(resizing("global", 3, 3), **TO_PROVISIONED))
    assert (table["BillingModeSummary"]["BillingMode"], read_units(table)) == (
        "PROVISIONED",
        [5, 3],
    )
    assert "OnDemandThroughput" not in table

    assert read_units(updated(client, name, **index_updates(resizing("global", 4, 4)))) == [5, 4]

    table = updated(client, name, BillingMode="PAY_PER_REQUEST", **CAP)
    assert (table["BillingModeSummary"]["BillingMode"], read_units(table)) == (
        "PAY_PER_REQUEST",
        [0, 0],
    )
    assert CAP.items() <= table.items()


@pytest.mark.measured
@pytest.mark.parametrize("same", [{"BillingMode": "PAY_PER_REQUEST"}, {"TableClass": "STANDARD"}])
def test_the_same_mode_or_class_only_says_updating(client, table, same):
    before = describe(client, table)
    reply = client.update_table(TableName=table, **same)
    assert reply["TableDescription"]["TableStatus"] == "UPDATING"
    assert settled(client, table) == before


@pytest.mark.measured
def test_caps_merge_and_minus_one_clears(client, make_table):
    table = make_table(**CAP)
    both = updated(client, table, OnDemandThroughput={"MaxWriteRequestUnits": 7})
    assert both["OnDemandThroughput"] == {"MaxReadRequestUnits": 10, "MaxWriteRequestUnits": 7}

    reply = client.update_table(TableName=table, OnDemandThroughput={"MaxReadRequestUnits": -1})
    assert reply["TableDescription"]["OnDemandThroughput"]["MaxReadRequestUnits"] == -1
    eventually(lambda: describe(client, table)["OnDemandThroughput"], {"MaxWriteRequestUnits": 7})


@pytest.mark.measured
@pytest.mark.slow
def test_warm_throughput_rises_by_member(client, make_table):
    table = make_table(ProvisionedThroughput=units(1, 1))
    warm = updated(client, table, WarmThroughput={"ReadUnitsPerSecond": 2})["WarmThroughput"]
    assert warm == {"ReadUnitsPerSecond": 2, "WriteUnitsPerSecond": 1, "Status": "ACTIVE"}


@pytest.mark.measured
@pytest.mark.slow
def test_the_class_changes(client, table):
    summary = updated(client, table, TableClass="STANDARD_INFREQUENT_ACCESS")["TableClassSummary"]
    assert summary["TableClass"] == "STANDARD_INFREQUENT_ACCESS"


@pytest.mark.measured
@pytest.mark.slow
def test_encryption_is_switched_on_and_off(client, table):
    reply = client.update_table(TableName=table, SSESpecification={"Enabled": True})
    assert reply["TableDescription"]["SSEDescription"] == {"Status": "UPDATING"}
    assert settled(client, table)["SSEDescription"]["SSEType"] == "KMS"
    assert "SSEDescription" not in updated(client, table, SSESpecification={"Enabled": False})


@pytest.mark.measured
@pytest.mark.slow
def test_an_added_index_is_backfilled_with_the_items_that_fit(client, table):
    values = {"fits": S("x"), "mistyped": N(1), "empty": S(""), "long": S("x" * 2049)}
    for name, value in values.items():
        client.put_item(TableName=table, Item={"pk": S(name), "sk": S("a"), "g": value})

    request = adding(index("new", "g"), g="S", spare="S", pk="N")
    reply = client.update_table(TableName=table, **request)["TableDescription"]
    (ready,) = settled(client, table)["GlobalSecondaryIndexes"]

    (new,) = reply["GlobalSecondaryIndexes"]
    assert (reply["TableStatus"], new["IndexStatus"], new["Backfilling"]) == (
        "UPDATING",
        "CREATING",
        False,
    )
    assert reply["AttributeDefinitions"] == attributes(g="S", pk="S", sk="S")
    assert "Backfilling" not in ready
    assert ("WarmThroughput" in new, "WarmThroughput" in ready) == (False, True)
    fits = [{"pk": S("fits"), "sk": S("a"), "g": S("x")}]
    eventually(lambda: client.scan(TableName=table, IndexName="new")["Items"], fits)
    assert client.scan(TableName=table, ConsistentRead=True)["Count"] == len(values)


@pytest.mark.measured
def test_a_dropped_index_takes_its_attribute_and_its_type_rule(client, indexed):
    reply = client.update_table(TableName=indexed, **index_updates(DROP))["TableDescription"]
    after = settled(client, indexed)

    assert reply["GlobalSecondaryIndexes"][0]["IndexStatus"] == "DELETING"
    assert "GlobalSecondaryIndexes" not in after
    assert after["AttributeDefinitions"] == attributes(pk="S", r="S", sk="S")
    client.put_item(TableName=indexed, Item={"pk": S("p"), "sk": S("a"), "g": N(1)})
    with refused("The table does not have the specified index: global"):
        client.scan(TableName=indexed, IndexName="global")


@pytest.mark.measured
@pytest.mark.slow
def test_a_vector_index_is_added_and_dropped(client, table):
    for name, vector in {"fits": [N(1), N(0)], "short": [N(1)]}.items():
        client.put_item(TableName=table, Item={"pk": S(name), "sk": S("a"), "v": {"L": vector}})

    updated(client, table, VectorIndexUpdates=[{"Create": vector_index()}])

    def found():
        search = {"IndexName": "near", "SearchVector": [N(1), N(0)], "TopK": 5}
        results = client.search_vectors(TableName=table, **search)["SearchResults"]
        return [result["Item"]["pk"] for result in results]

    eventually(found, [S("fits")])
    with refused(f"{INVALID}Tables with vector indexes must be in PAY_PER_REQUEST mode"):
        client.update_table(TableName=table, **TO_PROVISIONED)
    dropped = updated(client, table, VectorIndexUpdates=[{"Delete": {"IndexName": "near"}}])
    assert "VectorIndexes" not in dropped
