"""Keeps web pages out. The server has no authentication, and a browser can reach loopback.

A page has two ways to try. It can call us from its own origin, and then the
browser names that in `Origin`. Or it can point its own DNS name at 127.0.0.1,
so that the call looks same-origin; then the name is in `Host`.
"""

import re
from collections.abc import Collection
from ipaddress import ip_address
from wsgiref.types import WSGIEnvironment

_PREFLIGHT_SECONDS = 172_800


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def wants_a_page(environ: WSGIEnvironment) -> bool:
    # Java's HttpURLConnection accepts text/html too, beside image/gif, which no browser lists.
    accepted = environ.get("HTTP_ACCEPT", "")
    return "text/html" in accepted and "image/gif" not in accepted


class OriginPolicy:
    def __init__(self, allowed: Collection[str], bound_to_loopback: bool) -> None:
        self._allowed = {origin.lower().rstrip("/") for origin in allowed}
        self._bound_to_loopback = bound_to_loopback

    def objection(self, environ: WSGIEnvironment, *, reveals_data: bool) -> str | None:
        """Why the request is refused, if it is.

        A page can disguise a GET, so one that `reveals_data` counts as a browser's.
        """
        if not (reveals_data or _from_browser(environ)):
            return None
        host = environ.get("HTTP_HOST", "localhost").lower()
        if self._bound_to_loopback and not is_loopback(re.sub(r":\d*$", "", host).strip("[]")):
            return "Browsers reach this server only as localhost or by its loopback address"
        own = f"http://{host}"
        origin = environ.get("HTTP_ORIGIN", own).lower()
        if origin == own or origin in self._allowed or "*" in self._allowed:
            return None
        return "Requests from other origins are refused; `minidyn serve --cors ORIGIN` allows one"

    def cors_headers(self, environ: WSGIEnvironment) -> list[tuple[str, str]]:
        """The CORS headers for a request that has an `Origin` and met no objection."""
        origin = "*" if "*" in self._allowed else environ["HTTP_ORIGIN"]
        headers = [
            ("Access-Control-Allow-Origin", origin),
            ("Access-Control-Expose-Headers", "x-amzn-RequestId,x-amz-crc32,Date"),
            ("Vary", "Origin"),
        ]
        if environ["REQUEST_METHOD"] == "OPTIONS":
            headers.append(("Access-Control-Max-Age", str(_PREFLIGHT_SECONDS)))
            for name, asked in (("Methods", "METHOD"), ("Headers", "HEADERS")):
                value = environ.get(f"HTTP_ACCESS_CONTROL_REQUEST_{asked}")
                if value and value.isprintable():
                    headers.append((f"Access-Control-Allow-{name}", value))
        return headers


def _from_browser(environ: WSGIEnvironment) -> bool:
    # Not Sec-Fetch-Mode, which Node's fetch sends as well.
    return (
        "HTTP_ORIGIN" in environ
        or "HTTP_SEC_FETCH_SITE" in environ
        or environ.get("HTTP_USER_AGENT", "").startswith("Mozilla/")
    )
