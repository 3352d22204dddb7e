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
ROUNDS = 400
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

    def without_air(self) -> "Mixture":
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


def fit_lung(hu: Floats, counts: Floats, air: Mixture, *, rounds: int = ROUNDS) -> Mixture:
    """Expectation maximization (6, 7) with the air component fixed, and all means."""
    means_hu = np.array([air.means_hu[0], *(mean for mean in TISSUE_MEANS_HU if mean > air.means_hu[0])])
    means = means_hu[:, None] - air.shift_hu
    # The censored bin's count is shared out, each round, over itself and the values below it.
    hidden = np.arange(np.floor(air.shift_hu) + 1, hu[0] + 1)
    seen = np.flatnonzero(counts[1:]) + 1
    x = np.concatenate([hidden, hu[seen]]) - air.shift_hu
    shares = np.concatenate([np.zeros(len(hidden)), counts[seen]]) / counts.sum()
    # With β = μ/α, the log density is α log α − log Γ(α) − α(1 + divergence) − log x.
    divergence = x / means - np.log(x / means) - 1
    weights, shapes = np.full(len(means), 1 / len(means)), np.array([air.shapes[0]] + [2.0] * (len(means) - 1))
    for _ in range(rounds):
        level = np.log(weights + 1e-300) + shapes * np.log(shapes) - special.gammaln(shapes) - shapes
        joint = np.exp(np.maximum(level[:, None] - shapes[:, None] * divergence, -600)) / x
        total = joint.sum(axis=0)
        shares[: len(hidden)] = counts[0] / counts.sum() * total[: len(hidden)] / total[: len(hidden)].sum()
        posterior = joint * (shares / total)
        weights = posterior.sum(axis=1)
        shapes[1:] = _shape((posterior * divergence).sum(axis=1)[1:] / np.maximum(weights[1:], 1e-300))
    return Mixture(weights, means_hu, shapes, air.shift_hu)


def equal_error_hu(air: Mixture, tissue: Mixture) -> float:
    """The value at which as much air lies above as tissue lies below (10)."""
    return float(optimize.brentq(lambda hu: 1 - air.below(hu) - tissue.below(hu), air.shift_hu, 3000, xtol=1e-4))


def _shape(target: Floats) -> Floats:
    """Solve log α − ψ(α) = target (6): Minka's approximation, then a Newton step on 1/α."""
    target = np.maximum(target, 0.5 / LARGEST_SHAPE)
    alpha = (3 - target + np.sqrt((target - 3) ** 2 + 24 * target)) / (12 * target)
    error = np.log(alpha) - special.digamma(alpha) - target
    return np.asarray(1 / (1 / alpha + error / (alpha - alpha**2 * special.zeta(2, alpha))))
