"""Who is calling, from a request's headers. Signatures are not checked, and may be absent."""

import re
from wsgiref.types import WSGIEnvironment

from minidyn.engine.database import DEFAULT_ACCESS_KEY, Caller

# Credential=<access key>/<date>/<region>/dynamodb/aws4_request
_CREDENTIAL = re.compile(r"Credential=([^/, ]{1,128})?[^/, ]*(?:/[^/, ]*/([-a-zA-Z0-9]{1,64})/)?")
# An SDK that discovers endpoints goes where it is told, so it is never told a name of AWS's.
_ADDRESS = re.compile(r"(?!.*(?:amazonaws|\.aws\b))[-\w.:\[\]]{1,260}", re.ASCII | re.IGNORECASE)


class Callers:
    def __init__(self, region: str, address: str) -> None:
        """`region` and `address` stand in where a request names none."""
        self._region = region
        self._address = address

    def of(self, environ: WSGIEnvironment) -> Caller:
        credential = _CREDENTIAL.search(environ.get("HTTP_AUTHORIZATION", ""))
        access_key, region = credential.groups() if credential else (None, None)
        host = environ.get("HTTP_HOST", "")
        caller = Caller(
            region or self._region,
            access_key or DEFAULT_ACCESS_KEY,
            host if _ADDRESS.fullmatch(host) else self._address,
        )
        return caller.exempt() if environ.get("HTTP_X_MINIDYN_CONSOLE") == "1" else caller
