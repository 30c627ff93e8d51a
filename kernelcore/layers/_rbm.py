"""The restricted Boltzmann machine."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array, Samples
from kernelcore.layers._base import WEIGHTS, Layer
from kernelcore.layers._docstrings import LAYER_DESCRIPTIONS
from kernelcore.layers._gibbs import GibbsSampler
from kernelcore.layers._network import Dense
from kernelcore.layers._training import Schedule, divergence_error, make_generator, mean_and_scale

_DEFAULT_RATES = {"bernoulli": 0.1, "gaussian": 0.005}


@with_descriptions(LAYER_DESCRIPTIONS)
class RBM(Layer):
    """A restricted Boltzmann machine with Bernoulli or Gaussian visible units.

    It models visible units `v`, the features, together with binary hidden units `h`. The
    probability `p(v, h)` is proportional to `exp(-E(v, h))`, with the energy ::

        E(v, h) = -h'Wv - b'v - c'h              for visible="bernoulli",
        E(v, h) = |v - b|^2 / 2 - h'Wv - c'h     for visible="gaussian".

    For Gaussian units, `v` is the standardised sample `(x - mean_) / scale_`. `transform` returns
    `p(h = 1 | v) = sigmoid(Wv + c)`. Training is by contrastive divergence on minibatches, in
    float32.

    Parameters
    ----------
    n_components : int, default=256
        {n_components}
    visible : {"bernoulli", "gaussian"}, default="bernoulli"
        The kind of visible unit. Bernoulli units take values in [0, 1]. Gaussian units take any
        real values, and standardise them.
    persistent : bool, default=False
        Whether the Gibbs chains run on from one update to the next, which is persistent
        contrastive divergence. Otherwise they start from each minibatch.
    n_gibbs : int, default=1
        The number of Gibbs steps for each update. More steps reduce the bias of the gradient, and
        take longer.
    learning_rate : float or None, default=None
        The step size, which must be positive. None means 0.1 for Bernoulli units and 0.005 for
        Gaussian ones. It falls linearly to zero over the second half of the epochs.
    batch_size : int or None, default=None
        {batch_size}
    n_epochs : int or None, default=None
        {n_epochs}
    random_state : int, RandomState or None, default=None
        The seed of the initial weights, the order of the samples and the Gibbs chains in `fit`. An
        integer makes the fit repeatable.
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights `W`, with a row for each hidden unit.
    intercept_visible_ : ndarray of shape (n_features,)
        The biases `b` of the visible units.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases `c` of the hidden units.
    mean_ : ndarray of shape (n_features,)
        For Gaussian units, the mean of each feature. For Bernoulli units, zeros.
    scale_ : float
        For Gaussian units, one scale for all features: the square root of their mean variance, or
        1 if that is zero. For Bernoulli units, 1.
    loss_curve_ : list of float
        For each epoch, the mean squared error with which `v` is reconstructed in the first
        minibatch. It shows progress, but is not what the training minimises.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    Autoencoder : A layer that is trained to minimise the error of reconstruction.
    Stack : Trains several layers in turn.

    Examples
    --------
    After training on two patterns, the machine finds one of them likelier than a new pattern.

    >>> from kernelcore.layers import RBM
    >>> X = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> rbm = RBM(8, random_state=0).fit(X)
    >>> rbm.transform(X).shape
    (100, 8)
    >>> seen, unseen = rbm.free_energy([[1, 1, 0, 0], [1, 0, 1, 0]])
    >>> bool(seen < unseen)
    True
    """

    mean_: Array
    _declared_fields = fields.declare(
        **WEIGHTS,
        mean_=fields.numbers("features"),
        scale_=fields.numbers(should_be=("positive", lambda _, scale: scale > 0)),
        _gaussian=fields.value(),
    )

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: str = "bernoulli",
        persistent: bool = False,
        n_gibbs: int = 1,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        n_epochs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.persistent = persistent
        self.n_gibbs = n_gibbs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_epochs = n_epochs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Learn the weights and biases by contrastive divergence.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. Bernoulli units need values in [0, 1].
        y : object, default=None
            It is not used, and is accepted so that pipelines can pass it.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, or if the training diverges, which a lower
            `learning_rate` cures.
        TypeError
            If `X` is sparse.
        """
        n_hidden = check.integer("n_components", self.n_components, at_least=1)
        n_gibbs = check.integer("n_gibbs", self.n_gibbs, at_least=1)
        self._gaussian = check.choice("visible", self.visible, _DEFAULT_RATES) == "gaussian"
        rate = _DEFAULT_RATES[self.visible] if self.learning_rate is None else self.learning_rate
        rate = check.real("learning_rate", rate, above=0)
        persistent = check.flag("persistent", self.persistent)
        X = self._validate_samples(X, reset=True)
        rng = make_generator(self.random_state)
        schedule = Schedule(self, len(X))

        n_features = X.shape[1]
        self.mean_, self.scale_ = (
            mean_and_scale(X) if self._gaussian else (np.zeros(n_features), 1.0)
        )
        data = self._standardise(X)
        # A Bernoulli unit's bias starts at the log-odds of its feature's mean.
        means = np.clip(X[:10_000].mean(axis=0), 0.01, 0.99)
        biases = np.zeros(n_features) if self._gaussian else np.log(means / (1 - means))
        weights = 0.01 * rng.normal(size=(n_hidden, n_features))
        sampler = GibbsSampler(weights, biases, np.zeros(n_hidden), self._gaussian, rng)

        losses, persistent_h = [], None
        with np.errstate(over="ignore", invalid="ignore"):
            for epoch in schedule:
                for i, (rows, rate_factor) in enumerate(schedule.batches(epoch, rng)):
                    v = data[rows].astype(np.float32, copy=False)
                    h = sampler.hidden_probabilities(v)
                    if i == 0:
                        losses.append(sampler.reconstruction_error(v, h))
                    model = sampler.run_chains(h if persistent_h is None else persistent_h, n_gibbs)
                    persistent_h = model[1] if persistent else None
                    sampler.update((v, h), model, rate_factor * rate)
                if not (losses[-1] < 1000 and np.abs(sampler.weights).max() < 1000):
                    raise divergence_error(rate)

        self.components_ = sampler.weights.astype(X.dtype)
        self.intercept_visible_ = sampler.visible_biases.astype(X.dtype)
        self.intercept_hidden_ = sampler.hidden_biases.astype(X.dtype)
        self.loss_curve_ = losses
        return self

    def free_energy(self, X: Samples) -> Array:
        """Compute the free energy of each sample, which is lower for likelier samples.

        The free energy is `F(v) = -log sum_h exp(-E(v, h))`. It equals `-log p(v)` up to a constant
        that depends on the weights, so values can be compared only within one fitted model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, on the scale of the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
            The free energies.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid, has other features than the training data, or has a value outside
            [0, 1] for an `RBM`'s Bernoulli units.
        TypeError
            If `X` is sparse.
        """
        v = self._standardise(self._validate_samples(X, reset=False))
        hidden_term = np.logaddexp(0, v @ self.components_.T + self.intercept_hidden_).sum(axis=1)
        if self._gaussian:
            return ((v - self.intercept_visible_) ** 2).sum(axis=1) / 2 - hidden_term
        return -v @ self.intercept_visible_ - hidden_term

    def sample(self, n_samples: int = 1, n_steps: int = 1000, random_state: Any = None) -> Array:
        """Draw samples from the model by Gibbs sampling.

        Each sample is the last state of the visible units in an independent chain, which starts
        from hidden units that are 0 or 1 with equal probability.

        Parameters
        ----------
        n_samples : int, default=1
            The number of samples.
        n_steps : int, default=1000
            The number of Gibbs steps in each chain. More steps bring the samples closer to the
            model's distribution.
        random_state : int, RandomState or None, default=None
            The seed of the chains. The estimator's own `random_state` is not used.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Zeros and ones for Bernoulli units, and values on the scale of the training data for
            Gaussian units. They have the floating-point type of `components_`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `n_samples` or `n_steps` is not a positive integer, or `random_state` is invalid.
        """
        check_is_fitted(self)
        parameters = self.components_, self.intercept_visible_, self.intercept_hidden_
        sampler = GibbsSampler(*parameters, self._gaussian, make_generator(random_state))
        shape = check.integer("n_samples", n_samples, at_least=1), len(self.components_)
        n_steps = check.integer("n_steps", n_steps, at_least=1)
        v, _ = sampler.run_chains(np.full(shape, 0.5), n_steps)
        return (v * self.scale_ + self.mean_).astype(self.components_.dtype)

    def _standardise(self, X: Array) -> Array:
        return (X - self.mean_.astype(X.dtype)) / self.scale_ if self._gaussian else X

    def _needs_unit_interval(self) -> bool:
        return not self._gaussian

    def _encoder(self) -> list[Dense]:
        encoder = Dense(self.components_.T, self.intercept_hidden_, "sigmoid")
        return [encoder.with_input_map(1 / self.scale_, -self.mean_ / self.scale_)]

    def _decoder(self) -> list[Dense]:
        activation = "linear" if self._gaussian else "sigmoid"
        decoder = Dense(self.components_, self.intercept_visible_, activation)
        return [decoder.with_output_map(self.scale_, self.mean_)]
