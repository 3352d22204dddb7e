"""Naming an unforeseen error without leaking what it was working on."""

import traceback
from pathlib import Path


def fault_of(error: BaseException) -> str:
    """An unforeseen error's type and place. Its message is left out, as it may quote a patient's data."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "emphysema_node" in frame.filename] or frames
    return type(error).__name__ + (f" at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else "")
