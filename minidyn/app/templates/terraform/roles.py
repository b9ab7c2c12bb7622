"""Roles: what each states itself, and the policies that other resources attach to it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from minidyn.app.iam.definitions import Document, RoleDefinition
from minidyn.app.templates.roles.drafts import listed
from minidyn.app.templates.terraform.computed import read_json
from minidyn.app.templates.terraform.instances import Configuration, Instance, deployed_names
from minidyn.dynamodb.values.arns import partition_of
from minidyn.files.conforming import Unresolved, mapping, piece, text
from minidyn.files.errors import LOAD_ERRORS, LoadError, at, located

_ATTACHMENTS = {
    "aws_iam_role_policy": ("role", None),
    "aws_iam_role_policy_attachment": ("role", "policy_arn"),
    "aws_iam_policy_attachment": ("roles", "policy_arn"),
    "aws_iam_role_policy_attachments_exclusive": ("role_name", "policy_arns"),
}
"""The attribute that names the roles, and that which names the policies, if they are managed."""


class ConfiguredRoles:
    def __init__(self, configuration: Configuration) -> None:
        self._policies: dict[str, Instance] = {}
        self._attached: defaultdict[str, list[Instance]] = defaultdict(list)
        self.by_name: dict[str, RoleDefinition] = {}
        for policy in configuration.of_type("aws_iam_policy"):
            with configuration.skipping(policy.place):
                self._policies[_policy_path(str(policy["arn"]))] = policy
        for each in configuration.of_type(*_ATTACHMENTS):
            with configuration.skipping(each.place):
                for role in listed(each.read(_ATTACHMENTS[each.type][0])):
                    self._attached[_role_name(text(role, "its role"))].append(each)
        roles = configuration.of_type("aws_iam_role")
        self._names = deployed_names(roles)
        for role in roles:
            with configuration.skipping(role.place):
                self.by_name[role.name] = self._declared(role)

    def role_of(self, user: Instance, attribute: str) -> RoleDefinition:
        """The role that a function or a pipe names. One from elsewhere cannot be read."""
        reference = user.read(attribute)
        name = _role_name(reference) if isinstance(reference, str) else "unresolved"
        if isinstance(reference, str) and name in self.by_name:
            role = self.by_name[name]
            return role if role.home is user.home else replace(role, home=user.home)
        elsewhere = Unresolved("no file that was loaded defines it")
        unread = Document(
            f"the role {name}", reference if isinstance(reference, Unresolved) else elsewhere
        )
        role = _plain_role(user, name)
        return replace(role, policies=[unread, *self._attached_to(name)])

    def _declared(self, role: Instance) -> RoleDefinition:
        definition = replace(_plain_role(role, role.name), aliases=role.aliases(self._names))
        try:
            members = role.members("path", "permissions_boundary", "tags")
            path, boundary = members.get("path"), members.get("permissions_boundary")
            tags = members.get("tags") if isinstance(members.get("tags"), dict) else {}
            return replace(
                definition,
                path=path if isinstance(path, str) else "/",
                policies=[*self._own_policies(role), *self._attached_to(role.name)],
                boundary=boundary and self._managed(boundary),
                tags={k: piece(v, "tags") for k, v in mapping(tags).items() if v is not None},
            )
        except LOAD_ERRORS as error:
            return replace(definition, error=str(located(role.place, error)))

    def _own_policies(self, role: Instance) -> Iterator[Document | str]:
        yield from map(self._managed, listed(role.read("managed_policy_arns")))
        for block in listed(role.read("inline_policy")):
            if isinstance(block, Unresolved):
                yield Document(f"{role.address}.inline_policy", block)
            elif mapping(block).get("policy"):
                yield _document(f"{role.address}.inline_policy", block["policy"])

    def _attached_to(self, name: str) -> Iterator[Document | str]:
        for each in self._attached[name]:
            if attribute := _ATTACHMENTS[each.type][1]:
                yield from map(self._managed, listed(each.read(attribute)))
            else:
                yield _document(each.address, each.read("policy"))

    def _managed(self, arn: Any) -> Document | str:
        if isinstance(arn, Unresolved):
            return Document("a managed policy", arn)
        if policy := self._policies.get(_policy_path(text(arn, "a managed policy"))):
            return _document(policy.address, policy.read("policy"))
        return str(arn)


def _plain_role(instance: Instance, name: str) -> RoleDefinition:
    return RoleDefinition(
        name=name,
        label=name,
        place=instance.place,
        account_id=instance.home.account_id,
        partition=partition_of(instance.home.region),
        home=instance.home,
    )


def _role_name(name_or_arn: str) -> str:
    return name_or_arn.rpartition("/")[2]


def _policy_path(arn: str) -> str:
    """Less any account's id, which may be written out though the provider's is not known."""
    return re.sub(r"^arn:[^:]*:iam::[0-9]{12}:", "", arn)


def _document(name: str, policy: Any) -> Document:
    if policy is None:
        return Document(name, Unresolved("it is not known until the plan is applied"))
    if not isinstance(policy, str | Unresolved):
        raise LoadError(f"{name}: a policy must be a string of JSON")
    with at(name):
        return Document(name, read_json(policy))
