"""`kernelcore run`: start Python on a script, with a `sitecustomize` that patches scikit-learn."""

import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

USAGE = "usage: kernelcore run [-h] [--report] (script | -m module) [argument ...]"
HELP = f"""\
{USAGE}

Run a Python script with scikit-learn's kernel estimators accelerated, in the
script and in every Python that it starts. The script needs no change.

  script     a file, or a folder or zip file that has a __main__.py
  -m module  run a module, as `python -m module` does
  argument   is passed to the script, even if it looks like an option
  --report   at the end, list the calls that were accelerated, and why the
             others were not
  -h, --help show this help

The exit status is the script's."""

_STARTUP = Path(__file__).resolve().parents[1] / "_patch" / "startup"


def main(arguments: list[str]) -> int:
    """Run the script that the arguments name. Where it can, Python replaces this process."""
    reports = arguments[:1] == ["--report"]
    arguments = arguments[reports:]
    option = arguments[0] if arguments and arguments[0].startswith("-") else ""
    if option in ("-h", "--help"):
        print(HELP)
        return 0
    if option not in ("", "--") and not option.startswith("-m"):
        return _refuse(f"there is no option {option}. See kernelcore run --help.")
    if len(arguments) <= (option in ("--", "-m")):
        print(USAGE, file=sys.stderr)
        return _refuse("name a script or a module to run.")

    # The script gets this interpreter's options, as a worker of multiprocessing does, but for
    # those that would make it ignore PYTHONPATH.
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    flags += ["-u"] * getattr(sys.stdout, "write_through", False)
    command = [sys.executable, *(flag for flag in flags if flag not in ("-E", "-I")), *arguments]
    folders = filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    if reports:
        with tempfile.TemporaryDirectory() as folder:
            (calls := Path(folder, "calls")).touch()
            status = _wait_for(command, environment | {"KERNELCORE_REPORT_FILE": str(calls)})
            _print_report(calls)
        return status
    if os.name == "nt":  # Its `execve` does not wait.
        return _wait_for(command, environment)
    os.execve(sys.executable, command, environment)


def _refuse(reason: str) -> int:
    print(f"kernelcore run: {reason}", file=sys.stderr)
    return 2


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    """Run the command, and return its status as a shell would."""
    process = subprocess.Popen(command, env=environment, close_fds=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends Ctrl-C to the script too.
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    status = process.wait()
    return 128 - status if status < 0 else status


def _print_report(calls: Path) -> None:
    """Count the lines that the patch has written. Each has a method, a tab and any reason."""
    with calls.open(encoding="utf-8") as file:
        counts = Counter(line.rstrip("\n").partition("\t")[::2] for line in file)
    accelerated = sum(count for (_, reason), count in counts.items() if not reason)
    lines = [f"kernelcore run: {accelerated} of {counts.total()} calls were accelerated."]
    width = max((len(method) for method, _ in counts), default=0)
    for (method, reason), count in sorted(counts.items()):
        outcome = f"not accelerated, because {reason}" if reason else "accelerated"
        lines.append(f"{count:>7}  {method:<{width}}  {outcome}")
    print(*lines, sep="\n", file=sys.stderr)
