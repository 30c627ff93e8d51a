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
    in length, and a letter is a Unicode code point. Kernel values are float64. They grow with the
    lengths of the strings, which `normalized()` corrects.
    """,
    "reverse_complement": """
    Whether to count the words on both strands of DNA: in the string and in its reverse complement.
    A, C, G, T and their IUPAC codes are complemented, in either case, and other letters stay.
    U is read as T.
    """,
    "ignore_case": """
    Whether upper and lower case count as the same letter, as they should in soft-masked DNA. None
    keeps the case of text, and raises a `ValueError` for DNA in which a base is written in two
    ways, such as a and A, or U and T.
    """,
    "node_label": """
    The attribute that holds the labels of NetworkX nodes. With another name than the default, every
    node must have it. None ignores the labels of all graphs, pairs included.
    """,
    "graphs": """
    The samples are a sequence of graphs. A graph is a NetworkX graph, or a pair
    `(adjacency, labels)`. There, `adjacency` is a square matrix of zeros and ones, dense or sparse,
    and `labels` is None or a sequence with one hashable label for each node. A third item may map
    each edge `(i, j)` to its label, where one direction serves for both. Nodes without labels count
    as having the same one. Kernel values are float64. They grow with the sizes of the graphs, which
    `normalized()` corrects.
    """,
    "strict": """
    Whether to raise a `ValueError` for graphs that the kernel would misread: weights other than 1,
    parallel edges, attributes of edges if none is named, NetworkX nodes that have attributes but no
    label, labelled nodes together with unlabelled ones, and queries whose labels are of another
    type than those of the training graphs. With False, it ignores what it does not read.
    """,
}
