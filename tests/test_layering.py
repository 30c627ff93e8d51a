"""Imports and includes point downwards, as docs/architecture.md says, and form no cycle."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON = [
    ["exceptions"],
    ["_native"],
    ["_runtime"],
    ["_persistence"],
    ["_validation"],
    ["_backends"],
    ["kernels", "_files"],
    ["linalg"],
    ["_base"],
    ["_search"],
    [
        "svm",
        "ridge",
        "cluster",
        "decomposition",
        "density",
        "neighbors",
        "gaussian_process",
        "logistic",
        "mercer",
    ],
    ["bounds", "layers", "tabular", "_compression"],
    ["explain", "stats"],
    ["io", "plot", "testing"],
    ["_patch"],
    ["_public"],
    ["kernelcore"],  # its __init__.py
    ["_cli"],
    ["__main__"],
]
CPP = [
    ["runtime"],
    ["simd"],
    ["gram"],
    ["structured", "distance", "smo", "explain", "stats"],
    ["tests"],
    ["bench"],
]


def python_imports():
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("kernelcore/**/*.py")
    }
    return {
        module.removeprefix("kernelcore."): {
            (
                whole if (whole := f"{node.module}.{name.name}") in files else node.module
            ).removeprefix("kernelcore.")
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kernelcore")
            for name in node.names
            if name.name != "_kernelcore"
        }
        for module, path in files.items()
    }


def cpp_includes():
    return {
        path.relative_to(ROOT / "csrc").as_posix(): set(
            re.findall(r'#include "(.*)"', path.read_text())
        )
        for path in ROOT.glob("csrc/**/*.[ch]pp")
    }


def upward(graph, levels):
    level = {name: height for height, names in enumerate(levels) for name in names}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph) > 50
    edges = {
        tuple(re.split(r"[./]", name)[0] for name in (user, used))
        for user in graph
        for used in graph[user]
    }
    assert {re.split(r"[./]", name)[0] for name in graph} == level.keys(), "Give each a layer."
    return {(a, b) for a, b in edges if a != b and level[a] <= level[b]}


def test_python_imports_point_down():
    graph = python_imports()
    # A public module that has no layer yet is a new learner, which may build on the others.
    new = {name.partition(".")[0] for name in graph if name[0] != "_"}.difference(*PYTHON)
    levels = [[*level, *new] if "bounds" in level else level for level in PYTHON]
    assert upward(graph, levels) == set()


def test_includes_point_down():
    assert upward(cpp_includes(), CPP) == set()


def test_one_part_of_the_core_knows_the_operating_system():
    system_header = r"#include <(?!immintrin|arm_neon).*\.h>"
    pattern = re.compile(rf"{system_header}|_WIN32|_MSC_VER|__APPLE__|__linux__|__unix__")
    files = [*ROOT.glob("csrc/**/*.[ch]pp"), *ROOT.glob("kernelcore/_native/*.[ch]pp")]
    assert {
        path.name
        for path in files
        if path.parent.name not in ("tests", "bench") and pattern.search(path.read_text("utf-8"))
    } == {"platform.hpp", "platform.cpp"}
