"""Measure fits per second with more threads than cores, against one thread for each core."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import joblib
from problems import classes
from threadpoolctl import threadpool_limits

import kernelcore as kc

FITS = 48
X, y = classes(6000)


def fit(_: int) -> None:
    kc.SVC().fit(X, y)


def set_threads(count: int) -> None:
    threadpool_limits(count, user_api="kernelcore")


def rate(kind: str, callers: int, threads: int) -> float:
    options = {"initializer": set_threads, "initargs": (threads,)}
    if kind == "processes":
        pool = ProcessPoolExecutor(callers, get_context("fork"), **options)
    else:
        pool = ThreadPoolExecutor(callers, **options)
    with pool:
        list(pool.map(fit, range(2 * callers)))
        start = time.perf_counter()
        list(pool.map(fit, range(FITS)))
        return FITS / (time.perf_counter() - start)


def main() -> None:
    cores = joblib.cpu_count()
    cases = [
        ("processes", cores, 1),
        ("threads", 1, cores),
        ("threads", 1, 8 * cores),
        ("threads", 4 * cores, cores),
        ("processes", 4 * cores, cores),
        ("processes", 4 * cores, 8 * cores),
    ]
    rounds = [[rate(*case) for case in cases] for _ in range(3)]
    best = [max(rates) for rates in zip(*rounds, strict=True)]
    print(
        "| callers | kernelcore's threads in each process | fits per second |"
        " relative throughput |\n" + "|---" * 4 + "|"
    )
    for (kind, callers, threads), value in zip(cases, best, strict=True):
        print(f"| {kind}: {callers} | {threads} | {value:.1f} | {value / best[0]:.2f} |")


if __name__ == "__main__":
    main()
