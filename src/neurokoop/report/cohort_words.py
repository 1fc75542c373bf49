"""What a study found of its cohort as a whole, and how, as sentences."""

from ..analysis.agreement import DATA
from ..listing import listed
from .findings import ALPHA, Findings
from .wording import NUISANCES, Statement, counted, feature_words, joined, model_name, p_value

_AS_GOOD = 0.05


def confounding(findings: Findings) -> list[Statement]:
    """Only of features that were found to differ: the rest are in the table."""
    if findings.checks is None or findings.tests is None:
        return []
    found = findings.tests.loc[findings.tests["p_corrected"] < ALPHA, "feature"]
    related = findings.checks[
        findings.checks["feature"].isin(found) & (findings.checks["p_corrected"] < ALPHA)
    ]
    return [
        Statement(
            f"Some findings also follow {NUISANCES[against]}.",
            f"Within groups it predicts {joined(list(map(feature_words, rows['feature'])))}. "
            "If the groups differ in it, add it as a covariate.",
            caution=True,
        )
        for against, rows in related.groupby("against", sort=False)
    ]


def equalizing(findings: Findings) -> list[Statement]:
    if not findings.equalized:
        return []
    included = findings.included
    kept = included["compared_samples"].sum() / (included["samples"] - included["censored"]).sum()
    return [
        Statement(
            "The groups differed in censoring or scan length, so they were made alike.",
            "That alone would make features differ. For features and scores, each recording also "
            "lost the samples that its counterpart in each other group lacks, which kept "
            f"{kept:.0%} of the valid samples. Saved models and their modes use them all.",
        )
    ]


def classification(findings: Findings) -> list[Statement]:
    if (table := findings.classification) is None:
        return []
    scores = [
        f"{row.auc:.2f} from {row.features} (p = {p_value(row.p)})" for row in table.itertuples()
    ]
    passing = table[table["p"] * len(table) < ALPHA]
    detail = (
        f"Among {table['n'].iloc[0]} people, each held out whole, the AUC is {joined(scores)}. "
        f"Since there are {len(table)} tests, one must have p under {ALPHA / len(table):.3g}."
    )
    headline = f"A new recording's group can{'not' * passing.empty} be told better than by chance"
    if (table.loc[table["features"] == "FC", "auc"] > passing["auc"].max() - _AS_GOOD).any():
        headline += ", but plain connectivity does about as well as any model"
    return [Statement(f"{headline}.", detail)]


def pooling(findings: Findings) -> list[Statement]:
    if not findings.lost_channels:
        return []
    named = findings.overview.model and findings.overview.model.channels
    return [
        Statement(
            f"Pooled models leave out {counted(len(findings.lost_channels), 'channel')}.",
            f"Each is dead in some recording: {listed(findings.lost_channels, 30)}"
            f"{'' if named else ', counting from 0'}.",
        )
    ]


def connectivity(findings: Findings) -> list[Statement]:
    if findings.connectivity is None:
        return []
    own = findings.connectivity.query("level == 'person' and part == 'held_out'")
    medians, model = own.groupby(["model", "source"])["fc"].median(), findings.models[0]
    if (model, "simulation") not in medians:
        return []
    return [
        Statement(
            f"Driven by noise, {model_name(model)} gives held-out connectivity at "
            f"r = {medians[model, 'simulation']:.2f}.",
            f"A recording's own two parts agree at {medians[DATA, 'output']:.2f}. The model's "
            f"one-step forecasts reach {medians[model, 'output']:.2f}, but are given the data.",
        )
    ]


def methods(findings: Findings) -> list[str]:
    study, sentences = findings.settings, []
    if study.pooling != "none":
        sentences.append(
            f"A group model was fitted to the first {study.train:.0%} of "
            f"{counted(findings.overview.recordings, 'recording')}, on the channels live in all."
        )
    if amounts := findings.amounts.get(findings.models[0]):
        sentences.append(
            "Each recording then had its own read-out and operator, shrunk toward the group's by "
            f"cross-validated amounts (for {model_name(findings.models[0])}, the group counted as "
            f"{amounts.readout:.0f} and {amounts.operator:.0f} samples). Its eigenvalue for each "
            "group mode is its operator between that mode's left and right eigenvectors. "
            "Features came from operators without that shrinkage, so as not to shrink effects."
        )
    if findings.equalized:
        sentences.append(
            "Censoring and length were equalized between groups by also censoring, in each "
            "recording, the samples missing from a counterpart in each other group."
        )
    return sentences
