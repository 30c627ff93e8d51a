"""Measure every figure of docs/performance.md and of the README, and write them into those pages.

This needs Linux, every peer and every data set, and takes about ten minutes on two cores. Nothing
is written if an answer is wrong.
"""

import argparse
import re
import runpy
import shutil
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import at_scale
import joblib
import race
import report
from measurement import Settings
from real_data import Folder
from suite import real_rows
from timing import ONCE

from kernelcore._native import core

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "README.md", ROOT / "docs" / "performance.md"
LIBRARIES = "NumPy", "scikit-learn", "scikit-learn-intelex", "strkernels", "GraKeL", "tslearn"
# The text between these two comments is replaced by the figures that the first one names.
BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end of figures -->)", re.DOTALL)


def processor() -> str:
    text = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.*)", text))
    name = "{model name} (family {cpu family}, model {model})".format_map(fields)
    return f"{joblib.cpu_count()} cores of an {name}, with {core.active_target().upper()}"


def with_figures(page: str, figures: dict[str, str]) -> str:
    return BLOCK.sub(lambda match: f"{match[1]}\n{figures[match[2]]}\n\n{match[3]}", page)


def measure(folder: Folder, rows: int | None) -> dict[str, str]:
    """Return the text of every block of figures, by its name."""
    if not shutil.which("svm-train"):
        sys.exit("LIBSVM's programs are not installed.")
    machine, libraries = processor(), ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    large, records = at_scale.table(folder, rows), []
    for row in real_rows(folder):
        for dtype in ["float64", "float32"] if row.group in report.SVM_GROUPS else ["float64"]:
            settings = Settings(dtype, rows, True, ONCE if rows else race.STOPWATCH)
            records += race.measure(row, settings)
    if wrong := [each.name for each in records if not each.correct]:
        sys.exit(f"These rows have a wrong answer: {', '.join(wrong)}.")
    return {
        "machine": f"All figures are from {machine}.\nThe libraries were {libraries}.",
        "svms": report.svm_table(records),
        "others": report.other_table(records),
        "large": large,
        "summary": f"{report.summary_table(records)}\n\nThese are from {machine}.",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder as real_data.py describes")
    add("--rows", type=int, help="a trial on at most this many samples, which writes nothing")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the checks judge convergence
    figures = measure(Folder(arguments.data), arguments.rows)
    print(*figures.values(), sep="\n\n")
    if not arguments.rows:
        for page in PAGES:
            page.write_text(with_figures(page.read_text(), figures))
        runpy.run_path(str(ROOT / "docs" / "draw_chart.py"))


if __name__ == "__main__":
    main()
