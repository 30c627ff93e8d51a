"""`get_params` and `set_params` for kernels, which `clone` and `GridSearchCV` need.

Kernels do not derive from `BaseEstimator`, because scikit-learn would then print one inside a model
as nested constructor calls, and not as its expression.
"""

from typing import Any, Self

from kernelcore._persistence.state import DeclaredState, parameters_of


class Configurable(DeclaredState):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the kernel's parameters by name.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the parameters of the kernels inside an expression. Their names are
            joined by two underscores, as in `k1__gamma`.

        Returns
        -------
        dict of str to object
            The arguments of the constructor and, if `deep`, those of the inner kernels. The values
            are not copied.

        Examples
        --------
        >>> from kernelcore.kernels import RBF, Linear
        >>> (RBF(gamma=2) + Linear()).get_params()
        {'k1': RBF(gamma=2), 'k1__gamma': 2, 'k2': Linear()}
        """
        params = {}
        cls: Any = type(self)
        for name in parameters_of(cls):
            if not hasattr(self, name):
                raise TypeError(
                    f"The constructor of {type(self).__name__} must store its argument {name!r} "
                    f"as self.{name}, and can take no *args or **kwargs."
                )
            params[name] = value = getattr(self, name)
            if deep and isinstance(value, Configurable):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change the kernel's parameters in place.

        An expression holds the kernel objects that it was built from, not copies, so a change
        to an inner kernel shows wherever else that object is used. An operand that would bring one
        object into an expression twice, as in `k + k`, is copied.

        Parameters
        ----------
        **params : dict
            The new values, under the names that `get_params` gives. An inner kernel is replaced
            before its own parameters are set. The values are not checked until the kernel is
            evaluated.

        Returns
        -------
        Kernel
            This kernel.

        Raises
        ------
        ValueError
            If a name is not one of the kernel's parameters.

        Examples
        --------
        >>> from kernelcore.kernels import RBF, Linear
        >>> (RBF() + 2 * Linear()).set_params(k1__gamma=0.5, k2__coefficient=3)
        RBF(gamma=0.5) + 3 * Linear()
        """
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
