"""The copies that a model keeps of its samples, and of its kernel's parameters."""

import dataclasses
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone

import kernelcore as kc
from kernelcore._validation.tables import NamedArray
from kernelcore.kernels import RBF, GlobalAlignment, WeisfeilerLehman
from kernelcore.kernels._owned import owned, take_owned

FIRST = np.array([0])


@pytest.mark.parametrize("as_view", [False, True])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_a_graph_is_copied_whole_and_shares_nothing(kind, as_view):
    graph = kind([(2, 1, {"bond": [1]}), (1, 0), (0, 0), (2, 1), (1, 2), (3, 0)], name=["a"])
    graph.nodes[1]["features"] = [5]
    given = graph.subgraph([0, 1, 2]) if as_view else graph
    given.note = "mine"
    assert all([given.degree, given.adj, given.edges])  # NetworkX caches these views.
    expected, copied = pickle.loads(pickle.dumps(given.copy())), owned(given)

    graph.nodes[1]["features"].append(6)
    graph.graph["name"].append("b")
    for _, _, data in graph.edges(data=True):
        data.setdefault("bond", []).append(2)
    graph.remove_node(0)

    for each in copied, pickle.loads(pickle.dumps(copied)):
        assert (type(each), each.note) == (kind, "mine")
        assert nx.utils.graphs_equal(each, expected)
        assert dict(each.degree) == dict(expected.degree)
    assert copied[2][1] == expected[2][1]
    if not copied.is_multigraph():
        assert copied[2][1] is (copied.pred if copied.is_directed() else copied)[1][2]


@pytest.mark.parametrize("form", [np.array, sp.csr_array, sp.coo_matrix, sp.lil_array])
def test_a_triple_is_copied(form):
    triple = form(np.eye(2)), ["C", "O"], {(0, 0): 1}
    [(adjacency, labels, bonds)] = take_owned([triple], FIRST)
    values = triple[0].data if sp.issparse(triple[0]) else triple[0]
    if values.dtype == object:
        values[0][0] = 7
    else:
        values[...] = 7
    triple[1].clear()
    triple[2].clear()
    assert_array_equal(sp.csr_array(adjacency).toarray(), np.eye(2))
    assert (labels, bonds) == (["C", "O"], {(0, 0): 1})


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, lambda t: NamedArray.of(t, "ab")])
@pytest.mark.parametrize("entry", [list, np.array])
def test_the_objects_in_a_table_are_copied(form, entry):
    table = np.empty((2, 2), object)
    table[0, 0], table[1, 0], table[:, 1] = entry([1, 2]), entry([3, 4]), "x"
    X = form(table)
    taken = take_owned(X, np.array([1, 0]))
    assert np.asarray(X)[0, 0] is table[0, 0]
    table[0, 0][0] = 9
    assert type(taken) is type(X)
    assert [[*first, second] for first, second in np.asarray(taken)] == [[3, 4, "x"], [1, 2, "x"]]


def test_objects_are_copied_unless_they_are_known_by_their_identity():
    value, key = dataclasses.make_dataclass("Tokens", ["words"])(["a"]), object()
    [[copied, same]] = take_owned([[value, key]], FIRST)
    value.words.append("b")
    assert copied.words == ["a"]
    assert same is key


@pytest.mark.parametrize("learner", [kc.SVR, kc.KernelRidge, kc.GaussianProcessRegressor])
def test_a_fitted_kernel_has_its_own_gammas(learner):
    X, gammas = np.random.default_rng(0).normal(size=(8, 2)), np.array([1.0, 2.0])
    model = learner(kernel=RBF(gammas))
    model.set_params(**{"optimizer": None} if hasattr(model, "optimizer") else {}).fit(X, X[:, 0])
    gammas[:] = 50
    assert_array_equal(model.kernel_.gamma, [1, 2])


@pytest.mark.parametrize(
    "learner",
    [
        kc.SVR(),
        kc.SVRCV(cv=2),
        kc.KernelRidge(),
        kc.KernelRidgeCV(),
        kc.NystroemRidge(n_components=4, random_state=0),
        kc.Nystroem(n_components=4, random_state=0),
        kc.KernelPCA(2),
        kc.KernelKMeans(2, random_state=0),
        kc.KernelKMedoids(2, random_state=0),
        kc.KernelNeighborsRegressor(2, weights="distance"),
        kc.GaussianProcessRegressor(alpha=0.1, optimizer=None),
    ],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.parametrize("kernel", [WeisfeilerLehman(), GlobalAlignment().normalized()], ids=repr)
def test_editing_the_samples_after_a_fit_changes_no_result(learner, kernel):
    def samples():
        make = nx.path_graph if type(kernel) is WeisfeilerLehman else lambda n: [*range(n)]
        return [make(n) for n in range(2, 10)]

    def result(model):
        return (model.transform if hasattr(model, "transform") else model.predict)(samples()[1:4])

    learner, X, y = clone(learner).set_params(kernel=kernel), samples(), np.arange(8.0)
    expected, model = result(clone(learner).fit(samples(), y)), learner.fit(X, y)
    for sample in X:
        sample.clear()
    assert_array_equal(result(model), expected)
