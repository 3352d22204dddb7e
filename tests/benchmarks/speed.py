"""The table in docs/performance.md:  python -m tests.benchmarks.speed [--more FOLDER] [--rounds N] [PART...]

FOLDER holds a folder of DICOM for each series of ../shared/ct/more.tsv, named by its id.
"""

import argparse
import itertools
import json
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import httpx

from tests.benchmarks import large
from tests.benchmarks.timing import Run, baseline, decompressed, in_turns, renamed, stopwatch, timed
from tests.kit import rewrites as r
from tests.kit.readback import BIN
from tests.kit.real import SHARED
from tests.kit.servers import Node, Orthanc, eventually, storescu

PROGRAM = BIN / "emphysema-node"
MEDIUM = ("ricord-0082",)


class Bench:
    def __init__(self, scratch, more, rounds):
        self.scratch, self.more, self.rounds, self._numbers = scratch, more, rounds, itertools.count()
        self.series = cache(self._series)
        self.against_baseline = cache(self._against_baseline)

    def _series(self, name):
        return decompressed(self.more / name if name in MEDIUM else SHARED / "ct" / name, self.scratch / name)

    def fresh(self):
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        return self.scratch / "out"

    def analyze(self, *arguments):
        return timed(PROGRAM, "analyze", *arguments, "--out", self.fresh())

    def _against_baseline(self, name):
        folder = self.series(name)
        return in_turns(self.rounds, lambda: self.analyze(folder), lambda: baseline(folder, self.fresh()))

    @contextmanager
    def site(self, **node):
        """A node with default timing and workers, and an Orthanc for its results."""
        folder = self.scratch / f"site{next(self._numbers)}"
        folder.mkdir()
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, folder)
            orthanc = Orthanc(folder / "orthanc")
            server = Node(
                folder / "node", [orthanc.peer], node={"settle_seconds": 1.0, "workers": os.cpu_count(), **node}
            )
            stack.callback(orthanc.stop)
            stack.callback(server.kill)
            yield server, orthanc.start()

    def whole_process(self):
        for name in ("lidc-0293", *(MEDIUM if self.more else ()), "petctdx-a0001-soft"):
            ours, theirs = self.against_baseline(name)
            yield f"analyze, {name}", ratio(theirs, ours)
            yield (
                "  its memory",
                f"{ours.megabytes / theirs.megabytes:.2f} ({ours.megabytes:.0f} and {theirs.megabytes:.0f} MB)",
            )

    def stages(self):
        theirs = self.against_baseline("lidc-0293")[1]
        runs = [
            timed(sys.executable, "-m", "tests.benchmarks.stages", self.series("lidc-0293")) for _ in range(self.rounds)
        ]
        ours = {
            key: sorted(json.loads(run.output)[key] for run in runs)[len(runs) // 2]
            for key in json.loads(runs[0].output)
        }
        yield "read, of the baseline's read", f"{ours.pop('read') / json.loads(theirs.output)['seconds']['read']:.2f}"
        yield "SEG frames, against highdicom", f"{ours.pop('highdicom frame') / ours.pop('our frame'):.1f}×"
        for key, seconds in ours.items():
            yield f"{key}, of the baseline's run", f"{seconds / theirs.seconds:.3f} ({seconds:.2f} s)"

    def node(self):
        paths = sorted(self.series("lidc-0293").iterdir())

        def first_series():
            with self.site() as (node, orthanc):
                node.start().send(paths, calling="ORTHANC")
                return stopwatch(
                    lambda: eventually(
                        lambda: {"SEG", "SR"} <= set(kinds := modalities(orthanc)) and kinds.count("SEG") >= 4
                    )
                )

        def taking_in(ours):
            with self.site(settle_seconds=240) as (node, orthanc):
                port = node.start().port if ours else orthanc.port
                eventually(lambda: not ours or all(w.cpu_percent(0.3) == 0 for w in node.workers()))
                return stopwatch(lambda: storescu(port, paths, calling="ORTHANC").check_returncode())

        (ours,), theirs = in_turns(self.rounds, first_series), self.against_baseline("lidc-0293")[1]
        yield (
            "first series to SEGs and SR, of the baseline's run",
            f"{ours.seconds / theirs.seconds:.2f} ({ours.seconds:.1f} s)",
        )
        ours, theirs = in_turns(self.rounds, lambda: taking_in(True), lambda: taking_in(False))
        yield "taking in, against Orthanc", ratio(theirs, ours)

    def twenty(self):
        source = self.series("lidc-0028")
        folders = [renamed(source, self.scratch / "twenty" / str(number), number) for number in range(20)]
        some = folders[: 2 * os.cpu_count()]

        def baselines():
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                run = stopwatch(lambda: list(pool.map(lambda f: baseline(f, self.scratch / "out" / f.name), some)))
            return Run(run.seconds * len(folders) / len(some))

        def burst(node):
            for folder in folders:
                node.send(list(folder.iterdir()), calling="ORTHANC")
            eventually(lambda: time.sleep(0.3) or {state for state, _ in node.states().values()} == {"delivered"}, 900)

        def to_the_node():
            with self.site() as (node, _):
                node.start()
                return stopwatch(lambda: burst(node))

        theirs, analyze, node = in_turns(self.rounds, baselines, lambda: self.analyze(*folders), to_the_node)
        yield "twenty of lidc-0028, analyze", ratio(theirs, analyze)
        yield "twenty of lidc-0028, to the node", ratio(theirs, node)

    def decoding(self):
        script = "from tests.benchmarks.stages import decode; decode()"
        for name, syntax in (("JPEG-LS", r.uid.JPEGLSLossless), ("JPEG 2000", r.uid.JPEG2000Lossless)):
            r.saved(r.load(self.series("petctdx-a0001-soft")), self.scratch / name, r.compressed(syntax))
            one, every = (
                float(timed(*pinned, sys.executable, "-c", script, self.scratch / name).output)
                for pinned in (("taskset", "1"), ())
            )
            yield f"{name}, all cores against one", ratio(Run(one), Run(every))

    def tenfold(self):
        usual, long = (
            self.analyze(large.resliced(self.series("lidc-0293"), self.scratch / str(n), n)) for n in (300, 3000)
        )
        yield "3,000 slices against 300", growth(usual, long)
        usual, long = (
            timed(PROGRAM, "fit", "pft", large.cohort(self.scratch / f"rows{n}", n), "--out", self.fresh() / "m.json")
            for n in (10_000, 100_000)
        )
        yield "fit, 100,000 rows against 10,000", growth(usual, long)
        with self.site() as (node, _):
            large.fill_node(node, 100_000)
            http = httpx.Client(base_url=node.start().url, trust_env=False)
            pages = (
                "/",
                "/?q=name99",
                "/?q=nobody",
                "/?state=failed",
                "/?since=2025-01-01",
                "/?since=2030-01-01",
                "/?after=1.2.500",
                "/series/1.2.7",
                "/metrics",
            )
            runs = in_turns(
                5, *(lambda page=page: stopwatch(lambda: http.get(page).raise_for_status()) for page in pages)
            )
            seconds, page = max(zip((run.seconds for run in runs), pages, strict=True))
            yield "slowest page at 100,000 series", f"{1000 * seconds:.0f} ms ({page})"

    def commands(self):
        self.analyze(self.series("petctdx-a0001-soft"))
        (scores,) = self.scratch.glob("out/*/scores.json")
        for arguments in (("--help",), ("compare", scores, scores)):
            yield arguments[0], f"{in_turns(5, lambda a=arguments: timed(PROGRAM, *a))[0].seconds:.2f} s"
        cold = timed(
            "env",
            f"NUMBA_CACHE_DIR={self.scratch / 'cold'}",
            PROGRAM,
            "analyze",
            self.series("lidc-0293"),
            "--out",
            self.fresh(),
        )
        yield "analyze, lidc-0293, before any kernel is compiled", f"{cold.seconds:.0f} s"


def modalities(orthanc):
    return [series["MainDicomTags"]["Modality"] for series in orthanc.http.get("/series?expand").json()]


def ratio(theirs, ours):
    return f"{theirs.seconds / ours.seconds:.1f}× ({ours.seconds:.1f} and {theirs.seconds:.1f} s)"


def growth(usual, tenfold):
    memory = f"memory {tenfold.megabytes / usual.megabytes:.1f}× ({tenfold.megabytes:.0f} MB)"
    return f"time {tenfold.seconds / usual.seconds:.1f}× ({tenfold.seconds:.0f} s), {memory}"


PARTS = ("whole_process", "stages", "node", "twenty", "decoding", "tenfold", "commands")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--more", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="emphysema-node-benchmark-") as scratch:
        bench = Bench(Path(scratch), options.more, options.rounds)
        timed(sys.executable, "-m", "emphysema_node.warm_up")
        for part in options.parts:
            for measure, figure in getattr(bench, part)():
                print(f"| {measure} | {figure} |", flush=True)
