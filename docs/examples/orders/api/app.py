"""Places a tenant's orders, and lists those of one customer."""

import os

import boto3
from boto3.dynamodb.conditions import Key

orders = boto3.resource("dynamodb").Table(os.environ["ORDERS"])


def place(tenant, number, customer, cents):
    order = {"tenant": tenant, "id": f"ORDER#{number}", "customer": customer, "cents": cents}
    orders.put_item(Item=order, ConditionExpression="attribute_not_exists(id)")
    return order


def orders_of(tenant, customer):
    query = {
        "IndexName": "by-customer",
        "KeyConditionExpression": Key("tenant").eq(tenant) & Key("customer").eq(customer),
    }
    found = {}
    while True:
        page = orders.query(**query)
        # boto3 gives each number as a Decimal, which is not JSON.
        found |= {order["id"]: int(order["cents"]) for order in page["Items"]}
        if "LastEvaluatedKey" not in page:
            return found
        query["ExclusiveStartKey"] = page["LastEvaluatedKey"]


def handler(event, context):
    action = {"place": place, "orders_of": orders_of}[event.pop("action")]
    return action(**event)
