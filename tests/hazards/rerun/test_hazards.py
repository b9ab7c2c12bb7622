"""`--minidyn-hazards`: what it finds, what it must not accuse, and what it leaves alone."""

import re
import shlex
import shutil

import pytest

from minidyn.hazards.rerun.bugs import RACE
from minidyn.hazards.rerun.strikes import INJURIES
from minidyn.insight.advice.findings import BUG_RULES
from tests.intercept.support import ROOT

FLAG = "--minidyn-hazards"
COUNTS = """
    def test_a_visit_counts():
        shop.add("visits")
        assert shop.read("visits")["n"] == 1
"""
GALLERY_TESTS = """
    import pytest, races, shop
    T = shop.TABLE

    @pytest.fixture(params=["", "_fixed"])
    def version(request):
        return lambda name: getattr(races, name + request.param)

    def test_order(version): assert version("place_order")(T)["n"] == 3
    def test_charge(version): version("charge")(T)
    def test_reserve(version): version("reserve")(T)
    def test_lines(version): version("add_lines")(T)

    def test_doctors(version):
        for name in "ab": T.put_item(Item=races.key("rota", name))
        assert version("count_doctors")(T) == 2

    def test_orders(version, minidyn):
        orders = {"dynamodb": {"Keys": {"pk": {"S": ["order"]}}}}
        minidyn.trigger("app", lambda e, _: version("count_orders")(T, e), filters=[orders])
        T.put_item(Item=races.key("order"))
        assert len(minidyn.deliver().invocations) == 1
"""


def test_the_gallerys_bugs_are_found_and_their_fixes_are_cleared(project):
    project.write("", GALLERY_TESTS)
    shutil.copy(ROOT / "docs/examples/races/races.py", project.pytester.path)

    assert project.bugs(FLAG) == [
        ("lost_reply", "races.charge"),
        ("lost_reply", "races.count_orders"),
        ("lost_reply", "races.reserve"),
        ("partial_batch", "races.add_lines"),
        ("redelivery", "races.count_orders"),
        ("short_page", "races.count_doctors"),
        ("stale_read", "races.place_order"),
    ]


def test_a_bug_is_reported_once_and_its_command_repeats_it(project):
    project.write("", "@pytest.mark.parametrize('n', range(20))\ndef test_it(n): shop.add('a')")

    project.run(FLAG)

    (bug,) = project.report["bugs"]
    assert (bug["table"], bug["operation"], bug["line"]) == ("app", "UpdateItem", 6)
    assert (bug["file"], bug["test"]) == (
        str(project.pytester.path / "shop.py"),
        "test_shop.py::test_it[0]",
    )
    project.result.stdout.fnmatch_lines(
        ["*app has*n=2; with no hazard, app has*n=1", "1 bug found: 5 re-runs, 20 tests."]
    )
    assert sum(row["calls"] for row in project.report["access_patterns"]) == 20
    assert project.bugs(*shlex.split(bug["message"].rpartition("pytest ")[2])) == [
        ("lost_reply", "shop.add")
    ]


def test_a_replay_fails_the_test_itself(project):
    project.write("", COUNTS)

    project.run("--minidyn-replay=lost_reply:shop.py:6:UpdateItem:1").assert_outcomes(failed=1)


def test_sound_code_is_not_accused(project):
    app = """
        def log(text): TABLE.put_item(Item=key("log", str(uuid.uuid4())) | {"at": time.time_ns()})
        def save(pk): TABLE.put_item(Item=key(pk))
        def peek(pk): return TABLE.get_item(Key=key(pk)).get("Item")
        def query(**more): return TABLE.query(KeyConditionExpression=Key("pk").eq("log"), **more)
        def newest(): return query(Limit=2)["Items"]
        def cursor_of(reply): return str(reply.get("LastEvaluatedKey", "")).encode().hex()
        def page():
            reply = query()
            return reply["Items"], cursor_of(reply)
        def everything(**start):
            while True:
                reply = query(**start)
                yield from reply["Items"]
                if "LastEvaluatedKey" not in reply: return
                start = {"ExclusiveStartKey": reply["LastEvaluatedKey"]}
    """
    tests = """
        @pytest.fixture
        def logs():
            shop.add("set-up is not struck")
            for _ in range(3): shop.log("x")

        def test_times_and_ids(): shop.log("x")
        def test_reading_back(): shop.save("a"); assert shop.peek("a")
        def test_a_limit(logs): assert len(shop.newest()) == 2
        def test_a_cursor(logs): assert len(shop.page()[0]) == 3
        def test_a_whole_reply(logs): assert shop.query()["Count"] == 3
        def test_counting_requests(logs, minidyn, tmp_path):
            with minidyn.budget(requests=2):
                assert len(list(shop.everything())) == 3
                shop.save("b")
        def test_spying_on_requests(logs):
            from unittest.mock import patch
            with patch.object(shop, "query", wraps=shop.query) as spy:
                assert len(list(shop.everything())) == 3
            spy.assert_called_once()
        def test_its_own_requests(logs):
            shop.TABLE.put_item(Item=shop.key("c"), ConditionExpression="attribute_not_exists(pk)")
    """
    project.write(app, tests)

    assert project.bugs(FLAG) == []
    assert "Tried: lost_reply at 2 call sites, short_page at 1 call site." in project.output
    assert "Skipped 1 page: the application hands its cursor on" in project.output


def test_a_loop_that_stops_at_an_empty_page_is_a_bug(project):
    app = """
        def find(sk, **start):
            while True:
                reply = TABLE.scan(FilterExpression=Attr("sk").eq(sk), **start)
                if not reply["Items"] or "LastEvaluatedKey" not in reply: return reply["Items"]
                start = {"ExclusiveStartKey": reply["LastEvaluatedKey"]}
    """
    tests = """
        def test_it():
            for sk in "ab": shop.TABLE.put_item(Item=shop.key("p", sk))
            assert shop.find("b")
    """
    project.write(app, tests)

    assert project.bugs(FLAG) == [("short_page", "shop.find")]


def test_a_flaky_test_accuses_nobody(project):
    tests = """
        import itertools
        RUNS = {period: itertools.count(1) for period in (2, 3)}

        @pytest.mark.parametrize("period", RUNS)
        def test_fails_every_nth_time(period):
            shop.save()
            assert next(RUNS[period]) % period != 2 % period

        ONCE = iter([1])
        def test_passes_once(): shop.save(); next(ONCE)
    """
    project.write("def save(): TABLE.put_item(Item=key('a'))", tests)

    assert project.bugs(FLAG) == []
    assert "Skipped 1 test: it fails when it is run again with no hazard" in project.output


def test_the_suite_meets_the_data_and_the_objects_that_it_would_have(project):
    tests = """
        SEEN = []

        @pytest.fixture(scope="module")
        def shared():
            SEEN.append("set up")
            yield {"runs": 0}
            raise RuntimeError("in teardown")

        def test_first(shared):
            SEEN.append("first")
            shared["runs"] += 1
            shop.add("a")
            assert shop.read("a")["n"] == 1

        def test_second(shared):
            shop.save()
            assert (SEEN, shared, shop.read("a")["n"]) == (["set up", "first"], {"runs": 1}, 1)
    """
    project.write("def save(): TABLE.put_item(Item=key('b'))", tests)

    project.run(FLAG, "-o", "minidyn_rollback=false").assert_outcomes(passed=2, errors=1)

    assert [bug["test"] for bug in project.report["bugs"]] == ["test_shop.py::test_first"]
    assert "Skipped" not in project.output


@pytest.mark.parametrize(
    ("held", "notice"),
    [
        ("list(range(2000))", None),
        ("list(map(Decimal, range(2000)))", None),
        ("[[] for _ in range(2000)]", "the members of a container of over 1,000"),
        ("[[[] for _ in range(200)] for _ in range(200)]", "objects past the first 20,000"),
    ],
)
def test_state_that_is_too_much_to_put_back_is_named(project, held, notice):
    app = f"""
        from decimal import Decimal
        HELD = {held}
        def save(): TABLE.put_item(Item=key('a'))
    """
    project.write(app, "def test_save(): shop.save()")

    assert project.bugs(FLAG) == []
    said = re.findall("Skipped 1 clean-up: after a re-run, (.*) are not put back", project.output)
    assert said == ([notice] if notice else [])


def test_nothing_real_is_repeated(project):
    tests = """
        import socket

        @pytest.fixture(scope="module")
        def server():
            with socket.create_server(("127.0.0.1", 0)) as listening:
                with socket.create_connection(listening.getsockname()) as client:
                    yield listening, client

        def test_connects(server):
            socket.create_connection(server[0].getsockname()).close()
            shop.add("a")

        def test_uses_a_connection(server):
            server[1].sendall(b"x")
            shop.add("a")

        def test_connects_on_an_error(server):
            try:
                shop.create()
            except Exception:
                with socket.socket() as alarm:
                    alarm.connect(server[0].getsockname())

        def test_connects_to_minidyn(minidyn):
            socket.create_connection(("127.0.0.1", int(minidyn.url.split(":")[2]))).close()
            shop.save()

        def test_the_server_heard_each_once(server):
            server[0].setblocking(False)
            with server[0].accept()[0] as first, server[0].accept()[0]:
                assert first.recv(9) == b"x"
            pytest.raises(BlockingIOError, server[0].accept)
    """
    app = """
        def save(): TABLE.put_item(Item=key("a"))
        def create(): TABLE.put_item(Item=key("a"), ConditionExpression=Attr("pk").not_exists())
    """
    project.write(app, tests)

    assert project.bugs(FLAG) == []
    assert "Skipped 3 tests: it opens a socket" in project.output
    assert "lost_reply at 1 call site" in project.output


def test_a_hang_is_ended_and_reported(project, monkeypatch):
    monkeypatch.setattr("minidyn.hazards.rerun.guards.LEAST_SECONDS", 0.3)
    app = """
        def lock():
            while True:
                try:
                    return TABLE.put_item(Item=key("a"), Expected={"pk": {"Exists": False}})
                except Exception:
                    time.sleep(0.05)
    """
    project.write(app, "def test_it(): shop.lock()")

    assert project.bugs(FLAG) == [("lost_reply", "shop.lock")]
    assert "the test hangs at shop.py:" in project.output


def test_a_message_that_is_sent_twice(project):
    app = """
        SNS = boto3.client("sns", region_name="us-east-1")
        def notify(event, context): SNS.publish(TopicArn="arn:aws:sns:us-east-1:1:t", Message="hi")
        def notify_once(event, context):
            id = event["Records"][0]["eventID"]
            SNS.publish(TopicArn="arn:aws:sns:us-east-1:1:t", Message="", MessageDeduplicationId=id)
    """
    tests = """
        def test_it(minidyn):
            minidyn.stub("sns", "Publish", {})
            minidyn.trigger("app", shop.notify)
            minidyn.trigger("app", shop.notify_once)
            shop.TABLE.put_item(Item=shop.key("a"))
            minidyn.deliver()
    """
    project.write(app, tests)

    assert project.bugs(FLAG) == [("redelivery", "shop.notify")]
    assert "redelivery: Publish on app" in project.output


def test_unittest_and_mock_under_xdist(project):
    tests = """
        import unittest, minidyn

        class Visits(unittest.TestCase):
            def setUp(self):
                self.enterContext(minidyn.mock()).load("template.yaml")

            def test_one(self):
                shop.add("a")
                self.assertEqual(shop.read("a")["n"], 1)

            test_two = test_one
    """
    project.write("", tests)

    bugs = project.bugs(FLAG, "-p", "xdist", "-n", "2", "-o", "minidyn_autouse=false", apart=True)

    assert bugs == [("lost_reply", "shop.add")]
    assert ", 2 tests." in project.output


def test_ignoring_a_bug_and_naming_the_source(project):
    project.write("", COUNTS)

    assert project.bugs(FLAG, "-o", "minidyn_ignore=lost_reply:app") == []
    assert project.bugs(FLAG, "-o", "minidyn_source=billing") == []
    assert "none of its requests comes from the application" in project.output
    assert project.bugs(FLAG, "-o", "minidyn_source=shop") == [("lost_reply", "shop.add")]


def test_every_rule_can_be_ignored():
    assert set(BUG_RULES) == {*INJURIES, RACE}


def test_a_gap_in_a_sequence_of_ids_is_no_bug(project):
    app = """
        ONE = {"UpdateExpression": "ADD n :1", "ExpressionAttributeValues": {":1": 1}}
        def create():
            reply = TABLE.update_item(Key=key("ids"), ReturnValues="UPDATED_NEW", **ONE)
            TABLE.put_item(Item=key(f"ORDER#{int(reply['Attributes']['n']):04}"))
        def like(user):
            TABLE.update_item(Key=key("post"), ReturnValues="UPDATED_NEW", **ONE)
            TABLE.put_item(Item=key(f"LIKE#{user}"))
    """
    project.write(app, "def test_it(): shop.create(); shop.like(1)")

    assert project.bugs("--minidyn-hazards") == [("lost_reply", "shop.like")]
    assert "Skipped 1 call site: a lost reply only skips an id" in project.output
