"""The command `kernelcore`.

A subcommand's module is imported only once its arguments have been parsed, because NumPy and
scikit-learn take up to a second to import.
"""

import gc
import importlib
import os
import signal
import sys
import warnings
from types import ModuleType

from kernelcore._cli.arguments import parse
from kernelcore._cli.commands import COMMANDS, OVERVIEW
from kernelcore._cli.messages import warn

# By the shell's convention, these are the statuses of a process that a signal has ended.
_INTERRUPTED, _BROKEN_PIPE = 128 + signal.SIGINT, 128 + 13


def main(words: list[str] | None = None) -> int:
    """Run the subcommand that the words name, and return its exit status."""
    owns_process = words is None
    name, *words = (sys.argv[1:] if words is None else words) or [""]
    if name == "run":
        return importlib.import_module("kernelcore._cli.run").main(words)
    try:
        status = _dispatch(name, words, owns_process=owns_process)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes the stream again as it exits, which must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (ValueError, OSError, MemoryError) as error:
        print(f"kernelcore {name}: {_describe(error)}", file=sys.stderr)
        return 1
    return status


def _dispatch(name: str, words: list[str], *, owns_process: bool) -> int:
    if name in ("", "-h", "--help"):
        print(OVERVIEW)
        return 0 if name else 1
    if name == "--version":
        print("kernelcore", importlib.import_module("importlib.metadata").version("kernelcore"))
        return 0
    if name not in COMMANDS:
        raise ValueError(f"there is no such command. Use {', '.join(COMMANDS)} or run.")
    if "--help" in words or words in ([], ["-h"]):
        print(COMMANDS[name].help())
        return 0 if words else 1
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = warn
        arguments = parse(COMMANDS[name], words)
        load = _import_quickly if owns_process else importlib.import_module
        load(f"kernelcore._cli.{name}").main(arguments)
    return 0


def _import_quickly(name: str) -> ModuleType:
    """Import a command's module in a process that runs nothing else.

    No command reads a table, so scikit-learn need not import pandas, which it can do without. And
    the modules' objects last until the exit, so the garbage collector need never examine them.
    """
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]
    gc.disable()
    module = importlib.import_module(name)
    gc.freeze()
    gc.enable()
    # scikit-learn takes any entry under this name to be the module, when it examines an input.
    if sys.modules["pandas"] is None:
        del sys.modules["pandas"]
    return module


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"there is not enough memory. {error}".strip()
    return " ".join(str(error).splitlines())
