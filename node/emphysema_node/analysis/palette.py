"""The colour of each mask, in SEGs and pictures alike: Okabe and Ito's, which colour-blind readers can tell apart."""

RGB = {
    ("right", "lung"): (86, 180, 233),
    ("left", "lung"): (0, 158, 115),
    ("lobe", "border"): (255, 255, 255),
    ("right_upper", "lobe"): (86, 180, 233),
    ("right_middle", "lobe"): (230, 159, 0),
    ("right_lower", "lobe"): (0, 114, 178),
    ("left_upper", "lobe"): (0, 158, 115),
    ("left_lower", "lobe"): (204, 121, 167),
    ("airways", "lumen"): (240, 228, 66),
    ("right", "diaphragm"): (204, 121, 167),
    ("left", "diaphragm"): (204, 121, 167),
    ("emphysema", "fixed"): (213, 94, 0),
    ("emphysema", "adaptive"): (230, 159, 0),
}
