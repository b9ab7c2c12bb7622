"""Every case runs in-process and over HTTP, or against the endpoint that a user names.

Cases talk only through boto3 clients, and touch only tables that they made. Each has one of
the markers in `SOURCES`, on its module, its function or its row.
"""

from collections import defaultdict
from contextlib import suppress
from uuid import uuid4

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

import minidyn
from conformance.control import despite, settled
from conformance.support import definition

# boto3 would refuse many of the bad requests whose answers are under test.
CONFIG = Config(parameter_validation=False, retries={"total_max_attempts": 1})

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
    if len(sources) != 1:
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


class Tables:
    """A run's tables. On AWS each takes seconds to make, so a case leaves its own to the next.

    A table is emptied between cases. It is deleted instead if the case changed more than items,
    or wrote to a table with a stream.
    """

    _HARMLESS = (
        *("Describe", "List", "Get", "BatchGet", "TransactGet", "Query", "Scan", "Search"),
        "CreateTable",
    )
    _BUSY = ("ResourceInUseException", "ThrottlingException", "LimitExceededException")

    def __init__(self, client):
        self._client = client
        self._undeleted = set()
        self._spare = defaultdict(list)
        self._in_use = {}
        self._changes = set()
        client.meta.events.register("after-call.dynamodb", self._note_call)

    def new_name(self):
        name = f"minidyn-conformance-{uuid4().hex[:12]}"
        self._undeleted.add(name)
        self._in_use[name] = None
        return name

    def make(self, *keys, **members):
        request = definition(*keys, **members)
        if spare := self._spare[repr(request)]:
            name = spare.pop()
        else:
            name = self.new_name()
            self._client.create_table(TableName=name, **request)
            settled(self._client, name)
        self._in_use[name] = request
        return name

    def end_case(self):
        in_use, changes, self._in_use = self._in_use, set(self._changes), {}
        only_items = all("Item" in change or "Execute" in change for change in changes)
        for name, request in in_use.items():
            # Whatever fails here is tried again, patiently, by `delete_all`.
            with suppress(ClientError):
                if request and only_items and not (changes and "StreamSpecification" in request):
                    if changes:
                        self._empty(name, request)
                    self._spare[repr(request)].append(name)
                else:
                    with suppress(self._client.exceptions.ResourceNotFoundException):
                        self._client.delete_table(TableName=name)
                    self._undeleted.remove(name)
        self._changes.clear()

    def delete_all(self):
        failures = {}
        for name in sorted(self._undeleted):
            try:
                self._delete(name)
            except Exception as error:
                failures[name] = error
        assert not failures, f"these tables are left, and may cost money: {failures}"

    def _note_call(self, http_response, model, **_):
        if http_response.status_code == 200 and not model.name.startswith(self._HARMLESS):
            self._changes.add(model.name)

    def _empty(self, name, request):
        names = [element["AttributeName"] for element in request["KeySchema"]]
        for page in self._client.get_paginator("scan").paginate(
            TableName=name, ConsistentRead=True
        ):
            for item in page["Items"]:
                self._client.delete_item(TableName=name, Key={key: item[key] for key in names})

    def _delete(self, name):
        client = self._client
        with suppress(client.exceptions.ResourceNotFoundException):
            if settled(client, name).get("DeletionProtectionEnabled"):
                despite(
                    self._BUSY, client.update_table, TableName=name, DeletionProtectionEnabled=False
                )
            despite(self._BUSY, client.delete_table, TableName=name)


@pytest.fixture(scope="session")
def run_tables(client):
    tables = Tables(client)
    yield tables
    tables.delete_all()


@pytest.fixture
def case_tables(run_tables):
    yield run_tables
    run_tables.end_case()


@pytest.fixture
def new_name(case_tables):
    """Gives unused table names. Whichever of them become tables are deleted afterwards."""
    return case_tables.new_name


@pytest.fixture
def make_table(case_tables):
    """Takes the arguments of `support.definition`, and returns an active, empty table's name."""
    return case_tables.make


@pytest.fixture
def table(make_table):
    """An empty on-demand table, keyed by the strings `pk` and `sk`."""
    return make_table()
