"""The commands that score files."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emphysema_node.cli.common import ConfigOption, Exit, fail, print_table, say, settings_from
from emphysema_node.report.outputs import SCORES_ONLY, MaskFormat, Outputs

if TYPE_CHECKING:
    from rich.progress import Progress

    from emphysema_node.report.table import Row

Paths = Annotated[list[Path], typer.Argument(exists=True, metavar="PATH...", help="Folders, files or zips of DICOM.")]
NONE_FOUND = "No chest CT series was found."


def demo(path: Annotated[Path | None, typer.Argument(exists=True, help="A real CT to send instead.")] = None) -> None:
    """Start a node and a small archive on loopback, send a generated chest, and show what comes back."""
    from emphysema_node.demo import DemoFailed, run_demo
    from emphysema_node.dicom.sr_reading import read_report

    folder = Path(tempfile.mkdtemp(prefix="emphysema-node-demo-"))
    try:
        states = run_demo(path, folder, say)
    except DemoFailed as error:
        fail(f"{error} It is in {folder}.", Exit.OTHER)
    for state, reason in states:
        if reason:
            say(f"{state}: {reason}")
    files = sorted((folder / "archive").iterdir())
    for report in filter(None, map(read_report, files)):
        print_table(report.header, report.rows)
        for remark in report.remarks:
            print(remark)
    if files:
        print(f"The archive received {len(files)} objects, which are in {folder / 'archive'}")
    _exit_by([state.replace("delivered", "scored") for state, _ in states])


def analyze(
    paths: Paths,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where to write scores.csv and a folder for each series.")],
    config: ConfigOption = None,
    threshold: Annotated[int | None, typer.Option(help="The emphysema index's threshold, in HU.")] = None,
    percentile: Annotated[int | None, typer.Option(help="The headline percentile.")] = None,
    extra_threshold: Annotated[
        list[int] | None, typer.Option(help="Also report the share below this. Repeatable.")
    ] = None,
    extra_percentile: Annotated[list[int] | None, typer.Option(help="Also report this percentile. Repeatable.")] = None,
    normalize: Annotated[
        bool | None, typer.Option(help="Bring the image to the reference noise. On by default.")
    ] = None,
    allow_lossy: Annotated[
        bool | None, typer.Option("--allow-lossy", help="Score lossy images, with a warning.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Series at once. Default: what cores and memory allow.")
    ] = None,
    masks: Annotated[
        MaskFormat | None, typer.Option(case_sensitive=False, help="Also write the masks in this format.")
    ] = None,
    scores_only: Annotated[bool, typer.Option("--scores-only", help="Write no DICOM and no PDF.")] = False,
    lung_mask: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            help="A corrected lung mask (SEG, NIfTI or NRRD), or a folder of them named by SeriesInstanceUID.",
        ),
    ] = None,
) -> None:
    """Score every CT series under the paths. Run it again to resume."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from emphysema_node.batch import Batch, Run
    from emphysema_node.report.table import TABLE_FILE

    chosen = {
        "threshold_hu": threshold,
        "percentile": percentile,
        "extra_thresholds_hu": tuple(extra_threshold) if extra_threshold else None,
        "extra_percentiles": tuple(extra_percentile) if extra_percentile else None,
        "normalize_noise": normalize,
        "allow_lossy": allow_lossy or None,
    }
    with settings_from(config) as settings:
        try:
            method = replace(settings.analysis.method, **{k: v for k, v in chosen.items() if v is not None})  # type: ignore[arg-type]
        except ValueError as error:
            fail(f"Wrong option: {error}", Exit.USAGE)
        outputs = SCORES_ONLY if scores_only else Outputs(True, settings.reports.summary_image, settings.reports.pdf)
        run = Run(out, method, replace(outputs, masks=masks), settings.knowledge, lung_mask)
    console = Console(stderr=True, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        rows = Batch(run, _Watcher(bar), workers).run(paths)
    say(f"{sum(row['status'] == 'scored' for row in rows)} of {len(rows)} series scored; see {out / TABLE_FILE}")
    _exit_by([str(row["status"]) for row in rows])


def contact_sheet(paths: Paths, out: Annotated[Path, typer.Option(dir_okay=False, help="The PNG to write.")]) -> None:
    """Draw each series' masks over the CT in three planes, one row a series, to check them by eye."""
    from emphysema_node.report.contact_sheet import draw_contact_sheet

    if not draw_contact_sheet(paths, out, say):
        fail(NONE_FOUND, Exit.REFUSED)


def _exit_by(statuses: list[str]) -> None:
    if set(statuses) - {"scored", "skipped", "refused"}:
        sys.exit(Exit.OTHER)
    if "refused" in statuses:
        sys.exit(Exit.REFUSED)
    if "scored" not in statuses:
        fail(NONE_FOUND, Exit.REFUSED)


class _Watcher:
    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("Listing files", total=None)

    def stage(self, name: str, total: int) -> None:
        self._bar.reset(self._task, description=name, total=total)

    def advance(self, count: int) -> None:
        self._bar.advance(self._task, count)

    def finished(self, row: Row) -> None:
        detail = row.get("reason") or (
            f"emphysema index {row['emphysema_index_percent']:.1f}% below {row['threshold_hu']} HU, "
            f"{row['volume_ml']:.0f} mL" + (f" (warnings: {row['warnings']})" if row["warnings"] else "")
        )
        say(f"{row['status']} {row.get('series_instance_uid', '')}: {detail}")

    def notice(self, text: str) -> None:
        say(text)
