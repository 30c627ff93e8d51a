import numpy as np
import pytest

import kernelcore as kc
from kernelcore.io import read_tu
from kernelcore.kernels import ShortestPath, WeisfeilerLehman

FILES = {
    "A": "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n2\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "0\n7\n0\n1\n2\n5\n",
}


def read(folder, change=lambda text: text, **files):
    for kind, text in (FILES | files).items():
        if text is not None:
            (folder / f"TOY_{kind}.txt").write_bytes(change(text).encode())
    graphs, y = read_tu(folder)
    return [(A.toarray().tolist(), labels.tolist()) for A, labels in graphs], y.tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n " + text.replace("\n", " \n\n"),
        lambda text: text.replace(" ", "").rstrip(),
        lambda text: text.replace("\n", ".000e+00\n"),
    ],
)
def test_a_folder_reads_the_same_however_it_was_saved(tmp_path, change):
    path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    graphs = [([[0, 1], [1, 0]], [0, 7]), (path, [0, 1, 2]), ([[0]], [5])]
    assert read(tmp_path, change) == (graphs, [1, -1, 1])


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_found_with_its_extension_in_upper_case(tmp_path, kind):
    (tmp_path / f"TOY_{kind}.TXT").write_text(FILES[kind])
    graphs, y = read(tmp_path, **{kind: None})
    assert (graphs[0], y) == (([[0, 1], [1, 0]], [0, 7]), [1, -1, 1])


def test_labels_are_optional_and_targets_may_be_numbers(tmp_path):
    graphs, y = read(tmp_path, node_labels=None, graph_labels=None, graph_attributes="0.5\n1\n2\n")
    assert (graphs[0][1], y) == ([0, 0], [0.5, 1, 2])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"A": "1, 2\n\n2, x\n"}, "TOY_A.txt, line 3: expected 2 whole numbers"),
        ({"A": "1, 2\n2\n"}, "TOY_A.txt, line 2"),
        ({"A": "1, 9\n"}, "TOY_A.txt, line 1: expected nodes from 1 to 6"),
        ({"A": "1, 2\n2, 3\n"}, "TOY_A.txt, line 2: the edge joins two different graphs"),
        ({"graph_indicator": "1\n99999999999\n"}, "indicator.txt, line 2"),
        ({"graph_indicator": "1\n1\n"}, "indicator.txt, line 2: the file ends"),
        ({"node_labels": "0\n1\n"}, "node_labels.txt, line 2: there are 2 labels for 6 nodes"),
        ({"graph_labels": None}, "graph_labels.txt is missing"),
        ({"A": None}, "one file named NAME_A.txt"),
    ],
)
def test_damage_is_reported_with_file_and_line(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, **files)


def rings(both_ways=True):
    """The files of 24 rings of five nodes."""
    edges = [(5 * g + i + 1, 5 * g + (i + 1) % 5 + 1) for g in range(24) for i in range(5)]
    lines = [f"{i}, {j}\n" + f"{j}, {i}\n" * both_ways for i, j in edges]
    return {
        "A": "".join(lines),
        "graph_indicator": "".join(f"{node // 5 + 1}\n" for node in range(120)),
        "graph_labels": "".join(f"{graph}\n" for graph in range(24)),
        "node_labels": "".join(f"{node % 15}\n" for node in range(120)),
    }


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("both_ways", [True, False])
def test_a_file_that_is_cut_short_is_named(tmp_path, kind, both_ways):
    """The settings of pytest turn a warning into an exception."""
    files = rings(both_ways)
    text = files[kind]
    half = text.index("\n", len(text) // 2) + 1
    lines = text.splitlines(keepends=True)
    ends = [0, half, half + 1, len("".join(lines[: -4 if both_ways else -2])), len(text) - 2]
    for end in ends:
        with pytest.raises((ValueError, UserWarning), match=f"TOY_{kind}.txt"):
            read(tmp_path, **files | {kind: text[:end]})
    assert read(tmp_path, **files | {kind: text.rstrip()}) == read(tmp_path, **rings())


def test_shuffled_edges_that_are_cut_in_half_give_a_warning(tmp_path):
    lines = np.random.default_rng(0).permutation(rings()["A"].splitlines(keepends=True))
    with pytest.warns(UserWarning, match="TOY_A.txt may be cut short.*in one only"):
        read(tmp_path, **rings() | {"A": "".join(lines[:120])})


def test_edge_labels_show_how_many_edges_there_should_be(tmp_path):
    with pytest.warns(UserWarning, match="3 lines, but TOY_edge_labels.txt has 4"):
        read(tmp_path, A="1, 2\n3, 4\n4, 5\n", edge_labels="0\n" * 4)


@pytest.mark.parametrize(
    ("A", "graph_indicator", "edges"),
    [
        ("", "1\n2\n3\n", [0, 0, 0]),
        ("1, 2\n4, 5\n", "1\n1\n2\n3\n3\n3\n", [2, 0, 2]),
        ("3, 4\n", "1\n1\n2\n2\n3\n3\n", [0, 2, 0]),
    ],
)
def test_nodes_without_edges_are_ordinary(tmp_path, A, graph_indicator, edges):
    graphs, _ = read(tmp_path, A=A, graph_indicator=graph_indicator, node_labels=None)
    assert [np.sum(adjacency) for adjacency, _ in graphs] == edges


def test_labels_of_two_columns_match_across_folders_only_if_they_are_equal(tmp_path):
    read(tmp_path, node_labels="0, 1\n0, 1\n0, 2\n0, 2\n0, 2\n1, 0\n")
    first, y = read_tu(tmp_path)
    read(tmp_path, node_labels="0, 2\n0, 2\n1, 0\n1, 0\n1, 0\n5, 5\n")
    second, _ = read_tu(tmp_path)
    assert WeisfeilerLehman(0)(first, second).tolist() == [[0, 0, 0], [6, 0, 0], [0, 3, 0]]
    assert ShortestPath()(first, second).tolist() == [[0, 0, 0], [8, 0, 0], [0, 0, 0]]
    model = kc.SVC(kernel=WeisfeilerLehman()).fit(first, y)
    kc.save(model, tmp_path / "model")
    scores = kc.load(tmp_path / "model").decision_function(second)
    assert scores.tolist() == model.decision_function(second).tolist()


def test_mutag_has_its_published_size(data_folder):
    graphs, y = read_tu(data_folder / "graphs" / "MUTAG")
    assert (len(graphs), (y == 1).sum()) == (188, 125)
    assert sum(len(labels) for _, labels in graphs) == 3371
    assert sum(A.nnz for A, _ in graphs) == 2 * 3721
