"""Wall time of a round trip from a raw keep-alive client, and from launch to the first answer.
`minidyn serve` has its defaults, and logs to the null device; dynalite is found on PATH."""

import compileall
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import minidyn
from tests.benchmarks.bare_client import encode
from tests.benchmarks.measuring import Row, ratio_row, seconds_per_call, take_turns
from tests.benchmarks.processes import DYNALITE, MINIDYN, launched
from tests.benchmarks.workload import Traffic, fill_over_http

CALLS_PER_ROUND = {"GetItem": 2000, "PutItem": 2000, "UpdateItem": 2000, "Query": 200}


def rows(scale):
    if shutil.which(DYNALITE[0]):
        yield from against_dynalite(scale)
        yield launch_against_dynalite(scale)
    else:
        yield Row("Over HTTP / dynalite", "dynalite is not on PATH: `npm install -g dynalite`")
    yield with_a_data_file(scale)


def against_dynalite(scale):
    with launched(MINIDYN) as ours, launched(DYNALITE) as theirs:
        race = racer(scale, ours, theirs)
        for operation in CALLS_PER_ROUND:
            name = "Query of 100 items" if operation == "Query" else operation
            targets = (0.3,) if operation == "Query" else (1.0, 0.7)
            yield ratio_row(f"{name} over HTTP / dynalite", *race(operation), *targets)


def launch_against_dynalite(scale):
    # As pip does on install. A checkout under PYTHONDONTWRITEBYTECODE would time the compiler.
    compileall.compile_dir(Path(minidyn.__file__).parent, quiet=1)

    def launch(command):
        with launched(command) as server:
            return server.seconds_to_answer

    seconds = take_turns(scale.rounds, partial(launch, MINIDYN), partial(launch, DYNALITE))
    return ratio_row("Launch to first answer / dynalite", *seconds, 1.8)


def with_a_data_file(scale):
    with (
        TemporaryDirectory() as folder,
        launched([*MINIDYN, "--data", str(Path(folder, "minidyn.db"))]) as durable,
        launched(MINIDYN) as in_memory,
    ):
        seconds = racer(scale, durable, in_memory)("PutItem")
    return ratio_row("PutItem over HTTP with `--data` / without", *seconds, 2.0)


def racer(scale, *servers):
    """Fills the servers alike, and returns a function that times an operation on each."""
    size = scale.count(10_000, least=100)
    traffic = Traffic(size)
    for server in servers:
        server.client.reconnect()
        fill_over_http(server.client, size)

    def one_round(server, operation):
        bodies = traffic.requests(operation, scale.count(CALLS_PER_ROUND[operation]))
        requests = [encode(operation, body) for body in bodies]
        server.client.reconnect()
        return seconds_per_call(server.client.exchange, requests, time.perf_counter)

    def race(operation):
        return take_turns(scale.rounds, *(partial(one_round, s, operation) for s in servers))

    return race
