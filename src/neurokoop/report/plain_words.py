"""A study's findings and methods as sentences."""

from importlib.metadata import version

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ..analysis.features import feature_named
from ..preprocess import confounds
from . import cohort_words
from .findings import ALPHA, Findings
from .wording import (
    Statement,
    band_words,
    cleaning_words,
    counted,
    joined,
    model_name,
    number,
    p_value,
    settings_words,
)

_MOST_DIFFERENCES = 6


def statements(findings: Findings) -> list[Statement]:
    """What a reader should take away, most important first."""
    parts = (
        _differences,
        cohort_words.confounding,
        cohort_words.equalizing,
        cohort_words.classification,
        _skill,
        _dynamics,
        cohort_words.pooling,
        cohort_words.connectivity,
        _exclusions,
    )
    return [statement for part in parts for statement in part(findings)]


def skill_summary(findings: Findings) -> pd.DataFrame:
    """One step ahead, by model: mean ``r2`` and ``r2_null``, the filter's ``share``, and ``p``."""
    first = findings.scores[findings.scores["horizon"] == 1]
    people = first.groupby(["model", "participant_id"], sort=False)[["r2", "r2_null"]].mean()
    people = people.astype(float).replace([np.inf, -np.inf], np.nan).dropna()
    summary = people.groupby("model", sort=False).mean()
    gain = (people["r2"] - people["r2_null"]).groupby("model", sort=False)
    summary["share"] = (summary["r2_null"] / summary["r2"].where(summary["r2"] > 0.01)).clip(0, 1)
    summary["gain"] = gain.mean()
    summary["p"] = 2 * stdtr(gain.count() - 1, -(gain.mean() / gain.sem()).abs())
    return summary


def upstream_band(findings: Findings) -> str:
    """The filter that most recordings had been through, in words; empty if there was none."""
    edges = findings.included[["prefiltered_low_hz", "prefiltered_high_hz"]]
    usual = [edges[name].median() if edges[name].notna().mean() > 0.5 else None for name in edges]
    return band_words([edge and float(f"{edge:.2g}") for edge in usual])


def methods(findings: Findings) -> str:
    study, included = findings.settings, findings.included
    steps = cleaning_words(study.clean)
    models = [
        f"{model_name(name)} ({settings_words(study.models[name])})"
        for name in study.models
        if name in set(findings.features["model"])
    ]
    sentences = [
        f"We analysed {counted(len(included), 'recording')} from "
        f"{counted(included['participant_id'].nunique(), 'person', 'people')} "
        f"({counted(included['channels'].iloc[0], 'channel')}, sampled every "
        f"{included['dt'].iloc[0]:g} s) with neurokoop {version('neurokoop')}.",
        f"Each run was {steps}." if steps else "",
        *_confound_methods(findings),
        "Censored samples and dead channels were left out, and no window spanned a censored "
        "sample or two runs.",
        f"We fitted {joined(models)} to each recording. Any rank or shrinkage not fixed "
        "beforehand was chosen once for the cohort, blind to group, by cross-validated "
        "forecast error.",
        *cohort_words.methods(findings),
        f"For scoring, models were refitted to the first {study.train:.0%} of each recording and "
        "forecast the rest, each side cleaned separately. The null is white noise with the "
        "recording's covariance between channels, runs and censoring, passed through the same "
        "filters and analysis.",
    ]
    if study.window_s:
        sentences.append(
            f"Each model was also fitted to windows of {study.window_s:g} s, and a recording's "
            "features are the medians over its windows."
        )
    if findings.tests is not None:
        adjusted = [*study.covariates, *filter(None, [study.blocks])]
        how = "flipping conditions within people" if findings.paired else "permuting people"
        how += " and flipping visits within people" * bool(study.session)
        sentences.append(
            f"We tested {joined(study.compares)} on {findings.tests['feature'].nunique()} "
            f"features fixed beforehand{f', adjusting for {joined(adjusted)}' if adjusted else ''}"
            f", by {how} (Freedman-Lane, up to 10,000 arrangements, heteroscedasticity-robust "
            "t). P-values were corrected over all tests by the maximum statistic."
        )
    return " ".join(filter(None, sentences))


def _confound_methods(findings: Findings) -> list[str]:
    """From the recordings' notes, since they need not all have been treated alike."""
    study, notes = findings.settings, findings.included["notes"]
    limit = f"a framewise displacement over {study.max_displacement_mm:g} mm"
    moved = [f"frames with {limit}"] if notes.str.contains(confounds.FOR_MOTION).any() else []
    columns = joined(confounds.column_patterns(study.confounds))
    how = "after the same detrending and filtering as the data"
    how += ", and before standardizing" * study.clean.standardize
    regressed = f"{columns} were regressed out {how}" if columns else "nothing was regressed out"
    sentences = {
        confounds.FROM_FMRIPREP: "had confounds from fMRIPrep, of which "
        f"{regressed}; {joined([*moved, 'non-steady-state frames'])} were censored.",
        confounds.FROM_TABLE: f"had a table of confounds, which were regressed out {how}.",
        confounds.FROM_XCPD: "had been denoised by XCP-D; "
        f"{joined(['any frames that it had marked as outliers', *moved])} were censored, keeping "
        "their places in time.",
    }
    counts = {origin: notes.str.contains(origin, regex=False).sum() for origin in sentences}
    return [
        f"{'Every recording' if count == len(notes) else counted(count, 'recording')} "
        f"{sentences[origin]}"
        for origin, count in counts.items()
        if count
    ]


def _differences(findings: Findings) -> list[Statement]:
    study, tests = findings.settings, findings.tests
    if tests is None:
        failed = Statement("The groups could not be compared.", "Too few people were left.", True)
        return [failed] if study.compares else []
    tests = tests.dropna(subset="p").sort_values(["p_corrected", "p"], kind="stable")
    adjusted = ", within people" * findings.paired
    adjusted += f", adjusting for {joined(list(study.covariates))}" if study.covariates else ""
    # Several models measure the same feature: say each finding once, by its clearest test.
    kinds = tests.assign(measure=tests["feature"].str.partition(".")[2])
    found = kinds[kinds["p_corrected"] < ALPHA]
    if found.empty:
        words, detail = _difference(tests.iloc[0], findings)
        return [
            Statement(
                f"No feature differs reliably with {' or '.join(study.compares)}{adjusted}.",
                f"None of {counted(len(tests), 'test')} passes correction. The nearest: "
                f"{words}, by {detail}. That does not show the groups to be alike: the intervals "
                "give the differences that remain possible.",
            )
        ]
    by_finding = list(found.groupby(["measure", "contrast"], sort=False))[:_MOST_DIFFERENCES]
    return [_finding(rows, findings, adjusted) for _, rows in by_finding]


def _finding(rows: pd.DataFrame, findings: Findings, adjusted: str) -> Statement:
    """From the tests of one feature that pass correction, clearest first."""
    sides = rows[~np.sign(rows["effect"]).duplicated()]
    (words, detail), *opposed = (_difference(row, findings) for _, row in sides.iterrows())
    words = words[0].upper() + words[1:]
    if not opposed:
        return Statement(f"{words}.", f"The effect is {detail}{adjusted}.")
    return Statement(
        f"The models disagree on {feature_named(rows['measure'].iloc[0]).words}.",
        "{}, by {}; but {}, by {}{}.".format(words, detail, *opposed[0], adjusted),
        caution=True,
    )


def _difference(row: pd.Series, findings: Findings) -> tuple[str, str]:
    study, (model, _, name) = findings.settings, row["feature"].partition(".")
    feature, rises = feature_named(name), int(row["effect"] > 0)
    size, unit = "Hedges' g", feature.unit
    if row["kind"] == "slope":
        words = f"{feature.words} gets {feature.directions[rises]} as {study.predictor} rises"
        size, unit = "standardized slope", f"{unit} for each unit"
    elif row["kind"] == "change":
        sign = "positive" if rises else "negative"
        words = f"{feature.words} changes differently between groups: {row['contrast']} is {sign}"
    else:
        column = study.session if row["kind"] == "session" else study.group
        levels = [str(level) for level in findings.included[column].unique()]
        pairs = ((a, b) for a in levels for b in levels if row["contrast"] == f"{a} - {b}")
        level, reference = (
            f"{column} {each}" if row["kind"] == "session" else each for each in next(pairs)
        )
        words = f"{feature.words} is {feature.directions[rises]} in {level} than in {reference}"
    low, high = sorted(np.sign(row["effect"]) * row[["ci_low", "ci_high"]].to_numpy(float))
    return (
        words,
        f"{number(abs(row['effect']))}{unit} in {model_name(model)} (95% interval "
        f"{number(low)} to {number(high)}; {size} {abs(row['effect_size']):.2f}; "
        f"corrected p = {p_value(row['p_corrected'])}; {row['n']} people)",
    )


def _skill(findings: Findings) -> list[Statement]:
    summary = skill_summary(findings)
    if not (models := [name for name in findings.models if name in summary.index]):
        return [Statement("No recording was long enough to score forecasts.", caution=True)]
    best = summary["r2"][models].idxmax()
    row, upstream = summary.loc[best], upstream_band(findings)
    ours = band_words(findings.settings.clean.band)
    scores = joined(
        [
            f"{r2:z.2f} for {model_name(name)} (null {null:z.2f})"
            for name, r2, null in summary.loc[models, ["r2", "r2_null"]].itertuples()
        ]
    )
    detail = f"Held-out R² one sample ahead is {scores}."
    if np.isnan(row["share"]):
        headline = "No model forecasts held-out data better than their mean does."
    elif upstream or ours:
        cause = "Filtering" if ours else "The upstream filter"
        headline = (
            f"{cause} alone explains {row['share']:.0%} of {model_name(best)}'s forecast skill."
        )
        arrived = f"The recordings arrived filtered to {upstream}. " if upstream else ""
        detail = f"{arrived}{detail} The null is white noise through the same filters."
    else:
        headline = f"{model_name(best)} forecasts {row['r2']:.0%} of the next sample's variance."
        detail += " No filter was found that would explain it."
    if np.isfinite(row["share"] + row["p"]):
        clear = row["gain"] > 0 and row["p"] < ALPHA
        detail += f" The gain over the null is {'' if clear else 'not '}reliable across people."
    if summary["r2"]["ar"] > row["r2"]:
        detail += (
            " Forecasting each channel from its own past does better, at "
            f"{summary['r2']['ar']:z.2f} (null {summary['r2_null']['ar']:z.2f})."
        )
    return [Statement(headline, detail, caution=row["share"] > 0.5)]


def _dynamics(findings: Findings) -> list[Statement]:
    model = findings.models[0]
    ours, null = (
        table.loc[table["model"] == model, ["frequency_hz", "timescale_s"]].astype(float).median()
        for table in (findings.features, findings.null_features)
    )
    detail = (
        f"These are medians over recordings, of {model_name(model)}'s own modes in each, weighted "
        "by power."
    )
    modes = findings.modes[findings.modes["model"] == model]
    turning = modes["frequency_hz"].between(1e-12, 0.4999 / findings.included["dt"].iloc[0])
    if modes["power"][turning].sum() < modes["power"].sum() / 2:
        detail += " Most power is in modes that do not oscillate, so that frequency is no rhythm."
    if null.notna().all() and (upstream_band(findings) or findings.settings.clean.band):
        detail += (
            f" Filtered noise gives {number(null['frequency_hz'])} Hz and "
            f"{number(null['timescale_s'])} s, so read them against those."
        )
    fading = f"fades in {number(ours['timescale_s'])} s" if ours.notna().all() else "does not fade"
    frequency = f"has a mean frequency of {number(ours['frequency_hz'])} Hz"
    return [Statement(f"Activity {fading}, and {frequency}.", detail)]


def _exclusions(findings: Findings) -> list[Statement]:
    total, excluded = len(findings.recordings), findings.excluded
    partly = (findings.included["reason"] != "").sum()
    details = []
    if len(excluded) and (group := findings.settings.group):
        counts = excluded[group].fillna("no known group").value_counts().sort_index()
        details.append(
            f"By group: {joined([f'{count} in {name}' for name, count in counts.items()])}."
        )
    if partly:
        details.append(
            f"{counted(partly, 'other')} had too few usable windows for some model or score."
        )
    if findings.without_files:
        people = counted(len(findings.without_files), "person", "people")
        details.append(f"The participants table also lists {people} with no recording.")
    headline = (
        f"{len(excluded)} of {counted(total, 'recording')} could not be used."
        if len(excluded)
        else f"Every recording was used ({total})."
    )
    return [Statement(headline, " ".join(details), caution=bool(len(excluded)))]
