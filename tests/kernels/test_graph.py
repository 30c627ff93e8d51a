from collections import Counter

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import rings_and_paths
from sklearn.model_selection import cross_val_score

import kernelcore as kc
from kernelcore.kernels import RBF, RandomWalk, ShortestPath, WeisfeilerLehman
from kernelcore.testing import graphs

KERNELS = [WeisfeilerLehman(), ShortestPath(), RandomWalk()]


def dot_products(rows):
    return [[sum(value * b[key] for key, value in a.items()) for b in rows] for a in rows]


def networkx_of(graph):
    result = nx.from_numpy_array(graph[0])
    nx.set_node_attributes(
        result, {i: f"type {label}" for i, label in enumerate(graph[1])}, "label"
    )
    return result


@given(graphs(), st.integers(0, 3))
def test_weisfeiler_lehman_counts_subtrees(X, depth):
    def features(A, labels):
        found, labels = Counter(), labels.tolist()
        for done in range(depth + 1):
            found.update((done, label) for label in labels)
            labels = [
                (labels[i], *sorted(labels[j] for j in np.flatnonzero(A[i]))) for i in range(len(A))
            ]
        return found

    assert_array_equal(WeisfeilerLehman(depth)(X), dot_products([features(*graph) for graph in X]))


@given(graphs(), st.booleans())
def test_shortest_path_counts_triples(X, directed):
    def features(A, labels):
        distances = sp.csgraph.floyd_warshall(A.astype(float))
        return Counter(
            (labels[i], labels[j], d) for (i, j), d in np.ndenumerate(distances) if 0 < d < np.inf
        )

    X = [(np.triu(A), labels) for A, labels in X] if directed else X
    assert_array_equal(ShortestPath()(X), dot_products([features(*graph) for graph in X]))


@pytest.mark.parametrize("alphabet", [50, 400])
def test_shortest_path_on_many_features(alphabet):
    """In a complete graph, labels with counts a and b make a b pairs; one label, a (a - 1)."""
    labels = np.random.default_rng(0).integers(0, alphabet, (130, 100))
    counts = np.array([np.bincount(own, minlength=alphabet) for own in labels], float)
    squares = counts**2
    pairs = squares - counts
    expected = (counts @ counts.T) ** 2 - squares @ squares.T + pairs @ pairs.T
    assert_array_equal(ShortestPath()([(1 - np.eye(100), own) for own in labels]), expected)


@given(graphs(), st.sampled_from([0, 0.01, 0.039]))
def test_random_walk_inverts_the_product_graph(X, decay):
    expected = [
        [np.linalg.inv(np.eye(len(A) * len(B)) - decay * np.kron(A, B)).sum() for B, _ in X]
        for A, _ in X
    ]
    assert_allclose(RandomWalk(decay)(X), expected, rtol=1e-12)


def test_random_walk_on_complete_graphs():
    X = [nx.complete_graph(5)] * 2
    assert_allclose(RandomWalk(0.01)(X), 25 / (1 - 0.16))
    for decay in (0.1, 1 / 16):
        with pytest.raises(ValueError, match=r"too large.*at least 16"):
            RandomWalk(decay)(X)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@given(X=graphs())
def test_node_order_and_the_form_of_a_graph_do_not_matter(kernel, X):
    orders = [np.random.default_rng(0).permutation(len(labels)) for _, labels in X]
    shuffled = [(A[np.ix_(p, p)], labels[p]) for (A, labels), p in zip(X, orders, strict=True)]
    for same in (
        shuffled,
        [networkx_of(g) for g in X],
        [(sp.coo_matrix(A), list(s)) for A, s in X],
    ):
        assert_allclose(kernel(same), kernel(X), rtol=1e-14)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_unseen_labels_and_empty_graphs_give_the_block_of_the_whole(kernel):
    train = rings_and_paths(6)[0]
    test = [(A, labels + np.arange(len(A))) for A, labels in train[:3]] + [nx.Graph()]
    kernel = kernel.normalized()
    assert_allclose(kernel(test, train), kernel(train + test)[6:, :6])
    assert_array_equal(kernel([nx.Graph()]), [[0]])


@pytest.mark.parametrize("form", [tuple, networkx_of])
def test_an_svm_learns_from_graphs(form):
    X, y = rings_and_paths()
    assert cross_val_score(kc.SVC(kernel=WeisfeilerLehman(1)), [form(g) for g in X], y).mean() > 0.9


@pytest.mark.parametrize(
    ("kernel", "X", "cause"),
    [
        (ShortestPath(), nx.path_graph(3), "not one Graph"),
        (ShortestPath(), ["ACGT"], "NetworkX graph or a pair"),
        (ShortestPath(), [(np.ones((2, 3)), [1, 2])], "square"),
        (ShortestPath(), [(np.ones((2, 2)), [1])], "2 labels"),
        (ShortestPath(), [(np.ones((1, 1)), [[1]])], "hashable"),
        (ShortestPath(), [(np.full((1, 1), np.nan), None)], "NaN"),
        (RandomWalk(), [nx.DiGraph([(0, 1)])], "undirected"),
        (RBF(), [nx.path_graph(3)], "rows of numbers, not Graph"),
    ],
)
def test_bad_input_says_what_was_expected(kernel, X, cause):
    with pytest.raises(ValueError, match=cause):
        kernel(X)


def path(nodes=(), edges=()):
    """Three nodes in a row. The attributes are lists with a value for the first nodes or edges."""
    graph = nx.path_graph(3)
    for name, values in dict(nodes).items():
        nx.set_node_attributes(graph, dict(enumerate(values)), name)
    for name, values in dict(edges).items():
        nx.set_edge_attributes(graph, dict(zip(graph.edges, values, strict=False)), name)
    return graph


LABELLED = path({"label": "CCO"})
MISLEADING = [
    (path({"element": "CCO", "charge": [0, 0, 1]}), "attributes 'charge', 'element' have no"),
    (path({"label": "CC"}), "as in graph 1, have none"),
    (path(), "as in graph 1, have none"),
    ((np.eye(2), None), "as in graph 1, have none"),
    (path({"label": "CCO"}, {"label": "-=", "weight": [1, 1]}), "edge attributes 'label', which"),
    (nx.MultiGraph(path({"label": "CCO"}, {"bond": "="})), "edge attributes 'bond'"),
]


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=repr)
@pytest.mark.parametrize(("graph", "message"), MISLEADING)
def test_labels_that_are_missed_are_refused_in_training_and_in_queries(kernel, graph, message):
    with pytest.raises(ValueError, match=message):
        kc.SVC(kernel=kernel).fit([LABELLED, graph], [0, 1])
    model = kc.SVC(kernel=kernel).fit([LABELLED, path({"label": "OOO"})], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.predict([LABELLED, graph])


@pytest.mark.parametrize(
    ("queries", "training", "message"),
    [
        (path(), LABELLED, "as in graph 0, have none"),
        (LABELLED, path(), "as in the training graphs, have none"),
        (path({"atom": "CCO"}), path({"atom": "CCO"}), "attributes 'atom'"),
        (path({"label": "668"}), (np.eye(2), np.array([6, 8])), "are strings, but .* are numbers"),
    ],
)
def test_queries_must_be_labelled_as_the_training_graphs_are(queries, training, message):
    with pytest.raises(ValueError, match=message):
        WeisfeilerLehman()([queries], [training])


EDGE = np.array([[0, 1], [1, 0]])


@pytest.mark.parametrize("kind", [WeisfeilerLehman, ShortestPath, RandomWalk])
@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph([(0, 1, {"weight": 2.5})]), "edge attributes 'weight'"),
        (nx.DiGraph([(0, 1, {"weight": 2.5}), (1, 0)]), "edge attributes 'weight'"),
        (nx.MultiGraph([(0, 1, {"weight": 0})]), "edge attributes 'weight'"),
        (nx.MultiGraph([(0, 1), (0, 1)]), "parallel edges"),
        ((2.5 * EDGE, None), "weights, such as 2.5"),
        ((sp.csr_array(-EDGE), None), "weights, such as -1"),
        ((sp.coo_array(([1, 1, 1], ([0, 0, 1], [1, 1, 0]))), None), "weights, such as 2"),
    ],
)
def test_weights_and_parallel_edges_are_refused_unless_ignored(kind, graph, message):
    plain = [(EDGE, None)]
    model = kc.KernelRidge(kernel=kind()).fit(plain, [1])
    for call in (kind(), model.predict, lambda graphs: kind()(plain, graphs)):
        with pytest.raises(ValueError, match=f"{message}.*strict=False"):
            call([graph])
    assert_array_equal(kind(strict=False)([graph], plain), kind()(plain))


def test_graphs_that_lose_nothing_are_accepted():
    plain = [path(), nx.from_numpy_array(1 - np.eye(3)), nx.MultiGraph(path()), (np.eye(2), None)]
    WeisfeilerLehman()(plain, plain)
    WeisfeilerLehman()([nx.Graph(), path({"label": "NNS", "charge": [0, 0, 1]})], [LABELLED])
    WeisfeilerLehman()([path({"label": [6.0, 6.0, 8.0]})], [(np.eye(2), np.array([6, 8]))])
    RandomWalk()([graph for graph, _ in MISLEADING], [LABELLED])
