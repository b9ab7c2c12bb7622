"""Adds each new order to its tenant's total."""

import os

import boto3
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)

orders = boto3.resource("dynamodb").Table(os.environ["ORDERS"])
processor = BatchProcessor(EventType.DynamoDBStreams)
config = IdempotencyConfig(event_key_jmespath="eventID")
store = DynamoDBPersistenceLayer(os.environ["IDEMPOTENCY"])


# Lambda retries from the first record that failed, so those after it come again.
@idempotent_function(data_keyword_argument="record", config=config, persistence_store=store)
def add_to_total(record):
    order = record.dynamodb.new_image
    orders.update_item(
        Key={"tenant": order["tenant"], "id": "TOTAL"},
        UpdateExpression="ADD cents :cents",
        ExpressionAttributeValues={":cents": order["cents"]},
    )


def handler(event, context):
    config.register_lambda_context(context)
    return process_partial_response(event, add_to_total, processor, context)
