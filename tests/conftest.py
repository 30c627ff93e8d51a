import os
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from dask.distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings

from kernelcore._native import core

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")


@pytest.fixture(params=core.supported_targets())
def target(request):
    """Runs a test on each SIMD target that this processor has."""
    before = core.active_target()
    core.select_target(request.param)
    yield request.param
    core.select_target(before)


@pytest.fixture
def data_folder():
    """The real data sets, which are not in the repository. KERNELCORE_DATA names their folder."""
    if not (named := os.environ.get("KERNELCORE_DATA")):
        pytest.skip("needs the real data sets; set KERNELCORE_DATA to their folder")
    assert Path(named).is_dir(), f"KERNELCORE_DATA is {named}, which is not a folder"
    return Path(named).resolve()


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options, silence_logs=50) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")
