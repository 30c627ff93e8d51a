"""The base class of the library's clusterers."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.distance_learner import DistanceLearner
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array, Samples

# A table of distances from every sample to every cluster takes 8 GB at this size.
MAX_DISTANCES = 10**9

CLUSTER_DESCRIPTIONS = LEARNER_DESCRIPTIONS | {
    "n_clusters": """
    The number of clusters. It must not exceed the number of samples, and its product with that
    number must be at most 1e9.
    """,
    "random_state": """
    The seed for the k-means++ initialisation. An integer gives the same clusters in every fit.
    """,
}


class Clusterer(ClusterMixin, DistanceLearner):
    """A kernel estimator whose fit gives each training sample a cluster, in `labels_`."""

    def fit_predict(self, X: Samples, y: Any = None, **kwargs: Any) -> Array:
        """Cluster the samples, and return the cluster of each.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The samples, as for `fit`.
        y : object, default=None
            Ignored.
        **kwargs : dict
            The further arguments of `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            A copy of `labels_`, which you may change.
        """
        return self.fit(X, **kwargs).labels_.copy()

    def _checked_parameters(self, n_samples: int) -> tuple[int, int, np.random.RandomState]:
        """Check an iterative clusterer's parameters. Return n_clusters, max_iter and an RNG."""
        n_clusters, random = self._checked_clusters(n_samples)
        return n_clusters, check.integer("max_iter", self.max_iter, at_least=1), random

    def _checked_clusters(self, n_samples: int) -> tuple[int, np.random.RandomState]:
        """Check the parameters that all clusterers have. Return n_clusters and an RNG."""
        n_clusters = check.integer("n_clusters", self.n_clusters, at_least=1)
        if n_clusters > n_samples:
            raise ValueError(f"n_samples={n_samples} should be >= n_clusters={n_clusters}.")
        if n_clusters * n_samples > MAX_DISTANCES:
            raise ValueError(f"n_clusters times n_samples must be at most {MAX_DISTANCES:.0e}.")
        check.verbosity(self.verbose)
        check.seed(self.random_state)
        return n_clusters, check_random_state(self.random_state)

    def _warn_if_short(self, labels: Array, still_changing: str | None) -> None:
        """Warn if `labels` leave a cluster empty, and of what was `still_changing` at the end."""
        if (found := len(np.unique(labels))) < self.n_clusters:
            warn_at_caller(
                f"Only {found} distinct clusters were found for n_clusters={self.n_clusters}, "
                "because X has no more samples that the kernel tells apart. Lower n_clusters.",
                ConvergenceWarning,
            )
        if still_changing:
            message = f"{still_changing}, at an inertia of {self.inertia_:.6g}. Raise max_iter."
            warn_at_caller(message, ConvergenceWarning)
