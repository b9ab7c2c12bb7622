"""Puts our stand-ins into botocore, and takes them out again.

The methods are private to botocore, so each is looked for first: with one missing, a call could
leave the process. `_make_api_call` is left alone. Tracers and users' own mocks wrap it, often
holding on to the original, and a patch there would be bypassed.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from typing import Any, NamedTuple

import botocore
from botocore.client import BaseClient, ClientCreator
from botocore.endpoint import Endpoint
from botocore.hooks import BaseEventHooks, EventAliaser
from botocore.loaders import JSONFileLoader, Loader
from botocore.session import Session
from botocore.waiter import Waiter

from minidyn.intercept import data_files, encoding, events, routes, sending, sessions, waiters
from minidyn.intercept.routes import Destination, Interceptions, Original


class PatchPoint(NamedTuple):
    owner: type
    name: str
    patch: Callable[..., Any] | None
    """None for a method that we rely on, but leave as it is."""
    is_shortcut: bool = False
    """It only saves time, so a botocore that lacks the method goes its own way."""


_shortcut = partial(PatchPoint, is_shortcut=True)
_PATCH_POINTS = (
    PatchPoint(Endpoint, "_send", None),
    PatchPoint(Endpoint, "_needs_retry", None),
    PatchPoint(Endpoint, "_send_request", sending.send_request),
    PatchPoint(BaseClient, "_resolve_endpoint_ruleset", routes.resolve_endpoint),
    PatchPoint(Session, "create_client", sessions.create_client),
    PatchPoint(Waiter, "wait", waiters.wait),
    _shortcut(BaseClient, "_convert_to_request_dict", encoding.encode_request),
    _shortcut(BaseEventHooks, "_verify_accept_kwargs", events.verify_accepts_keywords),
    _shortcut(ClientCreator, "_load_service_model", data_files.load_service_model),
    _shortcut(EventAliaser, "__init__", events.make_aliaser),
    _shortcut(JSONFileLoader, "load_file", data_files.load_file),
    _shortcut(Loader, "list_available_services", data_files.list_available_services),
)

lock = threading.RLock()
"""Guards what all emulators share of botocore. No fork may copy it while another thread has it."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
_installed: dict[PatchPoint, Any] = {}


@contextmanager
def intercepting(destination: Destination) -> Iterator[None]:
    """Route every client's calls to `destination`. Blocks may end in any order."""
    points, token = _PATCH_POINTS + _asynchronous_points(), object()
    with lock:
        _require(points)
        Interceptions.active = {token: destination, **Interceptions.active}
        for point in points:
            _install(point)
    try:
        yield
    finally:
        with lock:
            others = Interceptions.active.items()
            Interceptions.active = {key: each for key, each in others if key is not token}
            if not Interceptions.active:
                _uninstall()
        # The clients may go on to another emulator, or to none.
        with destination.service.database.lock:
            destination.retry_quotas.reset()


def bind(client: Any, destination: Destination) -> None:
    """Route one client's calls to `destination` for good, with no change to any class."""
    _require(_PATCH_POINTS)
    client._minidyn_destination = destination
    _patch_object(client, "_resolve_endpoint_ruleset", routes.resolve_endpoint)
    _patch_object(client, "_convert_to_request_dict", encoding.encode_request)
    _patch_object(client, "get_waiter", _get_waiter)
    _patch_object(client._endpoint, "_send_request", sending.send_request)


def _get_waiter(original: Original, client: Any, waiter_name: str) -> Any:
    waiter = original(client, waiter_name)
    _patch_object(waiter, "wait", waiters.wait)
    return waiter


def _patch_object(target: Any, name: str, patch: Callable[..., Any]) -> None:
    if original := getattr(type(target), name, None):
        setattr(target, name, partial(patch, original, target))


@cache
def _asynchronous_points() -> tuple[PatchPoint, ...]:
    # Imported now, if it is there at all: the test may not import it until we have begun.
    try:
        from aiobotocore import client, endpoint, session, waiter
    except ImportError:
        return ()
    from minidyn.intercept import asynchronous

    return (
        PatchPoint(endpoint.AioEndpoint, "_send", None),
        PatchPoint(endpoint.AioEndpoint, "_needs_retry", None),
        PatchPoint(endpoint.AioEndpoint, "_send_request", asynchronous.send_request),
        PatchPoint(
            client.AioBaseClient, "_resolve_endpoint_ruleset", asynchronous.resolve_endpoint
        ),
        PatchPoint(session.AioSession, "_create_client", sessions.create_client),
        PatchPoint(waiter.AIOWaiter, "wait", asynchronous.wait),
        _shortcut(client.AioBaseClient, "_convert_to_request_dict", asynchronous.encode_request),
    )


def _require(points: tuple[PatchPoint, ...]) -> None:
    for owner, name, _, is_shortcut in points:
        if not is_shortcut and vars(owner).get(name) is None:
            raise RuntimeError(
                f"minidyn cannot intercept botocore {botocore.__version__}: "
                f"{owner.__module__}.{owner.__name__} has no method {name}. "
                "Upgrade minidyn, or point your clients at the emulator's `url`."
            )


def _install(point: PatchPoint) -> None:
    owner, name, patch, _ = point
    original = vars(owner).get(name)
    if patch is None or original is None or original is _installed.get(point):
        return

    @wraps(original)
    def patched(*arguments: Any, **keywords: Any) -> Any:
        return patch(original, *arguments, **keywords)

    _installed[point] = patched
    setattr(owner, name, patched)


def _uninstall() -> None:
    while _installed:
        (owner, name, *_), patched = _installed.popitem()
        # If someone has patched over us, theirs stays; ours, beneath it, lets every call through.
        original = patched.__wrapped__
        if vars(owner).get(name) is patched:
            setattr(owner, name, original)
