"""The adaptive threshold's model: a shifted Gamma for air, and a mixture that shares its shift for the lung.

Equation numbers are those of the paper. All fits work on histograms of whole HU values. The lowest bin is censored:
it stands for every value at or below it, since scanners clip there.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from emphysema_node.analysis.verdicts import Unmeasurable
from emphysema_node.analysis.volume import Floats

TISSUE_MEANS_HU = (-950, -900, -850, -800, -750, -700, -600, -500, -400)
# For symmetric air the likelihood pushes δ to −∞. This many deviations below the mean, a Gamma is as good as normal.
DEEPEST_SHIFT = 15
ROUNDS = 150
# Brings the likelihood's curvature near 1, which the optimizer assumes at first.
COST_SCALE = 100
# A narrower component than this is a spike in the histogram, not a tissue.
LARGEST_SHAPE = 1e5


@dataclass(frozen=True)
class Mixture:
    """Shifted Gammas with these weights, means and shapes α. Each has the scale β = (mean − δ) / α."""

    weights: Floats
    means_hu: Floats
    shapes: Floats
    shift_hu: float

    def below(self, hu: Floats | float) -> Floats:
        """The cumulative distribution (11)."""
        above_shift = np.maximum(np.asarray(hu)[..., None] - self.shift_hu, 0)
        scaled = above_shift * self.shapes / (self.means_hu - self.shift_hu)
        return np.asarray(special.gammainc(self.shapes, scaled) @ self.weights)

    def without_air(self) -> Mixture:
        """The first component dropped and the others' weights rescaled (8)."""
        return Mixture(self.weights[1:] / self.weights[1:].sum(), self.means_hu[1:], self.shapes[1:], self.shift_hu)

    def distance(self, hu: Floats, counts: Floats) -> float:
        """The Kolmogorov-Smirnov distance to a histogram."""
        return float(np.abs(self.below(hu + 0.5) - counts.cumsum() / counts.sum()).max())


def fit_air(hu: Floats, counts: Floats, highest_shift_hu: float) -> Mixture:
    """Maximum likelihood (3), with the censoring that rules out the closed forms (4) and (5)."""
    shares = counts / counts.sum()
    mean = float(shares @ hu)
    deviation = float(np.sqrt(shares @ (hu - mean) ** 2))
    if deviation < 1 or shares[0] > 0.7:
        raise Unmeasurable("the air in the trachea is uniform or nearly all clipped, so its spread is unknown")
    highest = min(highest_shift_hu, hu[0] - 1)

    def air(scaled: Floats) -> Mixture:
        centre, spread, shift = mean + deviation * scaled[0], deviation * scaled[1], highest - deviation * scaled[2]
        centre = max(centre, shift + 1)
        return Mixture(np.ones(1), np.array([centre]), np.array([((centre - shift) / spread) ** 2]), shift)

    def cost(scaled: Floats) -> float:
        return float(-shares @ np.log(np.maximum(np.diff(air(scaled).below(hu + 0.5), prepend=0), 1e-300)))

    deepest = max(DEEPEST_SHIFT - (mean - highest) / deviation, 0)
    bounds = [(-3, 1), (0.3, 4), (0, deepest)]
    return air(optimize.minimize(cost, [0, 1, deepest / 2], method="L-BFGS-B", bounds=bounds, tol=1e-12).x)


class LungLikelihood:
    """A lung's histogram under the mixture whose air component, shift and means are all fixed."""

    def __init__(self, hu: Floats, counts: Floats, air: Mixture) -> None:
        self._air = air
        self._means_hu = np.array([air.means_hu[0], *(mean for mean in TISSUE_MEANS_HU if mean > air.means_hu[0])])
        # The censored bin stands for itself and all the values below it.
        hidden = np.arange(np.floor(air.shift_hu) + 1, hu[0] + 1)
        seen = np.flatnonzero(counts[1:]) + 1
        self._hidden, self._censored_share, self._shares = (
            len(hidden),
            counts[0] / counts.sum(),
            counts[seen] / counts.sum(),
        )
        self._x = np.concatenate([hidden, hu[seen]]) - air.shift_hu
        ratio = self._x / (self._means_hu[:, None] - air.shift_hu)
        self._divergence = ratio - np.log(ratio) - 1

    def expectation_maximization(self, rounds: int) -> Mixture:
        """(6) and (7), from the paper's starting values."""
        count = len(self._means_hu)
        weights, shapes = np.full(count, 1 / count), np.array([self._air.shapes[0]] + [2.0] * (count - 1))
        for _ in range(rounds):
            _, support, divergence = self._expect(weights, shapes)
            weights, shapes[1:] = weights * support, _shape(divergence[1:] / np.maximum(support[1:], 1e-300))
        return Mixture(weights, self._means_hu, shapes, self._air.shift_hu)

    def climbed(self, start: Mixture) -> Mixture:
        """The maximum that EM is heading for. EM itself needs tens of thousands of rounds to part air from the
        −950 HU component, and stopping early puts the threshold up to 8 HU low.
        """
        count = len(start.weights)

        def shapes_of(point: Floats) -> Floats:
            return np.concatenate([start.shapes[:1], np.exp(point[count:])])

        def cost(point: Floats) -> tuple[float, Floats]:
            # Adding the weights' sum makes it 1 at the minimum, with no constraint.
            weights, shapes = np.maximum(point[:count], 0), shapes_of(point)
            likelihood, support, divergence = self._expect(weights, shapes)
            by_shape = weights * shapes * (support * (np.log(shapes) - special.digamma(shapes)) - divergence)
            return COST_SCALE * (weights.sum() - likelihood), COST_SCALE * np.concatenate([1 - support, -by_shape[1:]])

        bounds = [(1e-9, 1.0)] * count + [(0.0, np.log(LARGEST_SHAPE))] * (count - 1)
        first = np.clip(np.concatenate([start.weights, np.log(start.shapes[1:])]), *np.transpose(bounds))
        options = {"maxiter": 500, "ftol": 1e-8}
        found = optimize.minimize(cost, first, jac=True, method="SLSQP", bounds=bounds, options=options)
        best = found.x if found.fun <= cost(first)[0] else first
        return Mixture(best[:count] / best[:count].sum(), start.means_hu, shapes_of(best), start.shift_hu)

    def _expect(self, weights: Floats, shapes: Floats) -> tuple[float, Floats, Floats]:
        """The mean log likelihood; and for each component, per unit of its weight, the sums of its posterior (7)
        and of its posterior times the right side of (6).
        """
        # With β = μ/α, the log density is α log α − log Γ(α) − α(1 + divergence) − log x.
        level = shapes * np.log(shapes) - special.gammaln(shapes) - shapes
        density = np.exp(np.maximum(level[:, None] - shapes[:, None] * self._divergence, -300)) / self._x
        total = np.einsum("j,ji->i", weights, density) + 1e-300
        censored, seen = total[: self._hidden].sum(), total[self._hidden :]
        scaled = density * np.concatenate([np.full(self._hidden, self._censored_share / censored), self._shares / seen])
        likelihood = self._censored_share * np.log(censored) + np.sum(self._shares * np.log(seen))
        return float(likelihood), scaled.sum(axis=1), (scaled * self._divergence).sum(axis=1)


def fit_lung(hu: Floats, counts: Floats, air: Mixture) -> Mixture:
    likelihood = LungLikelihood(hu, counts, air)
    return likelihood.climbed(likelihood.expectation_maximization(ROUNDS))


def equal_error_hu(air: Mixture, tissue: Mixture) -> float:
    """The value at which as much air lies above as tissue lies below (10)."""
    return float(optimize.brentq(lambda hu: 1 - air.below(hu) - tissue.below(hu), air.shift_hu, 3000, xtol=1e-4))


def _shape(target: Floats) -> Floats:
    """Solve log α − ψ(α) = target (6): Minka's approximation, then a Newton step on 1/α."""
    target = np.maximum(target, 0.5 / LARGEST_SHAPE)
    alpha = (3 - target + np.sqrt((target - 3) ** 2 + 24 * target)) / (12 * target)
    error = np.log(alpha) - special.digamma(alpha) - target
    return np.asarray(1 / (1 / alpha + error / (alpha - alpha**2 * special.zeta(2, alpha))))
