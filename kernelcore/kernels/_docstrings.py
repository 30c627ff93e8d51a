"""Paragraphs that several kernels' docstrings share. `with_descriptions` puts them in."""

KERNEL_DESCRIPTIONS = {
    "evaluation": """
    `k(X, Y)` returns the Gram matrix, with a row for each sample of `X` and a column for each
    sample of `Y`, and `k(X)` means `k(X, X)`. The parameters are checked when the kernel is
    evaluated. Invalid parameters or samples raise a `ValueError`, and values that overflow raise
    its subclass `KernelOverflowError`.
    """,
    "vectors": """
    The samples are rows of finite numbers, of shape `(n_samples, n_features)`: an array, a list of
    lists, a table of pandas, polars or pyarrow, or a SciPy sparse matrix of any format. Kernel
    values are float32 if all the samples are, and otherwise float64.
    """,
    "strings": """
    The samples are a sequence of `str`, or a table with one column of them. The strings may differ
    in length, and a letter is a Unicode code point. The kernel is case-sensitive: it warns if the
    training strings, or `Y`, are written in one case and a query of four or more letters in the
    other. Kernel values are float64. They grow with the lengths of the strings, which
    `normalized()` corrects.
    """,
    "graphs": """
    The samples are a sequence of graphs. A graph is a NetworkX graph, with its labels in the node
    attribute "label", or a pair `(adjacency, labels)`. There, `adjacency` is a square matrix, dense
    or sparse, in which any entry but zero is an edge, and `labels` is None or a sequence with one
    hashable label for each node. The weights and labels of edges are not used. Kernel values are
    float64. They grow with the sizes of the graphs, which `normalized()` corrects.
    """,
    "graph_warnings": """
    Graphs with no labels at all are accepted, and their nodes count as having the same label. The
    kernel warns of NetworkX nodes that have other attributes but no "label", of labelled nodes
    together with unlabelled ones, and of queries whose labels are of another type than those of the
    training graphs. It also warns of NetworkX edges that are parallel or have any attribute but a
    "weight" of 1.
    """,
}
