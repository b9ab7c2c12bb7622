"""What exports, imports and bulk operations have in common: a record, a token and a list.

Nothing runs in the background. A job does all of its work in the request that
starts it, and keeps quiet about the outcome until a transition period has passed:

    {"Started": {what the first reply says}, "Outcome": {what Describe adds}, "EndsAt": 1700000030}
"""

from collections.abc import Callable
from dataclasses import dataclass

import orjson
from xxhash import xxh3_128_hexdigest

from minidyn.engine.context import Context
from minidyn.engine.transfers import TransferError
from minidyn.errors import DynamoError
from minidyn.operations.control.states import timestamp, transition_period
from minidyn.operations.transfers.identifiers import id_of, timed_id
from minidyn.values import Json

KEPT_JOBS = 1000
"""Ours, not AWS's: how many of each kind a namespace keeps. The oldest makes way for the next."""

_KEPT_SECONDS = 90 * 24 * 3600
_TOKEN_SECONDS = 8 * 3600


@dataclass(frozen=True)
class Jobs:
    """The jobs of one kind. `noun` starts its members' names, as in `ExportArn`."""

    noun: str
    conflict: tuple[str, str]
    """The error's code and text, when a token comes back with another request."""

    @property
    def _kind(self) -> str:
        return f"{self.noun} jobs"

    def new_id(self, context: Context) -> str:
        return timed_id(context.now, context.namespace.metadata[self._kind])

    def once_per_token(
        self, context: Context, token: str | None, compared: Json, start: Callable[[], Json]
    ) -> Json:
        """The description of the job that `start` gives, or of the one that has this token."""
        digest = xxh3_128_hexdigest(orjson.dumps(compared, option=orjson.OPT_SORT_KEYS))
        for job in context.namespace.metadata[self._kind].values() if token else ():
            is_recent = context.now < job["EndsAt"] + _TOKEN_SECONDS
            if is_recent and job["Started"].get("ClientToken") == token:
                if job["Digest"] != digest:
                    raise DynamoError(*self.conflict)
                return self.description(context, job)
        job = start() | {"Digest": digest}
        for arn in sorted(context.namespace.metadata[self._kind], key=id_of)[: 1 - KEPT_JOBS]:
            context.store.put_metadata(context.namespace, self._kind, arn, None)
        self.save(context, job)
        return dict(job["Started"])

    def run(self, context: Context, started: Json, work: Callable[[Json], Json]) -> Json:
        """`work` takes the description as it will end, and returns what it adds to that."""
        started = started | {f"{self.noun}Status": "IN_PROGRESS", "StartTime": timestamp(context)}
        ends_at = timestamp(context) + transition_period(context)
        outcome = {f"{self.noun}Status": "COMPLETED", "EndTime": ends_at}
        try:
            outcome |= work(started | outcome)
        except TransferError as error:
            outcome |= self.failure(error)
        return {"Started": started, "Outcome": outcome, "EndsAt": ends_at}

    def failure(self, error: TransferError) -> Json:
        status = {f"{self.noun}Status": "FAILED"}
        return status | {"FailureCode": error.code, "FailureMessage": str(error)}

    def save(self, context: Context, job: Json) -> None:
        arn = job["Started"][f"{self.noun}Arn"]
        context.store.put_metadata(context.namespace, self._kind, arn, job)

    def find(self, context: Context, arn: str) -> Json | None:
        job = context.namespace.metadata[self._kind].get(arn)
        return job if job and context.now < job["Started"]["StartTime"] + _KEPT_SECONDS else None

    def description(self, context: Context, job: Json) -> Json:
        return dict(job["Started"] | (job["Outcome"] if context.now >= job["EndsAt"] else {}))

    def descriptions(self, context: Context) -> dict[str, Json]:
        """By ARN."""
        jobs = {arn: self.find(context, arn) for arn in context.namespace.metadata[self._kind]}
        return {arn: self.description(context, job) for arn, job in jobs.items() if job}
