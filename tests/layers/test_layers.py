import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score

import kernelcore as kc
from kernelcore.layers import RBM, Autoencoder, Stack
from kernelcore.layers._network import ACTIVATIONS, Dense, Sparsity, loss_and_gradients

DIGITS, LABELS = load_digits(return_X_y=True)
DIGITS = DIGITS / 16
STATES = np.array(list(itertools.product([0.0, 1], repeat=6)))


def error(model, inputs, targets=None):
    return (
        (
            model.inverse_transform(model.transform(inputs))
            - (inputs if targets is None else targets)
        )
        ** 2
    ).mean()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sparsity", [None, Sparsity(0.1, 2)])
def test_gradients_equal_finite_differences(activation, sparsity):
    rng = np.random.default_rng(0)
    shapes = zip([(4, 3), (3, 2), (2, 4)], ["sigmoid", activation, "linear"], strict=True)
    layers = [
        Dense(rng.normal(size=shape), rng.normal(size=shape[1]), kind) for shape, kind in shapes
    ]
    batch = *rng.normal(size=(2, 9, 4)), sparsity
    gradients = loss_and_gradients(layers, *batch)[1]
    for array, gradient in zip([a for layer in layers for a in layer[:2]], gradients, strict=True):
        for index in np.ndindex(array.shape):
            losses = []
            for step in (1e-6, -2e-6, 1e-6):
                array[index] += step
                losses.append(loss_and_gradients(layers, *batch)[0])
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-7)


def two_patterns():
    rng = np.random.default_rng(0)
    return (
        np.repeat(np.eye(2), 3, axis=1)[rng.integers(2, size=400)] != (rng.random((400, 6)) < 0.05)
    ) * 1.0


@pytest.mark.parametrize("persistent", [False, True])
def test_a_tiny_rbms_exact_likelihood_rises(persistent):
    X, likelihoods = two_patterns(), []
    for epochs in (1, 30, 200):
        rbm = RBM(3, n_epochs=epochs, persistent=persistent, random_state=0).fit(X)
        likelihoods.append(-rbm.free_energy(X).mean() - logsumexp(-rbm.free_energy(STATES)))
    assert likelihoods[0] < likelihoods[1] < likelihoods[2]
    assert likelihoods[2] > -2.2  # the source's own is -1.88


def test_free_energy_sums_out_the_hidden_units_and_samples_follow_it():
    rbm = RBM(2, n_epochs=12, random_state=0).fit(two_patterns())
    h = STATES[:4, -2:]
    minus_energies = (
        STATES @ rbm.components_.T @ h.T
        + (STATES @ rbm.intercept_visible_)[:, None]
        + h @ rbm.intercept_hidden_
    )
    assert_allclose(rbm.free_energy(STATES), -logsumexp(minus_energies, axis=1))
    drawn = rbm.sample(8000, 200, random_state=0) @ 2 ** np.arange(5, -1, -1)
    assert_allclose(
        np.bincount(drawn.astype(int), minlength=64) / 8000,
        softmax(-rbm.free_energy(STATES)),
        atol=0.02,
    )


@pytest.mark.parametrize(
    ("layer", "scale"), [(RBM(64), 1), (RBM(64, visible="gaussian"), 1000), (Autoencoder(), 1000)]
)
def test_the_defaults_learn_the_digits(layer, scale):
    X = (scale * DIGITS).astype(np.float32)
    layer.set_params(random_state=0).fit(X)
    assert layer.transform(X).dtype == np.float32
    assert error(layer, X) < 0.4 * X.var(axis=0).mean()


def test_a_linear_autoencoder_finds_the_subspace_of_pca():
    X = np.random.default_rng(0).normal(size=(1000, 6)) * [5, 1, 4, 1, 1, 0.5] + 50
    found = Autoencoder(2, activation="linear", early_stopping=False, random_state=0).fit(X)
    assert subspace_angles(found.decoder_.T, PCA(2).fit(X).components_.T).max() < 0.01


@pytest.mark.parametrize("target", [0.05, 0.2])
def test_the_sparsity_penalty_reaches_its_target(target):
    layer = Autoencoder(40, sparsity=target, n_epochs=60, random_state=0).fit(DIGITS)
    assert_allclose(layer.transform(DIGITS).mean(axis=0), target, rtol=0.3)


@pytest.mark.parametrize("noise", ["masking", "gaussian"])
def test_denoising_beats_the_plain_autoencoder_on_noisy_input(noise):
    rng, (train, test) = np.random.default_rng(0), np.split(DIGITS, [1400])
    noisy = (
        test * (rng.random(test.shape) > 0.5)
        if noise == "masking"
        else test + 0.25 * rng.normal(size=test.shape)
    )
    corruption = {"noise": noise, "noise_level": 0.5 if noise == "masking" else 1}
    plain, denoising = (
        Autoencoder(48, n_epochs=60, random_state=0, **settings).fit(train)
        for settings in ({}, corruption)
    )
    assert error(denoising, noisy, test) < 0.8 * error(plain, noisy, test)


def test_weight_decay_shrinks_the_filters():
    free, decayed = (
        Autoencoder(8, weight_decay=w, n_epochs=20, random_state=0).fit(DIGITS) for w in (0, 3)
    )
    assert np.linalg.norm(decayed.components_) < 0.7 * np.linalg.norm(free.components_)


def test_early_stopping_ends_on_data_that_can_only_be_memorised():
    X = np.random.default_rng(0).normal(size=(200, 400))
    layer = Autoencoder(20, n_epochs=500, random_state=0).fit(X)
    assert len(layer.loss_curve_) == np.argmin(layer.validation_curve_) + 16 < 500


def test_a_stack_chains_its_layers_and_fine_tuning_helps():
    layers = [RBM(64, n_epochs=30), Autoencoder(8, n_epochs=30)]
    plain, tuned = (
        Stack(layers, random_state=0, **settings).fit(DIGITS)
        for settings in ({}, {"fine_tune": True, "n_epochs": 40})
    )
    assert not hasattr(layers[0], "components_")
    assert_array_equal(
        plain.transform(DIGITS), plain.layers_[1].transform(plain.layers_[0].transform(DIGITS))
    )
    assert error(tuned, DIGITS) < 0.8 * error(plain, DIGITS)


def test_a_stack_reconstructs_better_than_pca_of_its_size():
    stack = Stack([Autoencoder(48), Autoencoder(6)], fine_tune=True, random_state=0).fit(
        DIGITS[:1400]
    )
    assert error(stack, DIGITS[1400:]) < 0.95 * error(PCA(6).fit(DIGITS[:1400]), DIGITS[1400:])


def test_a_saturated_sigmoid_counts_as_diverged():
    with pytest.raises(ValueError, match="diverged"):
        Autoencoder(learning_rate=100, n_epochs=5, random_state=0).fit(DIGITS)


def test_a_stack_feeds_a_kernel_through_cross_validation():
    stack = Stack([Autoencoder(n_epochs=30)], random_state=0).fit(DIGITS)
    model = kc.SVC(kernel=kc.kernels.RBF(0.2).compose(stack.transform), C=10)
    assert_array_equal(clone(model).kernel(DIGITS[:9]), model.kernel(DIGITS[:9]))
    assert cross_val_score(model, DIGITS, LABELS, cv=2).mean() > 0.9


@pytest.mark.parametrize(
    ("layer", "remedy"),
    [
        (RBM(), "MinMaxScaler"),
        (RBM(visible="gaussian", learning_rate=50), "diverged. Lower learning_rate"),
        (Autoencoder(activation="linear", learning_rate=1e3), "diverged. Lower learning_rate"),
        (Autoencoder(activation="relu", sparsity=0.1), "activation='sigmoid'"),
        (Stack([PCA()]), "list of RBMs"),
    ],
)
def test_errors_give_the_remedy(layer, remedy):
    with pytest.raises(ValueError, match=remedy):
        layer.fit(16 * DIGITS)
