"""Wall time of `POST /_minidyn/snapshots/ID/restore` after a small test (a read, two puts, an
update and a transaction), beside a PutItem on the same connection to `minidyn serve`."""

import time
from statistics import median

import orjson

from tests.benchmarks.bare_client import encode
from tests.benchmarks.measuring import ratio_row, seconds_per_call, take_turns
from tests.benchmarks.processes import MINIDYN, launched
from tests.benchmarks.undo import SMALL_TEST
from tests.benchmarks.workload import Traffic, fill_over_http


def control(path):
    return f"POST /_minidyn/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def rows(scale):
    size, tests = scale.count(20_000, least=100), scale.count(200)
    traffic = Traffic(size)
    with launched(MINIDYN) as server:
        exchange = server.client.exchange
        fill_over_http(server.client, size)
        mark = orjson.loads(exchange(control("snapshots")))["id"]
        restore = control(f"snapshots/{mark}/restore")

        def seconds_for(request):
            return seconds_per_call(exchange, [request], time.perf_counter)

        def request_for(operation):
            (body,) = traffic.requests(operation, 1)
            return encode(operation, body)

        def restore_after_a_test():
            for operation in SMALL_TEST:
                exchange(request_for(operation))
            return seconds_for(restore)

        def put_items():
            seconds = median(seconds_for(request_for("PutItem")) for _ in range(tests))
            exchange(restore)
            return seconds

        def restores():
            return median(restore_after_a_test() for _ in range(tests))

        seconds = take_turns(scale.rounds, restores, put_items)
    yield ratio_row(f"Restore over HTTP at {size:,} seeded items / PutItem", *seconds, 2.0)
