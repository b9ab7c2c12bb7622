"""Two things that the page does through the API's own operations, with a step that it lacks."""

import orjson
from werkzeug import Response

from minidyn.api.registry import DYNAMODB
from minidyn.engine.database import Caller
from minidyn.protocol import Service
from minidyn.server.responses import json_response
from minidyn.values import Json


def swap(service: Service, caller: Caller, request: Json) -> Json:
    """Replace an item, or with no `item` delete it, only if it is still exactly `expected`.

    A condition expression cannot say that: it has no way to notice an attribute
    that was added, and no room for several hundred that were not.
    """
    table = {"TableName": request.get("table")}
    address = table | {"Key": request.get("key")}
    with service.database.lock:
        current = service.call("GetItem", address, caller).get("Item")
        if current != request.get("expected"):
            return {"written": False, "current": current}
        if request.get("item") is None:
            service.call("DeleteItem", address, caller)
        else:
            service.call("PutItem", table | {"Item": request["item"]}, caller)
    return {"written": True}


def execute_statement(service: Service, caller: Caller, body: bytes) -> Response:
    """ExecuteStatement's reply, with what AWS leaves out: what it read, and how many items."""
    reply = service.handle(f"{DYNAMODB}.ExecuteStatement", body, caller)
    if reply.exchange is None or reply.exchange.error:
        return Response(reply.body, reply.status, mimetype="application/json")
    context = reply.exchange.context
    found = sum(lookup.record is not None for lookup in context.lookups)
    content = orjson.loads(reply.body)
    content["ScannedCount"] = found + sum(page.scanned for page in context.pages)
    for charge in context.charges[:1]:
        content["Source"] = {
            "table": charge.table.name,
            "index": charge.index and charge.index.name,
        }
    return json_response(content)
