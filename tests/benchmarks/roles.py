"""CPU time of an in-process GetItem under a role of ten statements, against the same call under
none. Nine are about other actions or tables, and the one that allows it is a tenant fence, whose
condition is tested on every call."""

from contextlib import nullcontext
from functools import partial

from tests.benchmarks.measuring import ratio_row, take_turns
from tests.benchmarks.workload import NAME, Traffic, filled_emulator

TABLES = "arn:aws:dynamodb:*:*:table"
POLICY = {
    "Version": "2012-10-17",
    "Statement": [
        *(
            {"Effect": "Allow", "Action": "dynamodb:*", "Resource": f"{TABLES}/other{number}*"}
            for number in range(7)
        ),
        {"Effect": "Allow", "Action": ["logs:*", "s3:GetObject"], "Resource": "*"},
        {"Effect": "Deny", "Action": "dynamodb:Delete*", "Resource": "*"},
        {
            "Effect": "Allow",
            "Action": ["dynamodb:GetItem", "dynamodb:Query"],
            "Resource": [f"{TABLES}/{NAME}", f"{TABLES}/{NAME}/index/*"],
            "Condition": {
                "ForAllValues:StringLike": {"dynamodb:LeadingKeys": "${aws:PrincipalTag/kind}#*"}
            },
        },
    ],
}


def rows(scale):
    size = scale.count(10_000, least=100)
    db, traffic = filled_emulator(size), Traffic(size)
    client = db.client()

    def seconds(block):
        with block(), db.snapshot():
            return traffic.seconds_through(client, "GetItem", scale.count(100))

    role = partial(db.role, policy=POLICY, tags={"kind": "CUSTOMER"})
    # The difference is small, so the turns are short and many.
    timed = take_turns(scale.rounds * 10, partial(seconds, role), partial(seconds, nullcontext))
    yield ratio_row("GetItem under a role / under none", *timed, 1.25)
