"""A role, and IAM's rule for all of its policies together, within one account.

Any Deny wins. Otherwise an Allow is needed, in the role's policies or in the resource's, and the
role's boundary must allow it too. A resource policy that names only the account grants nothing,
and one that names the session, or everyone, is not limited by the boundary.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from functools import cached_property, partial
from typing import NamedTuple, Self

from minidyn.iam.patterns import Lookup, Unknowable
from minidyn.iam.policies import Policy, Statement, Unknown, read_policy
from minidyn.values.arns import partition_of

_DECISIONS_KEPT = 1000


class Source(StrEnum):
    """The kinds of policy, as AWS's messages name them."""

    IDENTITY = "identity-based policy"
    RESOURCE = "resource-based policy"
    BOUNDARY = "permissions boundary"


class Denial(NamedTuple):
    source: Source
    statement: Statement | None = None
    """The Deny that applied. None if it was an Allow that was lacking."""


class _Named(IntEnum):
    """How nearly a resource policy's Principal names the caller."""

    NOT = 0
    ACCOUNT = 1
    ROLE = 2
    SESSION = 3


@dataclass(frozen=True, kw_only=True)
class Role:
    name: str
    label: str
    """What logs and reports call it."""
    account_id: str
    partition: str = "aws"
    path: str = "/"
    session: str = "minidyn"
    policies: Sequence[Policy] = ()
    boundary: Policy | None = None
    tags: Mapping[str, str | Unknown] = field(default_factory=dict)

    @cached_property
    def arn(self) -> str:
        return f"arn:{self.partition}:iam::{self.account_id}:role{self.path}{self.name}"

    @property
    def session_arn(self) -> str:
        resource = f"assumed-role/{self.name}/{self.session}"
        return f"arn:{self.partition}:sts::{self.account_id}:{resource}"

    @cached_property
    def statements(self) -> list[Statement]:
        return [statement for policy in self.policies for statement in policy.statements]

    @cached_property
    def granted(self) -> frozenset[str]:
        """The actions that its own policies allow on anything at all."""
        actions = _allowed_somewhere(self.statements)
        return actions & _allowed_somewhere(self.boundary.statements) if self.boundary else actions

    def with_tags(self, tags: Mapping[str, str] | None) -> Self:
        """A copy with session tags, which replace the role's own whatever their case."""
        if tags is None:
            return self
        pairs = tags.items() if isinstance(tags, Mapping) else [(None, None)]
        if not all(isinstance(text, str) for pair in pairs for text in pair):
            raise TypeError(f"tags must map text to text, not {tags!r}")
        merged = {key.lower(): value for key, value in (*self.tags.items(), *tags.items())}
        return replace(self, tags=merged)

    def denial(
        self, action: str, arn: str, lookup: Lookup, resource_policy: Policy | None = None
    ) -> Denial | None:
        """None if the role may take the action on the resource."""
        own = self._identity.applying(action, arn, lookup)
        limit = self._limit.applying(action, arn, lookup) if self._limit else None
        named = {
            statement: self._named_by(statement)
            for statement in (resource_policy.statements if resource_policy else ())
            if action in statement.actions and applies(statement, arn, lookup)
        }
        theirs = [statement for statement in named if named[statement]]
        for source, statements in zip(Source, (own, theirs, limit or ()), strict=True):
            for statement in statements:
                if not statement.allows:
                    return Denial(source, statement)
        nearest = max(named.values(), default=_Named.NOT)
        if not own and nearest < _Named.ROLE:
            return Denial(Source.IDENTITY)
        return Denial(Source.BOUNDARY) if limit == [] and nearest < _Named.SESSION else None

    @cached_property
    def _identity(self) -> "_Index":
        return _Index(self.statements)

    @cached_property
    def _limit(self) -> "_Index | None":
        return _Index(self.boundary.statements) if self.boundary else None

    def _named_by(self, statement: Statement) -> _Named:
        if statement.principals is None:
            return _Named.SESSION
        root = f"arn:{self.partition}:iam::{self.account_id}:root"
        names = dict.fromkeys((root, self.account_id), _Named.ACCOUNT) | {self.arn: _Named.ROLE}
        names |= dict.fromkeys((self.session_arn, "*"), _Named.SESSION)
        listed = (names.get(each.text, _Named.NOT) for each in statement.principals.patterns)
        nearest = max(listed, default=_Named.NOT)
        if statement.principals.is_negated:
            return _Named.NOT if nearest > _Named.ACCOUNT else _Named.SESSION
        return nearest


def role_of_documents(given: object, label: str, account_id: str, region: str) -> Role:
    """The role that has one policy document, or a list of them."""
    if isinstance(given, list | tuple):
        policies = [read_policy(each, f"policy {n}") for n, each in enumerate(given, 1)]
    else:
        policies = [read_policy(given, "the policy")]
    partition = partition_of(region)
    return Role(
        name="minidyn", label=label, account_id=account_id, partition=partition, policies=policies
    )


def applies(statement: Statement, arn: str, lookup: Lookup, *, is_covered: bool = False) -> bool:
    """Whether a statement about the right action applies. In doubt, a Deny does; an Allow not."""
    is_certain = statement.doubt is None
    tests: list[Callable[[Lookup], bool]] = [] if is_covered else [partial(statement.covers, arn)]
    for test in (*tests, *(condition.holds for condition in statement.conditions)):
        try:
            if not test(lookup):
                return False
        except Unknowable:
            is_certain = False
    return is_certain or not statement.allows


class _Index:
    """Statements by action and resource, so that a request tests only their conditions."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self._candidates: dict[tuple[str, str], list[tuple[Statement, bool]]] = {}

    def applying(self, action: str, arn: str, lookup: Lookup) -> list[Statement]:
        if (candidates := self._candidates.get((action, arn))) is None:
            if len(self._candidates) >= _DECISIONS_KEPT:
                self._candidates.clear()
            candidates = self._candidates[action, arn] = [
                (each, each.has_fixed_resources)
                for each in self._statements
                if action in each.actions
                and (not each.has_fixed_resources or each.covers(arn, lookup))
            ]
        return [s for s, covered in candidates if applies(s, arn, lookup, is_covered=covered)]


def _allowed_somewhere(statements: Iterable[Statement]) -> frozenset[str]:
    allowed: set[str] = set()
    barred: set[str] = set()
    for statement in statements:
        if statement.allows and not statement.doubt:
            allowed |= statement.actions
        elif not statement.allows and statement.is_unconditional:
            barred |= statement.actions
    return frozenset(allowed - barred)
