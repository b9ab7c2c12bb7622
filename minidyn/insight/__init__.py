"""What the calls so far say about an application.

`Insight` hears of every request. It keeps a short log of them (`calls`) and a
little evidence about each table (`usage_stats`), and does nothing else until it is
asked: all wording, searching and pricing waits for a failure or a question.
"""

from minidyn.insight.advice.findings import Finding
from minidyn.insight.budgets import BudgetExceeded
from minidyn.insight.calls import Call
from minidyn.insight.cost import Estimate
from minidyn.insight.observer import Insight

__all__ = ["BudgetExceeded", "Call", "Estimate", "Finding", "Insight"]
