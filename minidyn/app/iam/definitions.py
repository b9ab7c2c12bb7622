"""A role as a template states it, in no format's words. It is checked when it is first used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from minidyn.app.iam.homes import Home
from minidyn.files.conforming import Unresolved
from minidyn.files.errors import LoadError

if TYPE_CHECKING:
    from minidyn.app.iam.evaluation import Role
    from minidyn.app.iam.policies import Policy


class Document(NamedTuple):
    """A policy document. It, or any value in it, may be `Unresolved`."""

    name: str
    content: Any


@dataclass(frozen=True, eq=False)
class KeyDefinition:
    """A customer's KMS key. Whoever reads or writes a table under it needs `kms:Decrypt`."""

    arn: str
    policy: Document | None = None
    """None for the default, which leaves it to the roles' own policies."""

    @cached_property
    def read_policy(self) -> "Policy | None":
        from minidyn.app.iam.policies import read_stated_policy

        return self.policy and read_stated_policy(self.policy.content, self.policy.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class RoleDefinition:
    name: str
    """As deployed."""
    label: str
    """What logs and reports call it."""
    aliases: Sequence[str] = ()
    """The other names that it goes by, such as its logical id."""
    place: str
    account_id: str
    partition: str = "aws"
    home: Home | None = None
    """None if its policies are written for the emulator's own account and region."""
    path: str = "/"
    session: str = "minidyn"
    policies: Sequence[Document | str] = ()
    """A string is the name or the ARN of one of AWS's managed policies."""
    boundary: Document | str | None = None
    tags: Mapping[str, str | Unresolved] = field(default_factory=dict)
    error: str | None = None
    """Why it could not be read. That stops no load, and is raised when the role is taken."""
    shared: "RoleDefinition | None" = None
    """The role of which this is one function's session. It is read once for all of them."""

    def in_session(self, name: str) -> Self:
        return replace(self, session=name, shared=self)

    @property
    def written_account(self) -> str | None:
        """If its own account is not known and its policies name just one, that is taken for it."""
        accounts = self.home.written_accounts([self.policies, self.boundary]) if self.home else ()
        return next(iter(accounts)) if len(accounts) == 1 else None

    def may_take(self, action: str) -> bool:
        """False only if none of its policies can allow another service's action on anything."""
        from minidyn.app.iam.policies import may_allow

        stated = (each if isinstance(each, str) else each.content for each in self.policies)
        return bool(self.error) or any(may_allow(each, action) for each in stated)

    def read(self) -> "Role":
        """The role, ready to evaluate. Raises `LoadError` if it is invalid."""
        return self._role

    @cached_property
    def _role(self) -> "Role":
        # Most loads never take a role, and need not import the evaluator.
        from minidyn.app.iam.evaluation import Role
        from minidyn.app.iam.policies import Policy, aws_managed_policy, read_policy

        def policy(stated: Document | str) -> Policy:
            if isinstance(stated, str):
                return aws_managed_policy(stated)
            try:
                return read_policy(stated.content, stated.name)
            except (ValueError, RecursionError) as error:
                raise LoadError(f"{self.place}: {error}") from None

        if self.shared:
            return replace(self.shared.read(), label=self.label, session=self.session)
        if self.error:
            raise LoadError(self.error)
        return Role(
            name=self.name,
            label=self.label,
            account_id=self.account_id,
            partition=self.partition,
            home=self.home,
            written_account=self.written_account,
            path=self.path,
            session=self.session,
            policies=list(map(policy, self.policies)),
            boundary=None if self.boundary is None else policy(self.boundary),
            tags=self.tags,
        )
