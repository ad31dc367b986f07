"""What a finished run is worth, from BEAST's own logs. The effective sizes are ArviZ's."""

import re
from collections import Counter
from typing import NamedTuple

import arviz
import numpy as np

from tests.support.beast import read_log

REFERENCE_TREES = 10


class Summary(NamedTuple):
    mean: float
    error: float
    ess: float


def summary(series):
    series = np.asarray(series, float)
    ess = min(float(arviz.ess(series, method="mean")), len(series))
    return Summary(series.mean(), series.std() / ess**0.5, ess)


def columns(folder):
    logged = read_log(folder / "trace.log")
    del logged["Sample"]
    return {
        name: summary(series)
        for name, series in logged.items()
        if np.isfinite(series).all() and np.ptp(series) > 1e-9 * np.abs(series).max()
    }


def clades(newick):
    """Each as a set of taxa, in the bits of a number."""
    found, unclosed = set(), [0]
    for token in re.findall(r"[()]|(?<=[(,])\d+", re.sub(r"\[.*?\]", "", newick)):
        if token == "(":
            unclosed.append(0)
        elif token == ")":
            found.add(clade := unclosed.pop())
            unclosed[-1] |= clade
        else:
            unclosed[-1] |= 1 << int(token)
    return found


def trees(folder):
    lines = [
        line for line in (folder / "trees.log").read_text().splitlines() if line.startswith("tree ")
    ]
    return [clades(line) for line in lines[len(lines) // 10 :]]


def topology(sample, reference):
    """Indicators of the uncertain clades, and Robinson–Foulds distances to a few trees.

    Both are chosen from `reference`, so that all arms are judged on the same series.
    """
    counts = Counter(clade for tree in reference for clade in tree)
    uncertain = [clade for clade, count in counts.items() if 0.05 < count / len(reference) < 0.95]
    indicators = {clade: [clade in tree for tree in sample] for clade in uncertain}
    anchors = reference[:: len(reference) // REFERENCE_TREES]
    distances = {
        index: [len(anchor ^ tree) for tree in sample] for index, anchor in enumerate(anchors)
    }
    return tuple(
        {key: summary(series) for key, series in each.items() if len(set(series)) > 1}
        for each in (indicators, distances)
    )


def pooled(summaries):
    """Of independent runs, for the series that all of them have."""
    return {
        key: Summary(
            np.mean([each[key].mean for each in summaries]),
            np.linalg.norm([each[key].error for each in summaries]) / len(summaries),
            sum(each[key].ess for each in summaries),
        )
        for key in summaries[0]
        if all(key in each for each in summaries)
    }


def differences(first, second):
    """Of the means, in standard errors."""
    return [
        abs(first[key].mean - second[key].mean) / np.hypot(first[key].error, second[key].error)
        for key in first.keys() & second.keys()
    ]
