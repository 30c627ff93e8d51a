"""The kernel on raw tables serves every learner, with an encoding that the fit fixes."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import orders
from sklearn.base import clone

import kernelcore as kc
from kernelcore.kernels import RBF, Tabular

FRAME, MEAN = orders(200)
QUERIES, QUERY_MEAN = orders(60, seed=1)
LEARNERS = [
    kc.SVC(C=10),
    kc.SVR(),
    kc.SVCCV(Cs=[1, 10], cv=2),
    kc.KernelRidge(),
    kc.KernelLogisticRegression(),
    kc.GaussianProcessRegressor(alpha=0.1),
    kc.NystroemRidge(n_components=50, random_state=0),
    kc.KernelPCA(3),
    kc.KernelKMeans(3, random_state=0),
    kc.KernelKMedoids(3, random_state=0),
    kc.KernelNeighborsRegressor(),
]


@pytest.fixture(scope="module")
def learned():
    return kc.TabularRegressor(effort=0.2, random_state=0).fit(FRAME, MEAN).kernel_


def answers(model, X):
    names = "decision_function", "transform", "predict"
    return next(getattr(model, name) for name in names if hasattr(model, name))(X)


@pytest.mark.parametrize("container", [lambda frame: frame, pl.from_pandas])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
def test_a_fit_fixes_the_encoding_and_saves_it(learner, container, tmp_path):
    model = clone(learner).set_params(kernel=Tabular()).fit(container(FRAME), 1 * (MEAN > 8))
    expected = answers(model, container(QUERIES))
    assert model.kernel.encoding is None
    assert_allclose(answers(model, container(QUERIES[4:5])), expected[4:5], atol=1e-12)
    kc.save(model, tmp_path / "model.kc")
    assert_array_equal(answers(kc.load(tmp_path / "model.kc"), container(QUERIES)), expected)


def test_a_learned_kernel_keeps_its_weights_and_beats_a_new_one(learned):
    def score(kernel):
        return (
            kc.KernelNeighborsRegressor(kernel=kernel).fit(FRAME, MEAN).score(QUERIES, QUERY_MEAN)
        )

    assert score(learned) > 0.85 > score(Tabular())
    model = kc.SVR(kernel=learned).fit(FRAME[:50], MEAN[:50])
    assert_array_equal(model.kernel_(QUERIES), learned(QUERIES))


def test_the_matrix_is_positive_definite_with_ones_on_its_diagonal(learned):
    for kernel in (learned, Tabular()):
        K = kernel(FRAME)
        assert np.linalg.eigvalsh(K)[0] > -1e-12
        assert_allclose(K.diagonal(), 1)


def test_a_new_kernel_has_the_documented_formula():
    """Two levels, or the two values of a boolean, lie 1 apart in each of the two columns."""
    K = Tabular()([["a", True]] * 3 + [["b", True]] * 3 + [["b", False]])
    for j, manhattan, squared in ((3, 1, 0.5), (6, 2, 1.5)):
        r = np.sqrt(3 * squared * 0.49 / 2)
        assert K[0, j] == pytest.approx((np.exp(-manhattan / 2) + (1 + r) * np.exp(-r)) / 2)


def test_it_takes_part_in_expressions():
    kernel = 2 * Tabular().on(["size", "town", "day"]) + RBF(0.01).on(["noise"])
    assert kc.SVR(C=10, kernel=kernel).fit(FRAME, MEAN).score(QUERIES, QUERY_MEAN) > 0.7


def test_what_it_cannot_do_is_refused(learned):
    with pytest.raises(ValueError, match="no encoding by which to compare two tables"):
        Tabular()(QUERIES, FRAME)
    with pytest.raises(ValueError, match="cannot change a fixed encoding"):
        clone(learned).set_params(categorical=["size"])(FRAME)
    with pytest.raises(ValueError, match="those of a fitted kernel_"):
        Tabular(encoding="utf-8")(FRAME)


def test_the_error_for_text_in_another_kernel_points_to_it():
    with pytest.raises(ValueError, match=r"'town'.*kernels\.Tabular\(\)"):
        kc.SVC().fit(FRAME, MEAN > 8)
