"""Reports a finding once, where a suite made it on many randomly named tables.

Findings are grouped by rule, by subject, and by how their tables' names begin. A group is one
finding, on `test-*` say, if its names look random or there are many of them. So `prod-users` and
`prod-orders` stay apart.
"""

import re
from collections.abc import Iterable

from minidyn.insight.advice.findings import Finding, identity_of

GROUPS_KEPT = 500
_MANY_TABLES = 5

# Two digits in a word of five or more, a serial number, or the star that an earlier merge left.
_RANDOM_PART = re.compile(r"(?=[^\W_]{5})(?:[A-Za-z]*\d){2}|\d{3}|\*")
_LAST_WORD = re.compile(r"[^._-]*\Z")


def name_pattern(table: str) -> str:
    """The name, with a star for all from its random part on, if it has one."""
    random_part = _RANDOM_PART.search(table)
    return f"{table[: random_part.start()]}*" if random_part else table


def _stem(table: str) -> str:
    pattern = name_pattern(table)
    return _LAST_WORD.sub("", table) if pattern == table else pattern.removesuffix("*")


class MergedFindings:
    """A bounded set of findings, which keeps the first of those that are the same."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._groups: dict[tuple[str, str, str, int], dict[str, Finding]] = {}
        for finding in findings:
            self.add(finding)

    def add(self, finding: Finding) -> None:
        rule, table, subject = identity_of(finding)
        stem = _stem(table)
        # Names that are one word of random letters have only their length in common.
        length = 0 if stem or name_pattern(table) != table else len(table)
        key = rule, subject.replace(table, ""), stem, length
        if key in self._groups or len(self._groups) < GROUPS_KEPT:
            group = self._groups.setdefault(key, {})
            if len(group) < _MANY_TABLES:
                group.setdefault(table, finding)

    def all(self) -> list[Finding]:
        findings: list[Finding] = []
        for (rule, _, stem, _), group in self._groups.items():
            looks_random = any(name_pattern(table) != table for table in group)
            if len(group) < (2 if looks_random else _MANY_TABLES):
                findings += group.values()
            else:
                first = next(iter(group.values()))
                subject = identity_of(first)[2].replace(first.table, f"{stem}*")
                findings.append(Finding(rule, f"{stem}*", subject, first.message))
        return sorted(findings, key=lambda finding: finding.table)
