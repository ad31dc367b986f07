"""How tall a tree is likely to be, from what its analysis says or its state file shows."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import combinations
from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from gainkeeper.beast.elements import Element
from gainkeeper.beast.model import ModelGraph
from gainkeeper.beast.operator_class import OperatorClass

_DATE_TRAITS = ("date", "date-forward", "date-backward", "age")
_DATE_FIELDS = {"y": "%Y", "u": "%Y", "M": "%m", "d": "%d"}
_UNITS_PER_YEAR = {"month": 12, "day": 365}
_NEWICK_TOKEN = re.compile(r"\[[^\[\]]*\]|'[^']*'|([(),])|:\s*(?:\[[^\[\]]*\])?([\d.eE+-]+)")
_NO_STATE = np.frombuffer(b"-?NX.", np.uint8)
_PARTITIONS = 4
_MANY_DATES = 100
_FEWEST_SITES = 50
_SATURATED = 0.7


class Heights(NamedTuple):
    """The range in which a tree's height is likely to lie."""

    low: float
    high: float
    source: str

    @property
    def middle(self) -> float:
        return sqrt(self.low) * sqrt(self.high)


class TreeScale(NamedTuple):
    taxa: int
    span: float
    """Between the oldest tip and the youngest; 0 without dates."""
    divergence: float | None
    """Between its most distant sequences; None if the likelihood has none that differ."""
    heights: Heights | None


class TreeScales:
    """`stored` has the trees of a state file by id, which beat any guess."""

    def __init__(self, model: ModelGraph, stored: Mapping[str, str]) -> None:
        self._model = model
        self._own_scale = cache(lambda tree: _scale_of(model, tree, stored.get(tree.id or "")))
        self._gene_heights = cache(self._find_gene_heights)

    def restraining(self, operator: Element, known: OperatorClass) -> TreeScale | None:
        """The tree whose scale sets the right step of a slide, or of a scaler of whole trees."""
        model, name = self._model, known.short_name
        if known.type is None or not name.endswith(("Slide", "ScaleOperator", "UpDownOperator")):
            return None
        if model.document.values(operator).get("rootOnly", "").lower() == "true":
            return None
        trees = [self._scale(held) for held in model.inputs(operator, "tree", "up", "down")]
        return max(trees, key=lambda tree: tree.taxa, default=None)

    def _scale(self, tree: Element) -> TreeScale:
        model, scale = self._model, self._own_scale(tree)
        if scale.heights or scale.taxa < 2:
            return scale
        priors = model.users(tree, "tree")
        species = (held for prior in priors for held in model.inputs(prior, "speciesTree"))
        return scale._replace(heights=next(map(self._gene_heights, species), None))

    def _find_gene_heights(self, species: Element) -> Heights | None:
        """The gene trees of one species tree are about equally tall. One has the fixed clock."""
        model = self._model
        priors = model.users(species, "speciesTree")
        genes = (gene for prior in priors for gene in model.inputs(prior, "tree"))
        known = next(filter(None, (self._own_scale(gene).heights for gene in genes)), None)
        return known and Heights(known.low / 1.5, known.high * 1.5, "another gene's tree")


def _scale_of(model: ModelGraph, tree: Element, stored: str | None) -> TreeScale:
    makers = [tree, *model.users(tree, "initial")]
    likelihoods = [user for user in model.users(tree, "tree") if model.inputs(user, "data")]
    span = max((_span(model, t) for m in makers for t in model.inputs(m, "trait")), default=0)
    samples = [_data_of(model, likelihood).sequences for likelihood in likelihoods[:_PARTITIONS]]
    from_prior = model.document.values(model.chain).get("sampleFromPrior", "").lower() == "true"
    divergence = None if from_prior else max(filter(None, map(_divergence, samples)), default=None)
    if stored and (shape := _newick_shape(stored)):
        heights = _around(shape[1], 2, 2, "the state file")
        return TreeScale(shape[0], span, divergence, heights)

    taxa = max(_data_of(model, element).taxa for element in makers + likelihoods)
    heights = None
    if divergence and (rate := _fixed_rate(model, likelihoods[0])):
        # Rates that vary between sites hide substitutions, so the tree may well be taller.
        heights = _around(divergence / 2 / rate, 1.2, 2.5, "its sequences and fixed clock rate")
    if span and not (heights and heights.middle > span):
        heights = _around(span, 1, 6, "its tip dates")
    heights = heights or _from_calibrations(model, tree, taxa)
    for maker in makers:
        if shape := _newick_shape(model.document.values(maker).get("newick", "")):
            taxa = taxa or shape[0]
            heights = heights or _around(shape[1], 10, 10, "its starting tree")
    return TreeScale(taxa, span, divergence, heights if taxa > 1 else None)


def _around(height: float, below: float, above: float, source: str) -> Heights | None:
    return Heights(height / below, height * above, source) if 1e-100 < height < 1e100 else None


def _data_of(model: ModelGraph, element: Element) -> Element:
    """The alignment or taxon set that it rests on, through filters and sets."""
    for _ in range(4):
        held = model.inputs(element, "data", "taxa", "taxonset", "alignment")
        if element.taxa or not held:
            break
        element = held[0]
    return element


def _newick_shape(newick: str) -> tuple[int, float] | None:
    """The number of tips, and the height."""
    tallest, below, commas = [0.0], 0.0, 0
    try:
        for mark, length in _NEWICK_TOKEN.findall(newick):
            if length:
                tallest[-1] = max(tallest[-1], below + float(length))
            elif mark == "(":
                tallest.append(0)
            if mark:
                below, commas = tallest.pop() if mark == ")" else 0, commas + (mark == ",")
    except (IndexError, ValueError):
        return None
    return (commas + 1, below) if len(tallest) == 1 and commas and below > 0 else None


def _span(model: ModelGraph, trait: Element) -> float:
    inputs = model.document.values(trait)
    if inputs.get("traitname") not in _DATE_TRAITS:
        return 0
    text = inputs.get("value", trait.text)
    entries = re.findall(r"=([^,=]+)", text)
    if len(entries) > _MANY_DATES:
        entries.pop()  # The parser may have cut the list in the middle of a date.
    dates = list(_dates(entries, inputs.get("dateFormat", "y-M-d"), inputs.get("units", "")))
    return max(dates) - min(dates) if dates else 0


def _dates(entries: list[str], java_format: str, units: str) -> Iterator[float]:
    form = re.sub(r"([yuMd])\1*", lambda field: _DATE_FIELDS[field[1]], java_format[:50])
    for entry in entries:
        try:
            yield float(entry)
        except ValueError:
            with suppress(ValueError, re.error):
                years = datetime.strptime(entry.strip(), form).toordinal() / 365.25
                yield years * _UNITS_PER_YEAR.get(units, 1)


def _fixed_rate(model: ModelGraph, likelihood: Element) -> float | None:
    """Substitutions per unit of height; None if an operator moves the clock rate."""
    clock = next(iter(model.inputs(likelihood, "branchRateModel")), likelihood)
    if any(model.movers(rate) for rate in model.inputs(clock, "clock.rate")):
        return None
    rate = model.number(clock, "clock.rate") or 1
    for sites in model.inputs(likelihood, "siteModel"):
        rate *= model.number(sites, "mutationRate") or 1
    return rate


def _divergence(sequences: list[str]) -> float | None:
    """The largest distance between two of them, with Jukes and Cantor's correction."""
    letters = ["".join(sequence.split()).upper().encode() for sequence in sequences]
    letters = [row for row in letters if b"," not in row]  # Those hold probabilities.
    length = min(map(len, letters), default=0)
    rows = np.array([np.frombuffer(row[:length], np.uint8) for row in letters])
    known = ~np.isin(rows, _NO_STATE)
    shares = [
        int(np.count_nonzero((rows[i] != rows[j]) & both)) / sites
        for i, j in combinations(range(len(rows)), 2)
        if (sites := int(np.count_nonzero(both := known[i] & known[j]))) >= _FEWEST_SITES
    ]
    return -0.75 * log(1 - min(max(shares), _SATURATED) / 0.75) if shares else None


def _from_calibrations(model: ModelGraph, tree: Element, taxa: int) -> Heights | None:
    priors = model.users(tree, "tree")
    priors += [point for prior in priors for point in model.inputs(prior, "calibrations")]
    ages = [
        (age, all(held.taxa in (0, taxa) for held in model.inputs(prior, "taxonset")))
        for prior in priors
        if model.document.values(prior).get("tipsonly", "").lower() != "true"
        for distribution in model.inputs(prior, "distr")
        if (age := _centre(model, distribution))
    ]
    age, is_root = max(ages, default=(0, False))
    return _around(age, 1.5, 1.5 if is_root else 20, "its calibrations")


def _centre(model: ModelGraph, distribution: Element) -> float:
    def given(name: str, default: float = 0) -> float:
        number = model.number(distribution, name)
        return default if number is None else number

    match model.class_of(distribution):
        case "LogNormal" | "LogNormalDistributionModel":
            is_real = model.document.values(distribution).get("meanInRealSpace") == "true"
            centre = given("M") if is_real else exp(min(given("M"), 100))
        case "Uniform":
            upper = given("upper", 1)
            centre = (given("lower") + upper) / 2 if upper < 1e100 else given("lower")
        case "Gamma":
            centre = given("alpha", 2) * given("beta", 2)
        case _:
            centre = given("mean")
    return centre + given("offset")
