"""Warnings, which the commands print as LIBSVM's programs do."""

import sys


def warn(message: object, *location: object, **options: object) -> None:
    """Print a warning. It takes the arguments of `warnings.showwarning`, so it can replace that."""
    print(f"WARNING: {message}", file=sys.stderr)
