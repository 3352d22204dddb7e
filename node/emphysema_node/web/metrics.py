"""Prometheus metrics, read from the tables, so that every process of a site reports the same."""

import time
from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from emphysema_node.jobs.site import Site
from emphysema_node.jobs.tables import UNDER_WAY, Delivery, Revision, Series, State


class SiteCollector(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        count = sa.func.count()
        yield GaugeMetricFamily("emphysema_spare_disk_bytes", "Room above the reserve.", self._site.spool.spare_bytes())
        with self._site.database.reading() as session:
            states = session.execute(sa.select(Series.state, count).group_by(Series.state)).all()
            pending = sa.select(Delivery.destination, count).where(Delivery.job > "").group_by(Delivery.destination)
            deliveries = session.execute(pending).all()
            scored = sa.select(count, sa.func.sum(Revision.seconds)).where(Revision.number > 0)
            analyses, seconds = session.execute(scored).one()
            unfinished = Series.state.in_((*UNDER_WAY, State.SENDING))
            oldest = session.scalar(sa.select(sa.func.min(Series.last_image_at)).where(unfinished))
        for name, meaning, label, zeros, rows in (
            ("series", "Series in each state.", "state", State, states),
            (
                "pending_deliveries",
                "Results not yet stored.",
                "destination",
                self._site.settings.destinations,
                deliveries,
            ),
        ):
            gauge = GaugeMetricFamily(f"emphysema_{name}", meaning, labels=[label])
            for key, value in (dict.fromkeys(zeros, 0) | {row[0]: row[1] for row in rows}).items():
                gauge.add_metric([key], value)
            yield gauge
        yield SummaryMetricFamily("emphysema_analysis_seconds", "Analyses that gave scores.", analyses, seconds or 0)
        waited = time.time() - oldest if oldest else 0
        yield GaugeMetricFamily("emphysema_oldest_unfinished_seconds", "Since its last image arrived.", waited)
