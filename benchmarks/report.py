"""The measurements of race.py, and the Markdown tables that show them."""

import statistics
from dataclasses import dataclass

from tables import header, line

KERNEL_SVM_GROUPS = ("svm", "sparse", "classes")
SVM_GROUPS = (*KERNEL_SVM_GROUPS, "linear")
SVM_STAGES = ("fit", "predict")


@dataclass(frozen=True)
class Record:
    """One stage of one row in one precision."""

    group: str
    name: str
    title: str
    stage: str
    dtype: str
    seconds: float
    peer_seconds: dict[str, float]
    correct: bool
    note: str

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours."""
        return min(self.peer_seconds.values()) / self.seconds if self.peer_seconds else None


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def _ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.{1 if ratio >= 1 else 2}f}"


def svm_table(records: list[Record]) -> str:
    """A line for each SVM. A stage has our time in the first precision, and a ratio for each."""
    runs = {(r.title, r.stage, r.dtype): r for r in records if r.group in SVM_GROUPS}
    dtypes = list(dict.fromkeys(dtype for _, _, dtype in runs))
    ratios = [f"ratio, {dtype}" for dtype in dtypes]
    lines = [header("SVM", "fit", *ratios, "predict", *ratios)]
    for title in dict.fromkeys(title for title, _, _ in runs):
        cells = []
        for stage in SVM_STAGES:
            cells.append(_time(runs[title, stage, dtypes[0]].seconds))
            cells += [_ratio(runs[title, stage, dtype].ratio) for dtype in dtypes]
        lines.append(line(title, *cells))
    return "\n".join(lines)


def other_table(records: list[Record]) -> str:
    """A line for each stage of the remaining rows."""
    lines = [header("work", "stage", "time", "ratio", "peers")]
    for each in records:
        if each.group not in SVM_GROUPS:
            title = each.title if each.dtype == "float64" else f"{each.title}, {each.dtype}"
            peers = ", ".join(each.peer_seconds) or "-"
            lines.append(line(title, each.stage, _time(each.seconds), _ratio(each.ratio), peers))
    return "\n".join(lines)


def summary_table(records: list[Record]) -> str:
    """The geometric mean and the worst of the ratios of the SVMs that are not linear."""
    svms = [each for each in records if each.group in KERNEL_SVM_GROUPS]
    lines = [header("input", *SVM_STAGES)]
    for dtype in dict.fromkeys(each.dtype for each in svms):
        cells = []
        for stage in SVM_STAGES:
            ratios = [each.ratio for each in svms if (each.dtype, each.stage) == (dtype, stage)]
            cells.append(f"{statistics.geometric_mean(ratios):.1f} (worst {_ratio(min(ratios))})")
        lines.append(line(dtype, *cells))
    return "\n".join(lines)
