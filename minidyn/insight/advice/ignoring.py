"""The findings that a user has chosen to ignore, written `RULE`, `RULE:TABLE` or `*:TABLE`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

RULE_NAMES = (
    *("scan", "wasteful-filter", "repeated-get", "unread-page", "unprocessed-items"),
    *("unused-index", "unpadded-number", "type-drift", "ttl-format", "hot-partition", "large-item"),
)


class Ignored:
    def __init__(self, entries: str | Iterable[str] = ()) -> None:
        """Raises `ValueError` for an entry that could match no finding."""
        self._patterns = list(map(_parse, [entries] if isinstance(entries, str) else entries))

    def covers(self, rule: str, table: str) -> bool:
        return any(
            ours in ("*", rule) and fnmatchcase(table, glob) for ours, glob in self._patterns
        )


def _parse(entry: object) -> tuple[str, str]:
    if isinstance(entry, str):
        rule, colon, table = entry.partition(":")
        if rule in ("*", *RULE_NAMES) and (table or not colon):
            return rule, table or "*"
    raise ValueError(
        f"cannot ignore {entry!r}: write RULE, RULE:TABLE or *:TABLE, where RULE is one of "
        + ", ".join(sorted(RULE_NAMES))
    )
