"""The loader: templates, models, exports and items, from the files that people already have.

    seed = read_seed(paths, ...)          tells the formats apart; needs no database
    apply_seed(service, caller, seed)     all of it, or on any error nothing

A server reads its seed once, and applies it again at each reset.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from minidyn.engine.database import Caller
from minidyn.files.loading.applying import apply_seed
from minidyn.files.loading.errors import LoadError
from minidyn.files.loading.reading import read_seed
from minidyn.protocol import Service

__all__ = ["LoadError", "apply_seed", "load", "read_seed"]


def load(
    service: Service,
    caller: Caller,
    paths: Iterable[str | PathLike[str]],
    *,
    table: str | None = None,
    key: str | Sequence[str] | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> None:
    seed = read_seed(
        paths,
        table=table,
        key=key,
        parameters=parameters,
        region=caller.region,
        account_id=service.database.options.account_id,
    )
    apply_seed(service, caller, seed, progress=sys.stderr is not None and sys.stderr.isatty())
