"""The flags and defaults of each subcommand, which are those of its counterpart in LIBSVM."""

import math
from pathlib import Path

from kernelcore._cli.arguments import WEIGHT_FLAG, Command, Kind, Option, integer, number

OVERVIEW = """\
Usage: kernelcore COMMAND [options] FILES

commands:
  train     train an SVM, as LIBSVM's svm-train does
  predict   apply a model to a data file, as svm-predict does
  scale     scale the features of a data file, as svm-scale does
  grid      choose C and gamma by cross-validation, as grid.py does
  run       run a Python script with scikit-learn's kernel estimators accelerated

`kernelcore COMMAND --help` lists a command's options, and `kernelcore --version`
prints the version."""

MAX_GRID_VALUES = 1000
_MAX_EXPONENT = 1000  # 2^1000 and 2^-1000 are within the range of float64.


def _exponents(text: str) -> list[float | None]:
    """Expand "begin,end,step". The word "null" gives the single candidate None."""
    if text == "null":
        return [None]
    begin, end, step = map(float, text.split(","))
    in_range = abs(begin) <= _MAX_EXPONENT and abs(end) <= _MAX_EXPONENT
    if not (in_range and 0 < abs(step) < math.inf and 0 <= (end - begin) / step < MAX_GRID_VALUES):
        raise ValueError(text)
    # Rounding keeps the end of a range such as 0,0.3,0.1.
    count = math.floor(round((end - begin) / step, 9)) + 1
    return [round(begin + k * step, 12) for k in range(count)]


_POSITIVE = number("above 0", lambda value: value > 0)
_NON_NEGATIVE = number("of at least 0", lambda value: value >= 0)
_FRACTION = number("above 0 and at most 1", lambda value: 0 < value <= 1)
_SWITCH = integer(0, 1)
_FOLDS = integer(2)
_FILE = Kind("a file name", Path, lambda path: bool(path.name))
_EXPONENTS = Kind(
    f"null, or begin,end,step for 1 to {MAX_GRID_VALUES} exponents between -{_MAX_EXPONENT} and "
    f"{_MAX_EXPONENT}",
    _exponents,
)

_MACHINES = """the machine
0: C-SVC
1: nu-SVC
2: one-class SVM
3: epsilon-SVR
4: nu-SVR"""
_KERNELS = """the kernel
0: linear, u.v
1: polynomial, (gamma u.v + coef0)^degree
2: RBF, exp(-gamma |u - v|^2)
3: sigmoid, tanh(gamma u.v + coef0)
4: precomputed; the file holds the kernel values"""

_QUIET = Option("-q", "", "show no summary and no progress")
_SVM_OPTIONS = [
    Option("-s", "svm_type", _MACHINES, integer(0, 4), 0),
    Option("-t", "kernel_type", _KERNELS, integer(0, 4), 2),
    Option("-d", "degree", "the polynomial's degree", integer(0), 3, ("-t", (1,))),
    Option("-g", "gamma", "gamma, or 0 for 1 / features", _NON_NEGATIVE, 0.0, ("-t", (1, 2, 3))),
    Option("-r", "coef0", "the kernel's constant term", number(), 0.0, ("-t", (1, 3))),
    Option("-c", "cost", "C", _POSITIVE, 1.0, ("-s", (0, 3, 4))),
    Option("-n", "nu", "nu", _FRACTION, 0.5, ("-s", (1, 2, 4))),
    Option("-p", "epsilon", "the tube's half-width", _NON_NEGATIVE, 0.1, ("-s", (3,))),
    Option("-m", "cache_size", "the kernel cache's size in MB", _POSITIVE, 100.0),
    Option("-e", "tolerance", "the KKT gap at which to stop", _POSITIVE, 1e-3),
    Option("-h", "shrinking", "1 to shrink, or 0", _SWITCH, 1),
    Option("-b", "probability", "1 to fit probabilities or a regressor's noise", _SWITCH, 0),
    Option(WEIGHT_FLAG, "weight", "the factor on C in class i", _NON_NEGATIVE, {}, ("-s", (0,))),
    _QUIET,
]

_TRAIN = Command(
    "train",
    "training_file [model_file]",
    "Train an SVM on a file in LIBSVM's format. By default the model is written to the current "
    "folder, under the training file's name followed by .model.",
    [*_SVM_OPTIONS, Option("-v", "n", "cross-validate on n folds, and write no model", _FOLDS)],
)
_PREDICT = Command(
    "predict",
    "test_file model_file output_file",
    "Write a prediction for each sample, and print the accuracy or the mean squared error.",
    [Option("-b", "probability", "1 to give probabilities", _SWITCH, 0), _QUIET],
)
_SCALE = Command(
    "scale",
    "data_file",
    "Map each feature linearly onto an interval, and write the data to standard output. Constant "
    "features are dropped. Use -l 0 to keep sparse, non-negative data sparse.",
    [
        Option("-l", "lower", "the lower end for the features", number(), -1.0),
        Option("-u", "upper", "the upper end for the features", number(), 1.0),
        Option("-y", "lower upper", "scale the targets too, onto this interval"),
        Option("-s", "range_file", "save the ranges to this file", _FILE),
        Option("-r", "range_file", "use the ranges and intervals in this file", _FILE),
    ],
)
_GRID = Command(
    "grid",
    "data_file",
    "Cross-validate every combination of C and gamma. The last line gives the best C, gamma and "
    "rate. The rate is the accuracy in percent or, for a regressor, the mean squared error.",
    [
        Option(
            "-log2c",
            "begin,end,step",
            "the exponents of 2 to try as C (default -5,15,2), or null to use -c",
            _EXPONENTS,
            list(range(-5, 16, 2)),  # grid.py prints only its default exponents as integers
        ),
        Option(
            "-log2g",
            "begin,end,step",
            "the exponents of 2 to try as gamma (default 3,-15,-2), or null to use -g",
            _EXPONENTS,
            list(range(3, -16, -2)),
        ),
        Option("-v", "n", "the number of folds", _FOLDS, 5),
        Option(
            "-out",
            "file",
            "where to list the rates (default: the data file's name followed by .out), or null",
            _FILE,
        ),
        Option(
            "-gnuplot",
            "null",
            "is accepted, since no picture is drawn",
            Kind("null, since no picture is drawn", str, lambda value: value == "null"),
        ),
        *_SVM_OPTIONS,
    ],
    refused={
        "-png": "no picture is drawn",
        "-resume": "the candidates are solved together, so a search cannot be resumed",
        "-svmtrain": "no other program is called",
    },
)
COMMANDS = {command.name: command for command in (_TRAIN, _PREDICT, _SCALE, _GRID)}
