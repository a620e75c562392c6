"""What the commands that hold a daemon do first."""

import contextlib
import gc
import linecache
import os
from collections.abc import Iterator


def take_stdin() -> int:
    """Move it to a private descriptor, so that no plugin or child reads the client's messages."""
    private = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return private


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    gc.disable()  # what they make is there to stay, so no collection need look at it, now or later
    try:
        yield
    finally:
        linecache.clearcache()  # attrs keeps there the source that it writes for each LSP class
        gc.freeze()
        gc.enable()
