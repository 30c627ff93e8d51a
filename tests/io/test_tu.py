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
        lambda text: text.replace(",", "").replace("\n", ",\n"),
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
        ({"node_labels": "1,\n, 2\n" * 3}, "TOY_node_labels.txt, line 2: expected 1 whole"),
        ({"A": "1, 9\n"}, "TOY_A.txt, line 1: expected nodes from 1 to 6"),
        ({"A": "1, 2\n2, 3\n"}, "TOY_A.txt, line 2: the edge joins two different graphs"),
        ({"graph_indicator": "1\n99999999999\n"}, "indicator.txt, line 2"),
        ({"graph_indicator": "1\n1\n"}, "indicator.txt, line 2: the file ends"),
        ({"node_labels": "0\n1\n"}, "node_labels.txt has 2 lines, but .*indicator.txt has 6"),
        ({"graph_labels": None}, "graph_labels.txt is missing"),
        ({"A": None}, "one file named NAME_A.txt"),
    ],
)
def test_damage_is_reported_with_file_and_line(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, **files)


@pytest.mark.parametrize("surplus", [-1, 1])
@pytest.mark.parametrize(
    ("kind", "other"),
    [
        ("edge_labels", "A"),
        ("edge_attributes", "A"),
        ("node_labels", "graph_indicator"),
        ("node_attributes", "graph_indicator"),
        ("graph_attributes", "graph_labels"),
    ],
)
def test_files_whose_line_counts_disagree_are_refused(tmp_path, kind, other, surplus):
    count = FILES[other].count("\n")
    assert read(tmp_path, **{kind: "0\n\n" * count})[1] == [1, -1, 1]
    message = f"TOY_{kind}.txt has {count + surplus} lines, but TOY_{other}.txt has {count}"
    with pytest.raises(ValueError, match=message):
        read(tmp_path, **{kind: "0\n" * (count + surplus)})


@pytest.mark.parametrize(
    ("A", "graph_indicator", "edges"),
    [
        ("", "1\n2\n3\n", [0, 0, 0]),
        ("1, 2\n4, 5\n", "1\n1\n2\n3\n3\n3\n", [2, 0, 2]),
        ("1, 2\n2, 1\n3, 4\n", "1\n1\n2\n2\n3\n3\n", [2, 2, 0]),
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
