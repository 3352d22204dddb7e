"""Timing whole processes, in turns."""

import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pydicom

from tests.kit.real import SHARED


@dataclass
class Run:
    seconds: float
    megabytes: float = 0
    output: str = ""


def timed(*arguments, status=(0,)):
    """Memory is the peak of RSS, summed over the process and its children."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    while True:
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=0.05)
            break
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
    assert process.returncode in status, arguments
    return Run(time.perf_counter() - started, peak / 2**20, output)


def baseline(folder, out):
    return timed(sys.executable, SHARED / "tools/baseline.py", folder, out)


def in_turns(rounds, *contenders):
    """The median run of each. They take turns, so that a slow minute of the machine costs all alike."""
    runs = zip(*([contender() for contender in contenders] for _ in range(rounds)), strict=True)
    return [
        Run(statistics.median(r.seconds for r in each), statistics.median(r.megabytes for r in each), each[-1].output)
        for each in runs
    ]


def stopwatch(work):
    started = time.perf_counter()
    work()
    return Run(time.perf_counter() - started)


def decompressed(source, folder):
    folder.mkdir(parents=True)
    for path in source.iterdir():
        image = pydicom.dcmread(path)
        if image.file_meta.TransferSyntaxUID.is_compressed:
            image.decompress(generate_instance_uid=False)
        image.save_as(folder / path.name)
    return folder


def renamed(source, folder, number):
    """A copy that is another patient's series."""
    folder.mkdir(parents=True)
    for path in source.iterdir():
        image = pydicom.dcmread(path)
        image.PatientID = f"COPY{number}"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            image[keyword].value = pydicom.uid.generate_uid(entropy_srcs=[image[keyword].value, str(number)])
        image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
        image.save_as(folder / path.name)
    return folder
