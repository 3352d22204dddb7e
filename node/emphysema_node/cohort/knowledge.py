"""What a site knows besides a scan's images: the patient's earlier scores, and its own models."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace

from emphysema_node.cohort.change import Yardstick
from emphysema_node.cohort.history import history, priors_among
from emphysema_node.cohort.models import Estimator
from emphysema_node.cohort.patients import Patient
from emphysema_node.report.scores import Scores
from emphysema_node.report.table import columns


@dataclass(frozen=True)
class Knowledge:
    priors: tuple[Scores, ...] = ()
    yardstick: Yardstick = field(default_factory=Yardstick)
    estimators: tuple[Estimator, ...] = ()

    def about(self, patient: Patient, before: tuple[str, str]) -> Knowledge:
        """With only those of the priors that are this patient's, and earlier."""
        return replace(self, priors=tuple(priors_among(self.priors, patient, before)))

    @property
    def digest(self) -> str:
        """Changes when `added_to` might."""
        priors = [(prior["series_instance_uid"], prior["threshold_hu"], prior["regions"]) for prior in self.priors]
        return hashlib.sha256(repr((priors, priors and self.yardstick, self.estimators)).encode()).hexdigest()

    def added_to(self, scores: Scores) -> Scores:
        change = {"change": history(scores, self.priors, self.yardstick)} if self.priors else {}
        estimates = [asdict(each) for model in self.estimators for each in model.estimates(columns(scores))]
        # Through JSON, so that fresh scores equal stored ones: it has no tuples.
        added: Scores = json.loads(json.dumps(change | ({"estimates": estimates} if estimates else {})))
        return scores | added
