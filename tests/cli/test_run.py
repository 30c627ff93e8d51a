"""`kernelcore run` behaves as Python does, apart from the patch. Python itself is the reference."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import kernelcore as kc

RUN = ["-m", "kernelcore", "run"]
PACKAGE_PARENT = Path(kc.__file__).parents[1]


def write(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(source), "utf-8")


def python(*arguments, cwd, path=PACKAGE_PARENT):
    """Return the exit status, the output and the errors."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(path)},
        input="a line of input\n",
        capture_output=True,
        text=True,
        timeout=300,
    )
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["app/script.py", "--help", "-m", "two words", "--", ""],
        ["--", "app/script.py"],
        ["-m", "app.script", "-h"],
        ["-mapp.script"],
        ["app", "1"],
    ],
    ids=" ".join,
)
def test_a_script_sees_what_python_would_show_it(command, tmp_path):
    source = """
        import atexit, pickle, sys

        class Point:
            pass

        def function(value: int):
            pass

        print(__name__, __file__, __package__, __spec__ and __spec__.name, type(__loader__))
        print(sys.argv, sys.path, input(), type(__builtins__), function.__annotations__)
        print("Heavy modules:", {"numpy", "sklearn", "joblib"} & set(sys.modules))
        atexit.register(lambda: print(pickle.loads(pickle.dumps([Point, function]))[0]))
        """
    for name in ("script.py", "__main__.py"):
        write(tmp_path / "app" / name, source)
    expected = python(*command, cwd=tmp_path)
    assert expected[0] == 0
    assert expected[1].endswith("Heavy modules: set()\n<class '__main__.Point'>\n")
    assert python(*RUN, *command, cwd=tmp_path) == expected


@pytest.mark.parametrize(
    "ending",
    [
        "sys.exit(3)",
        "sys.exit('a message')",
        "(lambda: 1 / 0)()",
        "try: {}[1]\nexcept KeyError as error: raise ValueError('second') from error",
        "sys.excepthook = lambda kind, error, traceback: print(traceback.tb_lineno)\n1 / 0",
        "def (",
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "signal.raise_signal(signal.SIGINT)",
    ],
    ids=["number", "text", "exception", "chain", "own hook", "syntax", "Ctrl-C"],
)
def test_a_script_ends_as_it_does_under_python(ending, tmp_path):
    write(
        tmp_path / "script.py", f"import atexit, signal, sys\natexit.register(print, 1)\n{ending}\n"
    )
    expected = python("script.py", cwd=tmp_path)
    assert expected[0] != 0
    assert python(*RUN, "script.py", cwd=tmp_path) == expected


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["absent.py"], "absent.py"), (["-m", "absent"], "absent"), (["-x"], "-x")],
)
def test_a_wrong_command_gets_one_line(arguments, named, tmp_path):
    status, output, errors = python(*RUN, *arguments, cwd=tmp_path)
    assert status != 0
    assert output == ""
    assert len(errors.splitlines()) == 1
    assert named in errors


@pytest.mark.parametrize(("arguments", "expected"), [(["--help"], 0), ([], 2), (["-m"], 2)])
def test_the_usage_needs_no_heavy_import(arguments, expected, tmp_path):
    status, output, errors = python("-X", "importtime", *RUN, *arguments, cwd=tmp_path)
    assert status == expected
    assert "usage: kernelcore run" in (errors if expected else output)
    assert "import time" in errors
    assert "numpy" not in errors


@pytest.mark.parametrize(
    "first", ["import kernelcore", "import kernelcore.svm", "from kernelcore import SVC", "pass"]
)
@pytest.mark.slow
def test_the_patch_follows_whichever_import_comes_first(first, tmp_path):
    write(
        tmp_path / "script.py",
        f"""
        {first}
        import sklearn.datasets, sklearn.svm
        X, y = sklearn.datasets.load_digits(return_X_y=True)
        assert sklearn.svm.SVC().fit(X, y).kkt_gap_ <= 1e-3
        assert type(sklearn.__loader__).__name__ == "SourceFileLoader"

        import kernelcore as kc
        assert set(kc.__all__) <= set(dir(kc))
        from kernelcore import *
        unpatch_sklearn()
        import sklearn.manifold
        assert not hasattr(sklearn.svm.SVC().fit(X, y), "kkt_gap_")
        """,
    )
    assert python(*RUN, "script.py", cwd=tmp_path) == (0, "", "")


def test_the_environments_own_sitecustomize_runs_too(tmp_path):
    write(tmp_path / "site" / "sitecustomize.py", "print('customised')\nVALUE = 3")
    write(tmp_path / "script.py", "import sitecustomize\nprint(sitecustomize.VALUE)")
    path = f"{tmp_path / 'site'}{os.pathsep}{PACKAGE_PARENT}"
    _, output, errors = python("-u", *RUN, "script.py", cwd=tmp_path, path=path)
    assert (output.split(), errors) == (["customised", "customised", "3"], "")


@pytest.mark.slow
def test_the_report_counts_the_calls_of_workers_and_subprocesses(tmp_path):
    write(
        tmp_path / "app" / "work.py",
        """
        from sklearn.datasets import load_digits
        from sklearn.svm import SVC

        def fit(**parameters):
            SVC(**parameters).fit(*load_digits(return_X_y=True))

        if __name__ == "__main__":
            fit()
        """,
    )
    write(
        tmp_path / "app" / "script.py",
        """
        import multiprocessing, subprocess, sys
        from joblib import Parallel, delayed
        from work import fit

        if __name__ == "__main__":
            fit(max_iter=10**6)
            Parallel(2)([delayed(fit)()])
            subprocess.run([sys.executable, "app/work.py"], check=True)
            for method in multiprocessing.get_all_start_methods():
                process = multiprocessing.get_context(method).Process(target=fit)
                process.start()
                process.join()
            sys.exit(3)
        """,
    )
    status, output, errors = python(*RUN, "--report", "app/script.py", cwd=tmp_path)
    count = 2 + len(multiprocessing.get_all_start_methods())
    assert (status, output) == (3, "")
    assert [" ".join(line.split()) for line in errors.splitlines()] == [
        f"kernelcore run: {count} of {count + 1} calls were accelerated.",
        f"{count} SVC.fit accelerated",
        "1 SVC.fit not accelerated, because max_iter counts LIBSVM's iterations",
    ]
