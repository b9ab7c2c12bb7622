"""Backups, restores and the recovery switch."""

from contextlib import suppress

import pytest

from conformance.control import describe, despite, settled, stream, units
from conformance.support import ENVELOPE, INVALID, S, eventually, index, raises_aws, refused

pytestmark = pytest.mark.measured

ITEM = {"pk": S("a"), "sk": S("1"), "owner": S("ann")}
# AWS takes some seconds to ready a new table for backups.
NOT_READY = ("ContinuousBackupsUnavailableException",)
REQUEST = "Invalid Request: "


@pytest.fixture
def source(client, make_table):
    name = make_table(GlobalSecondaryIndexes=[index("gsi", "owner")], StreamSpecification=stream())
    client.put_item(TableName=name, Item=ITEM)
    return name


@pytest.fixture
def back_up(client, source):
    arns = []

    def back_up(table=source):
        reply = despite(NOT_READY, client.create_backup, TableName=table, BackupName="nightly")
        arns.append(arn := reply["BackupDetails"]["BackupArn"])
        assert reply["BackupDetails"]["BackupStatus"] == "CREATING"
        eventually(
            lambda: described(client, arn)["BackupDetails"]["BackupStatus"], "AVAILABLE", 900
        )
        return arn

    yield back_up
    for arn in arns:
        with suppress(client.exceptions.BackupNotFoundException):
            despite(("BackupInUseException",), client.delete_backup, BackupArn=arn)


def described(client, arn):
    return client.describe_backup(BackupArn=arn)["BackupDescription"]


@pytest.mark.slow
def test_a_backup_outlives_its_table_and_restores_all_but_the_stream(
    client, source, back_up, new_name
):
    arn, copy = back_up(), new_name()
    client.put_item(TableName=source, Item=ITEM | {"sk": S("later")})
    client.delete_table(TableName=source)
    reply = client.restore_table_from_backup(TargetTableName=copy, BackupArn=arn)

    shown = reply["TableDescription"]
    assert shown["RestoreSummary"]["SourceBackupArn"] == arn
    assert {"DeletionProtectionEnabled", "WarmThroughput"}.isdisjoint(shown)
    assert shown["ProvisionedThroughput"] == units(0, 0)
    assert {"StreamSpecification", "RestoreSummary"}.isdisjoint(settled(client, copy))
    eventually(lambda: client.scan(TableName=copy, IndexName="gsi")["Items"], [ITEM])


@pytest.mark.slow
def test_a_restore_may_drop_an_index_but_not_invent_one(client, back_up, new_name):
    restore = {"TargetTableName": new_name(), "BackupArn": back_up()}
    with raises_aws("ValidationException"):
        client.restore_table_from_backup(
            **restore, GlobalSecondaryIndexOverride=[index("new", "sk")]
        )
    client.restore_table_from_backup(**restore, GlobalSecondaryIndexOverride=[])

    assert "GlobalSecondaryIndexes" not in settled(client, restore["TargetTableName"])


def test_a_restore_needs_a_free_name(client, source, back_up):
    with raises_aws("TableAlreadyExistsException", f"Table already exists: {source}"):
        client.restore_table_from_backup(TargetTableName=source, BackupArn=back_up())


def test_backups_are_listed_oldest_first_until_they_are_deleted(client, source, back_up):
    first, second = back_up(), back_up()
    page = client.list_backups(TableName=source, Limit=1)
    rest = client.list_backups(TableName=source, ExclusiveStartBackupArn=first)

    assert page["LastEvaluatedBackupArn"] == first
    assert [summary["BackupArn"] for summary in rest["BackupSummaries"]] == [second]
    deleted = client.delete_backup(BackupArn=first)["BackupDescription"]
    assert deleted["BackupDetails"]["BackupStatus"] == "DELETED"
    with raises_aws("BackupNotFoundException"):
        described(client, first)


@pytest.mark.parametrize(
    ("call", "members"),
    [("create_backup", {"BackupName": "nightly"}), ("describe_continuous_backups", {})],
)
def test_a_missing_table_has_an_error_of_its_own(client, new_name, call, members):
    name = new_name()
    with raises_aws("TableNotFoundException", f"Table not found: {name}"):
        getattr(client, call)(TableName=name, **members)


def test_recovery_is_off_until_it_is_switched_on(client, table, new_name):
    def recovery(reply):
        return reply["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]

    before = recovery(client.describe_continuous_backups(TableName=table))
    with raises_aws("PointInTimeRecoveryUnavailableException"):
        client.restore_table_to_point_in_time(
            SourceTableName=table, TargetTableName=new_name(), UseLatestRestorableTime=True
        )
    setting = {"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True}}
    after = recovery(
        despite(NOT_READY, client.update_continuous_backups, TableName=table, **setting)
    )
    # Otherwise deleting the table leaves a backup that nobody can delete.
    setting["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"] = False
    client.update_continuous_backups(TableName=table, **setting)

    assert before == {"PointInTimeRecoveryStatus": "DISABLED"}
    assert (after["PointInTimeRecoveryStatus"], after["RecoveryPeriodInDays"]) == ("ENABLED", 35)


def test_the_recovery_period_is_reported_before_its_switch(client, new_name):
    member = "at 'pointInTimeRecoverySpecification.{}' failed to satisfy constraint: Member must"
    with refused(
        f"2 validation errors detected: Value '40' {member.format('recoveryPeriodInDays')} have "
        f"value less than or equal to 35; Value null {member.format('pointInTimeRecoveryEnabled')} "
        "not be null"
    ):
        client.update_continuous_backups(
            TableName=new_name(), PointInTimeRecoverySpecification={"RecoveryPeriodInDays": 40}
        )


def with_part(arn, number, text):
    parts = arn.split(":")
    parts[number] = text
    return ":".join(parts)


@pytest.fixture
def absent_arn(client, table):
    return f"{describe(client, table)['TableArn']}/backup/01790000000000-0123abcd"


def test_describing_a_backup_ignores_a_newline_and_the_region(client, back_up):
    arn = back_up()
    for spelling in (f"{arn}\n", with_part(arn, 3, "sa-east-1")):
        assert described(client, spelling)["BackupDetails"]["BackupArn"] == arn


BAD_ARNS = {
    "no ARN": (lambda arn: "nightly", "Invalid Backup ARN"),
    "another partition": (lambda arn: with_part(arn, 1, "aws-cn"), None),
    "any id": (lambda arn: arn.rpartition("/")[0] + "/*", "Invalid Backup ARN"),
    "a short id": (lambda arn: arn[:-1], f"{REQUEST}BackupArn is not valid"),
    "an id not in hex": (lambda arn: arn[:-1] + "x", f"{REQUEST}BackupArn is not valid"),
}


@pytest.mark.parametrize(("spoil", "text"), BAD_ARNS.values(), ids=BAD_ARNS)
def test_a_malformed_arn_is_not_looked_for(client, absent_arn, spoil, text):
    with raises_aws("BackupNotFoundException", f"Backup not found: {absent_arn}"):
        described(client, absent_arn)
    with refused(text):
        described(client, spoil(absent_arn))


def test_an_arns_account_is_judged_before_its_form(client):
    with raises_aws("AccessDeniedException", "Access is denied"):
        described(client, "arn:aws:sqs:us-east-1:000000000000:queue")


BAD_STARTS = {
    "is not a valid backup arn": lambda arn: arn[:-1],
    "does not match the account": lambda arn: with_part(arn, 4, "000000000000"),
    "does not match the region": lambda arn: with_part(arn, 3, "sa-east-1"),
    "does not match the table name predicate": lambda arn: arn.replace("/backup", "-2/backup"),
}


@pytest.mark.parametrize("problem", BAD_STARTS)
def test_a_list_starts_only_at_an_arn_that_it_could_hold(client, table, absent_arn, problem):
    with raises_aws("ValidationException") as caught:
        client.list_backups(
            TableName=table, ExclusiveStartBackupArn=BAD_STARTS[problem](absent_arn)
        )
    assert problem in str(caught.value)


@pytest.mark.parametrize("bound", ["TimeRangeLowerBound", "TimeRangeUpperBound"])
def test_a_list_has_no_bound_before_1970(client, bound):
    with raises_aws("ValidationException"):
        client.list_backups(**{bound: -1})


BAD_TARGETS = {
    "no": "TableName must be at least 3 characters long and at most 255 characters long",
    "no way": f"{ENVELOPE}Value 'no way' at 'targetTableName' failed to satisfy constraint: "
    "Member must satisfy regular expression pattern: [a-zA-Z0-9_.-]+",
}


@pytest.mark.parametrize("target", BAD_TARGETS)
def test_a_restore_checks_its_targets_name_first(client, absent_arn, target):
    with refused(BAD_TARGETS[target]):
        client.restore_table_from_backup(TargetTableName=target, BackupArn=absent_arn)


def gsi(**members):
    return {"GlobalSecondaryIndexOverride": [index("gsi", "owner") | members]}


UNITS, MAXIMUM = units(2, 2), {"MaxReadRequestUnits": 9}
OWN_UNITS = {"ProvisionedThroughputOverride": UNITS}
OWN_MAXIMUM = {"OnDemandThroughputOverride": MAXIMUM}
TO_PROVISIONED = {"BillingModeOverride": "PROVISIONED"}
NO_UNITS = f"{REQUEST}Cannot override ProvisionedThroughput"
NO_MAXIMUM = f"{REQUEST}Cannot override MaxReadRequestUnits for OnDemandThroughput"
NEEDS_UNITS = (
    f"{REQUEST}Must override ProvisionedThroughput if BillingMode is overridden to PROVISIONED"
)
ON_DEMAND_CONFLICTS = [
    (OWN_UNITS, f"{NO_UNITS} unless BillingMode is PROVISIONED"),
    (
        gsi(ProvisionedThroughput=UNITS),
        f"{NO_UNITS} unless BillingMode is PROVISIONED for index gsi",
    ),
    (
        OWN_UNITS | {"BillingModeOverride": "PAY_PER_REQUEST"},
        f"{NO_UNITS} if BillingMode is overridden to PAY_PER_REQUEST",
    ),
    (TO_PROVISIONED, NEEDS_UNITS),
    (TO_PROVISIONED | OWN_UNITS | gsi(OnDemandThroughput=MAXIMUM), f"{NEEDS_UNITS} for index gsi"),
    (TO_PROVISIONED | OWN_UNITS | OWN_MAXIMUM, f"{NO_MAXIMUM} when BillingMode is PROVISIONED"),
    (OWN_UNITS | OWN_MAXIMUM, f"{NO_MAXIMUM} when ProvisionedThroughputOverride is present"),
    (
        gsi(WarmThroughput={"ReadUnitsPerSecond": 12_000}),
        f"{INVALID}WarmThroughput is not supported on Global Secondary Indexes "
        "via RestoreTableFromBackup",
    ),
]
PROVISIONED_CONFLICTS = [
    (gsi(), f"{REQUEST}Must specify provisioned throughput for index gsi"),
    (
        gsi(OnDemandThroughput=MAXIMUM),
        f"{NO_MAXIMUM} unless BillingModeOverride is PAY_PER_REQUEST for index gsi",
    ),
]


@pytest.mark.parametrize(
    ("capacity", "conflicts"),
    [({}, ON_DEMAND_CONFLICTS), ({"ProvisionedThroughput": UNITS}, PROVISIONED_CONFLICTS)],
    ids=["on demand", "provisioned"],
)
def test_overrides_must_agree_with_the_billing_mode(
    client, make_table, back_up, new_name, capacity, conflicts
):
    arn = back_up(make_table(GlobalSecondaryIndexes=[index("gsi", "owner") | capacity], **capacity))
    for overrides, text in conflicts:
        with refused(text):
            client.restore_table_from_backup(TargetTableName=new_name(), BackupArn=arn, **overrides)
