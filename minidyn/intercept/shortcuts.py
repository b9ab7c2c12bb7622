"""Three ways to spend less on a call than botocore would, none of which a caller can see.

- Building an HTTP request, and firing the events around it, costs more than the emulator's whole
  answer. It is done only for somebody's hook, or for botocore's debug log.
- Most requests are already the JSON that botocore would send, but for their binary values, so one
  walk confirms that its validator would find nothing. Anything else goes to botocore, so its
  errors stay its own.
- botocore checks every attribute of every item of a reply against the model, which is most of the
  cost of a Query. Our items are known to fit, so only binary values need any work.
"""

import json
import logging
import re
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson
from botocore.history import get_global_history_recorder
from botocore.parsers import JSONParser

from minidyn.app.patching import Original
from minidyn.dynamodb import limits
from minidyn.dynamodb.protocol import CONTENT_TYPE
from minidyn.intercept.routes import ROUTE, URL

_WIRE_EVENTS = (
    "before-call",
    "request-created",
    "choose-signer",
    "before-sign",
    "before-send",
    "before-parse",
    "response-received",
    "needs-retry",
)
# The hooks in these modules have nothing to do for an unsigned call that succeeds. Importing moto
# adds its hook to every client, but it answers only for AWS's hosts. Powertools' adds to the
# User-Agent.
_INDIFFERENT = (
    "aiobotocore.discovery",
    "aiobotocore.retries.",
    "aiobotocore.retryhandler",
    "aiobotocore.signers",
    "aws_lambda_powertools.shared.user_agent",
    "botocore.client",
    "botocore.discovery",
    "botocore.handlers",
    "botocore.retries.",
    "botocore.retryhandler",
    "botocore.signers",
    "botocore.useragent",
    "moto.",
)
_LOG = logging.getLogger("botocore.endpoint")
_HISTORY = get_global_history_recorder()


_PLAIN_TYPES: dict[str, Any] = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "long": int,
}
_SCALARS = {"S": str, "N": str, "B": bytes, "BOOL": bool, "NULL": bool}
_TEXT: set[type] = {str}
_SETS: dict[str, set[type]] = {"SS": _TEXT, "NS": _TEXT, "BS": {bytes}}
# botocore may spend six bytes on a character, and the limit is on what it sends.
_SURELY_WITHIN_LIMIT = limits.REQUEST_SIZE // 6

_AS_SENT = frozenset({"string", "boolean", "integer", "long"})
_MAY_HOLD_BINARY = re.compile(rb'BS?":')


def is_watched(endpoint: Any, model: Any) -> bool:
    try:
        return (
            _HISTORY._enabled
            or _LOG.isEnabledFor(logging.DEBUG)
            or _has_hooks(endpoint._event_emitter._emitter, model)
        )
    except AttributeError:  # This botocore keeps them elsewhere, so there is no telling.
        return True


def _has_hooks(emitter: Any, model: Any) -> bool:
    # The emitter drops this cache whenever a hook comes or goes, and our verdict with it.
    verdicts, key = emitter._lookup_cache, (__name__, model.name)
    if key not in verdicts:
        call = f"{model.service_model.service_id.hyphenize()}.{model.name}"
        verdicts[key] = not all(
            str(getattr(hook, "__module__", None)).startswith(_INDIFFERENT)
            for event in _WIRE_EVENTS
            for hook in emitter._handlers.prefix_search(f"{event}.{call}")
        )
    return bool(verdicts[key])


def encode_request(original: Original, client: Any, *arguments: Any, **call: Any) -> Any:
    context = call.get("context")
    if not context or ROUTE not in context or arguments:
        return original(client, *arguments, **call)
    model, params = call["operation_model"], call["api_params"]
    if model.input_shape is None or not _is_plain(model.input_shape, params):
        return original(client, **call)
    headers = {
        "X-Amz-Target": f"{model.metadata['targetPrefix']}.{model.name}",
        "Content-Type": CONTENT_TYPE,
    }
    if watched := is_watched(client._endpoint, model):
        if not hasattr(client, "_user_agent_creator"):
            return original(client, **call)
        headers["User-Agent"] = client._user_agent_creator.to_string()
    return {
        "url_path": "/",
        "query_string": "",
        "method": "POST",
        "headers": headers,
        "body": _body(params, as_botocore=watched),
        "url": URL,
        "context": context,
    }


def _body(params: Any, *, as_botocore: bool) -> bytes:
    """orjson is quicker than botocore's encoder, but spaces and escapes its text differently."""
    if not as_botocore:
        # It refuses half a surrogate pair, which is for the emulator to refuse.
        with suppress(orjson.JSONEncodeError):
            if len(body := orjson.dumps(params, _base64)) < _SURELY_WITHIN_LIMIT:
                return body
    return json.dumps(params, default=_base64).encode()


def _base64(binary: bytes) -> str:
    return b64encode(binary).decode()


def _is_plain(shape: Any, value: Any) -> bool:
    """Whether `value` is valid for `shape`, and needs no conversion but of bytes."""
    kind = shape.type_name
    if type(value) is not _PLAIN_TYPES.get(kind):
        return False
    rules = shape.metadata
    if "min" in rules and (value if type(value) is int else len(value)) < rules["min"]:
        return False
    if kind == "structure":
        return _is_plain_structure(shape, value)
    if kind == "map":
        return _is_plain_map(shape, value)
    return kind != "list" or all(_is_plain(shape.member, each) for each in value)


def _is_plain_structure(shape: Any, value: dict[Any, Any]) -> bool:
    if shape.name == "AttributeValue":
        return _are_plain_attributes([value])
    members = shape.members
    for name, member in value.items():
        if name not in members or not _is_plain(members[name], member):
            return False
    for name in shape.required_members:
        if name not in value:
            return False
    return not shape.is_tagged_union or len(value) == 1


def _is_plain_map(shape: Any, value: dict[Any, Any]) -> bool:
    if _is_item(shape):
        return "" not in value and _are_plain_attributes([{"M": value}])
    return all(_is_plain(shape.key, k) and _is_plain(shape.value, v) for k, v in value.items())


def _are_plain_attributes(attributes: Iterable[Any]) -> bool:
    """Attribute values are most of a request, and their shape is too well known to look up."""
    for attribute in attributes:
        if type(attribute) is not dict:
            return False
        for kind in attribute:
            content = attribute[kind]
            if type(content) is not _SCALARS.get(kind) and not _is_plain_collection(kind, content):
                return False
    return True


def _is_plain_collection(kind: str, content: Any) -> bool:
    if kind == "M" and type(content) is dict:
        return _TEXT.issuperset(map(type, content)) and _are_plain_attributes(content.values())
    if type(content) is not list:
        return False
    if kind in _SETS:
        return _SETS[kind].issuperset(map(type, content))
    return kind == "L" and _are_plain_attributes(content)


class DirectParser(JSONParser):  # type: ignore[misc]
    _may_hold_binary = True

    @classmethod
    def like(cls, endpoint: Any) -> "DirectParser | None":
        """With the user's parsers for timestamps and blobs. None if botocore is not as we know."""
        defaults = getattr(endpoint._response_parser_factory, "_defaults", None)
        parser = None if defaults is None else cls(**defaults)
        is_usable = hasattr(parser, "_blob_parser") and hasattr(parser, "_parse_shape")
        return parser if is_usable else None

    def _handle_json_body(self, raw_body: bytes, shape: Any) -> Any:
        self._may_hold_binary = _MAY_HOLD_BINARY.search(raw_body) is not None
        return self._parse_shape(shape, orjson.loads(raw_body or b"{}"))

    def _handle_structure(self, shape: Any, value: Any) -> Any:
        if value is None or shape.is_document_type or shape.is_tagged_union:
            return super()._handle_structure(shape, value)
        # A description has few of the members that its shape allows, and most need no parsing.
        return {
            name: raw if member.type_name in _AS_SENT else self._parse_shape(member, raw)
            for name, member in shape.members.items()
            if name in value and (raw := value[name]) is not None
        }

    def _handle_list(self, shape: Any, node: Any) -> Any:
        member = shape.member
        if member.type_name == "structure":
            return [self._handle_structure(member, each) for each in node]
        if _is_item(member) and not self._may_hold_binary:
            return node
        return super()._handle_list(shape, node)

    def _handle_map(self, shape: Any, value: Any) -> Any:
        if not _is_item(shape):
            return super()._handle_map(shape, value)
        if self._may_hold_binary:
            self._decode_binaries(value.values())
        return value

    def _decode_binaries(self, attributes: Any) -> None:
        for attribute in attributes:
            if "B" in attribute:
                attribute["B"] = self._blob_parser(attribute["B"])
            elif "BS" in attribute:
                attribute["BS"] = [self._blob_parser(each) for each in attribute["BS"]]
            elif "M" in attribute:
                self._decode_binaries(attribute["M"].values())
            elif "L" in attribute:
                self._decode_binaries(attribute["L"])


def _is_item(shape: Any) -> bool:
    return bool(shape.type_name == "map" and shape.value.name == "AttributeValue")
