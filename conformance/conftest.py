"""Every case runs in-process and over HTTP, or against the endpoint that a user names.

Cases talk only through boto3 clients, and touch only tables that they made. Each has one of
the markers in `SOURCES`, on its module, its function or its row.
"""

from uuid import uuid4

import boto3
import pytest
from botocore.config import Config

import minidyn
from conformance.support import definition

# boto3 would refuse many of the bad requests whose answers are under test.
CONFIG = Config(parameter_validation=False, retries={"total_max_attempts": 1})
PATIENCE = {"Delay": 1, "MaxAttempts": 300}

SOURCES = {
    "measured": "others saw AWS answer so, and published it",
    "documented": "AWS's documentation or service model says so",
    "inferred": "it follows from a neighbouring rule, and no one is known to have checked it",
}


def pytest_configure(config):
    for source, meaning in SOURCES.items():
        config.addinivalue_line("markers", f"{source}: a conformance case's source: {meaning}")
    config.addinivalue_line("markers", "slow: a conformance case that takes minutes on AWS")


def pytest_runtest_setup(item):
    sources = [marker.name for marker in item.iter_markers() if marker.name in SOURCES]
    if len(sources) > 1:
        pytest.fail(f"a case needs exactly one of the markers {list(SOURCES)}", pytrace=False)


def pytest_generate_tests(metafunc):
    if "connect" in metafunc.fixturenames:
        named = metafunc.config.getoption("conformance_endpoint")
        ways = ["endpoint"] if named else ["in-process", "http"]
        metafunc.parametrize("connect", ways, indirect=True, scope="session")


@pytest.fixture(scope="session")
def connect(request):
    """Makes a client for a service, by the way in that is under test."""
    if request.param == "endpoint":
        yield lambda service: over_socket(service, request.config.option.conformance_endpoint)
        return
    db = minidyn.Emulator()
    if request.param == "http":
        yield lambda service: over_socket(service, db.url)
    else:
        yield lambda service: db.client(service, config=CONFIG)
    db.close()


def over_socket(service, url):
    def check_destination(request, **_):
        if not request.url.startswith(url):
            pytest.fail(f"a call meant for {url} was intercepted, and would prove nothing")

    if service == "dynamodbstreams":
        url = url.replace("://dynamodb.", "://streams.dynamodb.")
    client = boto3.client(service, endpoint_url=url, config=CONFIG)
    client.meta.events.register("before-send", check_destination)
    return client


@pytest.fixture(scope="session")
def client(connect):
    return connect("dynamodb")


@pytest.fixture(scope="session")
def streams(connect):
    return connect("dynamodbstreams")


@pytest.fixture
def new_name(client):
    """Gives unused table names, and afterwards deletes whichever of them became tables."""
    names = []

    def new_name():
        names.append(f"minidyn-conformance-{uuid4().hex[:12]}")
        return names[-1]

    yield new_name
    for name in names:
        try:
            client.delete_table(TableName=name)
        except client.exceptions.ResourceNotFoundException:
            continue


@pytest.fixture
def make_table(client, new_name):
    """Takes the arguments of `support.definition`, and returns an active table's name."""

    def make_table(*keys, **members):
        name = new_name()
        client.create_table(TableName=name, **definition(*keys, **members))
        client.get_waiter("table_exists").wait(TableName=name, WaiterConfig=PATIENCE)
        return name

    return make_table


@pytest.fixture
def table(make_table):
    """An empty on-demand table, keyed by the strings `pk` and `sk`."""
    return make_table()
