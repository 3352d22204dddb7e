"""The public CT series that lie beside the checkout, in ../shared/ct. None is part of the project."""

import os
from functools import cache, lru_cache
from pathlib import Path

import pytest

from emphysema_node.analysis.findings import measure
from emphysema_node.analysis.method import Method
from emphysema_node.analysis.segmentation.anatomy import segment
from emphysema_node.dicom.acquisitions import find_acquisitions
from emphysema_node.dicom.find import list_files, readable_headers
from emphysema_node.dicom.read import read_volume
from emphysema_node.dicom.stack import lay_out

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
CHESTS = ("lidc-0028", "lidc-0293", "lung1-001", "petctdx-a0001-sharp", "petctdx-a0001-soft")


def real_path(name):
    path = SHARED / "ct" / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real CT ../shared/ct/{name} is absent")
    return path


def volume_in(folder):
    return read_volume(lay_out(find_acquisitions(readable_headers(list_files([folder])))[0]))


@lru_cache(maxsize=2)
def real_volume(name):
    return volume_in(real_path(name))


@cache
def real_findings(name):
    return findings_of(real_volume(name))


def findings_of(volume, **method):
    return measure(segment(volume), Method(**method))
