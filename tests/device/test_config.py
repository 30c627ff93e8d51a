import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from reference import run_python

import kernelcore as kc


def test_a_context_is_restored_and_belongs_to_its_thread(device):
    with kc.config_context(device=device), ThreadPoolExecutor(1) as pool:
        with kc.config_context():
            assert kc.get_config() == {"device": device}
            kc.set_config(device="cpu")
            assert kc.get_config() == {"device": "cpu"}
        assert kc.get_config() == {"device": device}
        assert pool.submit(kc.get_config).result() == {"device": "cpu"}
    assert kc.get_config() == {"device": "cpu"}


def test_set_config_reaches_all_threads(device):
    kc.set_config(device=device)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(kc.get_config).result() == {"device": device}
    finally:
        kc.set_config(device="cpu")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_computes_on_the_core(device):
    finished = run_python(f"""
        import multiprocessing, sys, numpy as np, kernelcore as kc

        X, y = np.arange(8.0)[:, None], np.arange(8) // 4

        def work():
            sys.modules["kernelcore._backends.device.backend"] = None  # CUDA cannot survive a fork.
            with kc.config_context():
                print(kc.get_config()["device"], model.score(X, y), kc.SVC().fit(X, y).score(X, y))

        def fork():
            worker = multiprocessing.get_context("fork").Process(target=work)
            worker.start()
            worker.join()

        with kc.config_context(device={device!r}):
            model = kc.SVC().fit(X, y)
            model.predict(X)
            fork()
        kc.set_config(device={device!r})
        fork()
        print(kc.get_config()["device"])
    """)
    assert finished.stdout.splitlines() == ["cpu 1.0 1.0"] * 2 + [device], finished.stderr


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta", ""])
def test_an_absent_device_is_an_error_and_changes_nothing(name, device):
    with pytest.raises(ValueError, match=f"device {name!r} is not available"):
        kc.set_config(device=name)
    assert kc.get_config() == {"device": "cpu"}


def test_a_device_must_be_a_name():
    with pytest.raises(ValueError, match="must be a name"):
        kc.set_config(device=0)


def test_without_pytorch_the_error_names_the_extra():
    finished = run_python("""
        import sys
        from kernelcore import set_config
        assert not {"torch", "triton"} & sys.modules.keys()
        sys.modules["torch"] = None
        set_config(device="cuda")
    """)
    assert "ImportError: device='cuda' needs PyTorch" in finished.stderr
    assert "[gpu]" in finished.stderr
