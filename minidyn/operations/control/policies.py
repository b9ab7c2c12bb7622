"""Resource policies, which are checked for form and kept, but never enforced."""

from typing import Any

import orjson

from minidyn.engine.context import Context
from minidyn.errors import INVALID, DynamoError, validation_error
from minidyn.operations.control import members
from minidyn.operations.control.resources import resource_named
from minidyn.operations.operation import operation
from minidyn.operations.shapes import Flag, Text
from minidyn.values import Json

_POLICY_SIZE = 20_480
_REVISION = Text(1, 255)


@operation(
    "PutResourcePolicy",
    ResourceArn=members.RESOURCE_ARN,
    Policy=Text().required,
    ExpectedRevisionId=_REVISION,
    ConfirmRemoveSelfResourceAccess=Flag(),
)
def put_resource_policy(context: Context, request: Json) -> Json:
    resource = resource_named(context, request["ResourceArn"], to_change=True)
    current = resource.settings.get("ResourcePolicy", {})
    policy = revised_policy(context, request["Policy"], current)
    _check_revision(request, current)
    resource.amend({"ResourcePolicy": policy})
    return {"RevisionId": policy["RevisionId"]}


@operation("GetResourcePolicy", ResourceArn=members.RESOURCE_ARN)
def get_resource_policy(context: Context, request: Json) -> Json:
    settings = resource_named(context, request["ResourceArn"]).settings
    if "ResourcePolicy" not in settings:
        raise _no_policy(request)
    return dict(settings["ResourcePolicy"])


@operation("DeleteResourcePolicy", ResourceArn=members.RESOURCE_ARN, ExpectedRevisionId=_REVISION)
def delete_resource_policy(context: Context, request: Json) -> Json:
    resource = resource_named(context, request["ResourceArn"], to_change=True)
    current = resource.settings.get("ResourcePolicy", {})
    _check_revision(request, current)
    resource.amend({"ResourcePolicy": None})
    return {"RevisionId": current["RevisionId"]} if current else {}


def revised_policy(context: Context, text: str, current: Json) -> Json:
    """The policy to store. One that is equivalent to `current` keeps its revision."""
    policy = _minified(text)
    if current and orjson.loads(policy) == orjson.loads(current["Policy"]):
        return current
    revision = max(int(context.now * 1000), int(current.get("RevisionId", 0)) + 1)
    return {"Policy": policy, "RevisionId": str(revision)}


def _check_revision(request: Json, current: Json) -> None:
    expected = request.get("ExpectedRevisionId")
    if expected not in (None, current.get("RevisionId", "NO_POLICY")):
        raise _no_policy(request)


def _no_policy(request: Json) -> DynamoError:
    text = f"Resource-based policy not found for the provided ResourceArn: {request['ResourceArn']}"
    return DynamoError("PolicyNotFoundException", text)


def _minified(text: str) -> str:
    if len(text.encode()) > _POLICY_SIZE:
        raise validation_error(f"{INVALID}Maximum policy size of {_POLICY_SIZE} bytes exceeded")
    try:
        document = orjson.loads(text)
        statements = document.get("Statement") if isinstance(document, dict) else None
        if not statements:
            raise _bad_document("Missing required field Statement")
        for statement in statements if isinstance(statements, list) else [statements]:
            _tidy(statement)
        return orjson.dumps(document).decode()
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        raise _bad_document("This policy contains invalid Json") from None


def _tidy(statement: Any) -> None:
    """Check a statement, and unwrap its lists of one, as AWS does."""
    if not isinstance(statement, dict):
        raise _bad_document("Syntax errors in policy.")
    for name in ("Effect", "Principal", "Action", "Resource"):
        if name not in statement and f"Not{name}" not in statement:
            raise _bad_document(f"Missing required field {name}")
        if isinstance(statement.get(name), list) and len(statement[name]) == 1:
            (statement[name],) = statement[name]
    if statement.get("Effect") not in ("Allow", "Deny"):
        raise _bad_document("Syntax errors in policy.")


def _bad_document(problem: str) -> DynamoError:
    return validation_error(f"{INVALID}Invalid policy document: {problem}")
