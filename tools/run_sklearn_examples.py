"""Run scikit-learn's example scripts with the patch, and show their output.

    python tools/run_sklearn_examples.py [--compare] FOLDER

FOLDER is `examples` in scikit-learn's source distribution, or a part of it. Scripts that use none
of the patched estimators, or that download data, are left out. The status is 1 if a script fails
only with the patch. With --compare, each script also runs without the patch, and only the
differences in the output are shown. They include timings, and are for you to judge.
"""

import argparse
import ast
import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

NAMESAKES = {"SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "KernelDensity"}
NAMESAKES |= {"KernelRidge", "Nystroem", "KernelPCA", "GaussianProcessRegressor"}
DOWNLOADS = re.compile(r"\bfetch_\w+\(|urlopen|urlretrieve")


def uses_an_estimator(source: str) -> bool:
    """Tell whether the code names a patched estimator. Comments and strings do not count."""
    return any(
        (isinstance(node, ast.alias) and node.name in NAMESAKES)
        or (isinstance(node, ast.Attribute) and node.attr in NAMESAKES)
        for node in ast.walk(ast.parse(source))
    )


def run(script: Path, launcher: list[str], timeout: float) -> tuple[bool, list[str]]:
    """Return whether the script succeeded, and the lines of its output and its warnings."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = subprocess.run(
                [sys.executable, *launcher, str(script.resolve())],
                cwd=folder,
                env=os.environ | {"MPLBACKEND": "Agg"},
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return False, [f"It was stopped after {timeout:g} seconds."]
    return result.returncode == 0, (result.stdout + result.stderr).splitlines()


def check(script: Path, timeout: float, *, compare: bool) -> tuple[str, list[str]]:
    """Return the verdict on one script, and the lines that explain it."""
    succeeded, patched = run(script, ["-m", "kernelcore", "run"], timeout)
    if succeeded and not compare:
        return "runs", patched
    succeeded_unpatched, plain = run(script, [], timeout)
    if not succeeded_unpatched:
        return "fails without the patch", plain[-1:]
    changes = list(difflib.unified_diff(plain, patched, n=0, lineterm=""))[2:]
    if not succeeded:
        return "FAILS", changes
    return "differs" if changes else "same", changes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each run")
    parser.add_argument("--compare", action="store_true", help="also run without the patch")
    options = parser.parse_args()
    verdicts = []
    for script in sorted(options.folder.rglob("*.py")):
        source = script.read_text("utf-8")
        if uses_an_estimator(source):
            if DOWNLOADS.search(source):
                verdict, lines = "downloads", []
            else:
                verdict, lines = check(script, options.timeout, compare=options.compare)
            heading = f"{verdict}: {script.relative_to(options.folder)}"
            print(heading, *lines, sep="\n    ", flush=True)
            verdicts.append(verdict)
    if not verdicts:
        parser.error(f"no script in {options.folder} names a patched estimator.")
    print(", ".join(f"{verdict}: {verdicts.count(verdict)}" for verdict in sorted(set(verdicts))))
    return int("FAILS" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
