"""A reader's visual grade from one measure, by multinomial logistic regression (Keller 2.2.5)."""

from itertools import combinations

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict

from emphysema_node.analysis.measures import catalog
from emphysema_node.analysis.volume import Floats, Indices
from emphysema_node.cohort.fitting.cases import Cohort
from emphysema_node.cohort.fitting.sheets import MISSING, BadTable, Sheet, plain
from emphysema_node.cohort.fitting.statistics import LEVEL, CannotFit, Cell, Fit, Table, folds, require, varies
from emphysema_node.cohort.models import GradeModel, Range
from emphysema_node.report.chart import Chart, Series
from emphysema_node.report.table import column_of

MEASURES = ("emphysema_index_percent", "perc15_hu", "mean_hu", "fractal_d_2d", "fractal_d_3d", "adaptive_percent")
COLUMNS = [column_of(region, key) for region in catalog.REGIONS for key in MEASURES]
GRADE_COLUMNS = ("grade", "visual_grade", "emphysema_grade", "visual_score", "severity")
# Keller's grades and the Fleischner Society's, in rising order.
WORDS = ("none", "normal", "absent", "trace", "mild", "moderate", "confluent", "severe", "advanced")
MOST_GRADES = 9
FEWEST_OF_A_GRADE = 4
# So weak that it only keeps the slopes finite where two grades do not overlap at all.
PENALTY = 1e-6


def fit_grade(cohort: Cohort, name: str, measure: str) -> Fit:
    indices, scans = cohort.join()
    keep, (threshold_hu, normalized) = cohort.of_one_method(indices, scans)
    scan_of = dict(zip(indices[keep], scans[keep], strict=True))
    graded = [entry for entry in _graded(cohort.table) if entry[0] in scan_of]
    cohort.leave_out(sorted(scan_of.keys() - {index for index, _, _ in graded}), "it has no grade")
    regions = [region for region in catalog.REGIONS if any(region == entry[1] for entry in graded)]

    def values_of(key: str) -> Floats:
        cells = {region: cohort.column(column_of(region, key), required=key == measure) for region in regions}
        return np.array([cells[region][scan_of[index]] for index, region, _ in graded])

    scores = {key: values_of(key) for key in (measure, *MEASURES)}
    known = np.isfinite(scores[measure])
    cohort.leave_out([entry[0] for entry, has in zip(graded, known, strict=True) if not has], f"{measure} is missing")
    patients = cohort.patients[[scan_of[index] for index, _, _ in graded]][known]
    scores = {key: cells[known] for key, cells in scores.items()}
    labels = [grade for (_, _, grade), has in zip(graded, known, strict=True) if has]
    grades = sorted(set(labels), key=lambda grade: WORDS.index(grade) if grade in WORDS else float(grade))
    truth, values = np.array([grades.index(grade) for grade in labels], np.intp), scores[measure]
    require({measure: values, "grade": truth.astype(float)}, patients, len(grades) - 1)
    if len(grades) > MOST_GRADES:
        raise CannotFit(f"The table has {len(grades)} different grades; the limit is {MOST_GRADES}.")
    for number, grade in enumerate(grades):
        if (count := len(set(patients[truth == number]))) < FEWEST_OF_A_GRADE:
            raise CannotFit(
                f'Too few cases: {count} patients have grade "{grade}", and each needs {FEWEST_OF_A_GRADE}.'
            )

    usable = {key: cells for key, cells in scores.items() if np.isfinite(cells).all() and varies(cells)}
    splits = folds(patients)
    guesses = {key: cross_val_predict(_classifier(), _z(cells), truth, cv=splits) for key, cells in usable.items()}
    guesses["always the commonest grade"] = np.full(len(truth), np.bincount(truth).argmax())
    accuracy = [_accuracy(key, guess, guesses[measure], truth, len(grades)) for key, guess in guesses.items()]
    groups = [values[truth == number] for number in range(len(grades))]
    anova, tukey = stats.f_oneway(*groups), stats.tukey_hsd(*groups)
    pairs: list[dict[str, Cell]] = [
        {"grades": f"{grades[b]} less {grades[a]}", "difference": tukey.statistic[b, a], "p": tukey.pvalue[b, a]}
        for a, b in combinations(range(len(grades)), 2)
    ]
    confusion: list[dict[str, Cell]] = [
        {"read as": grade} | {f"predicted {other}": int(count) for other, count in zip(grades, counts, strict=True)}
        for grade, counts in zip(grades, confusion_matrix(truth, guesses[measure]), strict=True)
    ]
    tables = [
        Table("Cross-validated accuracy", accuracy),
        Table("Cross-validated confusion matrix", confusion),
        Table(f"ANOVA of {measure} between grades", [{"F": min(anova.statistic, 1e12), "p": anova.pvalue}]),
        Table("Tukey-Kramer", pairs),
    ]
    spread = truth + np.random.default_rng(0).uniform(-0.2, 0.2, len(truth))
    chart = Chart(
        measure, "Visual grade", "", (Series(spread, values, style="dots"),), x_ticks=tuple(enumerate(grades))
    )
    if anova.pvalue >= LEVEL or np.mean(guesses[measure] == truth) <= np.bincount(truth).max() / len(truth):
        return Fit(
            None, len(truth), tables, [chart], [f"{measure} does no better than always giving the commonest grade."]
        )

    fitted = _classifier().fit(_z(values), truth)
    # For two grades there is one line, that of the second against the first.
    slopes, intercepts = (
        np.concatenate([[0], each])[-len(grades) :] for each in (fitted.coef_[:, 0], fitted.intercept_)
    )
    slopes, intercepts = (slopes - slopes[0]) / values.std(), intercepts - intercepts[0]
    model = GradeModel(
        name=name,
        cases=len(truth),
        threshold_hu=threshold_hu,
        normalize_noise=normalized,
        measure=Range(column=measure, low=values.min(), high=values.max()),
        regions=regions,
        grades=grades,
        intercepts=(intercepts - slopes * values.mean()).tolist(),
        slopes=slopes.tolist(),
    )
    return Fit(model, len(truth), tables, [chart])


def _classifier() -> LogisticRegression:
    return LogisticRegression(alpha=PENALTY, tol=1e-8, max_iter=2000)


def _z(values: Floats) -> Floats:
    return np.asarray(stats.zscore(values))[:, None]


def _accuracy(key: str, guess: Indices, chosen: Indices, truth: Indices, grades: int) -> dict[str, Cell]:
    row: dict[str, Cell] = {"measure": key, "right, %": 100 * float(np.mean(guess == truth))}
    if grades == 4:
        merged = np.array([0, 1, 1, 2])
        row["middle grades merged, %"] = 100 * float(np.mean(merged[guess] == merged[truth]))
    if guess is not chosen:
        won, lost = (
            int(np.sum((one == truth) & (other != truth))) for one, other in ((guess, chosen), (chosen, guess))
        )
        row["McNemar p against the first"] = stats.binomtest(won, won + lost).pvalue if won + lost else 1.0
    return row


def _graded(table: Sheet) -> list[tuple[int, str, str]]:
    """Each grade with its row and region, from a column for each region or from a grade column and a region column."""
    names = {plain(name): region for region in catalog.REGIONS for name in _names_of(region)}
    wide = {column: names[bare] for column in table.cells if (bare := column.replace("grade", "")) in names}
    if (single := table.find(*GRADE_COLUMNS)) and not wide:
        where = table.find("region", "zone")
        places = [names.get(plain(cell)) for cell in table.cells[where]] if where else ["both"] * len(table.rows)
        cells = [(index, single, place) for index, place in enumerate(places)]
    elif wide:
        cells = [(index, column, region) for index in range(len(table.rows)) for column, region in wide.items()]
    else:
        raise BadTable(f'{table.name} has no column "grade", and none named for a region, such as right_upper_third.')
    found: list[tuple[int, str, str]] = []
    for index, column, region in cells:
        if (cell := table.cells[column][index].casefold()) in MISSING:
            continue
        if region is None:
            raise table.fault(str(table.find("region", "zone")), index, f"is none of {', '.join(catalog.REGIONS)}")
        whole, _, fraction = cell.replace(",", ".").partition(".")
        grade = str(int(whole)) if whole.isdecimal() and not fraction.strip("0") else plain(cell)
        if not (grade in WORDS or (grade.isdecimal() and not fraction.strip("0"))):
            raise table.fault(column, index, f"is neither a whole number nor one of {', '.join(WORDS)}")
        if found and grade.isdecimal() != found[0][2].isdecimal():
            raise table.fault(column, index, "mixes words and numbers as grades")
        found.append((index, region, grade))
    return found


def _names_of(region: str) -> set[str]:
    return {region, catalog.region_title(region), region.removesuffix("_third"), region.replace("third", "zone")}
