"""Damage that keeps enough of a file's form to get deep into its reader."""

import contextlib
import json
import re
import tracemalloc

import numpy as np
import pytest
from fuzz import GAP, READERS
from hypothesis import given
from hypothesis import strategies as st
from saved_models import FIXTURES, X, answers, data_of
from sklearn.base import BaseEstimator

import kernelcore as kc

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = {name: list(seeds()) for name, (_, seeds) in READERS.items()}
QUERIES = [data_of(path.stem.split("_", 1)[1])[0] for path in sorted(FIXTURES.glob("*.kc"))]
WORDS = [b"", b"0", b"-1", b"2147483647", b"9" * 30, b"1e308", b"nan", b":", b"\n", b"\xff", GAP]
VALUES = [None, True, 0, -1, 2**31, 2**64, 1e308, "", "rbf", [], [0], {}, {"float": "nan"}]
VALUES += [{"array": [kind, [2**40, 0], "C"]} for kind in ("<f8", "<i4")]


def read_or_refuse(name, content, folder):
    """The result, or None after a ValueError. Either way, in little memory."""
    tracemalloc.start()
    try:
        return READERS[name][0](content, folder)
    except ValueError:
        return None
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20 * 2**20


def places(node):
    """Each (container, key) of a JSON document."""
    if isinstance(node, list | dict):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize("name", READERS)
def test_the_seeds_are_good_files(name, tmp_path):
    assert all(read_or_refuse(name, seed, tmp_path) is not None for seed in SEEDS[name])


@pytest.mark.parametrize("name", ["saved", "libsvm", "tu"])  # One digit is a whole data file.
@given(content=st.binary(max_size=12))
def test_a_few_stray_bytes_are_refused(name, content, tmp_path):
    assert read_or_refuse(name, content, tmp_path) is None


@pytest.mark.parametrize("name", ["libsvm", "data", "tu"])
@given(random=st.randoms(use_true_random=True))
def test_altered_text_is_refused_or_usable(name, random, tmp_path):
    for _ in range(10):
        words = re.split(rb"([\s:,\0])", random.choice(SEEDS[name]))
        for _ in range(random.randint(1, 2)):
            words[random.randrange(len(words))] = random.choice(random.choice([WORDS, words]))
        result = read_or_refuse(name, b"".join(words), tmp_path)
        if result is not None and name == "tu":
            graphs, y = result
            assert kc.kernels.WeisfeilerLehman()(graphs).shape == (len(y), len(y))
        elif result is not None and name == "data":
            assert np.isfinite(result.values).all()
            assert result.indptr[-1] == len(result.indices) == len(result.values)
        elif result is not None:
            with contextlib.suppress(ValueError):  # the values may overflow
                assert np.isfinite(result.predict(X)).all()


@given(random=st.randoms(use_true_random=True))
def test_an_altered_model_is_refused_or_cannot_crash_the_core(random, tmp_path):
    for _ in range(15):
        which = random.randrange(len(QUERIES))
        text, _, arrays = SEEDS["saved"][which].partition(GAP)
        document, arrays = json.loads(text), bytearray(arrays)
        everywhere = list(places(document))
        (node, key), (other, other_key) = random.choices(everywhere, k=2)
        match random.randrange(4):
            case 0:
                del node[key]
            case 1:
                node[key] = random.choice(VALUES)
            case 2:
                node[key] = json.loads(json.dumps(other[other_key]))
            case 3:
                arrays[random.randrange(len(arrays))] = random.choice([0, 1, 127, 255])
        model = read_or_refuse("saved", json.dumps(document).encode() + GAP + arrays, tmp_path)
        if isinstance(model, BaseEstimator):
            # As in any estimator, parameters are not checked until they are used.
            with contextlib.suppress(ValueError):
                assert len(answers(model, QUERIES[which])) == 24


def test_a_kernel_that_holds_a_huge_empty_array_can_be_named_in_an_error(tmp_path):
    kc.save(kc.kernels.RBF(np.empty((2**40, 0))), tmp_path / "kernel")
    assert repr(kc.load(tmp_path / "kernel")) == "RBF(gamma=[])"
