"""A deep copy of a model in which some of the objects are replaced.

Pickle's traversal reaches whatever a saved model would hold, in any meta-estimator and at any
depth. So nothing here needs to know where a Pipeline or an ensemble keeps its members.
"""

import io
import operator
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any

# Under protocol 5, the copy of a read-only array would be read-only too, which LIBSVM refuses.
_PROTOCOL = 4


def copy_with_substitutions(model: Any, substitute: Callable[[Any], Any]) -> Any:
    """Copy `model`, with `substitute(part)` in place of each part that is not a built-in value.

    `substitute` returns its argument to keep it. A replacement is copied in the same way, so it may
    share arrays with the original. Classes and functions are shown to `substitute` as well, but are
    neither replaced nor copied.
    """
    shared: list[Any] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            # Pickle would look these up by name, which fails for a lambda.
            if not isinstance(part, type | FunctionType):
                return None
            substitute(part)
            shared.append(part)
            return len(shared) - 1

        def reducer_override(self, part: Any) -> Any:
            replacement = substitute(part)
            return NotImplemented if replacement is part else (operator.getitem, ([replacement], 0))

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return shared[position]

    stream = io.BytesIO()
    Writer(stream, _PROTOCOL).dump(model)
    stream.seek(0)
    return Reader(stream).load()
