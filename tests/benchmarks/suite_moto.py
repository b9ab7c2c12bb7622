"""How the suites reach moto, with no client aimed at AWS."""

from copy import copy


def route_to_moto(session):
    """moto answers only for AWS's hosts, so it is shown a copy of each request under such a name.

    The client itself keeps its loopback endpoint, and nothing can leave the machine.
    """
    from moto.core.models import botocore_stubber

    def ask_moto(request, **event):
        disguised = copy(request)
        disguised.url = "https://dynamodb.us-east-1.amazonaws.com/"
        return botocore_stubber(request=disguised, **event)

    session.events.register("before-send.dynamodb", ask_moto)
