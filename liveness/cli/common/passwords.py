"""Keeping a stream's password out of the process list."""

import os
import sys

SOURCE_VARIABLE = "LIVENESS_SOURCE"


def out_of_process_list(source: str) -> str:
    """Start this command afresh if its URL may hold a password, passing that in the environment.

    Every user can read a command line; only its own user can read a process's environment.
    """
    from liveness.config.source import masked

    hidden = os.environ.pop(SOURCE_VARIABLE, None)
    if hidden and masked(hidden) == source:
        return hidden
    arguments = [argument.replace(source, masked(source)) for argument in sys.orig_argv]
    if arguments != sys.orig_argv:
        os.execve(sys.executable, arguments, os.environ | {SOURCE_VARIABLE: source})
    return source
