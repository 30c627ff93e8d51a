"""Descriptions of the parameters that the two clusterers share."""

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS

CLUSTER_DESCRIPTIONS = LEARNER_DESCRIPTIONS | {
    "n_clusters": """
    The number of clusters. It must not exceed the number of samples, and its product with that
    number must be at most 1e9.
    """,
    "random_state": """
    The seed for the k-means++ initialisation. An integer gives the same clusters in every fit.
    """,
}
