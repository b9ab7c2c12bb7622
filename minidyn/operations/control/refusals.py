"""The openings that the control plane's errors share."""

from collections.abc import Iterable

from minidyn.errors import DynamoError


def in_use(text: str) -> DynamoError:
    text = f"Attempt to change a resource which is still in use: {text}"
    return DynamoError("ResourceInUseException", text)


def over_limit(text: str) -> DynamoError:
    return DynamoError("LimitExceededException", f"Subscriber limit exceeded: {text}")


def listed(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"


def quoted(text: str) -> str:
    return f"\N{LEFT SINGLE QUOTATION MARK}{text}\N{RIGHT SINGLE QUOTATION MARK}"


def first_repeat(names: Iterable[str]) -> str | None:
    seen = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None
