"""The application as its template describes it. pytest.ini loads that, and nothing else is set up.

Each test's docstring names a mistake that makes it fail.
"""

import pytest
from boto3.dynamodb.conditions import Key
from botocore.exceptions import ClientError


def place(db, number, cents, tenant="acme", customer="ada"):
    order = {"tenant": tenant, "number": number, "customer": customer, "cents": cents}
    db.invoke("Api", {"action": "place", **order})


def totals(db):
    return {item["tenant"]: item["cents"] for item in db.items("Orders") if item["id"] == "TOTAL"}


def test_a_customers_orders_are_listed(minidyn):
    """Leave the index out of Api's policy."""
    place(minidyn, 1, 500)
    place(minidyn, 2, 700, customer="grace")
    place(minidyn, 3, 900, tenant="globex")

    listed = minidyn.invoke("Api", {"action": "orders_of", "tenant": "acme", "customer": "ada"})

    assert listed == {"ORDER#1": 500}


def test_orders_add_up_for_each_tenant(minidyn):
    """Give Totals a DynamoDBReadPolicy on the orders."""
    place(minidyn, 1, 500)
    place(minidyn, 2, 700)
    place(minidyn, 3, 900, tenant="globex")

    minidyn.deliver()

    assert totals(minidyn) == {"acme": 1200, "globex": 900}


def test_a_total_does_not_trigger_the_function_that_wrote_it(minidyn):
    """Take the filter away."""
    place(minidyn, 1, 5)

    assert len(minidyn.deliver().invocations) == 1


def test_a_poison_record_holds_up_no_other_and_counts_none_twice(minidyn):
    """Take away MaximumRetryAttempts, or the handler's idempotency."""
    place(minidyn, 1, "free")
    place(minidyn, 2, 700)

    done = minidyn.deliver(raise_errors=False)
    place(minidyn, 3, 900)
    minidyn.deliver()

    assert [each["requestContext"]["approximateInvokeCount"] for each in done.discarded] == [3]
    assert totals(minidyn) == {"acme": 1600}


def test_a_tenant_reads_only_its_own_rows(minidyn):
    """Allow Reporting a Scan, which has no leading key for the condition to refuse."""
    place(minidyn, 1, 500)
    place(minidyn, 2, 900, tenant="globex")
    orders = minidyn.resource().Table("Orders")

    with minidyn.role("Reporting", tags={"tenant": "acme"}):
        assert orders.query(KeyConditionExpression=Key("tenant").eq("acme"))["Count"] == 1
        with pytest.raises(ClientError, match="AccessDeniedException"):
            orders.query(KeyConditionExpression=Key("tenant").eq("globex"))
        with pytest.raises(ClientError, match="AccessDeniedException"):
            orders.scan()
