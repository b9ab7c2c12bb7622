"""Tells whether anyone would notice if a call skipped botocore's HTTP request.

Building that request, and firing the events around it, costs more than the emulator's whole
answer. It is worth doing only for somebody's hook, or for botocore's debug log.
"""

import logging
from typing import Any

from botocore.history import get_global_history_recorder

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
