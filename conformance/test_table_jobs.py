"""Bulk operations, as far as they can be seen without a bucket."""

import pytest

from conformance.control import describe
from conformance.support import ENVELOPE, raises_aws, refused

SOURCE = {"S3Bucket": "minidyn-conformance", "InputFormat": "DYNAMODB_JSON"}
REPORTS = {"S3Bucket": "minidyn-conformance", "OutputType": ["ERROR"]}
KEY, ALGORITHM = "OutputS3Configuration.S3SseKmsKeyId", "OutputS3Configuration.S3SseAlgorithm"
KEY_ARN = "arn:aws:kms:us-east-1:000000000000:key/0123abcd-0123-0123-0123-0123456789ab"
BAD_STARTS = {
    "no bucket for reports": (
        {"OutputS3Configuration": {"OutputType": ["ERROR"]}},
        "OutputS3Configuration.S3Bucket is invalid",
    ),
    "a bucket named as an address": (
        {"InputS3Configuration": SOURCE | {"S3Bucket": "192.0.2.1"}},
        "InputS3Configuration.S3Bucket is invalid",
    ),
    "KMS without a key": (
        {"OutputS3Configuration": REPORTS | {"S3SseAlgorithm": "KMS"}},
        f"{KEY} cannot be empty for when {ALGORITHM} is 'KMS'",
    ),
    "a key for AES": (
        {"OutputS3Configuration": REPORTS | {"S3SseAlgorithm": "AES256", "S3SseKmsKeyId": KEY_ARN}},
        f"Cannot provide {KEY} when {ALGORITHM} is 'AES256'",
    ),
    "a key alone": (
        {"OutputS3Configuration": REPORTS | {"S3SseKmsKeyId": KEY_ARN}},
        f"{ALGORITHM} is required when {KEY} is provided",
    ),
    "a long token": (
        {"ClientToken": "t" * 1025},
        f"{ENVELOPE}Value '{'t' * 1025}' at 'clientToken' failed to satisfy constraint: "
        "Member must have length less than or equal to 1024",
    ),
}


@pytest.mark.measured
@pytest.mark.parametrize(("members", "text"), BAD_STARTS.values(), ids=BAD_STARTS)
def test_a_bad_bulk_put_is_not_started(client, table, new_name, members, text):
    request = {"InputS3Configuration": SOURCE, "OutputS3Configuration": REPORTS} | members
    with refused(f"Invalid Request: {text}"):
        client.start_bulk_put_items(TableName=table, **request)
    with raises_aws("ResourceNotFoundException"):
        client.start_bulk_put_items(TableName=new_name(), **request)


@pytest.mark.inferred
def test_only_a_well_formed_arn_is_looked_for(client, table):
    table_arn = describe(client, table)["TableArn"]
    arn = table_arn.replace(f"table/{table}", "bulk-operation/01790000000000-0123abcd")
    with raises_aws("ResourceNotFoundException", f"Bulk operation with arn: {arn} does not exist"):
        client.describe_bulk_operation(BulkOperationArn=arn)
    with refused("Invalid Request: Bulk operation ARN is invalid."):
        client.describe_bulk_operation(BulkOperationArn=f"{arn}z")
    for other in (table_arn, "nightly"):
        with refused("Invalid Bulk operation ARN"):
            client.describe_bulk_operation(BulkOperationArn=other)
