"""The tests that `suite` times. Only the fixture differs between the contenders."""

import os

import boto3
import pytest

from docs.examples.documents import documents
from docs.examples.leaderboard import leaderboard
from docs.examples.shop import shop
from docs.examples.workspaces import workspaces
from tests.benchmarks.suite_moto import route_to_moto

WAY = os.environ["SUITE_WAY"]
DATES = [f"2026-03-{day:02}" for day in range(1, 11)]

pytestmark = pytest.mark.parametrize("case", range(int(os.environ["SUITE_TESTS"]) // 4))
seed = pytest.fixture(scope="session" if WAY == "minidyn_session" else "function")


@pytest.fixture
def moto():
    from moto import mock_aws

    with mock_aws():
        boto3.setup_default_session()
        route_to_moto(boto3.DEFAULT_SESSION)
        yield


@seed
def dynamodb(request):
    request.getfixturevalue(WAY)
    return boto3.resource("dynamodb")


@seed
def board(dynamodb):
    board = leaderboard.Leaderboard(dynamodb.create_table(**leaderboard.TABLE))
    for number, date in enumerate(DATES):
        board.save_player(f"u{number}", f"player{number}", "2026-Q1", rating=1000 + number)
        board.record_match("u0", date, opponent=f"u{number}", result="win")
    return board


@seed
def projects(dynamodb):
    app = workspaces.Workspaces(dynamodb.create_table(**workspaces.TABLE))
    for number, date in enumerate(DATES):
        app.create(f"w{number}", "A workspace")
        app.add_project("w0", f"2026-{number:04}", "A project", owner="u0", due=date)
    return app


@seed
def store(dynamodb):
    store = shop.Shop(dynamodb.create_table(**shop.TABLE))
    for number, date in enumerate(DATES):
        store.sign_up(f"u{number}", f"u{number}@example.com", date)
        store.place_order("u0", "u0@example.com", date, ["kettle"], total=number)
    return store


@seed
def library(dynamodb):
    app = documents.Documents(dynamodb.create_table(**documents.TABLE))
    for number, date in enumerate(DATES):
        app.save("acme", f"d{number}", "A document", date)
        app.comment("acme", "d0", "A comment", date)
    return app


def test_leaderboard(board, case):
    board.save_player(f"new{case}", "newcomer", "2026-Q1", rating=2000)

    assert len(board.top("2026-Q1", count=20)) == 11
    assert board.find_by_handle("newcomer")["rating"] == 2000
    assert len(board.recent_matches("u0")) == 10


def test_workspaces(projects, case):
    projects.archive_project("w0", f"2026-{case % 10:04}")

    assert len(projects.active_projects("u0")) == 9
    assert len(projects.overview("w0")[1]) == 10
    assert len(projects.projects_by_due_date("w0")) == 10


def test_shop(store, case):
    store.validate_account(f"u{case % 10}")

    assert len(store.pending_accounts()) == 9
    assert len(store.orders_between("u0", DATES[2], DATES[5])) == 4
    assert store.largest_orders("u0")[0]["total"] == 9


def test_documents(library, case):
    library.save("acme", f"new{case}", "Fresh", "2026-04-01")

    assert len(library.recently_changed("acme")) == 11
    assert library.document("acme", f"new{case}")["Body"] == "Fresh"
    assert len(library.comments("acme", "d0")) == 10
