"""The benchmarks run on tiny data, their checks can fail, and their tables are right."""

import importlib
import sys
from pathlib import Path

import pytest
from reference import blobs, wave
from sklearn import svm
from sklearn.base import clone
from sklearn.decomposition import KernelPCA

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.fixture
def checks(module):
    return module("checks")


@pytest.fixture
def rows_of(module, monkeypatch, capsys):
    """Runs a script in this process, and returns the cells of its tables' lines."""

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        module(script).main()
        lines = capsys.readouterr().out.splitlines()
        return [line[2:-2].split(" | ") for line in lines if line.startswith("| ")][1:]

    return run


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_every_benchmark_of_the_race_passes_its_check(module):
    settings = module("measurement").Settings("float64", 40, False, module("timing").ONCE)
    for row in module("suite").generated_rows():
        records = list(module("race").measure(row, settings))
        assert records
        assert all(record.correct for record in records), records


def test_the_tables_divide_the_fastest_peers_time_by_ours(module):
    report = module("report")
    peers = {"a": {"slow": 9, "fast": 4}, "b": {"slow": 16}, "linear": {"slow": 1}}
    records = [
        report.Record(name if name == "linear" else "svm", name, name, stage, "float64", *result)
        for name, times in peers.items()
        for stage, seconds in (("fit", 2), ("predict", 0.05))
        for result in [(seconds, times, True, "")]
    ]
    assert report.svm_table(records).splitlines()[2:] == [
        "| a | 2 s | 2.0 | 50 ms | 80.0 |",
        "| b | 2 s | 8.0 | 50 ms | 320.0 |",
        "| linear | 2 s | 0.50 | 50 ms | 20.0 |",
    ]
    summary = report.summary_table(records)
    assert summary.endswith("| float64 | 4.0 (worst 2.0) | 160.0 (worst 80.0) |")


def test_the_pages_have_one_place_for_each_block_of_figures(module):
    performance = module("performance")
    figures = {name: f"new {name}" for name in ("machine", "svms", "others", "large", "summary")}
    text = "".join(performance.with_figures(p.read_text(), figures) for p in performance.PAGES)
    assert [text.count(f"-->\n\n{each}\n\n<!--") for each in figures.values()] == [1] * 5
    assert "| SVM |" not in text


def test_the_sweep_checks_every_estimator(rows_of):
    rows = rows_of("sweep", "--count", 10, "--rows", 60)[:10]
    assert len({row[1].split("(")[0] for row in rows}) == 5
    assert {row[-1] for row in rows} == {"right"}


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (svm.SVC(gamma=0.3), blobs()),
        (svm.SVC(gamma=0.3), blobs(n=600, classes=4)),
        (svm.SVR(gamma=0.3), wave()),
        (svm.OneClassSVM(gamma=0.3), wave()),
    ],
)
def test_the_checks_pass_a_peers_svm_and_fail_a_wrong_one(checks, model, data):
    X, y = data
    predictions = model.fit(X, y).predict(X)
    assert checks.svm_fit(model, X, y).passed
    assert checks.svm_predictions(model, X, X, predictions).passed
    assert not checks.svm_predictions(model, X, X, predictions[::-1]).passed
    assert not checks.svm_fit(clone(model).set_params(tol=0.1).fit(X, y), X, y).passed
    model.intercept_ = model.intercept_ + 0.01
    assert not checks.svm_fit(model, X, y).passed


def test_the_checks_notice_a_missing_component(checks):
    X, _ = wave()
    model = KernelPCA(4, kernel="rbf", gamma=0.3).fit(X)
    assert checks.pca_fit(model, X, 1e-8).passed
    assert checks.pca_projections(model, X, X + 1, model.transform(X + 1), 1e-8).passed
    model.eigenvalues_, model.eigenvectors_ = model.eigenvalues_[1:], model.eigenvectors_[:, 1:]
    assert not checks.pca_fit(model, X, 1e-8).passed


def test_the_table_of_certificates_has_bounds_above_the_test_error(rows_of, data_folder):
    [(name, size, error, *bounds)] = rows_of("certificates", "sonar", "--data", data_folder)
    assert (name, size) == ("sonar", "166")
    assert min(map(float, bounds)) > float(error) > 0


def test_the_table_of_certified_fits_has_bounds_above_the_test_error(rows_of, data_folder):
    [row] = rows_of("certified_fits", "sonar", "--splits", 1, "--data", data_folder)
    error, *bounds = (float(cell.partition("%")[0]) for cell in row[2:7])
    assert min(bounds) > error > 0
