"""Time kernelcore beside its peers, check every answer in float64, and print Markdown tables.

The groups are svm, sparse, classes, linear, small, gram, ridge, search, gp, structured, domain and
commands. Every library gets the same arrays and all cores, and a ratio is the fastest peer's time
over ours. The optional peers are scikit-learn-intelex, strkernels, GraKeL and tslearn. The exit
status is 1 if an answer is wrong.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import report
from measurement import Settings
from real_data import Folder
from report import Record
from suite import Row, generated_rows, real_rows
from timing import ONCE, Stopwatch

import kernelcore as kc

STOPWATCH = Stopwatch(runs=20, seconds=0.5, pause=0.15)


def measure(row: Row, settings: Settings) -> Iterator[Record]:
    for stage in row.benchmark(settings, row.load()):
        record = Record(
            group=row.group,
            name=row.name,
            title=f"{row.title}, {stage.size}",
            stage=stage.name,
            dtype=settings.dtype,
            seconds=stage.timings.seconds,
            peer_seconds=stage.timings.peer_seconds,
            correct=stage.check.passed,
            note=stage.check.note,
        )
        print(progress(record), file=sys.stderr, flush=True)
        yield record


def progress(record: Record) -> str:
    times = {"kernelcore": record.seconds, **record.peer_seconds}
    parts = [", ".join(f"{name} {seconds:.3g} s" for name, seconds in times.items()), record.note]
    if record.ratio is not None:
        parts.insert(0, f"{record.ratio:.1f}x")
    verdict = "" if record.correct else " WRONG"
    return f"{record.name} {record.stage} {record.dtype}{verdict}: {'; '.join(parts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="groups or rows; all when none is named")
    add("--data", type=Path, help="a folder as real_data.py describes; else data are generated")
    add("--dtype", choices=("float64", "float32", "both"), default="float64")
    add("--ours", action="store_true", help="leave out all peers")
    add("--rows", type=int, help="a trial: at most this many samples, and one run of each call")
    arguments = parser.parse_args()
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    rows = real_rows(Folder(arguments.data)) if arguments.data else generated_rows()
    known = dict.fromkeys(name for row in rows for name in (row.group, row.name))
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no group or row {', '.join(unknown)}; there are {', '.join(known)}")
    rows = [row for row in rows if {row.group, row.name} & set(arguments.names or known)]
    dtypes = ["float64", "float32"] if arguments.dtype == "both" else [arguments.dtype]
    stopwatch = ONCE if arguments.rows else STOPWATCH

    kc.show_config()
    warnings.simplefilter("ignore")  # the checks judge convergence
    records: list[Record] = []
    for row in rows:
        for dtype in dtypes:
            records += measure(row, Settings(dtype, arguments.rows, not arguments.ours, stopwatch))
    print("", report.svm_table(records), report.other_table(records), sep="\n\n")
    sys.exit(not all(record.correct for record in records))


if __name__ == "__main__":
    main()
