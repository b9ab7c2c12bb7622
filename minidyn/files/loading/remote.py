"""Put a seed into any endpoint, through the API.

An endpoint cannot roll back. So the load is rehearsed first, in memory and on copies of the
endpoint's own tables, and a bad file is refused before anything is sent.
"""

import time
from collections.abc import Iterator
from functools import partial

import orjson

from minidyn import limits
from minidyn.engine.database import Caller
from minidyn.engine.writes import Verb
from minidyn.files.errors import LoadError, at
from minidyn.files.loading.applying import Outcome, apply_seed, progress_bar
from minidyn.files.loading.placing import placed
from minidyn.files.loading.seed import Batch, Keys, Seed
from minidyn.files.loading.tables import (
    Call,
    add_table,
    create,
    existing_definition,
    find_table,
    keys_for_items,
    table_names,
    writes_of,
)
from minidyn.protocol import Service
from minidyn.values import Json

_PAUSES = [0.05 * 2**attempt for attempt in range(9)]
"""Seconds between tries, while an endpoint takes none of a request's items."""
_CREATION_SECONDS = 300


def rehearse(call: Call, seed: Seed, stage: Service, caller: Caller, *, progress: bool) -> Outcome:
    """Also settles where each file goes. The endpoint is only read; `stage` is empty."""
    notices: list[str] = []
    # Listing takes a permission that a load does not otherwise need.
    is_placed = all(batch.table for batch in seed.batches) or len(seed.definitions) == 1
    for name, batches in placed(
        seed, [] if is_placed else table_names(call), notices.append
    ).items():
        for batch in batches:
            batch.table = name
    places = {str(batch.table): batch.place for batch in seed.batches}
    places |= {definition.name: definition.place for definition in seed.definitions}
    for name, place in places.items():
        with at(place):
            if existing := existing_definition(call, name):
                create(partial(stage.call, caller=caller), existing)
    outcome = apply_seed(stage, caller, seed, progress=progress, label="Checking")
    outcome.notices += notices
    return outcome


def send_seed(call: Call, seed: Seed, *, progress: bool) -> None:
    """Send a seed that has been rehearsed."""
    patient = partial(_call_and_wait, call)
    for definition in seed.definitions:
        with at(definition.place):
            add_table(patient, definition, seed.way_in)
    with progress_bar(seed, "Loading", progress) as advance:
        for name, batches in placed(seed, [], lambda _: None).items():
            keys = keys_for_items(patient, seed, name, batches)
            for batch in batches:
                with at(batch.place):
                    for requests in _requests(batch, keys):
                        _send(call, {name: requests})
                        advance(len(requests))


def _call_and_wait(call: Call, operation: str, request: Json) -> Json:
    """A table takes neither settings nor items while it is being created."""
    reply = call(operation, request)
    if operation not in ("CreateTable", "DescribeTable"):
        return reply
    name = request["TableName"]
    for _ in range(_CREATION_SECONDS):
        table = find_table(call, name)
        if table and table["TableStatus"] != "CREATING":
            return reply
        time.sleep(1)
    raise LoadError(f"the table {name} is still being created after {_CREATION_SECONDS} seconds")


def _requests(batch: Batch, keys: Keys) -> Iterator[list[Json]]:
    """BatchWriteItem refuses a repeated key, so within one request only the last is kept."""
    pending: dict[bytes, Json] = {}
    for _, write in writes_of(batch, keys):
        item = write.attributes
        pending[orjson.dumps([item[name] for name in keys.primary])] = (
            {"PutRequest": {"Item": item}}
            if write.verb is Verb.PUT
            else {"DeleteRequest": {"Key": item}}
        )
        if len(pending) == limits.BATCH_WRITES:
            yield list(pending.values())
            pending.clear()
    if pending:
        yield list(pending.values())


def _send(call: Call, requests: Json) -> None:
    pauses = iter(_PAUSES)
    while left := call("BatchWriteItem", {"RequestItems": requests}).get("UnprocessedItems"):
        if sum(map(len, left.values())) < sum(map(len, requests.values())):
            pauses = iter(_PAUSES)
        if (pause := next(pauses, None)) is None:
            raise LoadError("the endpoint keeps returning items as unprocessed")
        time.sleep(pause)
        requests = left
