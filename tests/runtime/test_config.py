"""Targets, threads and processes."""

import os

import pytest
from reference import run_python
from threadpoolctl import threadpool_limits

import kernelcore as kc


def test_show_config_names_the_target_and_the_threads(target, capsys):
    with threadpool_limits(3, user_api="kernelcore"):
        kc.show_config()
    printed = capsys.readouterr().out
    assert f"SIMD target: {target} " in printed
    assert "threads: 3" in printed


def test_the_environment_sets_the_target_and_limits_the_threads():
    settings = {"KERNELCORE_TARGET": "baseline", "OMP_NUM_THREADS": "1"}
    printed = run_python("import kernelcore as kc; kc.show_config()", env=os.environ | settings)
    assert "SIMD target: baseline " in printed.stdout
    assert "threads: 1" in printed.stdout


def test_an_unknown_target_lists_the_choices():
    failed = run_python("from kernelcore import SVC", env=os.environ | {"KERNELCORE_TARGET": "mmx"})
    assert "no SIMD target 'mmx'; set KERNELCORE_TARGET to one of: baseline" in failed.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit_after_its_parent_did():
    finished = run_python("""
        import os, numpy as np, threadpoolctl, kernelcore as kc
        threadpoolctl.threadpool_limits(4, user_api="kernelcore")
        X = np.random.default_rng(0).normal(size=(3000, 5))
        fit = lambda: kc.SVC().fit(X, X[:, 0] > 0).dual_coef_
        first = fit()
        if os.fork() == 0:
            os._exit(0 if np.array_equal(fit(), first) else 1)
        print(os.wait()[1])
    """)
    assert finished.stdout.strip() == "0"
