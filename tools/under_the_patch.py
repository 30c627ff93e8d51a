"""A pytest plugin for `make sklearn-tests`, which runs scikit-learn's own tests under the patch.

Most of their problems are too small to gain. With `--force`, those are accelerated too.
"""

from collections import Counter

import pytest

import kernelcore as kc
from kernelcore._patch import costs, wrapper

# These compare an accelerated fit with one that is left to LIBSVM, to more digits than `tol` gives.
PIN_LIBSVMS_STEPS = {"test_precomputed", "test_svc_clone_with_callable_kernel"}
OUTCOMES = Counter()


def pytest_addoption(parser):
    parser.addoption("--force", action="store_true", help="accelerate small problems too")


def pytest_configure(config):
    if config.getoption("force"):
        costs.require_gain = lambda theirs, ours: None
    wrapper._record = lambda model, label, reason: OUTCOMES.update([not reason])
    kc.patch_sklearn()


def pytest_collection_modifyitems(config, items):
    for item in items:
        if config.getoption("force") and item.originalname in PIN_LIBSVMS_STEPS:
            item.add_marker(pytest.mark.xfail(reason="pins LIBSVM's steps", raises=AssertionError))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{OUTCOMES[True]} of {OUTCOMES.total()} calls were accelerated.")
