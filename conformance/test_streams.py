"""Streams: their records, shards and iterators."""

from datetime import UTC, datetime, timedelta

import pytest

from conformance.control import deleted, describe, stream, updated
from conformance.support import ENVELOPE, INVALID, N, S, attempts, eventually, raises_aws, refused

KEY = {"pk": S("p"), "sk": S("a")}
FIRST, SECOND = KEY | {"n": N(1)}, KEY | {"n": N(2), "b": {"B": b"\xff"}}
OFF = {"StreamEnabled": False}


class Reader:
    """One table's latest stream."""

    def __init__(self, client, streams, table):
        self.streams, self.table = streams, table
        self.arn = describe(client, table)["LatestStreamArn"]
        eventually(lambda: self.description()["StreamStatus"], "ENABLED")

    def description(self, **members):
        return self.streams.describe_stream(StreamArn=self.arn, **members)["StreamDescription"]

    def iterators(self, kind="TRIM_HORIZON", **members):
        request = {"StreamArn": self.arn, "ShardIteratorType": kind}
        return [
            self.streams.get_shard_iterator(**request | {"ShardId": shard["ShardId"]} | members)[
                "ShardIterator"
            ]
            for shard in self.description()["Shards"]
        ]

    def records(self, count, iterators=None, **members):
        """Follow every shard until that many records have come."""
        iterators, records = iterators or self.iterators(), []
        for _ in attempts(30):
            pages = [self.streams.get_records(ShardIterator=i, **members) for i in iterators]
            records += [record for page in pages for record in page["Records"]]
            if len(records) >= count:
                break
            iterators = [page["NextShardIterator"] for page in pages if "NextShardIterator" in page]
        return records


@pytest.fixture
def make_reader(client, streams, make_table):
    return lambda *view: Reader(client, streams, make_table(StreamSpecification=stream(*view)))


@pytest.fixture
def reader(make_reader):
    return make_reader()


def count_up(client, table, numbers):
    for number in numbers:
        client.put_item(TableName=table, Item=KEY | {"n": N(number)})


def numbers_in(records):
    return [int(record["dynamodb"]["NewImage"]["n"]["N"]) for record in records]


VIEWS = {
    "KEYS_ONLY": [],
    "NEW_IMAGE": ["NewImage"],
    "OLD_IMAGE": ["OldImage"],
    "NEW_AND_OLD_IMAGES": ["NewImage", "OldImage"],
}


@pytest.mark.measured
@pytest.mark.parametrize("view", VIEWS)
def test_a_record_has_the_images_of_its_view_type(client, make_reader, view):
    reader = make_reader(view)
    client.put_item(TableName=reader.table, Item=FIRST)
    client.put_item(TableName=reader.table, Item=SECOND)
    client.delete_item(TableName=reader.table, Key=KEY)

    records = reader.records(3)

    assert [record["eventName"] for record in records] == ["INSERT", "MODIFY", "REMOVE"]
    images = [{"NewImage": FIRST}, {"OldImage": FIRST, "NewImage": SECOND}, {"OldImage": SECOND}]
    for record, possible in zip(records, images, strict=True):
        change = record["dynamodb"]
        shown = {name: change[name] for name in change if name.endswith("Image")}
        assert shown == {name: possible[name] for name in VIEWS[view] if name in possible}
        assert (change["Keys"], change["StreamViewType"]) == (KEY, view)
    sequence = [int(record["dynamodb"]["SequenceNumber"]) for record in records]
    assert sequence == sorted(set(sequence))


@pytest.mark.measured
def test_a_write_that_changes_nothing_has_no_record(client, reader):
    client.delete_item(TableName=reader.table, Key=KEY)
    count_up(client, reader.table, [1, 1])
    client.update_item(TableName=reader.table, Key=KEY, UpdateExpression="REMOVE absent")
    count_up(client, reader.table, [2])
    assert numbers_in(reader.records(2)) == [1, 2]


@pytest.mark.measured
def test_pages_follow_on_and_an_iterator_can_be_used_again(client, reader):
    count_up(client, reader.table, range(4))
    iterators = reader.iterators()
    assert numbers_in(reader.records(3, iterators, Limit=1)) == [0, 1, 2]
    assert numbers_in(reader.records(4, iterators)) == [0, 1, 2, 3]


@pytest.mark.measured
def test_latest_skips_what_came_before(client, reader):
    count_up(client, reader.table, [1])
    reader.records(1)
    iterators = reader.iterators("LATEST")
    count_up(client, reader.table, [2])
    assert numbers_in(reader.records(1, iterators)) == [2]


@pytest.mark.measured
@pytest.mark.parametrize(("kind", "expected"), [("AT", [1, 2]), ("AFTER", [2])])
def test_reading_from_a_sequence_number(client, reader, kind, expected):
    count_up(client, reader.table, range(3))
    number = reader.records(3)[1]["dynamodb"]["SequenceNumber"]
    # One item's records are all in one shard.
    for shard, start in zip(reader.description()["Shards"], reader.iterators(), strict=True):
        if reader.records(3, [start]):
            members = {"ShardId": shard["ShardId"], "SequenceNumber": number}
    iterators = reader.iterators(f"{kind}_SEQUENCE_NUMBER", **members)[:1]
    assert numbers_in(reader.records(len(expected), iterators)) == expected


def broken(member, rule):
    return f"{ENVELOPE}Value at '{member}' failed to satisfy constraint: Member must have {rule}"


NUMBER, PAST = "1" * 21, datetime(2021, 3, 4, tzinfo=UTC)
NO_SHARD = "shardId-00000000000000000000-00000000"
NEEDLESS = INVALID + "{} should not be passed for this iterator type"
NO_TIME = f"{INVALID}Valid timestamp must be provided when the iterator type is AT_TIMESTAMP"
BAD_ITERATORS = {
    "an unknown type": (
        {"kind": "SOON"},
        f"{ENVELOPE}Value at 'shardIteratorType' failed to satisfy constraint: Member must satisfy "
        "enum value set: "
        "[AFTER_SEQUENCE_NUMBER, LATEST, AT_TIMESTAMP, AT_SEQUENCE_NUMBER, TRIM_HORIZON]",
    ),
    "a needless sequence number": (
        {"kind": "LATEST", "SequenceNumber": NUMBER},
        NEEDLESS.format("SequenceNumber"),
    ),
    "a needless time, before a needless sequence number": (
        {"kind": "LATEST", "SequenceNumber": NUMBER, "Timestamp": PAST},
        NEEDLESS.format("Timestamp"),
    ),
    "a sequence number beside a time, before the shard": (
        {"kind": "AT_TIMESTAMP", "SequenceNumber": NUMBER, "Timestamp": PAST, "ShardId": NO_SHARD},
        NEEDLESS.format("SequenceNumber"),
    ),
    "a sequence number for a time": ({"kind": "AT_TIMESTAMP", "SequenceNumber": NUMBER}, NO_TIME),
    "a time of zero": ({"kind": "AT_TIMESTAMP", "Timestamp": 0}, NO_TIME),
    "a time to come": (
        {"kind": "AT_TIMESTAMP", "Timestamp": datetime(2200, 1, 1, tzinfo=UTC)},
        f"{INVALID}Timestamp parameter cannot be greater than the current timestamp",
    ),
    "no sequence number": (
        {"kind": "AT_SEQUENCE_NUMBER"},
        f"{INVALID}SequenceNumber cannot be null",
    ),
    "a short sequence number": (
        {"kind": "AT_SEQUENCE_NUMBER", "SequenceNumber": "7"},
        broken("sequenceNumber", "length greater than or equal to 21"),
    ),
    "a long shard id": (
        {"ShardId": "7" * 66},
        broken("shardId", "length less than or equal to 65"),
    ),
    "a malformed ARN": ({"StreamArn": "x" * 40}, "Invalid StreamArn"),
    "no ARN": ({"StreamArn": None}, "Invalid StreamArn"),
}


@pytest.mark.measured
@pytest.mark.parametrize(("members", "text"), BAD_ITERATORS.values(), ids=BAD_ITERATORS)
def test_a_bad_iterator_is_not_given(reader, members, text):
    with refused(text):
        reader.iterators(**members)


@pytest.mark.measured
def test_an_iterator_may_start_a_moment_ahead(client, reader):
    count_up(client, reader.table, [1])
    soon = datetime.now(UTC) + timedelta(seconds=0.5)
    assert reader.records(0, reader.iterators("AT_TIMESTAMP", Timestamp=soon)) == []


@pytest.mark.inferred
def test_a_sequence_number_is_all_digits(reader):
    with raises_aws("ValidationException"):
        reader.iterators("AT_SEQUENCE_NUMBER", SequenceNumber="x" * 21)


def not_found(text):
    return raises_aws("ResourceNotFoundException", f"Requested resource not found: {text}")


@pytest.mark.measured
def test_what_does_not_exist_is_not_found(streams, reader):
    absent = f"{reader.arn.rpartition('/')[0]}/2021-03-04T05:06:07.000"
    with not_found("Shard does not exist"):
        reader.iterators(ShardId=NO_SHARD, SequenceNumber=NUMBER)
    with not_found("Stream does not exist"):
        reader.iterators(StreamArn=absent)
    with not_found(f"Stream: {absent} not found"):
        streams.describe_stream(StreamArn=absent)


@pytest.mark.measured
def test_a_streams_arn_must_be_of_this_account_partition_and_region(client, streams, reader):
    region, account = reader.arn.split(":")[3:5]
    with raises_aws("AccessDeniedException", "Access is denied"):
        streams.describe_stream(StreamArn=reader.arn.replace(account, "000000000000"))
    for part, other in {region: "sa-east-1", ":aws:": ":aws-cn:", "dynamodb": "DynamoDB"}.items():
        arn = reader.arn.replace(part, other)
        with refused("Invalid StreamArn"):
            streams.describe_stream(StreamArn=arn)
        with refused("Invalid StreamArn"):
            client.list_tags_of_resource(ResourceArn=arn)
        with refused("Invalid StreamArn"):
            client.untag_resource(ResourceArn=arn, TagKeys=["a?"])


@pytest.mark.measured
def test_bad_reads_are_refused(streams, reader):
    with refused("Invalid ShardIterator"):
        streams.get_records(ShardIterator="nonsense")
    with refused(broken("limit", "value greater than or equal to 1")):
        reader.records(0, Limit=0)
    with refused(f"{INVALID}Limit should be less than or equal to 1000"):
        reader.records(0, Limit=1001)


@pytest.mark.documented
def test_an_open_shard_has_no_end_and_no_children(reader):
    shard = reader.description()["Shards"][0]
    assert shard["SequenceNumberRange"].keys() == {"StartingSequenceNumber"}
    children = {"Type": "CHILD_SHARDS", "ShardId": shard["ShardId"]}
    assert reader.description(ShardFilter=children)["Shards"] == []


@pytest.mark.measured
def test_a_stream_is_switched_only_to_the_other_state(client, reader, table):
    with refused(f"Table already has an enabled stream: TableName: {reader.table}"):
        client.update_table(TableName=reader.table, StreamSpecification=stream("KEYS_ONLY"))
    with refused(f"Table has no stream to disable: TableName: {table}"):
        client.update_table(TableName=table, StreamSpecification=OFF)


@pytest.mark.measured
def test_a_disabled_stream_is_closed_but_readable(client, reader):
    count_up(client, reader.table, [1])
    table = updated(client, reader.table, StreamSpecification=OFF)
    count_up(client, reader.table, [2])

    assert "StreamSpecification" not in table
    assert table["LatestStreamArn"] == reader.arn
    eventually(lambda: reader.description()["StreamStatus"], "DISABLED")
    shards = reader.description()["Shards"]
    assert all("EndingSequenceNumber" in shard["SequenceNumberRange"] for shard in shards)
    assert numbers_in(reader.records(1)) == [1]


@pytest.mark.measured
def test_each_enabling_makes_a_stream_and_the_newest_is_listed_first(client, streams, reader):
    def listed(**members):
        page = streams.list_streams(TableName=reader.table, **members)
        return [entry["StreamArn"] for entry in page["Streams"]], page.get("LastEvaluatedStreamArn")

    updated(client, reader.table, StreamSpecification=OFF)
    newest = updated(client, reader.table, StreamSpecification=stream())["LatestStreamArn"]

    assert listed() == ([newest, reader.arn], None)
    assert listed(Limit=1) == ([newest], newest)
    assert listed(Limit=1, ExclusiveStartStreamArn=newest) == ([reader.arn], reader.arn)
    assert listed(Limit=1, ExclusiveStartStreamArn=reader.arn) == ([], None)


@pytest.mark.measured
def test_a_table_that_never_was_has_no_streams(streams, new_name):
    assert streams.list_streams(TableName=new_name())["Streams"] == []


@pytest.mark.measured
def test_a_list_starts_at_any_streams_arn_but_not_at_another_tables(streams, reader, new_name):
    elsewhere = reader.arn.replace(":dynamodb:", ":sqs:")
    assert "Streams" in streams.list_streams(ExclusiveStartStreamArn=elsewhere)
    with refused(f"{INVALID}ExclusiveStartStreamArn provided is invalid: {reader.arn}"):
        streams.list_streams(TableName=new_name(), ExclusiveStartStreamArn=reader.arn)
    for malformed in (reader.arn.partition("/stream/")[0], f"{reader.arn}/"):
        with refused("Invalid StreamArn"):
            streams.list_streams(ExclusiveStartStreamArn=malformed)


@pytest.mark.measured
def test_a_stream_outlives_its_table(client, reader):
    count_up(client, reader.table, [1])
    deleted(client, reader.table)
    assert numbers_in(reader.records(1)) == [1]
