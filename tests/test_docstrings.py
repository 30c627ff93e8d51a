"""Every public name has a numpydoc docstring that is complete, and whose example runs."""

import ast
import dataclasses
import doctest
import inspect
import re
import subprocess
import sys

import pytest
from numpydoc.docscrape import NumpyDocString
from saved_models import CASES, fresh
from sklearn.base import BaseEstimator

import kernelcore as kc
import kernelcore.testing
from kernelcore._persistence.state import declared_attributes

MODULES = [kc, kc.testing, *filter(inspect.ismodule, (getattr(kc, name) for name in kc.__all__))]
EXPORTS = {
    f"{module.__name__}.{name}".removeprefix("kernelcore."): value
    for module in MODULES
    for name in module.__all__
    if callable(value := getattr(module, name))
    # What the package itself repeats is checked under the name of its module.
    and (module is not kc or not any(name in other.__all__ for other in MODULES[1:]))
}
CLASSES = {name: value for name, value in EXPORTS.items() if inspect.isclass(value)}
ESTIMATORS = {name: cls for name, cls in CLASSES.items() if issubclass(cls, BaseEstimator)}
KERNELS = {name: cls for name, cls in CLASSES.items() if issubclass(cls, kc.kernels.Kernel)}


def own_members(cls):
    """The public methods and properties that this library defines, inherited ones included."""
    for name in dir(cls):
        member = getattr(cls, name)
        code = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(code) and code.__module__.startswith("kernelcore")
        if is_ours and not name.startswith("_"):
            yield name, member


MEMBERS = {
    f"{owner}.{name}": member for owner, cls in CLASSES.items() for name, member in own_members(cls)
}
METHODS = {name: member for name, member in MEMBERS.items() if not isinstance(member, property)}
METHODS["kernels.Kernel.__call__"] = kc.kernels.Kernel.__call__
FUNCTIONS = {name: value for name, value in EXPORTS.items() if name not in CLASSES} | METHODS
RESULTS = {name: cls for name, cls in CLASSES.items() if dataclasses.is_dataclass(cls)}
# Users construct none of the classes that are left out here.
CALLED = FUNCTIONS | ESTIMATORS | {k: v for k, v in KERNELS.items() if not inspect.isabstract(v)}


def each(objects):
    return pytest.mark.parametrize("public", objects.values(), ids=objects.keys())


def docstring(public):
    """A class must have a docstring of its own; a method may inherit one."""
    return inspect.cleandoc(public.__doc__) if inspect.isclass(public) else inspect.getdoc(public)


def entries(public, section):
    """The section's entries by name. Each must have a type and a description."""
    found = {}
    for entry in NumpyDocString(docstring(public))[section]:
        assert entry.type, f"{entry.name} has no type"
        assert "".join(entry.desc).strip(), f"{entry.name or entry.type} has no description"
        found |= dict.fromkeys(entry.name.lstrip("*").split(", "), entry)
    return found


def public_attributes(names):
    return {name for name in names if name.endswith("_") and not name.startswith("_")}


@each(EXPORTS | MEMBERS)
def test_a_docstring_opens_with_one_sentence_and_has_no_placeholder_left(public):
    assert public.__doc__ or docstring(public)
    summary = NumpyDocString(docstring(public))["Summary"]
    assert len(summary) == 1
    assert summary[0].endswith(".")
    assert not re.search(r"(?m)^ *\{\w+\}$", docstring(public))


@each(CALLED)
def test_every_parameter_is_described_in_order_with_its_default(public):
    parameters = dict(inspect.signature(public).parameters)
    parameters.pop("self", None)
    described = entries(public, "Parameters")
    assert list(described) == list(parameters)
    for name, parameter in parameters.items():
        _, has_default, default = described[name].type.partition("default=")
        assert bool(has_default) == (parameter.default is not parameter.empty), name
        if has_default:
            assert ast.literal_eval(default) == parameter.default, name


@each(FUNCTIONS)
def test_a_result_is_described(public):
    returns_nothing = inspect.signature(public).return_annotation in (None, "None")
    assert bool(entries(public, "Returns")) != returns_nothing


@each(ESTIMATORS)
def test_every_fitted_attribute_is_described(public):
    models = [fresh(name) for name, case in CASES.items() if type(case[0]) is public]
    assert models
    names = declared_attributes(public).union(dir(public), *map(vars, models))
    assert set(entries(public, "Attributes")) == public_attributes(names)


@each(RESULTS)
def test_every_field_of_a_result_is_described(public):
    fields = {field.name for field in dataclasses.fields(public) if not field.name.startswith("_")}
    assert fields <= set(entries(public, "Attributes"))


@each(ESTIMATORS | KERNELS)
def test_an_estimator_or_a_kernel_has_an_example_that_shows_a_result(public):
    examples = doctest.DocTestParser().get_examples(docstring(public))
    assert any(example.want for example in examples)


@each(
    {name: value for name, value in (EXPORTS | METHODS).items() if ">>>" in (value.__doc__ or "")}
)
def test_an_example_runs_in_an_empty_namespace(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(docstring(public), {}, public.__name__, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0


@pytest.mark.slow
def test_the_package_imports_without_docstrings():
    subprocess.run([sys.executable, "-OO", "-c", "import kernelcore._public"], check=True)
