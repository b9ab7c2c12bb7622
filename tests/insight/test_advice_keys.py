"""`unpadded-number` and `type-drift`: what stored keys and types give away."""

import json
import random
import uuid

import pytest

from conformance.support import index
from minidyn.insight.console import advice_json
from tests.insight.support import message, row, rules

DICE = random.Random(1)

MISORDERED = {
    "ratings": ["RATING#9", "RATING#1000"],
    "bare numbers": ["9", "10"],
    "a run of orders": [f"ORDER#{number}" for number in range(1, 13)],
    "a number before its tie-break": ["SCORE#95#alice", "SCORE#100#bob"],
    "a second number": ["SEASON#2026#RANK#9", "SEASON#2026#RANK#10"],
    "padding outgrown": ["INVOICE#999", "INVOICE#1000", "INVOICE#001"],
    "decimals": ["PRICE#9.99", "PRICE#10.50"],
    "other separators": ["page_2", "page_10"],
    "versions": ["v9", "v10"],
    "months": ["DAY#2026-9-01", "DAY#2026-10-01"],
    "days": ["DAY#2026-10-9", "DAY#2026-10-10"],
    "a score in a season": ["SEASON#1#95", "SEASON#1#100"],
    "a score in a year's season": ["SEASON#2026#95#ada", "SEASON#2026#100#bob"],
    "a score in a numbered game": ["GAME#7#95", "GAME#7#100"],
    "a score on a day": ["2026-01-05#95#ada", "2026-01-05#100#bob"],
    "a score in a week": ["2026-W02#95#ada", "2026-W02#100#bob"],
    "a hyphenated label": ["DOC#a#page-9", "DOC#a#page-10"],
    "among other entities": ["META", "LEVEL#2", "LEVEL#10", "NOTE#a"],
}
WELL_ORDERED = {
    "padded": ["RATING#00009", "RATING#01000"],
    "one width": ["RATING#1842", "RATING#1000"],
    "different labels": ["LEVEL#10", "RANK#9"],
    "UUIDs": [f"DOC#{uuid.UUID(int=DICE.getrandbits(128))}" for _ in range(300)],
    "bare UUIDs": [str(uuid.UUID(int=DICE.getrandbits(128))) for _ in range(300)],
    "short hashes": [f"COMMIT#{DICE.getrandbits(12):x}" for _ in range(100)],
    "ULIDs": ["01ARZ3NDEKTSV4RRFFQ69G5FAV", "01BX5ZZKBKACTAV9WEVGEMMVRY"],
    "ISO times": ["AT#2026-09-30T09:05:00Z", "AT#2026-10-01T10:00:00.123Z", "AT#2026-10-01"],
    "year and serial": ["PROJ#2026-0042", "PROJ#2026-0100", "PROJ#2027-0001"],
    "identifiers with a letter": ["FRIEND#u9", "FRIEND#u10"],
    "numbered members": ["MEMBER#9", "MEMBER#10"],
    "a tie-break": ["RATING#01842#9", "RATING#01842#10"],
    "a labelled tie-break": ["RATING#01842#USER#9", "RATING#01842#USER#10"],
    "a tie-break after a small score": ["SCORE#95#9", "SCORE#95#10"],
    "a tie-break after a date": ["ORDER#2026-01-05#9", "ORDER#2026-01-05#10"],
    "a tie-break after a time": ["2026-01-05T10:00:00Z#9#a", "2026-01-05T10:00:00Z#10#b"],
    "numbered names": [f"BUCKET#entity-{n}#0" for n in range(25)],
    "other numbered names": ["MODEL#gpt-9", "MODEL#gpt-10", "HOST#web_9", "HOST#web_10"],
    "shards of a name": [f"BUCKET#entity-19#{n}" for n in range(12)],
    "phone numbers": ["TEL#4155550100", "TEL#15555550100"],
    "addresses": ["IP#10.0.0.1", "IP#9.9.9.9"],
    "slugs": ["POST#10-tips", "POST#9-ways"],
    "emails": ["user9@example.com", "user10@example.com"],
}


@pytest.mark.parametrize("keys", MISORDERED.values(), ids=MISORDERED)
def test_numbers_out_of_order_are_found(db, make_table, keys):
    make_table(row("a", key) for key in keys)

    assert rules(db) == ["unpadded-number"]


@pytest.mark.parametrize("keys", WELL_ORDERED.values(), ids=WELL_ORDERED)
def test_other_digits_in_keys_are_left_alone(db, make_table, keys):
    make_table(row("a", key) for key in set(keys))

    assert rules(db) == []


def test_the_message_names_the_index_the_keys_and_the_fix(db, indexed):
    indexed(row(f"PLAYER#{n}", gpk="SEASON#1", gsk=f"RATING#{n}") for n in (9, 1000))

    assert message(db, "unpadded-number") == (
        'In index gsi, sort key gsk puts "RATING#1000" before "RATING#9", because text sorts digit '
        "by digit. Pad the number with zeros to a fixed width, or give the key the type N."
    )


def test_a_short_score_is_found_behind_thousands_of_long_ones(db, table, tmp_path):
    seed = tmp_path / "board.jsonl"
    scores = [*range(1000, 7000), 95]
    seed.write_text("\n".join(json.dumps(row("board", f"SCORE#{n}")) for n in scores))
    db.load(seed, table="app")
    in_the_console = advice_json(db._assembly.insight, "us-east-1")["findings"]

    assert "unpadded-number" in rules(db)
    assert "unpadded-number" in [finding["rule"] for finding in in_the_console]


def test_order_matters_only_within_one_partition(db, make_table):
    make_table(row(f"RATING#{n}", f"RATING#{n}") for n in range(20))

    assert rules(db) == []


def test_a_key_that_refers_to_another_item_is_no_quantity(db, make_table):
    courses = [row(f"COURSE#{n}") for n in (9, 10)]
    make_table([*courses, *(row("STUDENT#1", course["pk"]) for course in courses)])

    assert rules(db) == []


def test_a_key_of_type_n_is_in_order(db, make_table):
    make_table([row("a", 9), row("a", 1000)], types={"sk": "N"})

    assert rules(db) == []


def test_each_attribute_of_a_multi_attribute_key_is_looked_at(db, make_table):
    items = (row(f"p{n}", season="1", league="gold", rating=str(n)) for n in (9, 10))
    make_table(items, GlobalSecondaryIndexes=[index("gsi", "season", ["league", "rating"])])

    assert "sort key rating" in message(db, "unpadded-number")


def typed(label, *types, name="EntityType", **attributes):
    """One item for each type; None leaves the attribute out."""
    stamps = ({name: kind} if kind else {} for kind in types)
    return [
        row("WS#acme", f"{label}{uuid.UUID(int=DICE.getrandbits(128))}", **stamp, **attributes)
        for stamp in stamps
    ]


DRIFTING = {
    "one in another case": typed("DOC#", *["Document"] * 30, "document"),
    "an abbreviation": typed("DOC#", "Document", "Doc"),
    "an abbreviation under plain keys": typed("", "Document", "Doc"),
    "a plural": typed("DOC#", "Document", "Documents"),
    "word separators": typed("LINE#", "OrderItem", "ORDER_ITEM", name="type"),
    "a stray space": typed("DOC#", "Document", "Document "),
    "missing from one": typed("DOC#", "Document", "Document", None),
    "missing from most of a kind": typed("DOC#", "Document", None, None, None),
    "missing from a whole kind": typed("DOC#", "Document", "Document") + typed("NOTE#", None),
    "a plain name missing": typed("DOC#", "Document", None, name="Type"),
    "the name itself": typed("DOC#", "Document") + typed("DOC#", "Document", name="entityType"),
    "a library's attribute": typed("DOC#", "Document", None, name="_et"),
}
STEADY = {
    "several types": typed("DOC#", "Document", "Document") + typed("COMMENT#", "Comment"),
    "no type at all": typed("DOC#", None, None),
    "a longer name": typed("ORDER#", "Order", "OrderItem", "ORDER_LINE"),
    "a longer word": typed("BOOK#", "Book") + typed("BOOKING#", "Booking"),
    "a longer word, nested": typed("BOOK#", "Book") + typed("BOOK#1#MARK#", "Bookmark"),
    "a longer word under plain keys": typed("", "Book", title="x") + typed("", "Booking", day=1),
    "one letter more": typed("", "Car", "Card"),
    "a field of some entities": typed("ADDRESS#", "home", "work", name="type")
    + typed("PHONE#", "mobile", name="type")
    + typed("PROFILE#", None),
    "a field of order lines": typed("LINE#", "physical", "digital", "physical", name="itemType")
    + typed("HEADER#", None),
    "an optional field": typed("TASK#", "bug", None, None, "chore", name="kind"),
    "a field beside the type": typed("ADDRESS#", "Address", name="Type", type="home"),
    "another attribute's case": typed("DOC#", "Document", title="Plan")
    + typed("DOC#", "Document", title="plan"),
}


@pytest.mark.parametrize("items", DRIFTING.values(), ids=DRIFTING)
def test_a_drifting_type_is_found(db, make_table, items):
    make_table(items)

    assert rules(db) == ["type-drift"]


@pytest.mark.parametrize("items", STEADY.values(), ids=STEADY)
def test_a_steady_type_is_left_alone(db, make_table, items):
    make_table(items)

    assert rules(db) == []


def test_the_message_counts_each_spelling_and_names_an_untyped_item(db, make_table):
    make_table([*typed("DOC#", "Document", "Document", "Doc", "document"), row("WS#acme", "DOC#x")])

    assert message(db, "type-drift").startswith(
        'The type attribute EntityType is spelt "Doc" (1 item), "Document" (2 items), "document" '
        '(1 item); EntityType is missing from 1 item, such as (pk="WS#acme", sk="DOC#x").'
    )
