"""Recognition of the subclasses of scikit-learn's kernels that keep their values."""

from typing import Any

from sklearn.gaussian_process import kernels as theirs

from kernelcore._persistence.state import parameters_of

# These special methods bear on a kernel's values. Others, such as the operators, do not.
_HOOKS = frozenset({"__call__", "__dir__", "__getattr__", "__getattribute__", "__setattr__"})


def class_of_values(kernel: Any) -> type:
    """Return the class of scikit-learn's that computes this kernel, or else the kernel's own.

    A subclass may add methods, and replace the constructor and the operators. If it replaces
    anything else or adds a hyperparameter, it is taken to change the values. No test on samples
    could rule that out.
    """
    kind = type(kernel)
    base = next((each for each in kind.__mro__ if each.__module__ == theirs.__name__), kind)
    if base is kind:
        return kind
    inherited = {name for each in kind.__mro__ if each not in base.__mro__ for name in vars(each)}
    parameters = set(parameters_of(base))
    added = inherited | (vars(kernel).keys() - parameters)
    return kind if added & parameters or any(_interferes(name, base) for name in added) else base


def _interferes(name: str, base: type) -> bool:
    if name.startswith(("__", "_abc_")):
        return name in _HOOKS
    return name.startswith("hyperparameter_") or hasattr(base, name)
