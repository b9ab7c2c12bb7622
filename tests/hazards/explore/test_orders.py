"""Which orders are tried, which failure is shown, and how it is repeated."""

import re
import uuid
from functools import partial
from itertools import cycle
from unittest.mock import Mock

import pytest

from minidyn import Counterexample, ExplorationError, IncompleteExploration
from minidyn.hazards.explore import search
from minidyn.hazards.explore.steps import Footprint
from tests.hazards.explore.support import Store, addition, outcomes


def lost_update(store, **options):
    def check(_):
        assert store.numbers() == {"x": 2}

    actor = partial(store.increment, "x")
    with pytest.raises(Counterexample) as caught:
        store.db.explore(actor, actor, check=check, **options)
    return caught.value


def test_actors_with_their_own_items_are_not_compared_step_by_step(store, monkeypatch):
    def write(name):
        for n in range(30):
            store.put(f"{name}{n}", n)

    compared, conflicts_with = [], Footprint.conflicts_with
    monkeypatch.setattr(
        Footprint, "conflicts_with", lambda *pair: compared.append(1) or conflicts_with(*pair)
    )

    store.db.explore(partial(write, "a"), partial(write, "b"), check=lambda _: True)

    assert len(compared) < 30 * 30


def test_actors_with_their_own_items_need_one_run(store):
    def write(name):
        for n in range(4):
            store.put(f"{name}{n}", n)

    assert store.db.explore(*(partial(write, name) for name in "abc")) == (1, True)


def test_writes_to_one_item_take_each_order_once(store):
    def twice(n):
        store.add("x", n)
        store.add("x", n)

    first, second, third = (partial(twice, n) for n in (1, 2, 3))

    assert store.db.explore(first, second, third) == (90, True)
    assert store.db.explore(first, second, max_runs=6) == (6, True)


def test_reads_and_refused_writes_commute(store):
    store.put("x")

    assert store.db.explore(partial(store.get, "x"), *[partial(store.claim, "x")] * 2).runs == 1


@pytest.mark.parametrize(
    ("read", "runs"),
    [
        (lambda store: store.between("a", "m"), 2),
        (lambda store: store.between("n", "z"), 1),
        (lambda store: store.having(5), 2),
        (lambda store: store.having(6), 1),
        (lambda store: store.table.scan(), 2),
        (lambda store: store.client.execute_statement(Statement="SELECT * FROM app"), 2),
        (lambda store: store.client.describe_table(TableName="app"), 2),
    ],
)
def test_a_new_item_races_only_with_reads_of_its_range(store, read, runs):
    actors = partial(read, store), partial(store.put, "k", 5)

    assert store.db.explore(*actors, hazards=()).runs == runs


def test_requests_contend_for_a_waiting_fault(store):
    store.db.faults.error("PutItem", "ValidationException")
    actors = partial(store.put, "a"), partial(store.put, "b")

    assert len(outcomes(store, *actors, raises=Exception)) == 2


def test_random_keys_are_followed(store):
    def publish():
        name = uuid.uuid4().hex
        store.table.put_item(Item={"pk": "pointer", "sk": "-", "to": name})
        store.put(name)

    def follow():
        reply = store.table.get_item(Key={"pk": "pointer", "sk": "-"}, ConsistentRead=True)
        return store.get(reply["Item"]["to"]) if "Item" in reply else None

    seen = set()
    store.db.explore(publish, follow, check=lambda results: seen.add(results[1]))

    assert seen == {None, 0, 1}


def test_the_timeline_tells_each_step(store):
    error = lost_update(store)
    lines = [
        re.sub(r"at \S*tests/hazards/explore/(\w+).py:\d+", r"at \1", x)
        for x in str(error).split("\n")
    ]

    assert lines[:13] == [
        "the check fails after 2 switches, with no hazard:",
        "",
        "    increment('x') #1                   increment('x') #2",
        '1.  GetItem app pk="p", sk="x"',
        "      saw no item",
        "      at support",
        '2.                                      GetItem app pk="p", sk="x"',
        "                                          saw no item",
        "                                          at support",
        '3.                                      PutItem app pk="p", sk="x"',
        "                                          created it, set n=1",
        "                                          at support",
        "                                        returns None",
    ]
    assert "the check failed at test_orders:" in lines
    assert lines[-1] == f'Repeat it with replay="{error.replay}"'
    assert isinstance(error.__cause__, AssertionError)


def test_a_replay_repeats_that_run_alone(store):
    error = lost_update(store)
    calls = []
    actor = partial(store.increment, "x")

    assert str(lost_update(store, replay=error.replay)) == str(error)
    assert store.db.explore(actor, actor, check=calls.append, replay=error.replay) == (1, False)
    assert len(calls) == 1


def test_a_replay_of_changed_code_says_so(store):
    actor = partial(store.add, "x")

    with pytest.raises(RuntimeError, match="took another path"):
        store.db.explore(actor, actor, replay=lost_update(store).replay)


def test_the_failure_with_the_fewest_hazards_and_switches_is_shown(store):
    def busy():
        for _ in range(4):
            store.add("x")
        store.put("done")

    def early():
        store.add("x")
        store.add("x")
        assert store.get("done", consistent=False)

    with pytest.raises(Counterexample, match="early fails after 0 switches, with no hazard"):
        store.db.explore(busy, early, hazards="all")


def test_a_check_that_stays_broken_after_a_failure_keeps_the_true_failure(store):
    reads = []

    def actor():
        reads.append(store.get("x"))
        store.put("x")

    def check(_):
        assert sorted(reads) == [0, 1]
        reads.clear()

    with pytest.raises(Counterexample, match="after 2 switches"):
        store.db.explore(actor, actor, check=check)


def test_past_the_budget_runs_are_spread_and_it_warns(store):
    def ticket():
        return min(store.add("x") or store.get("x") for _ in range(4))

    firsts = set()
    with pytest.warns(UserWarning, match="did not try every order"):
        done = store.db.explore(
            *[ticket] * 4, check=lambda r: firsts.add(r.index(min(r))), max_runs=40
        )

    assert (done, firsts) == ((40, False), {0, 1, 2, 3})


def test_a_listed_exception_is_a_result_and_another_a_failure(store):
    def buy():
        if not store.claim("seat"):
            raise LookupError("sold out")

    assert len(outcomes(store, buy, buy, raises=(LookupError,))) == 2
    with pytest.raises(Counterexample, match="LookupError: sold out"):
        store.db.explore(buy, buy)


def test_a_check_that_returns_false_fails(store):
    with pytest.raises(Counterexample, match="returned False"):
        store.db.explore(lambda: 1, check=lambda results: results == [2])


def test_requests_contend_for_capacity():
    store = Store(enforce_capacity=True)

    assert store.db.explore(partial(store.put, "a"), partial(store.put, "b")).runs == 2


@pytest.mark.parametrize(
    ("actors", "options", "problem"),
    [
        ((), {}, "from 1 to 26 actors"),
        ((None,), {}, "an actor is a callable"),
        ((dict,), {"hazards": ["stale"]}, "unknown hazard 'stale'"),
        ((dict,), {"max_runs": 0}, "max_runs must be"),
        ((dict,), {"raises": ["SoldOut"]}, "exception classes"),
        ((dict,), {"check": 1}, "check must be"),
        ((dict,), {"replay": "nonsense"}, "is not that of a Counterexample"),
        ((dict,), {"replay": "b1-0000"}, "is not that of a Counterexample"),
    ],
)
def test_a_bad_argument_is_named(store, actors, options, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        store.db.explore(*actors, **options)


def test_requests_with_one_token_do_not_commute(store):
    def once(name):
        actions = [{"Update": {"TableName": "app", **addition(name, 1)}}]
        store.client.transact_write_items(TransactItems=actions, ClientRequestToken="same")

    found = outcomes(store, partial(once, "a"), partial(once, "b"), raises=Exception)

    assert {ended[-1] for ended in found} == {("a", 1), ("b", 1)}


def test_orders_that_fairness_abandons_make_a_search_incomplete(store, monkeypatch):
    def busy():
        for name in "abcdef":
            store.put(name)
        store.put("x", 1)

    monkeypatch.setattr(search, "_FAIR_STEPS", 2)
    with pytest.warns(IncompleteExploration):
        assert not store.db.explore(partial(store.put, "x", 2), busy).complete


def test_equal_actors_need_one_run(store):
    assert store.db.explore(*[partial(store.add, "x")] * 6) == (1, True)


def test_a_check_sees_equal_actors_results_in_every_arrangement(store):
    actors = [partial(store.claim, "x")] * 3

    with pytest.raises(Counterexample) as caught:
        store.db.explore(*actors, check=lambda results: not results[1])
    with pytest.raises(Counterexample):
        store.db.explore(*actors, check=lambda r: not r[1], replay=caught.value.replay)


def test_one_function_that_behaves_as_two_is_not_taken_for_twins(store):
    numbers = cycle([1, 2])

    def actor():
        n = next(numbers)
        store.get("y")
        store.put("x", n)

    assert {ended[-1] for ended in outcomes(store, actor, actor)} == {("x", 1), ("x", 2)}


@pytest.mark.parametrize("most_calls", [1, 2])
def test_state_that_leaks_between_runs_is_not_called_a_race(store, most_calls):
    send = Mock()

    def welcome(n):
        if store.claim("ada"):
            send()

    with pytest.raises(ExplorationError, match="state leaks"):
        actors = partial(welcome, 1), partial(welcome, 2)
        store.db.explore(*actors, check=lambda _: send.call_count <= most_calls)
