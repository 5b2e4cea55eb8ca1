"""Runs an `ally` command in this process, which saves its imports: often most of its time."""

import logging
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from tempfile import TemporaryFile

import pytest

from app.cli import cli


def run_here(arguments, env, cwd="."):
    """Gives the exit status, the output and the errors. What a child process writes is not caught.

    Typer's own runner will not do, since a report is written to a file descriptor.
    """
    with (
        TemporaryFile("w+", encoding="utf-8", newline="") as out,
        TemporaryFile("w+", encoding="utf-8", newline="") as err,
    ):
        with pytest.MonkeyPatch.context() as patch, chdir(cwd):
            # One at a time, so that a server on another thread never finds the environment empty.
            for name in os.environ.keys() - env.keys():
                patch.delenv(name)
            for name, value in env.items():
                patch.setenv(name, value)
            patch.setattr(logging.root, "handlers", [*logging.root.handlers])
            with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
                cli(list(map(str, arguments)), prog_name="ally")
        out.seek(0)
        err.seek(0)
        return ended.value.code, out.read(), err.read()
