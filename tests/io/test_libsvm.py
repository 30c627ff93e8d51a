"""Against LIBSVM's own svm-train and svm-predict."""

import shutil
import subprocess

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc
from kernelcore.io import read_libsvm_model, write_libsvm_model

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs libsvm-tools")
SVM_TYPES = [kc.SVC, kc.NuSVC, kc.OneClassSVM, kc.SVR, kc.NuSVR]
KERNELS = ["linear", "poly", "rbf", "sigmoid"]
# Many queries, so that some votes are tied.
QUERIES = blobs(1500, 3, seed=1)[0] + 0.5


def problem(classes):
    X, y = blobs(40 * classes, 3, classes, spread=0.4)
    y[:classes] = range(classes)  # LIBSVM lists labels as they first appear
    return X + 0.5, np.array([7, -2, 30, 1])[y]


def run(folder, *command):
    subprocess.run([str(word) for word in command], cwd=folder, check=True, capture_output=True)


def svm_train(folder, X, y, *options):
    dump_svmlight_file(X, y, str(folder / "train"), zero_based=False)
    run(folder, "svm-train", *options, "train", "model")
    return read_libsvm_model(folder / "model")


def svm_predict(folder, model="model", probability=0, queries=QUERIES, zero_based=False):
    dump_svmlight_file(queries, np.zeros(len(queries)), str(folder / "test"), zero_based=zero_based)
    run(folder, "svm-predict", "-b", probability, "test", model, "out")
    if not probability:
        return np.loadtxt(folder / "out")
    labels = np.array((folder / "out").read_text().split("\n")[0].split()[1:], int)
    return np.loadtxt(folder / "out", skiprows=1)[:, 1:][:, np.argsort(labels)]


@needs_libsvm
@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(("svm_type", "classes"), [(0, 2), (0, 4), (1, 3), (2, 2), (3, 2), (4, 2)])
def test_both_directions_predict_as_libsvm_does(tmp_path, svm_type, classes, kernel):
    X, y = problem(classes)
    theirs = svm_train(tmp_path, X, y, "-s", svm_type, "-t", kernel, "-r", 0.1, "-g", 0.2)
    expected = svm_predict(tmp_path)
    assert type(theirs) is SVM_TYPES[svm_type]
    assert_allclose(theirs.predict(QUERIES), expected, atol=1e-9)
    write_libsvm_model(theirs, tmp_path / "again")
    assert_array_equal(svm_predict(tmp_path, "again"), expected)

    ours = SVM_TYPES[svm_type](kernel=KERNELS[kernel], coef0=0.1, gamma=0.2).fit(X, y)
    write_libsvm_model(ours, tmp_path / "ours")
    assert_allclose(svm_predict(tmp_path, "ours"), ours.predict(QUERIES), atol=1e-9)


@needs_libsvm
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_go_both_ways(tmp_path, classes):
    """LIBSVM stops its coupling at an error of 0.005 over the number of classes."""
    X, y = problem(classes)
    theirs = svm_train(tmp_path, X, y, "-b", 1)
    assert_allclose(theirs.predict_proba(QUERIES), svm_predict(tmp_path, probability=1), atol=5e-3)
    ours = kc.SVC(probability=True, random_state=0).fit(X, y)
    write_libsvm_model(ours, tmp_path / "ours")
    assert_allclose(ours.predict_proba(QUERIES), svm_predict(tmp_path, "ours", 1), atol=5e-3)


@needs_libsvm
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_zero_based_model_whose_first_column_is_zero_reads_back_the_same(tmp_path, form):
    X, y = problem(3)
    X[:, 0] = 0
    model = kc.SVC(gamma=0.2).fit(form(X), y)
    write_libsvm_model(model, tmp_path / "model", zero_based=True)
    again = read_libsvm_model(tmp_path / "model")
    assert_allclose(again.decision_function(QUERIES), model.decision_function(QUERIES))
    assert_array_equal(svm_predict(tmp_path, zero_based=True), model.predict(QUERIES))


def with_serial_numbers(K):
    return np.column_stack([np.arange(len(K)) + 1, K])


@needs_libsvm
@pytest.mark.parametrize(("svm_type", "classes"), [(0, 2), (1, 4), (2, 2), (3, 2)])
def test_precomputed_kernels_go_both_ways(tmp_path, svm_type, classes):
    X, y = problem(classes)
    K, block = rbf_kernel(X), rbf_kernel(QUERIES[:100], X)
    queries = {"queries": with_serial_numbers(block), "zero_based": True}
    dump_svmlight_file(with_serial_numbers(K), y, str(tmp_path / "train"))
    run(tmp_path, "svm-train", "-s", svm_type, "-t", 4, "train", "model")
    with pytest.raises(ValueError, match="precomputed kernel, which is supported only with n_feat"):
        read_libsvm_model(tmp_path / "model")
    kc.save(read_libsvm_model(tmp_path / "model", n_features=len(X)), tmp_path / "saved")
    theirs = kc.load(tmp_path / "saved")
    assert_allclose(theirs.predict(block), svm_predict(tmp_path, **queries), atol=1e-9)
    with pytest.raises(ValueError, match=f"expecting {len(X)} features"):
        theirs.predict(with_serial_numbers(block))

    ours = SVM_TYPES[svm_type](kernel="precomputed").fit(K, y)
    write_libsvm_model(ours, tmp_path / "ours")
    assert_allclose(svm_predict(tmp_path, "ours", **queries), ours.predict(block), atol=1e-9)


@needs_libsvm
@pytest.mark.parametrize(
    ("classes", "options"),
    [(2, "-s 2 -n 1"), (2, "-w7 0"), (2, "-w-2 0 -t 0"), (4, "-w-2 0"), (4, "-w30 0 -t 1")],
)
def test_a_model_with_an_infinite_rho_predicts_as_libsvm_does(tmp_path, classes, options):
    kc.save(svm_train(tmp_path, *problem(classes), *options.split()), tmp_path / "saved")
    assert "inf" in (tmp_path / "model").read_text()
    assert_array_equal(kc.load(tmp_path / "saved").predict(QUERIES), svm_predict(tmp_path))


@needs_libsvm
@pytest.mark.parametrize(
    ("classes", "options", "cause"),
    [
        (2, "-s 1 -n 1", "NaN"),
        (2, "-s 2 -n 1 -t 0", "infinite rho"),
        (2, "-w7 0 -b 1", "probabilities"),
    ],
)
def test_a_degenerate_model_is_called_unsupported(tmp_path, classes, options, cause):
    with pytest.raises(ValueError, match=f"{cause}.* not supported"):
        svm_train(tmp_path, *problem(classes), *options.split())


@needs_libsvm
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("writer", ["svm-train", "kernelcore"])
def test_a_file_that_is_cut_inside_its_last_line_is_refused(tmp_path, writer, sparse):
    X, y = blobs(12, 4)
    model = svm_train(tmp_path, X.clip(min=0) if sparse else X, y)
    if writer == "kernelcore":
        write_libsvm_model(model, tmp_path / "model")
    text = (tmp_path / "model").read_text()
    for end in range(text.rindex("\n", 0, -1), len(text)):
        with pytest.raises(ValueError, match=r"model, line \d+: the file ends inside|total_sv is"):
            read(tmp_path, text[:end])


TEXT = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 1 -1
nr_sv 1 1
SV
1 1:1 2:1
-1 2:-1
"""


def read(folder, text, **options):
    (folder / "model").write_bytes(text.encode())
    return read_libsvm_model(folder / "model", **options)


@pytest.mark.parametrize(
    "text",
    [TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("\n", " \t\n\n"), "\ufeff" + TEXT + " "],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    model = read(tmp_path, text)
    assert_allclose(model.decision_function([[1, 1]]), 1 - np.exp(-2.5) - 0.25)
    assert_allclose(model.decision_function([[1, 1, 2]]), np.exp(-2) - np.exp(-4.5) - 0.25)
    assert_allclose(model.decision_function([[1]]), np.exp(-0.5) - np.exp(-1) - 0.25)


@pytest.mark.parametrize(
    ("svm_type", "line"),
    [
        ("one_class", "prob_density_marks -5.0 -4.0 -3.0 -2.0 -0.1 0.1 2.0 3.0 4.0 5.5"),
        ("nu_svr", "probA 0.75"),
    ],
)
def test_density_marks_and_a_noise_scale_are_written_back(tmp_path, svm_type, line):
    text = TEXT.replace("c_svc", svm_type).replace("label 1 -1\nnr_sv 1 1", line)
    kc.save(read(tmp_path, text), tmp_path / "saved")
    write_libsvm_model(kc.load(tmp_path / "saved"), tmp_path / "again")
    assert (tmp_path / "again").read_text().split() == text.split()
    with pytest.raises(ValueError, match=r"model, line 7: expected 10? value"):
        read(tmp_path, text.replace(line, f"{line} 6"))


def test_a_model_that_was_read_has_read_only_arrays(tmp_path):
    with pytest.raises(ValueError, match="read-only"):
        read(tmp_path, TEXT).dual_coef_.data[0] = 2


@pytest.mark.parametrize("sigmoids", ["", "probA\nprobB\n"])
def test_a_model_of_one_class_always_predicts_it(tmp_path, sigmoids):
    """svm-train writes this file for data whose labels are all 3."""
    text = "svm_type c_svc\nkernel_type rbf\ngamma 1.0\nnr_class 1\ntotal_sv 0\nrho\nlabel 3\n"
    text += f"{sigmoids}nr_sv 0\nSV\n"
    kc.save(read(tmp_path, text), tmp_path / "saved")
    model = kc.load(tmp_path / "saved")
    assert model.predict(QUERIES[:2]).tolist() == [3, 3]
    if sigmoids:
        assert model.predict_proba(QUERIES[:2]).tolist() == [[1], [1]]
    with pytest.raises(ValueError, match="one class"):
        model.decision_function(QUERIES)
    write_libsvm_model(model, tmp_path / "again")
    assert (tmp_path / "again").read_text() == text


def test_a_refit_drops_the_noise_scale_of_the_file(tmp_path):
    text = TEXT.replace("c_svc", "nu_svr").replace("label 1 -1\nnr_sv 1 1", "probA 0.75")
    write_libsvm_model(read(tmp_path, text).fit([[0], [1]], [0, 1]), tmp_path / "again")
    assert "probA" not in (tmp_path / "again").read_text()


def test_features_may_be_counted_from_zero_and_fixed_in_number(tmp_path):
    model = read(tmp_path, TEXT, zero_based=True, n_features=4)
    assert model.support_vectors_.toarray().tolist() == [[0, 0, -1, 0], [0, 1, 1, 0]]
    assert read(tmp_path, TEXT.replace("1:1", "0:1")).support_vectors_.shape == (2, 3)


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("c_svc", "d_svc", 1),
        ("rbf", "precomputed", 2),
        ("gamma 0.5", "gamma nan", 3),
        ("gamma 0.5\n", "", 8),
        ("nr_class 2", "nr_class 2000000000", 6),
        ("total_sv 2", "total_sv 2000000000", 11),
        ("label 1 -1", "label 1 1", 7),
        ("nr_sv 1 1", "nr_sv 1 2", 8),
        ("SV\n", "", 9),
        ("1:1 2:1", "2:1 1:1", 10),
        ("-1 2:-1", "-1 2:", 11),
        ("-1 2:-1", "2:-1", 11),
        ("-1 2:-1", "nan 2:-1", 11),
    ],
)
def test_damage_is_reported_with_its_line(tmp_path, old, new, line):
    with pytest.raises(ValueError, match=f"model, line {line}:"):
        read(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (kc.SVC(kernel="laplacian"), [0, 1], "no kernel Laplacian"),
        (kc.SVC(), ["a", "b"], "integers"),
    ],
)
def test_what_libsvm_cannot_hold_is_refused(tmp_path, model, y, cause):
    with pytest.raises(ValueError, match=cause):
        write_libsvm_model(model.fit([[0], [1]], y), tmp_path / "model")
