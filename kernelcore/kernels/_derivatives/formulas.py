"""The node of every kernel in the core's table, whose row states its slopes."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.kernels._derivatives.node import Binding, LengthScale, Node, differentiates
from kernelcore.kernels._derivatives.panel import Chain, Panel
from kernelcore.kernels._derivatives.terms import Monomial, Radial, Term
from kernelcore.kernels._hyperparameters import with_positive_entries
from kernelcore.kernels._rows import Formula, as_dense, bind_rows
from kernelcore.kernels._vector import VectorKernel, _DecayingKernel

# The typical distance between samples is estimated from this many of them.
_DISTANCE_SAMPLE = 256


@differentiates(VectorKernel)
class _FormulaNode(Node):
    """A kernel f(u). Its scale is the hyperparameter that sets gamma, and so multiplies u."""

    def __init__(self, kernel: VectorKernel, binding: Binding) -> None:
        super().__init__(kernel, binding)
        self._kernel, self._X = kernel, kernel._rows(binding.X, "X")
        free = [each for each in kernel._learnable if (kernel, each.name) in binding.positions]
        self._free = [(each, binding.positions[kernel, each.name]) for each in free]

    def _evaluate(self) -> None:
        self._formula = self._kernel._formula(self._X.shape[1])
        self.signal = bind_rows(self._formula, self._X, self._X)

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        slopes, per_feature = [], None
        for (name, _, constant, power), position in self._free:
            if constant is not None:
                scale = power * self._formula.parameters[constant]
                slopes.append((core.PARAMETER + constant, position, scale))
            elif self._formula.gammas is None:
                slopes.append((core.LOG_ARGUMENT, position, self._rate(power)))
            else:
                per_feature = position, self._rate(power), self._scaled_features(name)
        if per_feature is None:
            panel.add(self.operator, chain, slopes)
        else:
            panel.add_per_feature(self.operator, chain, slopes, *per_feature)

    def terms(self) -> list[Term] | None:
        """A kernel of the squared distance has a term if its scale is all that is learned."""
        (name, _, constant, power), position = self._free[0]
        is_simple = len(self._free) == 1 and constant is None and not sp.issparse(self._X)
        if not is_simple or not isinstance(self._kernel, _DecayingKernel):
            return None
        unit, scales = copy(self._kernel), getattr(self._kernel, name)
        setattr(unit, name, with_positive_entries(scales, np.ones(1)))
        if (formula := unit._formula(self._X.shape[1])).metric != "squared":
            return None
        X, exponent = formula.transform.rows_for_core(self._X), core.gamma_power(formula.name)
        factors = np.array([formula.gamma**exponent])
        if formula.gammas is not None:
            is_learned = np.asarray(scales) > 0
            X, factors = X[:, is_learned], factors * formula.gammas[is_learned]
        weights = [Monomial(c, power * exponent, (position + f,)) for f, c in enumerate(factors)]
        return [Term(Radial(Formula(formula.name, 1, formula.parameters), X, weights))]

    def _rate(self, power: float) -> float:
        """Return d log u / d log(the scale), where gamma is proportional to this power of it."""
        return power * core.gamma_power(self._formula.name)

    @cached_property
    def _centred(self) -> Array:
        X = as_dense(self._formula.transform.rows_for_core(self._X)).astype(np.float64)
        return X - X.mean(axis=0)

    def _scaled_features(self, name: str) -> Array:
        """Return the features whose scales are learned. Their squared differences add up to u."""
        assert self._formula.gammas is not None
        is_learned = np.asarray(getattr(self._kernel, name)) > 0
        return self._centred[:, is_learned] * np.sqrt(self._formula.gammas[is_learned])

    def length_scales(self) -> Iterator[LengthScale]:
        for (name, _, constant, power), position in self._free:
            if constant is None and isinstance(self._kernel, _DecayingKernel):
                yield self._length_scale(name, position, self._rate(power))

    def _length_scale(self, name: str, position: int, rate: float) -> LengthScale:
        """At the typical value, u has the mean 1, and the features have equal shares in it."""
        negated = bind_rows(self._formula.negated_argument(), self._X, self._X)
        if self._formula.gammas is None:
            some = np.arange(0, negated.rows, -(-negated.rows // _DISTANCE_SAMPLE))
            means = -negated.block(some, some).mean(keepdims=True)[0]
        else:
            variances = self._scaled_features(name).var(axis=0)
            means = 2 * variances * np.count_nonzero(variances)
        values = np.ravel(getattr(self._kernel, name))
        typical = np.log(values[values > 0]) - np.log(np.where(means > 0, means, np.nan)) / rate
        degree = 2 if self._formula.metric == "squared" else 1  # of u, in the distance

        def distances(rows: Array) -> Array:
            return np.abs(negated.block(rows)) ** (1 / degree)

        return LengthScale(position, typical, -degree / rate, distances)
