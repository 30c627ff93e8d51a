"""Models that to_sklearn and skl2onnx take to ONNX predict on onnxruntime as they do here."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs, make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelcore as kc

skl2onnx = pytest.importorskip("skl2onnx")
onnxruntime = pytest.importorskip("onnxruntime")

pytestmark = [
    # skl2onnx reads these attributes, which scikit-learn 1.9 deprecates.
    pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_` was deprecated:FutureWarning"),
]

SAMPLES, BLOBS = make_blobs(160, 3, centers=4, cluster_std=0.8, center_box=(-2, 2), random_state=0)
SAMPLES = SAMPLES.astype(np.float32)
X, QUERIES = SAMPLES[:120], SAMPLES[120:]
TARGET = np.sin(X[:, 0]) + X[:, 1] + 5
LABELS = {"two": np.array(["no", "yes"])[BLOBS[:120] % 2], "four": 3 * BLOBS[:120] - 2}
KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "poly", "degree": 2, "gamma": 0.3, "coef0": 1},
    {"kernel": "sigmoid", "gamma": 0.05, "coef0": -0.5},
]
# ONNX's SVM operators compute in float32.
ATOL = 2e-4

every_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda each: each["kernel"])
every_labelling = pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)
every_form = pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])


def run(estimator, queries=QUERIES):
    graph = skl2onnx.to_onnx(estimator, queries[:1])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    # A classifier's scores come as one dict for each query, with the classes in sorted order.
    return [
        np.array([[row[label] for label in sorted(row)] for row in output])
        if isinstance(output, list)
        else output
        for output in session.run(None, {"X": queries})
    ]


def served(model, queries=QUERIES):
    return run(kc.io.to_sklearn(model), queries)


def test_the_signs_are_those_of_scikit_learns_own_export():
    problem, query = ([[-1], [1]], [0, 1]), np.float32([[-2]])
    labels, scores = served(kc.SVC(kernel="linear", C=100).fit(*problem), query)
    _, expected = run(svm.SVC(kernel="linear", C=100).fit(*problem), query)
    assert labels.tolist() == [0]
    assert_allclose(scores, expected, atol=ATOL)
    assert_allclose(np.abs(scores), 2, atol=ATOL)


@every_form
@every_kernel
@every_labelling
@pytest.mark.parametrize("cls", [kc.SVC, kc.NuSVC])
def test_a_classifier(cls, y, kernel, form):
    model = cls(**kernel, **({"nu": 0.8} if cls is kc.NuSVC else {})).fit(form(X), y)
    labels, scores = served(model)
    assert_array_equal(labels, model.predict(QUERIES))
    values = model.decision_function(QUERIES)
    expected = np.column_stack([values, -values]) if values.ndim == 1 else values
    assert_allclose(scores, expected, atol=ATOL)


@every_labelling
@pytest.mark.parametrize("cls", [kc.SVC, kc.NuSVC])
@pytest.mark.filterwarnings("ignore:With probability=True")
def test_probabilities(cls, y):
    model = cls(probability=True, random_state=0).fit(X, y)
    labels, probabilities = served(model)
    # The coupling stops at a residual of 0.005 / n_classes, as LIBSVM's does.
    assert_allclose(probabilities, model.predict_proba(QUERIES), atol=5e-3)
    assert_array_equal(labels, model.set_params(probability=False).predict(QUERIES))


@every_form
@every_kernel
@pytest.mark.parametrize(
    "model",
    [
        kc.SVR(),
        kc.NuSVR(),
        kc.KernelRidge(),
        kc.KernelRidge(fit_intercept=True),
        kc.KernelRidgeCV([1, 10]),
    ],
    ids=repr,
)
def test_a_regressor(model, kernel, form):
    model.set_params(**kernel).fit(form(X), TARGET)
    assert_allclose(served(model)[0][:, 0], model.predict(QUERIES), atol=ATOL)


def test_ridge_on_landmarks_and_on_a_column_of_targets():
    model = kc.NystroemRidge(n_components=20, random_state=0).fit(X, TARGET)
    assert_allclose(served(model)[0][:, 0], model.predict(QUERIES), atol=ATOL)
    model.fit(X, TARGET[:, None])
    assert_allclose(served(model)[0], model.predict(QUERIES), atol=ATOL)


def test_linear_ridge_with_large_coefficients_survives_float32():
    model = kc.KernelRidge(1e-6).fit(X.astype(float), TARGET)
    assert np.abs(model.dual_coef_).max() > 1e6
    assert_allclose(served(model)[0][:, 0], model.predict(QUERIES), atol=ATOL)


@every_form
@every_kernel
def test_novelty_detection(kernel, form):
    model = kc.OneClassSVM(**kernel).fit(form(X + 1))
    labels, scores = served(model, QUERIES + 1)
    assert_array_equal(labels[:, 0], model.predict(QUERIES + 1))
    assert_allclose(scores[:, 0], model.decision_function(QUERIES + 1), atol=ATOL)


def test_a_class_of_zero_weight():
    y = LABELS["four"]
    model = kc.SVC().fit(X, y, y != 1)
    assert_array_equal(served(model)[0], model.predict(QUERIES))


@pytest.mark.parametrize(
    ("last", "y"),
    [
        (kc.SVC(), LABELS["four"]),
        (kc.NuSVC(), LABELS["four"] > 2),
        (kc.SVCCV(Cs=[1, 10], gammas=[1], cv=2), LABELS["four"]),
        (kc.SVR(), TARGET),
        (kc.NuSVR(), TARGET),
        (kc.OneClassSVM(), None),
        (kc.KernelRidge(kernel="rbf", fit_intercept=True), TARGET),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_pipeline(last, y):
    model = make_pipeline(StandardScaler(), kc.KernelPCA(4, kernel="rbf"), last).fit(X, y)
    assert_allclose(served(model)[0].ravel(), model.predict(QUERIES), atol=ATOL)


@pytest.mark.filterwarnings("ignore:With probability=True")
def test_probabilities_in_a_pipeline():
    model = make_pipeline(StandardScaler(), kc.SVC(probability=True, random_state=0))
    _, probabilities = served(model.fit(X, LABELS["four"]))
    assert_allclose(probabilities, model.predict_proba(QUERIES), atol=5e-3)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize(
    "model",
    [
        kc.SVC(),
        kc.NuSVC(),
        kc.SVC(class_weight="balanced"),
        make_pipeline(StandardScaler(), kc.SVC()),
        GridSearchCV(kc.SVC(), {"C": [1, 2]}, cv=2),
        OneVsOneClassifier(kc.SVC()),
        CalibratedClassifierCV(kc.SVC(), cv=2),
        CalibratedClassifierCV(kc.SVC(), cv=2, ensemble=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_manuals_routes_give_the_right_labels_where_classes_overlap(model, n_classes):
    rows, y = make_classification(
        600, 4, n_informative=4, n_redundant=0, n_classes=n_classes, flip_y=0.3, random_state=0
    )
    rows = rows.astype(np.float32)
    model = clone(model).fit(rows[:200], y[:200])
    assert_array_equal(served(model, rows[200:])[0].ravel(), model.predict(rows[200:]))
