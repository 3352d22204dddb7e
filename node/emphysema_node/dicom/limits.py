"""The largest input that is read. Past these, a series is refused before memory is taken for it."""

MOST_PIXELS_A_SIDE = 2048
MOST_SLICES = 10_000
# 3,000 slices of 1024 × 1024 take 5.9 GiB.
MOST_DECODED_BYTES = 8 * 2**30
MOST_LENGTH_MM = 3000.0
# Clinical pixels measure 0.1 to 1.5 mm.
PIXEL_RANGE_MM = (0.05, 5.0)
# The header of an Enhanced CT with 10,000 frames takes about 20 MiB.
MOST_HEADER_BYTES = 64 * 2**20

MOST_ZIP_BYTES = 64 * 2**30
MOST_ZIP_MEMBERS = 200_000
# CT deflates to between a half and a fifth of its size.
MOST_ZIP_RATIO = 200
