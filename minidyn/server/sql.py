"""The route behind `minidyn sql` and the console's SQL view. It is private to those two.

`modelling.sql` is imported by the first query, so that it adds nothing to a server's launch.
"""

from typing import TYPE_CHECKING

from werkzeug import Request, Response
from werkzeug.exceptions import BadRequest

from minidyn.engine.database import Database
from minidyn.server.app import Route
from minidyn.server.callers import Callers
from minidyn.server.responses import json_body, json_response

if TYPE_CHECKING:
    from minidyn.modelling.sql import Sql


class SqlRoute:
    def __init__(self, database: Database, callers: Callers) -> None:
        self._database = database
        self._callers = callers
        self._sql: Sql | None = None

    def rule(self) -> Route:
        return Route("/_minidyn/sql", methods=["POST"], endpoint=self._view)

    def close(self) -> None:
        if self._sql is not None:
            self._sql.close()

    def _view(self, request: Request) -> Response:
        """With no `query`, list the relations. With a `format`, reply with text and not rows."""
        from minidyn.modelling.sql import FORMATS, Sql

        body = json_body(request)
        query, format_name = body.get("query"), body.get("format")
        if not isinstance(query, str | None):
            raise BadRequest("query must be a string")
        if format_name not in (None, *FORMATS):
            raise BadRequest(f"format must be one of {', '.join(FORMATS)}")
        with self._database.lock:
            sql = self._sql = self._sql or Sql(self._database)
        caller = self._callers.of(request.environ).exempt()
        try:
            result = sql.relations(caller) if query is None else sql.run(query, caller)
        except ValueError as error:
            raise BadRequest(str(error)) from None
        return json_response(
            {"text": FORMATS[format_name](result)} if format_name else result.typed()
        )
