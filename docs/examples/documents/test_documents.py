import boto3
import pytest
from boto3.dynamodb.conditions import Attr, Key
from documents import TABLE, Documents
from remodel import as_document, exported_items, write_items

QUESTIONS = {
    "a document": lambda app: app.document("acme", "plan"),
    "its comments": lambda app: app.comments("acme", "plan"),
    "recently changed": lambda app: app.recently_changed("acme"),
}


@pytest.fixture
def table(minidyn):
    return boto3.resource("dynamodb").create_table(**TABLE)


@pytest.fixture
def app(table):
    app = Documents(table)
    app.create_workspace("acme", "Acme")
    app.save("acme", "plan", "Ship in May.", "2026-03-01T10:00:00Z")
    app.save("acme", "budget", "Spend less.", "2026-03-02T10:00:00Z")
    app.comment("acme", "plan", "Too soon?", "2026-03-03T10:00:00Z")
    app.comment("acme", "plan", "June, then.", "2026-03-04T10:00:00Z")
    return app


@pytest.fixture
def drifted(table):
    """Four documents from four versions of an application, none of which had GSI1."""
    stamps = [{"EntityType": "Document"}, {"EntityType": "Doc"}, {"EntityType": "document"}, {}]
    for day, stamp in enumerate(stamps, start=1):
        key = {"PK": "WS#acme", "SK": f"DOC#memo-{day}"}
        table.put_item(Item={**key, **stamp, "UpdatedAt": f"2025-01-{day:02}"})
    Documents(table).create_workspace("acme", "Acme")
    Documents(table).comment("acme", "memo-1", "Still true?", "2025-02-01")
    return table


def sort_keys(items):
    return [item["SK"] for item in items]


def filter_for_documents(table, **request):
    return table.query(
        KeyConditionExpression=Key("PK").eq("WS#acme"),
        FilterExpression=Attr("EntityType").eq("Document"),
        **request,
    )


def test_comments_come_oldest_first(app):
    comments = app.comments("acme", "plan")

    assert [comment["Body"] for comment in comments] == ["Too soon?", "June, then."]


def test_an_edit_moves_a_document_to_the_top_of_recently_changed(app):
    assert sort_keys(app.recently_changed("acme")) == ["DOC#budget", "DOC#plan"]

    app.save("acme", "plan", "Ship in June.", "2026-03-05T10:00:00Z")

    assert sort_keys(app.recently_changed("acme")) == ["DOC#plan", "DOC#budget"]
    assert app.document("acme", "plan")["Body"] == "Ship in June."


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_each_question_is_one_cheap_request(minidyn, app, ask):
    with minidyn.budget(requests=1, scans=0, read_units=0.5):
        assert ask(app)


def test_the_design_gets_no_advice(minidyn, app):
    for ask in QUESTIONS.values():
        ask(app)

    assert minidyn.advice() == []


# Traps: each test shows the failure, and then the fix.


def test_a_filter_pays_for_every_item_that_it_reads(minidyn, table):
    app = Documents(table)
    just_under_2_kb = "x" * 1975
    for number in range(10):
        app.save("acme", f"d{number}", just_under_2_kb, f"2026-03-{number + 1:02}")
        for day in range(1, 10):
            app.comment("acme", f"d{number}", just_under_2_kb, f"2026-04-{day:02}")

    with minidyn.record() as calls:
        page = filter_for_documents(table)
        filter_for_documents(table, ConsistentRead=True)

    assert (page["ScannedCount"], page["Count"]) == (100, 10)
    assert [call.read_units for call in calls] == [25, 50]
    assert "wasteful-filter" in [finding.rule for finding in minidyn.advice()]

    with minidyn.budget(requests=1, read_units=2.5):
        assert len(app.recently_changed("acme")) == 10


def test_a_drifting_type_hides_items_silently(minidyn, drifted):
    assert sort_keys(filter_for_documents(drifted)["Items"]) == ["DOC#memo-1"]
    assert "type-drift" in [finding.rule for finding in minidyn.advice()]

    for day in range(1, 5):
        Documents(drifted).save("acme", f"memo-{day}", "Rewritten.", f"2026-01-{day:02}")

    assert filter_for_documents(drifted)["Count"] == 4
    assert "type-drift" not in [finding.rule for finding in minidyn.advice()]


def test_remodelling_is_export_split_transform_and_import(minidyn, drifted, tmp_path):
    drifted.delete_item(Key={"PK": "WS#acme", "SK": "DOC#memo-4"})
    drifted.put_item(Item={"PK": "WS#acme", "SK": "memo-4", "UpdatedAt": "2025-01-04"})
    assert Documents(drifted).recently_changed("acme") == []

    minidyn.export("documents", tmp_path / "export", split_by="EntityType")
    parts = list((tmp_path / "export").iterdir())
    sound = [part for part in parts if part.name in ("Workspace", "Comment")]
    documents = [item for part in parts if part not in sound for item in exported_items(part)]
    write_items(tmp_path / "documents.jsonl", map(as_document, documents))

    # Without `replace`, an item whose key has changed would stay beside its old self.
    minidyn.load(*sound, tmp_path / "documents.jsonl", table="documents", replace=True)

    app = Documents(drifted)
    assert sort_keys(app.recently_changed("acme")) == [f"DOC#memo-{day}" for day in (4, 3, 2, 1)]
    assert len(app.comments("acme", "memo-1")) == 1
    assert len(minidyn.items("documents")) == 6
    assert minidyn.advice() == []
