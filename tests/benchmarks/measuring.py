"""How contenders are timed, and what a row of the result holds.

A machine's speed drifts, so only a ratio within one run means much. Contenders
take turns, round after round, and each is given the median of its rounds.
"""

import gc
import time
from statistics import median
from typing import NamedTuple


class Scale(NamedTuple):
    rounds: int
    shrink: int
    """Every count of items and calls is divided by this."""

    def count(self, full, least=1):
        return max(full // self.shrink, least)


FULL = Scale(rounds=9, shrink=1)
QUICK = Scale(rounds=3, shrink=20)


class Row(NamedTuple):
    measure: str
    figures: str
    """What was measured, or why nothing could be."""
    result: float | None = None
    to_reach: float | None = None
    goal: float | None = None
    unit: str = ""
    more_is_better: bool = False

    @property
    def verdict(self):
        if self.result is None:
            return "not run"
        if self.goal is not None and self.meets(self.goal):
            return "goal met"
        return "reached" if self.meets(self.to_reach) else "MISSED"

    def meets(self, target):
        return self.result >= target if self.more_is_better else self.result <= target


def take_turns(rounds, *contenders, warm_up=True):
    """Each contender runs one round and returns its seconds. Gives their medians."""
    results = [[] for _ in contenders]
    for number in range(warm_up + rounds):
        turns = list(zip(contenders, results, strict=True))
        for contender, seconds in reversed(turns) if number % 2 else turns:
            # Or the other's garbage brings on a full collection, which can outlast a short turn.
            gc.collect()
            seconds.append(contender())
    return [median(seconds[warm_up:]) for seconds in results]


def seconds_per_call(call, requests, clock=time.process_time):
    """`requests` is a list, so that building them is no part of the time."""
    start = clock()
    for request in requests:
        call(request)
    return (clock() - start) / len(requests)


def ratio_row(measure, ours, theirs, to_reach, goal=None):
    return Row(measure, f"{duration(ours)} / {duration(theirs)}", ours / theirs, to_reach, goal)


def duration(seconds):
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"
