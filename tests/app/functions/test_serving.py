"""`minidyn serve --triggers`, `--lambda-endpoint` and `--trigger`."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from minidyn.app.functions.background import Background
from minidyn.app.functions.definitions import Function
from minidyn.app.functions.delivery import Request
from minidyn.app.functions.registry import functions_of
from minidyn.app.functions.remote import Child, Children, Processes, invoke_at, run_command
from minidyn.app.functions.results import FunctionError, Unavailable
from minidyn.app.functions.shards import Shard
from minidyn.data.loading import load
from minidyn.dynamodb.engine.database import Options
from minidyn.dynamodb.errors import DynamoError
from minidyn.emulator.assembly import Assembly
from minidyn.emulator.delivering import delivering
from tests.app.functions.support import (
    COPY,
    DENIED_AT_IMPORT,
    KEY,
    STREAM,
    copier,
    function,
    ids_in,
    template,
    write,
)
from tests.servers import (
    IS_WINDOWS,
    KILL,
    STOP,
    RawClient,
    ServeProcess,
    minidyn_command,
)

# It has no boto3, so that its cold starts are quick.
MOODY = """
    import os, time

    DAYS = 20_100, 20_280

    def handler(event, context):
        name = event["Records"][0]["dynamodb"]["Keys"]["id"]["S"]
        print("handling", name, "in", os.getpid())
        # Local time is UTC, in January and in July.
        assert all(time.localtime(day * 86400)[:6] == time.gmtime(day * 86400)[:6] for day in DAYS)
        if name == "crash":
            os._exit(3)
        if name == "slow" and not os.path.exists("hurry"):
            time.sleep(60)
        assert name != "bad", "no good"
"""
ONE_TRY = {"BatchSize": 1, "MaximumRetryAttempts": 0}


def put(client, *ids):
    for each in ids:
        client.call("PutItem", TableName="orders", Item={"id": {"S": each}})


def deliver(client):
    return client.request("POST", "/_minidyn/deliver")


def copies(client):
    return {item["id"]["S"]: item["by"]["S"] for item in client.items("copies")}


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    if IS_WINDOWS:
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError:
            return True
        return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0
    if sys.platform == "linux":  # A container may have no `ps`.
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] in (b"", b"Z")


def test_a_handler_runs_under_its_role_picks_up_edits_and_outlasts_a_reset(tmp_path):
    with ServeProcess("--load", copier(tmp_path), "--triggers") as server:
        client = server.client()
        put(client, "a")
        wait_for(lambda: copies(client) == {"a": "v1"})

        client.request("POST", "/_minidyn/reset")
        write(tmp_path, {"src/app.py": COPY.replace("v1", "v2")})
        put(client, "b")

        assert (deliver(client).status, copies(client)) == (200, {"b": "v2"})
        server.stop()
        assert "PutItem copies as CopyRole" in server.log
        assert server.log.count("Trigger Copy: 1 record of orders") == 2


def test_each_access_key_has_its_own_deliveries_and_a_childs_calls_are_attributed(tmp_path):
    parts = Assembly(Options(isolate="access-key"), "us-east-1")
    load(parts.service, parts.caller(), [copier(tmp_path, DENIED_AT_IMPORT + COPY)])
    url = parts.listener().url
    environment = os.environ | {"AWS_ENDPOINT_URL_DYNAMODB": url}
    functions = functions_of(parts.service)
    background = Background(functions, environment, print, runs_templates=True, endpoint=None)
    with closing(parts), RawClient(url, "ours") as ours, RawClient(url, "theirs") as theirs:
        put(ours, "a")
        put(theirs, "b")
        try:
            background.drain("ours")
        finally:
            background.stop()

        assert parts.insight.log.after(0)[-1].invocation == ("Copy", 1)
        assert [each.rule for each in parts.insight.advice()] == ["denied"]
        assert (copies(ours), copies(theirs)) == ({"a": "v1"}, {})


def test_an_error_a_crash_and_a_timeout_each_cost_only_their_batch(tmp_path):
    path = copier(tmp_path, MOODY, on=ONE_TRY, Timeout=1)
    with ServeProcess("--load", path, "--triggers") as server:
        put(server.client(), "bad", "crash", "slow", "good")

        answer = deliver(server.client())
        assert (answer.status, answer.json["message"][-19:]) == (409, "no good; and 2 more")
        assert deliver(server.client()).status == 200
        server.stop()
        lines = [line for line in server.log.splitlines() if " Trigger " in line]

    assert [line.partition(" ms ")[2] for line in lines] == [
        "AssertionError: no good",
        "Runtime.ExitError: its process ended with exit status 3",
        "Task timed out after 1.00 seconds",
        "ok",
    ]
    assert ["discarded" in line for line in lines] == [True, True, True, False]


@pytest.mark.parametrize("ending", [STOP, KILL])
def test_a_restart_skips_no_record_and_repeats_only_the_unfinished(tmp_path, ending):
    path = copier(tmp_path, MOODY, on=ONE_TRY | {"StartingPosition": "LATEST"}, Timeout=60)
    arguments = ("--load", path, "--triggers", "--data", tmp_path / "data.db")
    with ServeProcess(*arguments) as server:
        put(server.client(), "first", "slow", "last")
        wait_for(lambda: "handling slow in" in server.log and server.log.endswith("\n"))
        child = int(server.log.partition("handling slow in")[2].split()[0])
        assert not has_ended(child)
        server.stop(ending)
        wait_for(lambda: has_ended(child))
    write(tmp_path, {"src/hurry": ""})

    with ServeProcess(*arguments) as server:
        deliver(server.client())
        handled = [line.split()[1] for line in server.log.splitlines() if "handling" in line]

    assert handled == ["slow", "last"]


def test_a_command_waits_for_its_table_and_blocks_until_it_succeeds(tmp_path):
    script = "import sys; open('ready').close(); open('events', 'a').write(sys.stdin.read())"
    command = f'orders="{sys.executable}" -IS -c "{script}"'
    with ServeProcess("--trigger", command, "--quiet", cwd=tmp_path) as server:
        client = server.client()
        client.call("CreateTable", TableName="orders", StreamSpecification=STREAM, **KEY)
        put(client, "a")
        answer = deliver(client)
        assert (answer.status, "exit status 1" in answer.json["message"]) == (409, True)

        write(tmp_path, {"ready": ""})
        assert deliver(client).status == 200
        client.request("POST", "/_minidyn/reset")
        client.call("CreateTable", TableName="orders", StreamSpecification=STREAM, **KEY)
        put(client, "b")
        assert deliver(client).status == 200
        assert "exit status 1" in server.log

    events = (tmp_path / "events").read_text().splitlines()
    assert [ids_in(json.loads(line)) for line in events] == ["a", "b"]


def test_no_request_can_run_code_that_the_command_line_did_not_ask_for(db, tmp_path):
    with RawClient(db.url) as client:
        assert deliver(client).status == 200
        db.load(copier(tmp_path))
        put(client, "a")

        assert (deliver(client).status, db.items("copies")) == (409, [])


class Lambda(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, json.loads(body)))
        status, is_flagged, reply = self.server.reply
        self.send_response(status)
        if is_flagged:
            self.send_header("X-Amz-Function-Error", "Unhandled")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Lambda) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_another_runtime_is_called_at_the_endpoint_and_a_missing_one_spends_no_retry(
    tmp_path, endpoint
):
    path = copier(tmp_path, on=ONE_TRY, Runtime="nodejs22.x", FunctionName="shop-copy")
    endpoint.reply = 404, False, "no such function"
    with ServeProcess("--load", path, "--triggers", "--lambda-endpoint", endpoint.url) as server:
        put(server.client(), "a")
        assert deliver(server.client()).status == 409
        endpoint.reply, endpoint.requests = (200, False, ""), []
        assert deliver(server.client()).status == 200

    ((route, event),) = endpoint.requests
    assert (route, ids_in(event)) == ("/2015-03-31/functions/shop-copy/invocations", "a")


FUNCTION, REQUEST = Function(key="f", name="f", arn=""), Request(None, "", b"{}")
FAILURES = {
    "the header": ((200, True, '"boom"'), "boom"),
    "no header": ((200, False, '{"errorType": "Error", "errorMessage": "boom"}'), "Error: boom"),
    "a timeout as text": ((200, False, "Task timed out after 3.00 seconds"), "timed out"),
    "a crash": ((502, False, ""), "answered 502"),
}


@pytest.mark.parametrize(("reply", "text"), FAILURES.values(), ids=FAILURES)
def test_each_endpoints_way_of_failing_is_a_failure(endpoint, reply, text):
    endpoint.reply = reply

    with pytest.raises(FunctionError, match=text) as caught:
        invoke_at(f"{endpoint.url}/function/invocations", FUNCTION, REQUEST)

    assert not isinstance(caught.value, Unavailable)
    assert endpoint.requests == [("/function/invocations", {})]


def test_an_endpoint_that_is_not_up_is_unavailable():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="cannot be reached"):
            invoke_at(f"http://127.0.0.1:{silent.getsockname()[1]}", FUNCTION, REQUEST)


BAD_STARTS = {
    "import": (["--triggers"], "template.yaml: Resources.Copy: the handler app.handler cannot be"),
    "no table": (["--trigger", "order=cat"], "no table 'order'; the tables: copies, orders"),
    "no stream": (["--trigger", "copies=cat"], "'copies' has no stream"),
    "no command": (["--trigger", "orders"], "TABLE=COMMAND"),
    "no URL": (["--triggers", "--lambda-endpoint", "3001"], "is not a URL"),
}


@pytest.mark.parametrize(("arguments", "text"), BAD_STARTS.values(), ids=BAD_STARTS)
def test_a_bad_trigger_stops_the_start(tmp_path, arguments, text):
    path = copier(tmp_path, "import not_there")

    run = minidyn_command("serve", "--port", 0, "--load", path, *arguments)

    assert (run.returncode > 0, run.stdout) == (True, "")
    assert text in run.stderr
    assert "Traceback" not in run.stderr


def test_handlers_are_imported_side_by_side_and_the_first_bad_one_is_named(tmp_path, monkeypatch):
    both, second_has_failed = threading.Barrier(2, timeout=20), threading.Event()

    def start(child):
        both.wait()
        if child._function.key == "A":
            second_has_failed.wait()
        second_has_failed.set()
        raise FunctionError("no good")

    monkeypatch.setattr(Child, "start", start)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    document = template(A=function(on={}), B=function(on={}))
    parts = Assembly(Options(), "us-east-1")
    load(parts.service, parts.caller(), [write(tmp_path, {"t.yaml": document, "src/app.py": ""})])
    functions = functions_of(parts.service)
    background = Background(functions, {}, print, runs_templates=True, endpoint=None)

    with pytest.raises(ValueError, match=r"Resources\.A: no good"):
        background.check()


def test_a_refusal_to_start_leaves_the_data_file_as_it_was(tmp_path):
    arguments = ("--load", copier(tmp_path, "import not_there"), "--data", tmp_path / "data.db")
    assert minidyn_command("serve", "--port", 0, *arguments, "--trigger", "order=cat").returncode
    assert not (tmp_path / "data.db").exists()
    with ServeProcess(*arguments) as server:
        put(server.client(), "mine")

    run = minidyn_command("serve", "--port", 0, *arguments, "--replace", "--triggers")

    assert (run.returncode, "delete" in run.stderr) == (1, False)
    with ServeProcess(*arguments[2:]) as server:
        assert len(server.client().items("orders")) == 1


@pytest.mark.parametrize("route", ["deliver", "reset"])
def test_a_request_that_comes_while_handlers_are_imported_waits_for_them(tmp_path, route):
    code = f"""
        import http.client, os, select, threading

        if not os.path.exists("asked"):
            open("asked", "w").close()
            asking = http.client.HTTPConnection(os.environ["AWS_ENDPOINT_URL_DYNAMODB"][7:])
            asking.request("POST", "/_minidyn/{route}")
            print("early:", bool(select.select([asking.sock], [], [], 0.3)[0]))
            threading.Thread(target=lambda: print(f"got {{asking.getresponse().status}}")).start()

        handler = print
    """
    with ServeProcess("--load", copier(tmp_path, code), "--triggers") as server:
        wait_for(lambda: "got " in server.log)

        assert "early: False" in server.log
        assert "got 200" in server.log


def test_a_restore_ends_the_running_handler_and_the_next_starts_cold(tmp_path):
    code = """
        import time
        seen = []

        def handler(event, context):
            seen.append(name := event["Records"][0]["dynamodb"]["Keys"]["id"]["S"])
            print("seen", *seen, "Ł")
            time.sleep(60 * (name == "slow"))
            assert name != "\\x1b[2J", name
    """
    path = copier(tmp_path, code, on=ONE_TRY, Timeout=99)
    with ServeProcess("--load", path, "--triggers") as server:
        client = server.client()
        mark = client.request("POST", "/_minidyn/snapshots").json["id"]
        for name in "slow", "a", "b":
            put(client, name)
            wait_for(lambda name=name: f"seen {name} Ł" in server.log)
            assert name == "slow" or deliver(client).status == 200
            assert client.request("POST", f"/_minidyn/snapshots/{mark}/restore").status == 200
        put(client, "\x1b[2J")

        assert deliver(client).status == 409
        assert "AssertionError: \\x1b[2J" in server.log


def test_run_gives_a_functions_variables_and_role_and_fails_for_what_it_leaves(tmp_path):
    script = """
        import os, boto3
        client = boto3.client("dynamodb")
        client.put_item(TableName="orders", Item={"id": {"S": os.environ["NAME"]}})
        try:
            client.scan(TableName=os.environ["TABLE"])
        except client.exceptions.ClientError as error:
            print(error.response["Error"]["Code"])
    """
    api = function(Policies=[{"DynamoDBWritePolicy": {"TableName": "orders"}}])
    document = template(Api=api, Copy=function(on=ONE_TRY))
    path = write(tmp_path, {"template.yaml": document, "src/app.py": MOODY, "api.py": script})

    run = minidyn_command(
        *("run", "--load", path, "--triggers", "--function", "Api", "--env", "NAME=bad"),
        *("--", sys.executable, tmp_path / "api.py"),
    )

    assert (run.returncode, run.stdout) == (1, "AccessDeniedException\n")
    assert "Error: Copy: a batch of 1 from orders was discarded" in run.stderr


@pytest.fixture
def parts(tmp_path):
    with closing(Assembly(Options(), "us-east-1")) as parts:
        load(parts.service, parts.caller(), [copier(tmp_path)])
        yield parts


def commands_run(parts, folder, *names):
    """Start a server's delivery with a command for each name, and give those that got records."""
    for each in folder.glob("*.got"):
        each.unlink()
    commands = [("orders", f"echo > {folder / name}.got") for name in names]
    settings = SimpleNamespace(trigger=commands, triggers=False, lambda_endpoint=None, load=())
    with delivering(parts, settings, "http://127.0.0.1:1", None, print):
        functions_of(parts.service).background.drain(None)
    return sorted(each.stem for each in folder.glob("*.got"))


def test_a_command_keeps_its_cursor_when_others_come_and_a_corrected_one_inherits_it(
    parts, tmp_path
):
    parts.service.call(
        "PutItem", {"TableName": "orders", "Item": {"id": {"S": "a"}}}, parts.caller()
    )

    assert commands_run(parts, tmp_path, "old") == ["old"]
    assert commands_run(parts, tmp_path, "new", "old") == ["new"]
    assert commands_run(parts, tmp_path, "old", "corrected") == []


def test_a_cursor_that_cannot_be_saved_is_logged(parts, monkeypatch, capfd):
    def refuse(*_):
        raise DynamoError("InternalServerError", "the disk is full")

    parts.service.call(
        "PutItem", {"TableName": "orders", "Item": {"id": {"S": "a"}}}, parts.caller()
    )
    monkeypatch.setattr(Shard, "succeed", refuse)
    settings = SimpleNamespace(trigger=[("orders", "exit 0")], triggers=False, lambda_endpoint=None)

    with delivering(parts, settings, "http://127.0.0.1:1", None, print):
        wait_for(lambda: "cursor cannot be saved" in capfd.readouterr().err)


def test_every_function_keeps_its_child_and_only_spare_ones_are_stopped(parts, monkeypatch):
    stopped = []
    monkeypatch.setattr(Child, "stop", lambda child: stopped.append(child))
    children = Children(Processes(functions_of(parts.service), {}))
    functions = [Function(key=str(n), name=str(n), arn="") for n in range(40)]

    for each, key in [
        *((each, None) for each in functions),
        *((functions[0], n) for n in range(17)),
    ]:
        assert stopped == []
        with children.lend(each, None, key):
            pass

    assert len(stopped) == 1


def test_what_a_command_leaves_running_is_ended(parts, tmp_path):
    source = """
        import pathlib, subprocess, sys
        left = subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(60)"])
        pathlib.Path(__file__).with_name("pid").write_text(str(left.pid))
    """
    script = write(tmp_path, {"leave.py": source})
    with closing(Processes(functions_of(parts.service), os.environ)) as processes:
        run_command(processes, f'"{sys.executable}" -IS "{script}"', FUNCTION, REQUEST)

        wait_for(lambda: has_ended(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize("reply", [(502, False, '{"__type": "NotReady"}'), (403, False, "")])
def test_an_error_of_lambda_itself_means_that_nothing_ran(endpoint, reply):
    endpoint.reply = reply

    with pytest.raises(Unavailable):
        invoke_at(endpoint.url, FUNCTION, REQUEST)
