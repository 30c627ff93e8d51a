"""Named attributes, labels on edges, and the optimal assignment."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernelcore as kc
from kernelcore._validation.references import References
from kernelcore.kernels import ShortestPath, WeisfeilerLehman

RANDOM = np.random.default_rng(0)


def molecule(size, atoms="CN", bonds=(1, 2), kind=nx.Graph):
    graph = kind(nx.gnp_random_graph(size, 0.4, RANDOM.integers(999).item(), kind is nx.DiGraph))
    nx.set_node_attributes(graph, {node: str(RANDOM.choice([*atoms])) for node in graph}, "atom")
    nx.set_edge_attributes(graph, {edge: int(RANDOM.choice(bonds)) for edge in graph.edges}, "bond")
    return graph


def counts(graph, depth, with_edges):
    labels = dict(graph.nodes(data="atom"))
    found = Counter(labels.values())
    for _ in range(depth):
        labels = {
            u: (
                labels[u],
                *sorted(repr((with_edges and e["bond"], labels[v])) for v, e in near.items()),
            )
            for u, near in graph.adjacency()
        }
        found.update(labels.values())
    return found


def brute_force(A, B, depth, with_edges, optimal):
    combine = min if optimal else int.__mul__
    A, B = ([counts(graph, depth, with_edges) for graph in graphs] for graphs in (A, B))
    return np.array([[sum(combine(a[label], b[label]) for label in a) for b in B] for a in A])


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("optimal", [False, True])
@pytest.mark.parametrize("edge_label", [None, "bond"])
def test_weisfeiler_lehman_follows_its_definition(edge_label, optimal, kind):
    Y = [molecule(size, kind=kind) for size in (0, 1, 2, 3, 3, 4, 4, 6)]
    X = [*Y[2:5], *(molecule(size, "CCNO", (2, 3, 1), kind) for size in (1, 2, 3, 3, 4, 20))]
    kernel = WeisfeilerLehman(
        2,
        node_label="atom",
        edge_label=edge_label,
        optimal_assignment=optimal,
        strict=bool(edge_label),
    )
    settings = 2, bool(edge_label), optimal
    assert_array_equal(kernel(X), brute_force(X, X, *settings))
    for references in (Y, References(Y)):
        operator = kernel._bind(X, references)
        assert_array_equal(operator.block(), brute_force(X, Y, *settings))
        assert_allclose(operator.diagonal(), brute_force(X, X, *settings).diagonal())
    assert_array_equal(kernel._bind(X, References(Y[:2])).block(), brute_force(X, Y[:2], *settings))


GRAPHS = [molecule(size) for size in (3, 4, 5, 6) * 3]
NAMED = WeisfeilerLehman(node_label="atom", edge_label="bond")


def as_triple(graph):
    bonds = {(u, v): bond for u, v, bond in graph.edges(data="bond")}
    return nx.to_numpy_array(graph), [atom for _, atom in graph.nodes(data="atom")], bonds


def test_a_triple_equals_its_networkx_graph():
    triples = [*map(as_triple, GRAPHS)]
    assert_array_equal(NAMED(triples, GRAPHS), NAMED(GRAPHS))
    with pytest.raises(ValueError, match="labels on their edges"):
        WeisfeilerLehman()(triples)
    found = WeisfeilerLehman(strict=False)(triples)
    assert_array_equal(found, WeisfeilerLehman()([triple[:2] for triple in triples]))


@pytest.mark.parametrize("kind", [WeisfeilerLehman, ShortestPath])
def test_no_node_label_ignores_all_labels(kind):
    bare = [(nx.to_numpy_array(graph), None) for graph in GRAPHS]
    for graphs in (GRAPHS, [as_triple(graph)[:2] for graph in GRAPHS]):
        assert_array_equal(kind(node_label=None)(graphs, GRAPHS), kind()(bare))


def test_parallel_edges_count_as_one_with_the_set_of_their_labels():
    first, second, single = graphs = [nx.MultiGraph() for _ in range(3)]
    for graph, bonds in ((first, [1, 2]), (second, [2, 1, 1]), (single, [1])):
        graph.add_edges_from((0, 1, {"bond": bond}) for bond in bonds)
    assert WeisfeilerLehman(1, edge_label="bond", strict=False)(graphs)[0].tolist() == [8, 8, 4]


def test_a_saved_model_keeps_the_attributes_that_its_kernels_read(tmp_path):
    y, kernel = (
        np.arange(12) % 2,
        NAMED + ShortestPath(node_label="atom", strict=False) + ShortestPath(node_label=None),
    )
    model = kc.SVC(kernel=kernel.normalized()).fit(GRAPHS, y)
    for _ in range(2):
        kc.save(model, tmp_path / "model")
        expected, model = model.decision_function(GRAPHS), kc.load(tmp_path / "model")
        assert_array_equal(model.decision_function(GRAPHS), expected)
    assert kc.bounds.certify(model, GRAPHS, y).error_bound <= 1


@pytest.mark.parametrize(
    ("kernel", "graphs", "message"),
    [
        (ShortestPath(node_label="element"), GRAPHS, "a node of graph 0 lacks that attribute"),
        (WeisfeilerLehman(edge_label="order"), GRAPHS[3:], "an edge of graph 0 has no label"),
        (NAMED, [(1 - np.eye(2), None)], "needs a third item"),
        (NAMED, [(1 - np.eye(2), None, {(0, 1): [1]})], "Edge labels must be hashable"),
        (NAMED, [(1 - np.eye(2), None, {(0, 1): np.nan})], "An edge label is NaN"),
        (WeisfeilerLehman(edge_label=True), GRAPHS, "edge_label must be the name"),
        (WeisfeilerLehman(optimal_assignment=1), [(np.eye(1), None)], "optimal_assignment must"),
    ],
)
def test_missing_or_bad_labels_are_named(kernel, graphs, message):
    with pytest.raises(ValueError, match=message):
        kernel(graphs)


def write_folder(folder, edges, edge_labels):
    files = {"A": edges, "graph_indicator": "2\n1\n2\n1\n2\n", "graph_labels": "0\n1\n"}
    for kind, text in (files | {"edge_labels": edge_labels}).items():
        (folder / f"TOY_{kind}.txt").write_text(text)


def test_a_tu_folder_gives_the_labels_of_its_edges_on_request(tmp_path):
    write_folder(tmp_path, "1, 3\n2, 4\n5, 3\n", "7\r\n\r\n 8 \r\n9\r\n")
    graphs, _ = kc.io.read_tu(tmp_path, edge_labels=True)
    assert [graph[2] for graph in graphs] == [{(0, 1): 8}, {(0, 1): 7, (2, 1): 9}]
    assert [len(graph) for graph in kc.io.read_tu(tmp_path)[0]] == [2, 2]
    assert WeisfeilerLehman(1, edge_label="label")(graphs).tolist() == [[8, 6], [6, 12]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("7\n8\n", "has 2 lines, but TOY_A.txt has 3"),
        ("7\n8\n9\n", "line 3: this edge was listed before with another label"),
        ("7\nx\n9\n", "line 2: expected 1 whole number"),
    ],
)
def test_bad_labels_of_edges_name_their_line(tmp_path, labels, message):
    write_folder(tmp_path, "1, 3\n2, 4\n1, 3\n", labels)
    with pytest.raises(ValueError, match=message):
        kc.io.read_tu(tmp_path, edge_labels=True)


def test_the_optimal_assignment_has_grakels_values_on_mutag(data_folder):
    graphs = kc.io.read_tu(data_folder / "graphs" / "MUTAG")[0][:2]
    assert WeisfeilerLehman(optimal_assignment=True)(graphs).tolist() == [[68, 31], [31, 52]]
