"""`kernelcore train` and `kernelcore predict`, against svm-train and svm-predict."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernelcore.io import read_libsvm_model

MACHINES = [(0, (-1, 1)), (0, (7, 2, 5, -3)), (1, (7, 2, 5)), (2, (1, -1)), (3, None), (4, None)]


def write(name, text):
    Path(name).write_text(text, "utf-8")


def header(name):
    lines = Path(name).read_text("utf-8").partition("\nSV\n")[0].splitlines()
    return {key: values for key, *values in map(str.split, lines)}


def last_numbers(text):
    return [float(number) for number in re.findall(r"= ?([-+.e\d]+)", text)]


@pytest.mark.parametrize("kernel", range(5))
@pytest.mark.parametrize(("machine", "labels"), MACHINES)
def test_models_agree_and_pass_both_ways(ours, theirs, write_problem, machine, labels, kernel):
    write_problem(labels, precomputed=kernel == 4)
    # If nu n / 2 is an integer, there may be no free support vector to determine the intercept.
    flags = f"-q -s {machine} -t {kernel} -d 2 -r 0.1 -c 2 -n 0.71 -p 0.2 -e 1e-6"
    flags += " -g 0.02" * (kernel == 3)  # which keeps the sigmoid kernel nearly definite
    assert ours(f"train {flags} train ours").out == ""
    theirs(f"train {flags} train theirs")
    our_header, their_header = header("ours"), header("theirs")
    assert list(our_header) == list(their_header)
    for key in ("svm_type", "kernel_type", "label", "nr_class"):
        assert our_header.get(key) == their_header.get(key)
    for key in our_header.keys() & {"gamma", "coef0", "degree"}:
        assert float(our_header[key][0]) == pytest.approx(float(their_header[key][0]))

    outputs = []
    for model in ("ours", "theirs"):
        assert ours(f"predict test {model} a").out == theirs(f"predict test {model} b")
        if labels:
            assert Path("a").read_text("utf-8") == Path("b").read_text("utf-8")
        assert_allclose(np.loadtxt("a"), np.loadtxt("b"), atol=1e-9)
        outputs.append(np.loadtxt("a"))
    assert_allclose(*outputs, atol=1e-3)


def test_the_defaults_and_the_name_of_the_model_are_libsvms(ours, theirs, write_problem):
    write_problem()
    Path("folder").mkdir()
    Path("train").rename("folder/data")
    assert (
        ours("train folder/data").out.splitlines()
        == theirs("train folder/data b").splitlines()[-1:]
    )
    assert float(header("data.model")["gamma"][0]) == 1 / 4
    rho = [np.array(header(name)["rho"], float) for name in ("data.model", "b")]
    assert_allclose(*rho, atol=2e-3)


def test_class_weights_go_to_their_labels(ours, theirs, write_problem):
    write_problem((7, -2, 5))
    flags = "-q -e 1e-6 -w-2 4 -w+7 0.5 -w7 0.5 -w9 3"
    assert (
        ours(f"train {flags} train a").err
        == "WARNING: -w9 has no effect, since no sample has that label.\n"
    )
    theirs(f"train {flags} train b")
    assert_allclose(*(np.array(header(name)["rho"], float) for name in "ab"), atol=1e-5)


def test_weights_that_leave_one_class_are_refused_by_name(refused, write_problem):
    write_problem((-1, 1))
    assert "-wi must leave at least two classes" in refused("train -w-1 0 train")


def test_a_flag_that_libsvm_ignores_has_no_effect_and_says_so(ours, write_problem):
    write_problem()
    result = ours("train -s 1 -t 0 -w7 5 -g 3 -c 1 train a")
    assert result.err.splitlines() == [
        f"WARNING: {flag} has no effect with -s 1 -t 0." for flag in ("-g", "-wi")
    ]
    ours("train -s 1 -t 0 train b")
    assert Path("a").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize("labels", [(7, 2, 5), (-1, 1)])
def test_probabilities_keep_the_order_of_the_labels(ours, theirs, write_problem, labels):
    write_problem(labels)
    ours("train -b 1 train ours")
    theirs("train -b 1 train theirs")
    for model in ("ours", "theirs"):
        ours(f"predict -b 1 test {model} a")
        theirs(f"predict -b 1 test {model} b")
        first_lines = {Path(name).read_text("utf-8").splitlines()[0] for name in "ab"}
        assert first_lines == {"labels 7 2 5" if len(labels) == 3 else "labels 1 -1"}
        a, b = (np.loadtxt(name, skiprows=1) for name in "ab")
        # LIBSVM stops its coupling at an error of 0.005 over the number of classes.
        assert_allclose(a[:, 1:], b[:, 1:], atol=5e-3)
        assert np.mean(a[:, 0] == b[:, 0]) >= 0.99
        # Without the flag, the same model votes.
        assert ours(f"predict test {model} a").out == theirs(f"predict test {model} b")


def test_with_weights_and_probabilities_the_likeliest_class_wins(ours):
    """The weight moves the vote to the rare class. The probabilities stay with the common one."""
    X = np.random.default_rng(0).normal(size=200)
    write("data", "".join(f"{int(i < 20)} 1:{x + (i < 20) / 2}\n" for i, x in enumerate(X)))
    ours("train -w1 9 -b 1 data model")
    ours("predict data model votes")
    ours("predict -b 1 data model out")
    table = np.loadtxt("out", skiprows=1)
    assert_array_equal(table[:, 0], table[:, 1] > table[:, 2])
    assert table[:, 0].sum() < 5 < 50 < np.loadtxt("votes").sum()
    model = read_libsvm_model("model")
    assert_array_equal(model.predict((X + (np.arange(200) < 20) / 2)[:, None]), table[:, 0])

    by_vote, by_probability = (
        last_numbers(ours(f"train -w1 9 -b {flag} -v 5 data").out)[0] for flag in (0, 1)
    )
    assert by_vote < 75 < 88 < by_probability
    searched = ours("grid -w1 9 -b 1 -log2c 0,0,1 -log2g 0,0,1 data").out
    assert float(searched.split()[-1]) == by_probability


def test_a_one_class_svm_gets_libsvms_probabilities(ours):
    """The marks and the probabilities are those of LIBSVM 3.37."""
    write("data", "".join(f"1 1:{i * i / 100}\n" for i in range(1, 25)))
    ours("train -s 2 -t 0 -b 1 -n 0.375 -e 1e-9 data model")
    marks = [-2.508, -2.29425, -1.83825, -1.15425, -0.377625, 0.762375, 2.679, 5.244, 8.322, 11.913]
    assert_allclose(np.array(header("model")["prob_density_marks"], float), marks, atol=1e-7)

    assert ours("predict -b 1 data model out").out == "Accuracy = 62.5% (15/24) (classification)\n"
    assert Path("out").read_text("utf-8").startswith("label normal outlier\n-1 0.001 0.999\n")
    tenths = [0.01, 1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 9.99, 9.99]
    normal = np.array(tenths) / 10
    assert_allclose(np.loadtxt("out", skiprows=1).T, [[-1] * 9 + [1] * 15, normal, 1 - normal])
    assert "but disabled in prediction" in ours("predict data model out").out
    assert np.loadtxt("out").tolist() == [-1] * 9 + [1] * 15


def test_too_few_outliers_give_a_one_class_model_without_probabilities(ours, refused):
    write("data", "".join(f"1 1:{i}\n" for i in range(1, 25)))
    assert "the model has no probabilities" in ours("train -s 2 -t 0 -b 1 -n 0.125 data model").err
    assert "-b 1 needs a model with probabilities" in refused("predict -b 1 data model out")


@pytest.mark.parametrize(("machine", "labels"), MACHINES)
@pytest.mark.parametrize("unknown", ["nan", "inf"])
def test_the_labels_of_a_test_file_may_be_unknown(ours, write_problem, machine, labels, unknown):
    write_problem(labels)
    write("unknown", re.sub(r"(?m)^\S+", unknown, Path("test").read_text("utf-8")))
    ours(f"train -s {machine} train model")
    ours("predict test model a")
    result = ours("predict unknown model b")
    assert ("(0/200)" if labels else f"error = {unknown}") in result.out
    assert result.err == ""
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_a_regressor_gets_libsvms_noise_scale(ours, theirs, write_problem):
    write_problem(None)
    printed = ours("train -s 3 -b 1 -e 1e-6 train a").out
    theirs("train -s 3 -b 1 -e 1e-6 train b")
    expected = float(header("b")["probA"][0])
    assert float(header("a")["probA"][0]) == pytest.approx(expected, rel=1e-4)
    assert last_numbers(printed)[0] == pytest.approx(expected, rel=1e-4)
    for flag in (0, 1):
        assert ours(f"predict -b {flag} test a out").out == theirs(f"predict -b {flag} test a out")


@pytest.mark.parametrize("flags", ["-v 3", "-v 7 -t 4", "-v 500"])
@pytest.mark.parametrize(("machine", "labels"), MACHINES)
def test_cross_validation_gives_libsvms_rates(ours, theirs, write_problem, machine, labels, flags):
    write_problem(labels, precomputed="-t 4" in flags)
    line = f"train -q -s {machine} -n 0.6 -e 1e-6 {flags} train"
    printed = ours(line).out
    assert sorted(path.name for path in Path().iterdir()) == ["test", "train"]
    expected = theirs(line)
    assert re.sub(r"[.\d]+", "", printed) == re.sub(r"[.\d]+", "", expected)
    assert last_numbers(printed) == pytest.approx(last_numbers(expected), rel=1e-4)


def test_a_column_far_from_zero_gives_the_right_model_or_a_plain_error(ours, refused):
    X = np.random.default_rng(0).normal(size=(100, 2))
    for name, offset in (("near", 0), ("far", 1.7e9)):
        write(name, "".join(f"{int(a + b > 0)} 1:{a + offset} 2:{b}\n" for a, b in X))
        ours(f"train -t 0 -e 1e-6 {name}")
        ours(f"predict {name} {name}.model {name}.out")
    assert_array_equal(np.loadtxt("far.out"), np.loadtxt("near.out"))
    for line in (
        "train -t 1 far",
        "train -t 1 -v 2 far",
        "grid -t 1 -log2c 0,0,1 -log2g 0,0,1 far",
    ):
        assert "lost to rounding" in refused(line)


def test_a_fold_may_be_left_with_one_class(ours):
    write("data", "1 1:1\n1 1:2\n1 1:3\n2 1:9\n")
    assert ours("train -v 4 data").out == "Cross Validation Accuracy = 75%\n"


MODEL = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho {}\nlabel 7 2 5\n" + (
    "nr_sv 1 1 1\nSV\n1 1 1:1\n-1 1 1:1\n-1 -1 1:1\n"
)


@pytest.mark.parametrize(("rho", "winner"), [("-1 1 -1", 7), ("1 -1 1", 7), ("0 0 0", 5)])
def test_ties_are_broken_as_in_libsvm(ours, rho, winner):
    """A tied vote goes to the label listed first, and a value of zero to the second of its pair."""
    write("model", MODEL.format(rho))
    write("test", "7 1:0.5\n")
    ours("predict test model out")
    assert np.loadtxt("out") == winner


@pytest.mark.parametrize("flags", ["-t 1", "-b 1"])
def test_one_class_of_labels_gives_libsvms_constant_model(ours, theirs, flags):
    write("data", "3 1:1\n3 1:2\n")
    assert "only one class" in ours(f"train {flags} data ours").err
    theirs(f"train {flags} data theirs")
    for model in ("ours", "theirs"):
        line = f"predict -b {int('-b' in flags)} data {model}"
        assert ours(f"{line} a").out == theirs(f"{line} b")
        assert Path("a").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize("kernel", [0, 2])
@pytest.mark.parametrize("line", ["1 1:0.5", "1 0:0.3 2:1 9:0.7", "1", "1 1:1 2147483647:0.5"])
def test_a_test_file_may_have_other_features_than_the_model(
    ours, theirs, write_problem, line, kernel
):
    write_problem(None)
    write("test", line + "\n")
    ours(f"train -s 3 -t {kernel} train model")
    ours("predict test model a")
    theirs("predict test model b")
    assert_allclose(np.loadtxt("a"), np.loadtxt("b"), atol=1e-12)


@pytest.mark.parametrize("text", ["1 0:1 1:2\n-1 0:-1\n", "1 2147483647:2\n-1 5:1\n", "1\n1\n-1\n"])
def test_features_keep_their_numbers(ours, theirs, text):
    write("data", text)
    ours("train -g 1 data a")
    theirs("train -g 1 data b")
    ours("predict data a from_a")
    theirs("predict data b from_b")
    assert_array_equal(np.loadtxt("from_a"), np.loadtxt("from_b"))
    features = [re.findall(r"\d+:\S+", Path(name).read_text("utf-8")) for name in "ab"]
    assert features[0] == features[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train unknown", "unknown, line 2: a class label must be a 32-bit integer"),
        ("grid -s 3 unknown", "unknown, line 2: a target to train on must be finite"),
        ("train -s 1 -n 1 -w1 2 -q unbalanced", "nu is infeasible"),
        ("train fractional", "fractional, line 2: a class label must be a 32-bit integer"),
        ("train -t 4 unbalanced", "unbalanced, line 1: a precomputed kernel needs 0:serial"),
        ("train -t 4 short", "short, line 3: a precomputed kernel needs .* values 1 to 2"),
        ("train -t 4 serial", "serial, line 1: expected 0:n for a serial number n from 1 to 1"),
        ("train -v 2 single", "at least two samples"),
        ("train missing", "missing: No such file"),
        ("train train train", "also an input"),
        ("train train nowhere/model", "no folder nowhere"),
        ("predict -b 1 test model out", "-b 1 needs a model with probabilities"),
        ("predict test model model", "also an input"),
        ("predict model test out", "test, line 1: expected a key of a LIBSVM model"),
    ],
)
def test_what_cannot_be_done_is_refused(refused, write_problem, line, cause):
    write_problem()
    write("model", MODEL.format("0 0 0"))
    write("unbalanced", "1 1:1\n1 1:2\n-1 1:3\n")
    write("fractional", "1 1:1\n1.5 1:2\n")
    write("unknown", "1 1:1\nnan 1:2\n")
    write("short", "1 0:1 1:1 2:0\n\n-1 0:2 2:1\n")
    write("serial", "1 0:2 1:1\n")
    write("single", "1 1:1\n")
    assert re.search(cause, refused(line))
