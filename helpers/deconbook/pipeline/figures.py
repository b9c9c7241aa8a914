"""Have a run's figures drawn in a second process, which imports matplotlib while the methods are at work."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

_waiting: ContextVar[Popen[bytes] | None] = ContextVar("waiting", default=None)


@contextmanager
def drawing_process() -> Iterator[None]:
    """Start the process that the next `write_figures` inside this block will use."""
    command = [sys.executable, "-P", "-m", "deconbook.pipeline.drawing"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, env=environment) as process:
        token = _waiting.set(process)
        try:
            yield
        finally:
            _waiting.reset(token)
            process.kill()


def write_figures(*arguments: Any) -> None:
    """Call `drawing.draw_figures`, in the waiting process if there is one."""
    process = _waiting.get()
    if process is None:
        from deconbook.pipeline.drawing import draw_figures

        draw_figures(*arguments)
        return
    _, complaint = process.communicate(pickle.dumps(arguments))
    if process.returncode:
        raise RuntimeError(complaint.decode(errors="replace").strip().rpartition("\n")[2] or "drawing was stopped")
