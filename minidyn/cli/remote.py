"""The endpoint that `load`, `export` and `reset` talk to.

Requests are JSON as on the wire, which is what the loader and the exporter hold, so botocore
only signs and carries them. Loopback is reached directly: no proxy, and no search for credentials.
"""

import os
import re
import time
from functools import cached_property
from ipaddress import ip_address
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import click
import orjson
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, EndpointConnectionError
from botocore.httpsession import URLLib3Session
from botocore.session import Session
from botocore.utils import get_environ_proxies

from minidyn.api.registry import DYNAMODB
from minidyn.cli.settings import environment_region
from minidyn.engine.database import DEFAULT_ACCESS_KEY
from minidyn.errors import DynamoError
from minidyn.protocol import CONTENT_TYPE
from minidyn.values import Json

# No user name, and nothing else that two URL parsers could read as two different hosts.
_URL = re.compile(
    r"https?://(?:[-\w.]+|\[[0-9a-f:.]+\])(?::[0-9]+)?(?:/[-\w./]*)?", re.ASCII | re.I
)
_AWS_HOST = re.compile(r"dynamodb(?:-fips)?\.([-a-z0-9]+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)")
_WORTH_A_RETRY = (
    *("ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"),
    *("ContinuousBackupsUnavailableException", "ServiceUnavailable"),
)
_PAUSES = [0.05 * 2**attempt for attempt in range(9)]
_TIMEOUTS = (10, 300)
"""Seconds to connect, and to wait for a reply: a reset reloads every file."""


class Address(NamedTuple):
    url: str
    host: str

    @classmethod
    def parse(cls, url: str) -> Self:
        if not _URL.fullmatch(url):
            raise ValueError(f"{url!r} is not a URL such as http://127.0.0.1:8000")
        parts = urlsplit(url)
        if parts.port == 0:
            raise ValueError("the port cannot be 0")
        return cls(url.rstrip("/"), parts.hostname or "")

    @property
    def is_loopback(self) -> bool:
        """By its spelling alone. A name that merely resolves to loopback today does not count."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


class Endpoint:
    def __init__(self, address: Address, region: str | None) -> None:
        self._address = address
        in_host = _AWS_HOST.fullmatch(address.host)
        self.region = region or (in_host and in_host[1]) or environment_region() or "us-east-1"
        proxies = None if address.is_loopback else get_environ_proxies(address.url)
        self._http = URLLib3Session(timeout=_TIMEOUTS, proxies=proxies)

    def close(self) -> None:
        self._http.close()

    def call(self, operation: str, request: Json) -> Json:
        for pause in _PAUSES:
            try:
                return self._call_once(operation, request)
            except DynamoError as error:
                if error.code not in _WORTH_A_RETRY:
                    raise
            time.sleep(pause)
        return self._call_once(operation, request)

    def reset(self) -> None:
        # Only minidyn has this route, and it needs no more than the access key.
        status, reply = self._post("/_minidyn/reset", {}, {}, _stand_in_credentials())
        if status == 403 and "message" in reply:
            raise self._failure(f"refuses: {reply['message']}")
        if (status, reply) != (200, {"status": "ok"}):
            cause = reply.get("message") if status == 500 else None
            raise self._failure(f"did not reset: {cause or 'it is not a minidyn server'}")

    def _call_once(self, operation: str, request: Json) -> Json:
        headers = {"X-Amz-Target": f"{DYNAMODB}.{operation}", "Content-Type": CONTENT_TYPE}
        status, reply = self._post("/", headers, request, self._credentials)
        if status == 200 and reply:
            return reply
        if "__type" not in reply:
            raise self._failure(f"does not answer as DynamoDB does (HTTP {status})")
        code = str(reply["__type"]).rpartition("#")[2]
        raise DynamoError(code, reply.get("message") or reply.get("Message"))

    @cached_property
    def _credentials(self) -> Any:
        if self._address.is_loopback:
            return _stand_in_credentials()
        # An emulator on another host takes any.
        return Session().get_credentials() or _stand_in_credentials()

    def _post(self, path: str, headers: Json, body: Json, credentials: Any) -> tuple[int, Json]:
        request = AWSRequest("POST", self._address.url + path, headers, orjson.dumps(body))
        SigV4Auth(credentials.get_frozen_credentials(), "dynamodb", self.region).add_auth(request)
        try:
            response = self._http.send(request.prepare())
        except EndpointConnectionError:
            raise self._failure("cannot be reached; is the server running?") from None
        except BotoCoreError as error:
            raise self._failure(f"failed: {' '.join(str(error).split())}") from None
        try:
            reply = orjson.loads(response.content)
        except orjson.JSONDecodeError:
            reply = None
        return response.status_code, reply if isinstance(reply, dict) else {}

    def _failure(self, cause: str) -> click.ClickException:
        return click.ClickException(f"{self._address.url} {cause}")


def _stand_in_credentials() -> Any:
    """The access key still matters: under `--isolate access-key`, it picks whose tables."""
    return Credentials(os.environ.get("AWS_ACCESS_KEY_ID") or DEFAULT_ACCESS_KEY, "unchecked")
