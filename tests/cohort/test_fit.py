"""Each fit against known coefficients, pure noise, and statsmodels."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.multicomp import pairwise_tukeyhsd

from emphysema_node.cohort.fitting.pft import williams
from emphysema_node.cohort.fitting.statistics import folds
from emphysema_node.cohort.models import load_model
from tests.kit.cohorts import PFT, WALL, lung_function, simulated_scores
from tests.kit.readback import Analysis, command

SCORES = simulated_scores(300)
INDEX = "emphysema_index_percent"


@pytest.fixture
def fit(tmp_path):
    def run(kind, table, *options, scores=SCORES):
        scores.to_csv(tmp_path / "scores.csv", index=False)
        path, out = tmp_path / "table.csv" if isinstance(table, pd.DataFrame) else table, tmp_path / f"{kind}.json"
        if isinstance(table, pd.DataFrame):
            table.to_csv(path, index=False)
        out.unlink(missing_ok=True)
        result = command("fit", kind, path, "--out", out, *options)
        result.model = json.loads(out.read_text()) if out.exists() else None
        return result

    return run


def coefficients(regression):
    return {"intercept": regression["intercept"]} | {t["column"]: t["coefficient"] for t in regression["terms"]}


def test_pft_recovers_its_coefficients_and_matches_statsmodels(fit, tmp_path):
    table = lung_function(SCORES, wall=-40)
    model = fit("pft", table).model
    found = coefficients(model["regressions"][0])
    assert found == pytest.approx(PFT | {WALL: -40}, rel=0.15)
    three, four = (sm.OLS(table["FEV1/FVC"], sm.add_constant(SCORES[list(found)[1:n]])).fit() for n in (4, 5))
    assert list(found.values()) == pytest.approx(list(four.params))
    assert model["validation"]["FEV1/FVC: regression"][1]["ANOVA F"] == pytest.approx(four.compare_f_test(three)[0])
    text = subprocess.check_output(["pdftotext", tmp_path / "pft.report.pdf", "-"], text=True)
    assert all(words in text for words in ("Williams", "cross-validated", "Not a cleared medical device"))


def test_williams_test_gives_the_published_example():
    # Steiger (1980), case A: r = 0.4 and 0.5, 0.1 between them, 103 cases.
    assert williams(0.4, 0.5, 0.1, 103)[0] == pytest.approx(-0.89, abs=0.005)


def repeats(slope, air=0.0):
    random, later = np.random.default_rng(2), simulated_scores(300, seed=5).assign(study_date="20250401")
    later["volume_ml"] = SCORES.volume_ml + random.normal(0, 500, 300)
    breath, drift = (later.volume_ml - SCORES.volume_ml) / 1000, later.calibration_air_hu - SCORES.calibration_air_hu
    later["perc15_hu"] = SCORES.perc15_hu + slope * breath + air * drift + random.normal(0, 1, 300)
    return pd.concat([later, SCORES]).drop(columns=[INDEX, "mean_hu"]), breath, later.perc15_hu - SCORES.perc15_hu


def test_inspiration_recovers_its_coefficients_and_matches_statsmodels(fit):
    table, breath, change = repeats(-15, air=0.5)
    multivariate, univariate = map(coefficients, fit("inspiration", table).model["regressions"])
    truth = {"volume_change_l": -15, "tracheal_air_change_hu": 0.5, "lung_height_change_mm": 0, "noise_change_hu": 0}
    assert multivariate == pytest.approx(truth | {"intercept": 0}, abs=0.25)
    assert list(univariate.values()) == pytest.approx(list(sm.OLS(change, sm.add_constant(breath)).fit().params))


def grades(slope):
    logits = np.outer(SCORES[INDEX], [0, slope, 2 * slope]) + slope * np.array([0, -10, -32])
    return SCORES[["patient_id"]].assign(
        grade=(logits + np.random.default_rng(3).gumbel(size=logits.shape)).argmax(axis=1)
    )


def test_grade_recovers_its_coefficients_and_matches_statsmodels(fit):
    table = grades(0.4)
    model = fit("grade", table).model
    assert model["slopes"] == pytest.approx([0, 0.4, 0.8], rel=0.25)
    direct = sm.MNLogit(table.grade, sm.add_constant(SCORES[INDEX])).fit(disp=False).params.to_numpy()
    assert np.array([model["intercepts"][1:], model["slopes"][1:]]) == pytest.approx(direct, rel=0.002)
    tukey = pairwise_tukeyhsd(SCORES[INDEX], table.grade)
    assert [row["difference"] for row in model["validation"]["Tukey-Kramer"]] == pytest.approx(tukey.meandiffs)


def test_scale_spans_the_cohort(fit):
    (span,) = (each for each in fit("scale", SCORES).model["ranges"] if each["column"] == INDEX)
    assert (span["low"], span["high"]) == (SCORES[INDEX].min(), SCORES[INDEX].max())


def test_nothing_is_found_in_pure_noise(fit):
    noise = SCORES[["patient_id"]].assign(dlco=np.random.default_rng(4).normal(70, 10, 300))
    for result in (fit("pft", noise), fit("grade", grades(0)), fit("inspiration", repeats(0)[0])):
        assert (result.exit_code, result.model) == (3, None)


def test_folds_never_split_a_patient():
    patients = np.random.default_rng(0).integers(0, 30, 200)
    assert all(not set(patients[seen]) & set(patients[held]) for seen, held in folds(patients))


def test_too_few_cases_or_a_constant_column_is_a_refusal(fit):
    few, flat = (
        fit("pft", lung_function(SCORES)[:15]),
        fit("pft", lung_function(SCORES), scores=SCORES.assign(volume_ml=1)),
    )
    assert (few.exit_code, flat.exit_code) == (3, 3)
    assert "Too few cases" in few.stderr
    assert '"volume_ml" is constant' in flat.stderr


def test_tables_as_spreadsheets_save_them_give_the_same_fit(fit, tmp_path):
    table = lung_function(SCORES)
    clean = fit("pft", table).model["regressions"]
    german = table.assign(date="20.03.2025", patient_id=table.patient_id.str.lower()).rename(
        columns={"patient_id": "Patient ID"}
    )
    text = "Lungenfunktion für 2025;;\n;;\n" + german.to_csv(index=False, sep=";", decimal=",").replace(
        "\np01", "\n;;\np01"
    )
    (tmp_path / "german.csv").write_text(text, "cp1252", newline="\r\n")
    table.assign(date="3/20/25").to_csv(tmp_path / "tabs.txt", sep="\t", index=False, encoding="utf-16")
    table.assign(date=pd.Timestamp("2025-03-20")).to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    for name in ("german.csv", "tabs.txt", "book.xlsx"):
        assert fit("pft", tmp_path / name).model["regressions"] == clean
    assert fit("pft", table, scores=SCORES.assign(study_date=20250314.0)).model["regressions"] == clean


@pytest.mark.parametrize(("column", "value"), [("FEV1/FVC", "7O.5"), ("date", "soon"), ("date", "03/04/2025")])
def test_a_cell_that_is_unreadable_or_ambiguous_is_named(fit, column, value):
    table = lung_function(SCORES).astype(str)
    table.loc[5, column] = value
    result = fit("pft", table)
    assert result.exit_code == 2
    assert f'row 7, column "{column}"' in result.stderr


def test_rows_that_are_left_out_are_counted_and_listed(fit, tmp_path):
    table = lung_function(SCORES)
    table.loc[[0, 1], "patient_id"], table.loc[2, "FEV1/FVC"], table.loc[3, "date"] = "nobody", None, "2021-01-01"
    result = fit("pft", table)
    assert result.model["cases"] == 296
    assert "2 left out, as no scored series has its patient_id: row 2, 3" in result.stderr
    assert len((tmp_path / "pft.left-out.txt").read_text().splitlines()) == 4


def test_a_model_in_the_settings_adds_the_sites_estimate_and_withholds_it_out_of_range(fit, new_scan, tmp_path):
    fit("pft", lung_function(SCORES))
    fit("scale", SCORES)
    row = {"threshold_hu": -950, "normalize_noise": True, INDEX: 10, "diaphragm_ldhr": 6, "volume_ml": 5000}
    assert load_model(tmp_path / "pft.json").estimates(row)[0].value == pytest.approx(95 - 9 - 9 - 10, abs=0.5)

    (tmp_path / "node.toml").write_text('[models]\nfiles = ["pft.json", "scale.json"]')
    analysis = Analysis(new_scan().paths[0].parent, tmp_path / "out", "--config", tmp_path / "node.toml")
    estimates = {each["name"]: each for each in analysis.scores["estimates"]}
    assert estimates["FEV1/FVC"]["value"] is None
    assert "outside the" in estimates["FEV1/FVC"]["note"]
    low, high, index = SCORES[INDEX].min(), SCORES[INDEX].max(), analysis.scores["regions"]["both"][INDEX]
    assert estimates["Emphysema index, 0 to 100"]["value"] == pytest.approx(
        100 * (index - low) / (high - low), abs=0.001
    )
    assert b"This site's estimate" in (analysis.folder / "report.sr.dcm").read_bytes()
