"""Parameters that `clone` and `GridSearchCV` can reach.

Kernels do not derive from `BaseEstimator`, because scikit-learn would then print one inside a model
as nested constructor calls, and not as its expression.
"""

import inspect
from typing import Any, Self

from kernelcore._state import DeclaredState


class Configurable(DeclaredState):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; if `deep`, also those of its terms, as `term__name`."""
        params = {}
        for name in inspect.signature(type(self)).parameters:
            params[name] = value = getattr(self, name)
            if deep and isinstance(value, Configurable):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, by the names of `get_params`."""
        for key in sorted(params, key=lambda key: key.count("__")):
            if key not in self.get_params():
                raise ValueError(
                    f"{self!r} has no parameter {key!r}; it has {list(self.get_params())}."
                )
            name, _, rest = key.partition("__")
            if rest:
                getattr(self, name).set_params(**{rest: params[key]})
            else:
                setattr(self, name, params[key])
        return self
