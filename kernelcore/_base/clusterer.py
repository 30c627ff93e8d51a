"""The base class of the library's clusterers."""

from typing import Any

from sklearn.base import ClusterMixin

from kernelcore._base.learner import KernelLearner
from kernelcore._validation.types import Array, Samples


class Clusterer(ClusterMixin, KernelLearner):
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
