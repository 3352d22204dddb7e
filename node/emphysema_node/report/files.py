"""Writing a scored series' folder."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from emphysema_node.analysis.cores import in_parallel
from emphysema_node.analysis.findings import Findings
from emphysema_node.dicom.identity import FILES, SCORES_FILE
from emphysema_node.dicom.seg import SegWriter
from emphysema_node.dicom.segments import SegPlan, plan_segs
from emphysema_node.dicom.sources import Sources
from emphysema_node.dicom.sr import build_sr
from emphysema_node.dicom.volumes import write_mask
from emphysema_node.report.additions import additions_of
from emphysema_node.report.documents import write_documents
from emphysema_node.report.evidence import gather
from emphysema_node.report.outputs import EVIDENCE_FILE, SLICES_FILE, SUBJECT_FILE, Outputs, mask_file
from emphysema_node.report.scores import Scores, as_text


def write_files(sources: Sources, findings: Findings, scores: Scores, outputs: Outputs, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    plans, box = plan_segs(findings), findings.anatomy.chest.box
    writer = SegWriter(sources, box)

    def documents() -> None:
        if outputs.later:
            gather(findings).save(folder / EVIDENCE_FILE)
            (folder / SUBJECT_FILE).write_text(json.dumps(asdict(sources.identity.subject)))
            (folder / SLICES_FILE).write_text(json.dumps(_slices(sources, box[0])))
        elif outputs.pdf or outputs.summary_image:
            write_documents(sources.identity, scores, gather(findings), outputs, folder)

    def report() -> None:
        sr = build_sr(sources, findings, plans, additions_of(scores))
        sr.save_as(folder / FILES["report"], enforce_file_format=True)

    def seg(kind: str, plan: SegPlan) -> None:
        writer.build(kind, plan).save_as(folder / FILES[kind], enforce_file_format=True)

    steps: list[Callable[[], None]] = [documents]
    if outputs.dicom:
        steps += [report, *(partial(seg, kind, plan) for kind, plan in plans.items())]
    if outputs.masks:
        for kind, plan in plans.items():
            layers = {kind: plan.segments[0]} | ({"adaptive": plan.segments[1]} if plan.overlapping else {})
            steps += [
                partial(write_mask, folder / mask_file(name, outputs.masks), sources.stack, box, segment.labels)
                for name, segment in layers.items()
            ]
    in_parallel(lambda step: step(), steps)
    (folder / SCORES_FILE).write_text(as_text(scores), encoding="utf-8")


def _slices(sources: Sources, span: slice) -> dict[str, object]:
    """For the web page's viewer: the chest's images from foot to head, and how to turn one upright."""
    stack = sources.stack
    return {
        "frames": [(frame.sop_instance, frame.number) for frame in stack.frames[span]],
        "transposed": stack.transposed,
        "directions": stack.directions,
        "pixel_mm": stack.grid.pixel_mm,
    }
