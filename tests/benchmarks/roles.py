"""CPU time of an in-process GetItem under a role of ten statements, against the same call under
none. Nine are about other actions or tables. In the second row the one that allows it is a tenant
fence, with a wildcard and a variable, which is tested on every call."""

from contextlib import nullcontext
from functools import partial

from tests.benchmarks.measuring import ratio_row, take_turns
from tests.benchmarks.workload import NAME, Traffic, filled_emulator

TABLES = "arn:aws:dynamodb:*:*:table"
OTHERS = [
    *({"Effect": "Allow", "Action": "*", "Resource": f"{TABLES}/other{n}*"} for n in range(7)),
    {"Effect": "Allow", "Action": ["logs:*", "s3:GetObject"], "Resource": "*"},
    {"Effect": "Deny", "Action": "dynamodb:Delete*", "Resource": "*"},
]
READS = {"Effect": "Allow", "Action": "dynamodb:Get*", "Resource": f"{TABLES}/{NAME}"}
FENCE = {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": "${aws:PrincipalTag/kind}#*"}}
ROLES = {"a role": READS, "a fenced role": READS | {"Condition": FENCE}}


def rows(scale):
    size = scale.count(10_000, least=100)
    db, traffic = filled_emulator(size), Traffic(size)
    client = db.client()

    def seconds(block):
        with block(), db.snapshot():
            return traffic.seconds_through(client, "GetItem", scale.count(200))

    for name, statement in ROLES.items():
        policy = {"Version": "2012-10-17", "Statement": [*OTHERS, statement]}
        role = partial(db.role, policy=policy, tags={"kind": "CUSTOMER"})
        # The difference is small, so the turns are short and many.
        timed = take_turns(scale.rounds * 5, partial(seconds, role), partial(seconds, nullcontext))
        yield ratio_row(f"GetItem under {name} / under none", *timed, 1.25)
