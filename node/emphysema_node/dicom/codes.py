"""The coded concepts in our objects."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from emphysema_node.analysis.measures.catalog import Measure
from emphysema_node.analysis.volume import LEFT, RIGHT

PRIVATE = "99EMPHNODE"
PRIVATE_SCHEME = CodingSchemeIdentificationItem(PRIVATE, name="emphysema-node measures")

LUNG = Code("39607008", "SCT", "Lung")
AIRWAYS = Code("110726009", "SCT", "Trachea and bronchus")
DIAPHRAGM = Code("5798000", "SCT", "Diaphragm")
BILATERAL = Code("51440002", "SCT", "Bilateral")
LATERALITY = {RIGHT: Code("24028007", "SCT", "Right"), LEFT: Code("7771000", "SCT", "Left")}
ZONES = {
    "upper": Code("281392002", "SCT", "Upper zone of lung"),
    "middle": Code("281393007", "SCT", "Middle zone of lung"),
    "lower": Code("281394001", "SCT", "Lower zone of lung"),
}
LOBES = {
    "upper": Code("45653009", "SCT", "Upper lobe of lung"),
    "middle": Code("72481006", "SCT", "Middle lobe of right lung"),
    "lower": Code("90572001", "SCT", "Lower lobe of lung"),
}
ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
ABNORMALITY = Code("49755003", "SCT", "Morphologically Abnormal Structure")
# SNOMED's "Pulmonary emphysema" is a diagnosis, which a threshold cannot make.
LOW_ATTENUATION = Code("LAA", PRIVATE, "Low-attenuation area")

MORPHOLOGY = Code("123104", "DCM", "Morphological Operations")
HISTOGRAM = Code("123105", "DCM", "Histogram Analysis")
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
PROCEDURE = Code("25045-6", "LN", "CT unspecified body region")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
DEVICE = Code("121007", "DCM", "Device")
COMMENT = Code("121106", "DCM", "Comment")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
WARNING = Code("WARNING", PRIVATE, "Warning")
CHANGE = Code("CHANGE", PRIVATE, "Change between scans")
ESTIMATE = Code("ESTIMATE", PRIVATE, "Estimate by a model of this site")
YES_NO = {True: Code("373066001", "SCT", "Yes"), False: Code("373067005", "SCT", "No")}


def name_of(measure: Measure) -> Code:
    return Code(measure.code, measure.scheme or PRIVATE, measure.label)


def unit_of(measure: Measure) -> Code:
    return Code(measure.unit.value[0], "UCUM", measure.unit.value[1])
