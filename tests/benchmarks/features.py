"""CPU time of each feature on an input of two sizes, one ten times the other. The result is the
time for each unit of the large input, to that of the small: 1 if time grows as the input does, and
10 if it grows as its square. Commands are run in this process. At most five rounds."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from urllib.request import urlopen

from click.testing import CliRunner

import minidyn
from minidyn.cli.design import design
from minidyn.cli.diff import diff
from minidyn.cli.transfer import load
from tests.app.functions.support import KEY, function, ignore, make_table, template, write
from tests.benchmarks.loading import items_file, seconds_for
from tests.benchmarks.measuring import Row, duration, take_turns
from tests.benchmarks.workload import NAME, TABLE, batches, key, order

GROWTH = 10
TO_REACH = 1.5
HANDLER = "def handler(event, context): pass"


def rows(scale):
    with TemporaryDirectory() as folder:
        for measure, unit, full, prepare in FEATURES:
            size = scale.count(full)
            turns = (partial(one_round, prepare, folder, each) for each in (size, GROWTH * size))
            small, large = take_turns(min(scale.rounds, 5), *turns, warm_up=scale.rounds > 1)
            measure += f", for each of {GROWTH * size:,} {unit} / of {size:,}"
            figures = f"{duration(large)} / {duration(small)} in all"
            # Windows counts CPU time in steps of 16 ms.
            yield Row(measure, figures, large / (GROWTH * max(small, 1e-6)), TO_REACH)


def one_round(prepare, parent, size):
    """`prepare` makes the input, and returns the work to be timed."""
    with minidyn.Emulator(region="us-east-1") as db:
        return seconds_for(prepare(db, Path(mkdtemp(dir=parent)), size))


def command(which, *arguments):
    def run():
        result = CliRunner().invoke(which, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return run


def each(call, arguments):
    return lambda: list(map(call, arguments))


def fill(db, size):
    client = db.client()
    client.create_table(**TABLE)
    for batch in batches(size):
        client.batch_write_item(**batch)
    return client


def application(folder, size):
    """A SAM template of functions that each have a role and a trigger."""
    functions = {f"Function{n}": function(on={}) for n in range(size)}
    return write(folder, {"template.yaml": template(**functions), "src/app.py": HANDLER})


def load_template(db, folder, size):
    return partial(db.load, application(folder, size))


def diff_templates(db, folder, size):
    return command(diff, application(folder / "old", size), application(folder / "new", size))


def load_csv(db, folder, size):
    lines = [f"{n},customer{n}@example.com,{n % 500}.99" for n in range(size)]
    path = write(folder, {"users.csv": "\n".join(["id,email,balance", *lines])})
    return partial(db.load, path, table="users", key="id")


def load_scan(db, folder, size):
    db.client().create_table(**TABLE)
    path = write(folder, {"scan.json": json.dumps({"Items": list(map(order, range(size)))})})
    return partial(db.load, path, table=NAME)


def load_over_http(db, folder, size):
    db.client().create_table(**TABLE)
    options = "--table", NAME, "--endpoint", db.url, "--region", "us-east-1"
    return command(load, items_file(folder, size), *options)


def design_model(db, folder, size):
    attributes = {"id": "string", "owner": "string", "at": "datetime"}
    entities = {f"Entity{n}": {"id": ["id"], "attributes": dict(attributes)} for n in range(size)}
    patterns = {
        f"newest{n}": {"entity": name, "given": ["owner"], "order_by": "at"}
        for n, name in enumerate(entities)
    }
    model = {"table": "app", "entities": entities, "patterns": patterns}
    return command(design, write(folder, {"model.yaml": model}))


def invoke_under_one_role(db, folder, size):
    """The role has a statement for each function, as a Serverless service's tends to."""
    statements = [
        {"Effect": "Allow", "Action": "dynamodb:GetItem", "Resource": f"arn:aws:dynamodb:*:*:t/{n}"}
        for n in range(size)
    ]
    service = {
        "service": "shop",
        "provider": {"runtime": "python3.12", "iam": {"role": {"statements": statements}}},
        "functions": {f"f{n}": {"handler": "app.handler"} for n in range(size)},
        "resources": {"Resources": template()["Resources"]},
    }
    db.load(write(folder, {"serverless.yml": service, "app.py": HANDLER}))
    return each(partial(db.invoke, event={}), service["functions"])


def deliver_nothing(db, folder, size):
    for n in range(size):
        db.trigger(make_table(db, f"table{n}").name, ignore)
    return each(lambda _: db.deliver(), range(100))


def expire(db, folder, size):
    setting = {"Enabled": True, "AttributeName": "revision"}
    db.client().create_table(**TABLE)
    db.client().update_time_to_live(TableName=NAME, TimeToLiveSpecification=setting)
    lines = (json.dumps(order(n, int(db.clock.now()))) for n in range(size))
    db.load(write(folder, {"items.jsonl": "\n".join(lines)}), table=NAME)
    db.clock.advance(hours=1)
    return db.expire_ttl


def back_up_and_restore(db, folder, size):
    client = fill(db, size)

    def work():
        backup = client.create_backup(TableName=NAME, BackupName="all")["BackupDetails"]
        client.restore_table_from_backup(TargetTableName="copy", BackupArn=backup["BackupArn"])

    return work


def advise(db, folder, size):
    fill(db, size)
    return db.advice


def smallest_policy(db, folder, size):
    client = fill(db, 0)
    with db.record() as calls:
        for n in range(size):
            client.get_item(TableName=NAME, Key=key(n))
    return partial(db.least_privilege, calls)


def explore_long_actors(db, folder, size):
    client = fill(db, 0)
    puts = partial(each, lambda n: client.put_item(TableName=NAME, Item=order(n)))
    actors = puts(range(size)), puts(range(size, 2 * size))
    return partial(db.explore, *actors, check=lambda _: True)


def survey_tables(db, folder, size):
    client, url = db.client(), db.url
    for n in range(size):
        client.create_table(TableName=f"table{n}", **KEY)

    def ask(_):
        with urlopen(f"{url}/_minidyn/console/survey") as reply:
            return reply.read()

    return each(ask, range(10))


FEATURES = [
    ("`db.load` of a SAM template", "functions", 40, load_template),
    ("`minidyn diff` of it", "functions", 40, diff_templates),
    ("`db.load` of CSV", "items", 5000, load_csv),
    ("`db.load` of a Scan's JSON", "items", 3000, load_scan),
    ("`minidyn load`", "items", 2000, load_over_http),
    ("`minidyn design`", "entities", 10, design_model),
    ("A first `invoke`, under one shared role", "functions", 20, invoke_under_one_role),
    ("100 `deliver()` with nothing to deliver", "triggers", 30, deliver_nothing),
    ("`expire_ttl`", "items", 3000, expire),
    ("A backup and its restore", "items", 3000, back_up_and_restore),
    ("`advice`", "items", 3000, advise),
    ("`least_privilege`", "calls", 2000, smallest_policy),
    ("`explore`", "requests of an actor", 100, explore_long_actors),
    ("10 of the console's surveys", "tables", 100, survey_tables),
]
