"""The commands that work on scores: compare and fit."""

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emphysema_node.cli.common import ConfigOption, Exit, JsonOption, fail, print_table, printable, say, settings_from

if TYPE_CHECKING:
    from emphysema_node.report.scores import Scores
    from emphysema_node.report.wording import Grid

ScoresFile = Annotated[Path, typer.Argument(exists=True, help="A scores.json, or its folder.")]
MOST_SCORES_BYTES = 16 * 2**20


class Kind(StrEnum):
    INSPIRATION = "inspiration"
    PFT = "pft"
    GRADE = "grade"
    SCALE = "scale"


def compare(
    earlier: ScoresFile,
    later: ScoresFile,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    same_patient: Annotated[bool, typer.Option("--same-patient", help="Compare though the IDs differ.")] = False,
) -> None:
    """Show the change between two scans, as measured and at equal lung volume."""
    from emphysema_node.cohort import change
    from emphysema_node.cohort.history import moment
    from emphysema_node.cohort.patients import Patient, conflict, is_before
    from emphysema_node.report.wording import describe_change

    yardstick = change.Yardstick()
    # Settings take longer to load than all the rest.
    if config or any(name.startswith(("EMPHYSEMA_CHANGE", "EMPHYSEMA_MODELS")) for name in os.environ):
        with settings_from(config) as settings:
            yardstick = settings.knowledge.yardstick
    first, second = _read_scores(earlier), _read_scores(later)
    try:
        if is_before(moment(second), moment(first)):
            fail("EARLIER has the later study date. Give the two the other way round.", Exit.USAGE)
        differing = None if same_patient else conflict(Patient(**first["patient"]), Patient(**second["patient"]))
        objection = f"The patients' {differing} differ. If they are one patient, give --same-patient."
        found = change.compare(first, second, yardstick, (objection,) if differing else ()).as_json()
        text, as_text = describe_change(found), json.dumps(found, indent=1, allow_nan=False)
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        fail(f"One of the files is not a whole scores.json ({type(error).__name__}: {error}).", Exit.USAGE)
    print(as_text if as_json else printable("\n".join(text.lines)))
    _print_tables([] if as_json else text.tables)


def fit(
    kind: Annotated[Kind, typer.Argument(case_sensitive=False)],
    table: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Your own table, as CSV or a workbook.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The model file to write. Its report goes beside it.")],
    scores: Annotated[
        Path | None, typer.Option(exists=True, help="scores.csv or its folder. Default: the one beside TABLE, if any.")
    ] = None,
    outcome: Annotated[list[str] | None, typer.Option(help="For pft, a column to predict. Repeatable.")] = None,
    measure: Annotated[str, typer.Option(help="For grade, the score to predict from.")] = "emphysema_index_percent",
) -> None:
    """Fit a model on your own cohort."""
    from emphysema_node.cohort.fitting import documents, grade, inspiration, pft, scale
    from emphysema_node.cohort.fitting.cases import read_cohort
    from emphysema_node.cohort.fitting.sheets import BadTable
    from emphysema_node.cohort.fitting.statistics import CannotFit
    from emphysema_node.report.table import TABLE_FILE

    scores = scores / TABLE_FILE if scores and scores.is_dir() else scores
    if out.resolve() in (table.resolve(), scores and scores.resolve(), table.with_name(TABLE_FILE).resolve()):
        fail("--out would overwrite a table.", Exit.USAGE)
    if measure not in grade.MEASURES:
        fail(f"--measure is one of: {', '.join(grade.MEASURES)}", Exit.USAGE)
    name = out.stem[:64]
    columns, method = {
        Kind.INSPIRATION: (inspiration.COLUMNS, lambda cohort: inspiration.fit_inspiration(cohort, name)),
        Kind.PFT: (pft.COLUMNS, lambda cohort: pft.fit_pft(cohort, name, outcome or ())),
        Kind.GRADE: (grade.COLUMNS, lambda cohort: grade.fit_grade(cohort, name, measure)),
        Kind.SCALE: (scale.COLUMNS, lambda cohort: scale.fit_scale(cohort, name)),
    }[kind]
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        cohort = read_cohort(table, scores, columns)
        try:
            found = method(cohort)  # type: ignore[no-untyped-call]
        finally:
            documents.write_left_out(cohort.left_out, out)
            for line in documents.left_out_lines(cohort.left_out):
                say(line)
    except BadTable as fault:
        fail(str(fault), Exit.USAGE)
    except CannotFit as reason:
        fail(str(reason), Exit.REFUSED)
    report = documents.write_fit(found, kind, cohort.left_out, out)
    print(printable("\n".join([f"{found.cases} cases.", *found.notes])))
    _print_tables([documents.grid_of(each) for each in found.tables if each.rows])
    if not found.model:
        fail(f"No model was written; see {report}", Exit.REFUSED)
    say(f"Wrote {out} and {report}")


def _read_scores(path: Path) -> Scores:
    from emphysema_node.report.scores import FORMAT

    path = path / "scores.json" if path.is_dir() else path
    try:
        scores = json.loads(path.read_bytes()) if path.stat().st_size <= MOST_SCORES_BYTES else None
    except ValueError, RecursionError:
        scores = None
    if not isinstance(scores, dict) or "regions" not in scores:
        fail(f"{path} is not a scores.json.", Exit.USAGE)
    if scores.get("format") != FORMAT:
        fail(f"{path} has format {scores.get('format')}, and this version reads format {FORMAT}.", Exit.USAGE)
    return scores


def _print_tables(tables: list[Grid]) -> None:
    for table in tables:
        print(f"\n{printable(table.title)}")
        print_table(table.header, table.rows)
