"""The largest inputs accepted. docs/limits.md states them for users."""

JPEG_PIXELS = 250_000_000  # decoded at an eighth of their size
PIXELS = 80_000_000
TEXT_CHARACTERS = 1_000_000
COLUMNS = 20_000
CLASSES = 2_000
WORDS = 4_000
SVM_ROWS = 10_000
CHANNELS = 2_000
STEPS = 2_000_000  # in one example
WINDOWS = 1_000_000
NESTING = 100
FILE_BYTES = 2 * 1024**3  # also once unpacked
CLIP_BYTES = 64 * 1024**3  # sound and video are streamed
CELLS = 200_000_000
