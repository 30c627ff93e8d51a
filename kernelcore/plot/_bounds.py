"""Plots of an SVM's margins and of its generalisation bounds."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore import bounds
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Samples
from kernelcore.bounds._certificate import _percent
from kernelcore.plot import _canvas


def margins(model: Any, X: Samples, y: ArrayLike | None = None, *, ax: Any = None) -> Any:
    """Draw a histogram of the samples' functional margins under a fitted SVM.

    For two classes, a sample's margin is `y f(x)`, with `y` of -1 or 1;
    `kernelcore.bounds.margins` defines it for the other SVMs. A solid line marks 0, and samples to
    its left are on the wrong side of a boundary or outside a regressor's tube. For a classifier, a
    dashed line marks the margin of 1.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        A fitted SVM of this library, or a fitted search whose `best_estimator_` is one.
    X : array-like, sparse matrix or sequence of n_samples samples
        Samples of the kind that the model takes. They need not be its training samples.
    y : array-like of shape (n_samples,) or None, default=None
        Their class labels or targets. Only a `OneClassSVM` does not need them, and ignores them.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model is not one of this library's SVMs, if `X` or `y` is invalid or missing, or if
        `y` has a label that the model does not know.
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    kernelcore.bounds.margins : The margins as an array.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import SVC, plot
    >>> X, y = [[-3], [-1], [1], [2]], [0, 0, 1, 1]
    >>> ax = plot.margins(SVC(kernel="linear").fit(X, y), X, y)
    >>> int(sum(bar.get_height() for bar in ax.patches))
    4
    >>> plt.close(ax.figure)
    """
    values, ax = bounds.margins(model, X, y), _canvas.panel(ax)
    ax.hist(values, bins=40, color=_canvas.COLOURS[0])
    ax.axvline(0, color="k", label="boundary")
    if hasattr(model, "classes_"):
        ax.axvline(1, color="k", linestyle="--", label="margin")
    ax.margins(y=0.3)
    ax.legend(loc="upper right", fontsize="small", framealpha=1)
    return _canvas.label_axes(ax, "margin of a sample", "samples")


def certificate(
    result: bounds.Certificate, test_error: float | None = None, *, ax: Any = None
) -> Any:
    """Draw a certificate's bounds as bars, beside the errors that were observed.

    The observed errors are hatched. A bound is rounded up; one of 1 or more is cut at 1, and
    labelled "over 1". A title says so if held-out samples could not be checked. A dashed
    line marks the error of the best constant answer.

    Parameters
    ----------
    result : Certificate
        What `kernelcore.bounds.certify` returned. Its training or held-out error is always drawn.
    test_error : float or None, default=None
        An error that you measured on test data, in [0, 1], which gets a bar of its own.
    ax : matplotlib.axes.Axes or None, default=None
        The axes to draw on. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `test_error` is not a number in [0, 1].
    ImportError
        If Matplotlib is not installed.

    See Also
    --------
    kernelcore.bounds.certify : Computes a certificate.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from kernelcore import SVC, bounds, plot
    >>> X, y = [[-3], [-1], [1], [2]], [0, 0, 1, 1]
    >>> ax = plot.certificate(bounds.certify(SVC(gamma=1).fit(X, y), X, y))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['training error', 'sample compression', 'PAC-Bayes', 'margin, radius form']
    >>> plt.close(ax.figure)
    """
    observed = {"held-out error" if result.held_out else "training error": result.training_error}
    if test_error is not None:
        observed["test error"] = check.real("test_error", test_error, at_least=0, at_most=1)
    ax, proven = _canvas.panel(ax), {bound.name: bound.value for bound in result.bounds}
    if result.overlap_unchecked:
        ax.set_title("The rows could not be checked against the training rows", fontsize="medium")
    for values, colour, hatch, percent in (
        (observed, _canvas.COLOURS[1], "//", "{:.1%}".format),
        (proven, _canvas.COLOURS[0], None, _percent),
    ):
        widths = np.minimum(list(values.values()), 1)
        bars = ax.barh(list(values), widths, color=colour, hatch=hatch)
        texts = [percent(value) if value < 1 else "over 1" for value in values.values()]
        ax.bar_label(bars, texts, padding=3)
    if result.constant_error is not None:
        ax.axvline(result.constant_error, color="k", linestyle="--", label="best constant answer")
        ax.legend(loc="upper right", fontsize="small", framealpha=1)
    ax.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 5), ylim=(len(observed | proven) - 0.4, -0.6))
    return _canvas.label_axes(ax, f"error ({100 * (1 - result.delta):g}% bounds)", "measure")
