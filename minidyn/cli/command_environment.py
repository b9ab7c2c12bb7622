"""The environment in which `minidyn run` starts its command."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from minidyn.engine.database import DEFAULT_ACCESS_KEY

_CREDENTIAL_PREFIXES = (
    "AMAZON_ACCESS_KEY",
    "AMAZON_SECRET_",
    "AMAZON_SESSION_",
    "AWS_ACCESS_KEY",
    "AWS_BEARER_TOKEN",
    "AWS_CONTAINER_",
    "AWS_CREDENTIAL_",
    "AWS_DEFAULT_PROFILE",
    "AWS_PROFILE",
    "AWS_ROLE_",
    "AWS_SECRET_",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_",
    "AWS_WEB_IDENTITY_",
)


def pointed_at(
    inherited: Mapping[str, str], url: str, region: str, *, insist: bool
) -> dict[str, str]:
    """Send DynamoDB and Streams to `url`. Only if we `insist` does `region` replace one."""
    environment = dict(inherited)
    environment.pop("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", None)
    environment["MINIDYN_ENDPOINT"] = url
    environment["AWS_ENDPOINT_URL_DYNAMODB"] = url
    environment["AWS_ENDPOINT_URL_DYNAMODB_STREAMS"] = url
    # boto3 reads only the first, and most other SDKs only the second.
    for name in ("AWS_DEFAULT_REGION", "AWS_REGION"):
        if insist or not environment.get(name):
            environment[name] = region
    # A proxy elsewhere cannot reach this machine's loopback.
    direct = environment.get("no_proxy") or environment.get("NO_PROXY")
    if direct != "*" and any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        hosts = ",".join(filter(None, (direct, urlsplit(url).hostname)))
        environment["no_proxy"] = environment["NO_PROXY"] = hosts
    return environment


def without_credentials(inherited: Mapping[str, str], empty_file: Path) -> dict[str, str]:
    """An SDK too old for the endpoint variables calls AWS. Leave it nothing that AWS accepts."""
    kept = {n: value for n, value in inherited.items() if not n.startswith(_CREDENTIAL_PREFIXES)}
    return kept | {
        "AWS_ACCESS_KEY_ID": DEFAULT_ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": DEFAULT_ACCESS_KEY,
        "AWS_CONFIG_FILE": str(empty_file),
        "AWS_SHARED_CREDENTIALS_FILE": str(empty_file),
        "AWS_CREDENTIAL_PROFILES_FILE": str(empty_file),
        "BOTO_CONFIG": str(empty_file),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
