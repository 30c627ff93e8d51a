import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, run_python

import kernelcore as kc
from kernelcore import plot
from kernelcore.kernels import RBF, Sigmoid

X, y = blobs(60, 2)
MODEL = kc.SVC().fit(X, y)


def test_importing_the_package_loads_neither_matplotlib_nor_dask():
    code = "import sys, kernelcore as kc; kc.plot; print({'matplotlib', 'dask'} & set(sys.modules))"
    assert run_python(code).stdout.strip() == "set()"


def test_a_missing_matplotlib_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plot.spectrum(RBF(), X)


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.decision_boundary(MODEL, X, y, ax=ax),
        lambda ax: plot.gram_matrix(RBF(), X, ax=ax),
        lambda ax: plot.spectrum(RBF(), X, ax=ax),
        lambda ax: plot.margins(MODEL, X, y, ax=ax),
        lambda ax: plot.certificate(kc.bounds.certify(MODEL, X, y), 0.2, ax=ax),
        lambda ax: plot.score_map(kc.SVCCV(Cs=[1, 2], kernel=RBF()).fit(X, y), ax=ax),
        lambda ax: plot.filters(kc.layers.Autoencoder(3, n_epochs=1).fit(X), (1, 2), ax=ax),
    ],
)
def test_each_draws_on_the_given_axes_and_labels_them(draw):
    ax = plt.subplots()[1]
    assert draw(ax) is ax
    assert ax.has_data()
    assert "" not in (ax.get_xlabel(), ax.get_ylabel())


def test_the_pictures_show_the_right_numbers():
    assert_allclose(
        plot.decision_boundary(MODEL, X, y).collections[-1].get_offsets(), MODEL.support_vectors_
    )
    assert_array_equal(
        plot.gram_matrix(RBF(), X, y).images[0].get_array(), RBF()(np.r_[X[y == 0], X[y == 1]])
    )
    negative = plot.spectrum(Sigmoid(), X).lines[1].get_ydata()
    assert negative[0] == pytest.approx(-np.linalg.eigvalsh(Sigmoid()(X))[0])
    search = kc.SVCCV(Cs=[1, 2], gammas=[0.1, 1, 9]).fit(X, y)
    assert_array_equal(
        plot.score_map(search).images[0].get_array().ravel(), search.cv_results_["mean_test_score"]
    )
    assert [ax.get_title() for ax in plot.sweep(MODEL, "C", range(1, 6), X, y).axes] == [
        f"C = {C}" for C in range(1, 6)
    ]


def test_users_text_stays_text():
    labels, table = np.array([r"$\oops$", "_hidden"])[y], pd.DataFrame(X, columns=[r"$\bad$", "b"])
    ax = plot.decision_boundary(kc.SVC().fit(table, labels), table, labels)
    for drawn in (ax, plot.gram_matrix(RBF(), X, labels)):
        drawn.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == [r"$\oops$", "_hidden"]


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="draws 2 features"):
        plot.decision_boundary(MODEL, np.ones((60, 3)), y)
    with pytest.raises(ValueError, match="at most 3000"):
        plot.gram_matrix(RBF(), np.ones((3001, 1)))


@pytest.mark.parametrize("draw", [plot.gram_matrix, plot.spectrum])
def test_the_name_of_a_kernel_is_refused(draw):
    with pytest.raises(ValueError, match="must be a kernel object"):
        draw("rbf", X)


@pytest.mark.parametrize("points", [X, X * [1, 0]], ids=["two features", "one that is all zeros"])
def test_sparse_support_vectors_are_drawn(points, tmp_path):
    fitted = kc.SVC().fit(sp.csr_array(points), y)
    kc.io.write_libsvm_model(fitted, tmp_path / "model")
    for model in (fitted, kc.io.read_libsvm_model(tmp_path / "model")):
        rings = plot.decision_boundary(model, points, y).collections[-1].get_offsets()
        assert_allclose(rings, points[fitted.support_], rtol=1e-7)


@pytest.mark.parametrize(("Cs", "gammas"), [([1, 2], [1, 1, 2]), ([1, 1, 2], [1, 2])])
def test_a_score_map_keeps_its_grid_when_a_value_is_repeated(Cs, gammas):
    ax = plot.score_map(kc.SVCCV(Cs=Cs, gammas=gammas).fit(X, y))
    assert [int(label.get_text()) for label in ax.get_yticklabels()] == Cs
    assert [int(label.get_text()) for label in ax.get_xticklabels()] == gammas


def test_a_score_map_draws_the_path_of_an_adaptive_search():
    rows = np.random.default_rng(0).normal(size=(900, 2))
    search = kc.KernelRidgeCV(gammas="auto", kernel="rbf").fit(rows, np.sin(rows[:, 0]).round())
    ax = plot.score_map(search)
    assert sum(len(dots.get_offsets()) for dots in ax.collections[:2]) == len(
        search.search_path_["params"]
    )
    assert_array_equal(ax.lines[0].get_xydata()[1], [search.gamma_, search.alpha_])
    assert_array_equal(ax.collections[1].get_array(), -search.cv_errors_)


def test_a_score_map_of_a_ridge_grid_has_a_row_for_each_alpha():
    search = kc.KernelRidgeCV([0.1, 1, 10], gammas=[1, 2], kernel="rbf").fit(X, y)
    drawn = plot.score_map(search).images[0].get_array()
    assert_array_equal(drawn, -search.cv_errors_.reshape(2, 3).T)


def test_a_score_map_of_several_scorers_shows_the_one_that_decided():
    search = kc.SVCCV(Cs=[1, 2], scoring=["accuracy", "roc_auc"], refit="roc_auc").fit(X, y)
    drawn = plot.score_map(search.set_params(refit="accuracy")).images[0].get_array()
    assert_array_equal(drawn.ravel(), search.cv_results_["mean_test_roc_auc"])
    with pytest.raises(ValueError, match="needs refit to name"):
        plot.score_map(search.set_params(refit=lambda results: 0).fit(X, y))


def test_a_certificate_is_drawn_rounded_up_and_with_what_it_could_not_check():
    rows, labels = np.arange(200)[:, None], np.arange(200) < 100
    model = kc.NearestMedoid(kernel="linear").fit([[49], [150]], [True, False])
    ax = plot.certificate(kc.bounds.certify(model, rows, labels, 0.1, held_out=True))
    assert "could not be checked" in ax.get_title()
    assert ax.texts[1].get_text() == "1.2%"  # 1 - 0.1^(1 / 200) is 1.14%.
