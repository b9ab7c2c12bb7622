"""`ttl-format`: items that will never expire."""

import sys

import pytest

from tests.insight.support import message, row, rules

SECONDS = 1_800_000_000
MISTAKES = {
    "in milliseconds": SECONDS * 1000,
    "in nanoseconds": SECONDS * 10**9,
    "a string": str(SECONDS),
    "a string, so": "2027-01-15T08:00:00Z",
}
SOUND = {
    "seconds": {"expires": SECONDS},
    "no expiry": {},
    "null": {"expires": None},
    "zero": {"expires": 0},
    "all nines": {"expires": 9_999_999_999_999},
    "the year 9999": {"expires": 253_402_300_799},
    "the largest integer": {"expires": sys.maxsize},
    "a word": {"expires": "never"},
    "another attribute in milliseconds": {"expires": SECONDS, "created": SECONDS * 1000},
    "a nested namesake": {"token": {"expires": SECONDS * 1000}},
}


@pytest.fixture
def expiring(client, table):
    setting = {"Enabled": True, "AttributeName": "expires"}
    client.update_time_to_live(TableName="app", TimeToLiveSpecification=setting)
    return table


@pytest.mark.parametrize(("words", "value"), MISTAKES.items(), ids=MISTAKES)
def test_a_time_that_is_not_in_seconds_is_found(db, expiring, words, value):
    expiring.put_item(Item=row("good", expires=SECONDS))
    expiring.put_item(Item=row("bad", expires=value))

    assert 'expires of item (pk="bad", sk="META")' in message(db, "ttl-format")
    assert f"which is {words}" in message(db, "ttl-format")


@pytest.mark.parametrize("attributes", SOUND.values(), ids=SOUND)
def test_seconds_and_ways_to_say_never_are_left_alone(db, expiring, attributes):
    expiring.put_item(Item=row("a", **attributes))

    assert rules(db) == []


def test_without_ttl_an_attribute_may_hold_anything(db, make_table):
    make_table([row("a", ttl=SECONDS * 1000)])

    assert rules(db) == []
