import numpy as np
import pytest
import SimpleITK

from emphysema_node import api
from tests.kit.chests import RIGHT, dice, tiny


def test_a_folder_an_image_and_an_array_give_the_same(new_scan):
    scan, chest = new_scan(), tiny()
    ((uid, from_folder),) = api.score_folder(scan.paths[0].parent)
    from_array = api.score_array(chest.volume.hu.astype(float), chest.volume.grid.spacing_mm)
    image = SimpleITK.ReadImage([str(path) for path in scan.paths])
    turned = SimpleITK.DICOMOrient(image, "AIR")
    from_image = api.score_image(turned)
    assert uid == scan.uid
    assert from_folder.scores["regions"] == from_array.scores["regions"] == from_image.scores["regions"]
    assert dice(from_array.masks["Right lung"], chest.truth == RIGHT) > 0.95
    mask = SimpleITK.GetImageFromArray(from_image.masks["Right lung"].astype(np.uint8))
    mask.CopyInformation(turned)
    assert np.array_equal(
        SimpleITK.GetArrayFromImage(SimpleITK.DICOMOrient(mask, "LPS")), from_folder.masks["Right lung"]
    )


def test_one_label_for_both_lungs_is_parted():
    chest = tiny()
    found = api.score_array(chest.volume.hu, (4, 2, 2), lung_mask=np.isin(chest.truth, (1, 2)))
    assert dice(found.masks["Right lung"], chest.truth == RIGHT) > 0.995


def test_half_a_chest_is_refused():
    with pytest.raises(api.Refused, match="cut off"):
        api.score_array(tiny().volume.hu[:30], (4, 2, 2))
