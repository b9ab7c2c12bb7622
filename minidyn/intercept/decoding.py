"""Parses our own replies as botocore would, without walking their items.

botocore visits every attribute of every item to check it against the service's model, which is
most of the cost of a Query. Our items are known to fit, so only binary values need any work.
"""

import re
from typing import Any

import orjson
from botocore.parsers import JSONParser

_MAY_HOLD_BINARY = re.compile(rb'BS?":')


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

    def _handle_list(self, shape: Any, node: Any) -> Any:
        if _is_item(shape.member) and not self._may_hold_binary:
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
