"""The measures of each region, as readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.measures import catalog, clusters
from emphysema_node.analysis.measures.adaptive import Adaptive
from emphysema_node.analysis.measures.catalog import Measure, Reading
from emphysema_node.analysis.measures.density import Histogram, Histograms
from emphysema_node.analysis.measures.regions import Region
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.runs import joined
from emphysema_node.analysis.segmentation.anatomy import Anatomy
from emphysema_node.analysis.volume import SIDES, Floats, Indices, Labels, Mask

# Noise that varies along the chest can lift a whole region a little; disease also shows in neighbourhoods.
LEAST_EXCESS_PERCENT = 2.0

Values = Iterator[tuple[Measure, float | None]]


@dataclass(frozen=True)
class _Voxels:
    """A mask as a list: each voxel's flat index, slice, lung and lobe."""

    flat: Indices
    z: NDArray[np.int16]
    lungs: Labels
    lobes: Labels


@dataclass(frozen=True)
class RegionScorer:
    """`scored` holds the histograms behind the headline scores, and `emphysema` their voxels below the threshold."""

    anatomy: Anatomy
    lobes: Labels
    regions: dict[str, Region]
    method: Method
    threshold_hu: int
    scanned: Histograms
    scored: Histograms
    emphysema: Mask
    adaptive: Adaptive | None

    def _listed(self, mask: Mask) -> _Voxels:
        flat = np.flatnonzero(mask)
        return _Voxels(
            flat, (flat // mask[0].size).astype(np.int16), self.anatomy.lungs.ravel()[flat], self.lobes.ravel()[flat]
        )

    @cached_property
    def cluster_ml(self) -> dict[str, Floats]:
        """The volumes of each region's clusters."""
        low = self._listed(self.emphysema)
        single = [region for region in self.regions.values() if region.name != "both"]
        found = dict(
            zip((region.name for region in single), in_parallel(partial(self._cluster_ml, low), single), strict=True)
        )
        return found | {"both": np.concatenate([found[side] for side in SIDES if side in found])}

    def readings(self) -> list[Reading]:
        """Every measure for every region. The regions of a lung that is absent have the same ones, all null."""
        marked = self._listed(self.adaptive.mask) if self.adaptive else None
        readings = []
        for name in (*catalog.REGIONS, *(lobe for lobe in catalog.LOBES if lobe in self.regions)):
            present = name in self.regions
            region = self.regions[name if present else _mirrored(name)]
            scanned = self.scanned.of(region)
            values = [
                *self._density(region, scanned),
                *self._clusters(region, self.cluster_ml[region.name]),
                *self._adaptive(region, scanned, marked),
            ]
            plain = [(catalog.as_scanned(measure), value) for measure, value in self._thresholds(scanned, scanned)]
            for section, pairs in ((("regions", name), values), (("regions", name, "as_scanned"), plain)):
                readings += [Reading(section, measure, value if present else None) for measure, value in pairs]
        return readings

    def _density(self, region: Region, scanned: Histogram) -> Values:
        scored = self.scored.of(region)
        yield catalog.VOLUME, scanned.volume_ml
        yield catalog.MASS, scanned.mass_g
        yield from self._thresholds(scored, scanned)
        if region.name in ("both", *SIDES):
            upper, lower = (self._third(region, third).percent_below(self.threshold_hu) for third in ("upper", "lower"))
            yield catalog.UPPER_MINUS_LOWER, upper - lower

    def _thresholds(self, histogram: Histogram, scanned: Histogram) -> Values:
        yield catalog.EMPHYSEMA_INDEX, histogram.percent_below(self.threshold_hu)
        for threshold_hu in self.method.thresholds_hu:
            yield catalog.laa(threshold_hu), histogram.percent_below(threshold_hu)
        for percent in self.method.percentiles:
            yield catalog.percentile(percent), histogram.percentile_hu(percent)
        # Noise does not move the mean, so filtering could only distort it.
        yield catalog.MEAN_DENSITY, scanned.mean_hu

    def _third(self, region: Region, third: str) -> Histogram:
        parts = [self.regions[f"{name}_{third}_third"] for name, side in SIDES.items() if side in region.sides]
        return Histogram(np.sum([self.scored.of(part).ml for part in parts], axis=0))

    def _cluster_ml(self, low: _Voxels, region: Region) -> Floats:
        span = region.slices
        own = (low.z >= span.start) & (low.z < span.stop) & region.within(low.lungs, low.lobes)
        voxel_ml = self.anatomy.chest.volume.grid.voxel_ml
        return clusters.cluster_volumes_ml(
            *joined(low.flat[own], self.emphysema.shape[2]), self.emphysema.shape, voxel_ml
        )

    def _clusters(self, region: Region, cluster_ml: Floats) -> Values:
        grid = self.anatomy.chest.volume.grid
        planes = [
            self.emphysema[z] & region.within(self.anatomy.lungs[z], self.lobes[z])
            for z in clusters.sampled_slices(grid.z_mm, region.slices)
        ]
        sizes = np.rint(cluster_ml / np.median(grid.voxel_ml)).astype(np.intp)
        for dimensions, law in ((2, clusters.power_law_2d(planes)), (3, clusters.power_law(sizes))):
            values = (law.exponent, law.r_squared, law.clusters) if law else (None, None, None)
            yield from zip(catalog.FRACTAL[dimensions], values, strict=True)
        yield catalog.LARGEST_CLUSTER, float(cluster_ml.max(initial=0))

    def _adaptive(self, region: Region, scanned: Histogram, marked: _Voxels | None) -> Values:
        measures = (catalog.ADAPTIVE_SHARE, catalog.ADAPTIVE_BARE_SHARE, catalog.ADAPTIVE_VERDICT)
        if self.adaptive is None or marked is None:
            yield from ((measure, None) for measure in measures)
            return
        counts = np.bincount(marked.z[region.within(marked.lungs, marked.lobes)], minlength=len(region.shares))
        marked_ml = counts @ (region.shares * self.anatomy.chest.volume.grid.voxel_ml)
        marked_percent = 100 * float(marked_ml) / scanned.volume_ml
        verdict = self.adaptive.exceeds_normal[region.name] and marked_percent >= LEAST_EXCESS_PERCENT
        values = (marked_percent, scanned.percent_below(self.adaptive.threshold.threshold_hu), verdict)
        yield from zip(measures, values, strict=True)


def _mirrored(name: str) -> str:
    return name.replace("right", "left") if name.startswith("right") else name.replace("left", "right")
