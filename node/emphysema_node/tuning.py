"""Settings of the process itself. They must be made before numpy is imported."""

import gc
import os


def tune_process() -> None:
    # We share out the cores ourselves; these libraries' own threads would only spin beside ours.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    # Imports make a million objects that never die, and the collector would go through them again and again.
    gc.set_threshold(100_000, 10, 10)
