"""The child process in which a server runs a Python handler.

It reads a pickled function, and then a pickled request id and event for each invocation. It
answers each with a line of JSON. What the handler prints goes to standard error.
"""

import json
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from minidyn.functions import runtime
from minidyn.functions.definitions import Code, Function
from minidyn.functions.results import describe
from minidyn.values import Json


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    function: Function = pickle.load(requests)
    code = function.code
    assert isinstance(code, Code)
    folders = tuple(f"{folder}{os.sep}" for folder in code.folders)
    sys.path[:0] = map(str, code.folders)
    if folders:
        with suppress(OSError):  # The import will say what is missing.
            os.chdir(folders[0])
    for reply in _replies(function, code, requests):
        files = (
            getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
        )
        own = [file for file in files if isinstance(file, str) and file.startswith(folders)]
        print(json.dumps(reply | {"files": own}), file=replies, flush=True)


def _replies(function: Function, code: Code, requests: BinaryIO) -> Iterator[Json]:
    try:
        handler = runtime.import_handler(function, code)
    except ImportError as error:
        yield {"error": str(error)}
        return
    yield {}
    while True:
        request_id, payload = pickle.load(requests)
        try:
            yield {"result": runtime.call(handler, function, json.loads(payload), request_id)}
        except Exception as error:
            traceback.print_exc()
            yield {"error": describe(error)}


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):  # The server has gone.
        main()
    os._exit(0)  # Not waiting for the handler's threads.
