"""The roles of one load's stacks, and the role of each of their functions.

A role is what its own resource states, or what SAM or the Serverless Framework would make, plus
the policies and connectors that name it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from minidyn.app.iam.definitions import Document, RoleDefinition
from minidyn.app.templates.roles import sam
from minidyn.app.templates.roles.drafts import (
    FunctionDraft,
    Grants,
    RoleDraft,
    document_of,
    grants_of,
    listed,
    lowered,
    name_of,
)
from minidyn.app.templates.roles.serverless import ServiceRoles
from minidyn.app.templates.stacks import FUNCTION_TYPES, Stack, StackResource
from minidyn.files.conforming import Unresolved
from minidyn.files.errors import LoadError

_ATTACHED_BY = {
    "AWS::IAM::Policy": "Roles",
    "AWS::IAM::RolePolicy": "RoleName",
    "AWS::IAM::ManagedPolicy": "Roles",
}


class TemplateRoles:
    def __init__(self, stacks: Sequence[Stack]) -> None:
        self._stacks = stacks
        self.functions: list[FunctionDraft] = []
        self._drafts: list[RoleDraft] = []
        self._lowered: dict[RoleDraft, RoleDefinition] = {}
        self._elsewhere: dict[str, RoleDraft] = {}
        """The roles that are referred to, and that no template of the load defines."""
        for stack in stacks:
            self._drafts += map(_declared, stack.of_type("AWS::IAM::Role"))
            self.functions += map(_function, stack.of_type(*FUNCTION_TYPES))
            if stack.service:
                self._add_service(stack)
        made = (function.role for function in self.functions)
        self._drafts += (role for role in made if isinstance(role, RoleDraft))
        self._drafts = list(dict.fromkeys(self._drafts))
        self._by_id = {(draft.stack, draft.logical_id): draft for draft in self._drafts}
        self._by_name: defaultdict[str, list[RoleDraft]] = defaultdict(list)
        for draft in self._drafts:
            self._by_name[draft.name].append(draft)

    def definitions(self) -> list[RoleDefinition]:
        return list(map(self._read, self._drafts))

    def role_of(self, function: FunctionDraft) -> RoleDefinition:
        """With Lambda's name for the session."""
        return self._read(self._draft(function.stack, function.role)).in_session(function.name)

    def _add_service(self, stack: Stack) -> None:
        assert stack.service
        try:
            service = ServiceRoles(stack, stack.service)
        except LoadError as error:
            stack.warn(f"its functions and their roles are skipped: {error}")
            return
        # A resource with the id of one that the framework makes is merged into that.
        made = {each.logical_id: each for each in service.functions()}
        others = (f for f in self.functions if f.stack is not stack or f.logical_id not in made)
        self.functions = [*others, *made.values()]
        if isinstance(service.shared, RoleDraft):
            twin = stack, service.shared.logical_id
            self._drafts = [each for each in self._drafts if (each.stack, each.logical_id) != twin]
            self._drafts.append(service.shared)

    def _draft(self, stack: Stack, reference: Any) -> RoleDraft:
        """The role that a logical id, a name or an ARN stands for."""
        if isinstance(reference, RoleDraft):
            return reference
        is_unresolved = isinstance(reference, Unresolved)
        name = (reference.logical_id or "") if is_unresolved else str(reference).split("/")[-1]
        # serverless.yml may give a logical id as plain text. An ARN never ends in one.
        logical_id = name if is_unresolved else str(reference)
        declared = stack.find(reference) if logical_id.startswith("arn:") else None
        key = (declared.stack, declared.logical_id) if declared else (stack, logical_id)
        if own := self._by_id.get(key):
            return own
        if not is_unresolved and (namesakes := self._by_name.get(name)):
            return min(namesakes, key=lambda draft: draft.stack is not stack)
        cause = reference.cause if is_unresolved else "no template that was loaded defines it"
        unread = Grants([Document(f"the role {name}".strip(), Unresolved(cause))])
        name = name or "unresolved"
        draft = RoleDraft(stack, name, name, str(stack.path), lambda: unread)
        return self._elsewhere.setdefault(cause if is_unresolved else name, draft)

    def _read(self, draft: RoleDraft) -> RoleDefinition:
        if draft not in self._lowered:
            self._lowered[draft] = lowered(draft, self._attached[draft])
        return self._lowered[draft]

    @cached_property
    def _attached(self) -> defaultdict[RoleDraft, list[Document]]:
        """The policies that name their roles, rather than being named by them."""
        attached = defaultdict(list)
        for stack in self._stacks:
            for reference, document in self._attachments(stack):
                attached[self._draft(stack, reference)].append(document)
        return attached

    def _attachments(self, stack: Stack) -> Iterator[tuple[Any, Document]]:
        for resource in stack.of_type(*_ATTACHED_BY):
            with suppress(LoadError):
                for reference in listed(resource.member(_ATTACHED_BY[resource.type])):
                    yield reference, document_of(resource)
        roles = {each.logical_id: each.role for each in self.functions if each.stack is stack}
        for end, document in sam.connectors(stack):
            if reference := end.get("RoleName") or roles.get(str(end.get("Id"))):
                yield reference, document


def _declared(role: StackResource) -> RoleDraft:
    def grants() -> Grants:
        return grants_of(role.properties)

    return RoleDraft(role.stack, role.logical_id, name_of(role), role.place, grants)


def _function(resource: StackResource) -> FunctionDraft:
    try:
        role = resource.member("Role")
    except LoadError as error:
        role = Unresolved(str(error))
    if role is None:
        is_sam = resource.type == "AWS::Serverless::Function"
        role = sam.own_role(resource) if is_sam else Unresolved("the function has no Role")
    key = resource.logical_id
    return FunctionDraft(resource.stack, key, key, name_of(resource), role, resource)
