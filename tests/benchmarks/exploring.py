"""Wall time of one run of `explore`, in which two actors each read and write two shared orders.
The yardstick is the same eight requests, made one after another with no explorer."""

import time
from functools import partial

from conformance.support import N
from tests.benchmarks.measuring import ratio_row, take_turns
from tests.benchmarks.workload import NAME, filled_emulator, key


def rows(scale):
    for size in (scale.count(100, least=2), scale.count(100_000, least=20)):
        db = filled_emulator(size)
        actor = partial(revise, db.client())
        seconds = take_turns(scale.rounds, partial(explored, db, actor), partial(direct, db, actor))
        yield ratio_row(f"A run of explore at {size:,} items / its requests", *seconds, 3)


def revise(client):
    for number in range(2):
        where = {"TableName": NAME, "Key": key(number)}
        revision = client.get_item(**where, ConsistentRead=True)["Item"]["revision"]["N"]
        client.update_item(
            **where,
            UpdateExpression="SET revision = :next",
            ExpressionAttributeValues={":next": N(int(revision) + 1)},
        )


def explored(db, actor):
    start = time.perf_counter()
    runs = db.explore(actor, actor).runs
    return (time.perf_counter() - start) / runs


def direct(db, actor, runs=20):
    with db.intercept(), db.snapshot():
        start = time.perf_counter()
        for _ in range(2 * runs):
            actor()
        return (time.perf_counter() - start) / runs
