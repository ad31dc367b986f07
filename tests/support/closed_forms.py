"""Each of BEAST 2.7's operator classes, on a prior whose moments are known exactly.

The operator under test makes most proposals. Others keep the chain irreducible.
"""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from gainkeeper.beast.installation import DEBIAN
from gainkeeper.beast.source import Source
from gainkeeper.numerics.ess import effective_sample_sizes
from tests.support.beast import finish, java_with, read_log, start

NAMESPACE = ":".join(
    f"beast.base.{package}"
    for package in (
        *("inference", "inference.parameter", "inference.distribution", "inference.operator"),
        *("evolution.alignment", "evolution.tree", "evolution.tree.coalescent"),
        *("inference.operator.kernel", "evolution.operator", "evolution.operator.kernel"),
        "evolution.speciation",
    )
)
TIPS = {"undated": (0, 0, 0, 0, 0, 0), "dated": (0, 0, 0.1, 0.3, 0.6, 1.0)}


class Case(NamedTuple):
    state: str
    priors: str
    operators: str
    logs: str
    means: dict
    """By column of the log."""
    head: str = ""

    def xml(self, steps, log="trace.log", tuning=False, rows=4000):
        return f"""<beast version="2.7" namespace="{NAMESPACE}">{self.head}
<run spec="MCMC" chainLength="{steps}">
  <state id="state">{self.state}</state>
  <distribution id="prior" spec="CompoundDistribution">{self.priors}</distribution>
  {self.operators}
  <operatorschedule spec="OperatorSchedule" autoOptimize="{tuning}"/>
  <logger fileName="{log}" logEvery="{max(steps // rows, 1)}">{self.logs}</logger>
</run></beast>"""

    def __add__(self, other):
        return Case(
            *(a | b if isinstance(a, dict) else a + b for a, b in zip(self, other, strict=True))
        )

    def tested(self, spec, inputs="", content=""):
        operator = f'<operator id="tested" spec="{spec}" weight="20" {inputs}>{content}</operator>'
        return self._replace(operators=self.operators + operator)


def coalescent_means(tips):
    """A tree's mean height and length in a population of size 1, from Kingman's death chain."""
    count = len(tips)
    rates = np.array([comb(k, 2) for k in range(count + 1)], float)
    generator = np.diag(-rates) + np.diag(rates[1:], -1)
    # Van Loan's block matrix gives the integral of the transition matrix too.
    block = np.block([[generator, np.eye(count + 1)], [np.zeros((count + 1, 2 * count + 2))]])
    lineages, now, length = np.eye(count + 1)[0], 0, 0
    for tip in tips:
        moved, spent = np.hsplit(lineages @ expm(block * (tip - now))[: count + 1], 2)
        length += spent @ np.arange(count + 1)
        lineages, now = np.roll(moved, 1), tip
    later = [(p, k) for k, p in enumerate(lineages) if k > 1]
    height = now + sum(p * 2 * (1 - 1 / k) for p, k in later)
    return height, length + sum(p * 2 / j for p, k in later for j in range(1, k))


def tree(tips):
    dates = ",".join(f"t{index}={date}" for index, date in enumerate(tips))
    taxa = "".join(f'<sequence taxon="t{index}" value="A"/>' for index in range(len(tips)))
    height, length = coalescent_means(tips)
    return Case(
        head=f"""<data id="data">{taxa}</data>
          <taxonset id="taxa" spec="TaxonSet" alignment="@data"/>""",
        state=f"""<stateNode id="tree" spec="RandomTree" taxa="@data">
          <trait spec="TraitSet" traitname="date-backward" taxa="@taxa" value="{dates}"/>
          <taxonset idref="taxa"/>
          <populationModel id="size" spec="ConstantPopulation" popSize="1"/></stateNode>""",
        priors="""<distribution id="coalescent" spec="Coalescent" populationModel="@size">
          <treeIntervals spec="TreeIntervals" tree="@tree"/></distribution>""",
        operators="""
          <operator id="heights" spec="beast.base.evolution.operator.Uniform"
            tree="@tree" weight="4"/>
          <operator id="root" spec="ScaleOperator" tree="@tree" rootOnly="true" weight="2"/>
          <operator id="narrow" spec="Exchange" tree="@tree" weight="2"/>""",
        logs='<log id="stats" spec="TreeStatLogger" tree="@tree"/>',
        means={"tree.height": height, "tree.treeLength": length},
    )


def parameter(name, inputs, prior, mean, helper, kind="RealParameter", dimension=1):
    columns = [name] if dimension == 1 else [f"{name}.{index + 1}" for index in range(dimension)]
    return Case(
        state=f'<stateNode id="{name}" spec="{kind}" dimension="{dimension}" {inputs}/>',
        priors=f"""<distribution spec="Prior" x="@{name}">
          <distr id="{name}.prior" {prior}/></distribution>""",
        operators=helper
        and f'<operator id="{name}.helper" parameter="@{name}" weight="3" {helper}/>',
        logs=f'<log idref="{name}"/>',
        means=dict(zip(columns, np.broadcast_to(mean, dimension), strict=True)),
    )


def gamma(name="x", dimension=1):
    prior, helper = 'spec="Gamma" alpha="3" beta="1"', 'spec="BactrianScaleOperator" upper="10"'
    return parameter(name, 'value="2" lower="0"', prior, 3, helper, dimension=dimension)


def avmn(transform, *moved):
    listed = "".join(f'<f idref="{name}"/>' for name in moved)
    spec = f"beast.base.inference.operator.kernel.Transform${transform}"
    content = f'<transformations spec="{spec}">{listed}</transformations>'
    inputs = 'allowNonsense="true" beta="0.05" burnin="400" initial="800"'
    return "AdaptableVarianceMultivariateNormalOperator", inputs, content


def tree_cases(tips):
    alone, on, both = tree(tips), 'tree="@tree"', tree(tips) + gamma()
    for spec in (
        *("beast.base.evolution.operator.Uniform", "Exchange", "WilsonBalding", "SubtreeSlide"),
        *("BactrianSubtreeSlide", "BactrianNodeOperator"),
    ):
        yield spec.rpartition(".")[2], alone.tested(spec, on)
    yield "Exchange, wide", alone.tested("Exchange", f'{on} isNarrow="false"')
    stretch, flex, bold = "TreeStretchOperator", "EpochFlexOperator", f'{on} scaleFactor="0.7"'
    yield stretch, alone.tested(stretch, bold)
    yield f"{stretch}, with a rate", both.tested(stretch, f'{bold} meanRate="@x"')
    yield flex, alone.tested(flex, bold)
    yield f"{flex}, all", alone.tested(flex, f'{bold} fromOldestTipOnly="false"')
    for spec in ("ScaleOperator", "BactrianScaleOperator"):
        yield f"{spec}, tree", alone.tested(spec, on)
        yield f"{spec}, root", alone.tested(spec, f'{on} rootOnly="true"')
    for spec in ("UpDownOperator", "BactrianUpDownOperator"):
        yield f"{spec}, tree", both.tested(spec, 'scaleFactor="0.7" up="@x" down="@tree"')
    yield "AVMN, tree", alone.tested(*avmn("NoTransform", "tree"))
    yield "AVMN, log of tree", alone.tested(*avmn("LogTransform", "tree"))


def tip_cases(window=0.3):
    """The coalescent is a density for any tip dates, so a sampled date follows its own prior."""
    dated = tree(TIPS["dated"])
    prior = """<distribution id="tip" spec="MRCAPrior" tree="@tree" tipsonly="true">
      <taxonset id="moved" spec="TaxonSet"><taxon id="t4" spec="Taxon"/></taxonset>
      <distr spec="Gamma" alpha="3" beta="0.2"/></distribution>"""
    case = dated._replace(
        priors=dated.priors + prior, logs='<log idref="tip"/>', means={"height(t4)": 0.6}
    )
    for spec, size in (
        ("TipDatesRandomWalker", f'windowSize="{window}"'),
        ("BactrianTipDatesRandomWalker", f'windowSize="{window}"'),
        ("TipDatesScaler", 'scaleFactor="0.5"'),
    ):
        yield spec, case.tested(spec, f'tree="@tree" taxonset="@moved" {size}')


def real_cases():
    on, vector = 'parameter="@x"', gamma(dimension=3)
    for spec in ("ScaleOperator", "BactrianScaleOperator"):
        yield spec, vector.tested(spec, on)
        for mode in ("scaleAll", "scaleAllIndependently"):
            yield f"{spec}, {mode}", vector.tested(spec, f'{on} {mode}="true"')
    for spec in ("UpDownOperator", "BactrianUpDownOperator"):
        pair, inputs = vector + gamma("y", 3), 'scaleFactor="0.7" up="@x" down="@y"'
        yield spec, pair.tested(spec, inputs)
        yield f"{spec}, elementWise", pair.tested(spec, f'{inputs} elementWise="true"')
    yield "RealRandomWalkOperator", vector.tested("RealRandomWalkOperator", f'{on} windowSize="1"')
    yield "BactrianRandomWalkOperator", vector.tested("BactrianRandomWalkOperator", on)
    yield "SwapOperator", vector.tested("SwapOperator", on)
    yield (
        "SliceOperator",
        gamma().tested("SliceOperator", f'{on} windowSize="1" sliceDensity="@prior"'),
    )
    yield "AVMN", vector.tested(*avmn("LogTransform", "x"))
    scaler = f'<operator spec="BactrianScaleOperator" {on} weight="1"/>'
    walk = f'<operator spec="BactrianRandomWalkOperator" {on} weight="1"/>'
    yield "JointOperator", vector.tested("JointOperator", content=scaler + walk)
    yield "AdaptableOperatorSampler", vector.tested("AdaptableOperatorSampler", on, scaler + walk)

    share = parameter(
        "x", 'value="0.5" lower="0" upper="1"', 'spec="Beta" alpha="3" beta="1"', 0.75, ""
    )
    yield "UniformOperator", share.tested("UniformOperator", on)
    yield "BactrianIntervalOperator", share.tested("BactrianIntervalOperator", on)
    yield "AVMN, logit", share.tested(*avmn("LogitTransform", "x"))
    yield "AVMN, at a bound", share.tested(*avmn("LogTransform", "x"))

    dirichlet = 'spec="Dirichlet" alpha="2 3 5"'
    simplex = parameter(
        "x", 'value="0.2 0.3 0.5" lower="0" upper="1"', dirichlet, [0.2, 0.3, 0.5], "", dimension=3
    )
    yield "AVMN, fixed sum", simplex.tested(*avmn("LogConstrainedSumTransform", "x"))
    # Uniform on the triangle x1 + 2 x2 + 5 x3 = 8, each term has a third of the sum.
    flat = 'spec="beast.base.inference.distribution.Uniform" upper="10"'
    rates = parameter(
        "x", 'value="1" lower="0"', flat, 8 / 3 / np.array([1, 2, 5]), "", dimension=3
    )
    weights = '<weightvector spec="IntegerParameter" estimate="false" value="1 2 5"/>'
    for spec in ("DeltaExchangeOperator", "BactrianDeltaExchangeOperator"):
        yield spec, simplex.tested(spec, f'{on} delta="0.1"')
        yield f"{spec}, weighted", rates.tested(spec, on, weights)


def discrete_cases():
    on, poisson = 'parameter="@x"', 'spec="Poisson" lambda="3"'
    count = parameter("x", 'value="3" lower="0" upper="20"', poisson, 3, "", "IntegerParameter")
    yield "IntRandomWalkOperator", count.tested("IntRandomWalkOperator", f'{on} windowSize="2"')
    yield "IntUniformOperator", count.tested("IntUniformOperator", on)
    yield "UniformOperator, whole", count.tested("UniformOperator", on)
    # Poisson counts with a fixed sum are multinomial.
    counts = parameter(
        "x", 'value="1 1 7" lower="0" upper="20"', poisson, 3, "", "IntegerParameter", 3
    )
    for spec in ("DeltaExchangeOperator", "BactrianDeltaExchangeOperator"):
        yield f"{spec}, whole", counts.tested(spec, 'intparameter="@x" integer="true"')

    flags = parameter(
        "on", 'value="false"', 'spec="Poisson" lambda="0.5"', 1 / 3, "", "BooleanParameter", 3
    )
    yield "BitFlipOperator", flags.tested("BitFlipOperator", 'parameter="@on" uniform="false"')
    flipped = flags._replace(
        operators='<operator spec="BitFlipOperator" parameter="@on" uniform="false" weight="3"/>'
    )
    inputs = 'values="@x" indicators="@on" dist="@x.prior"'
    yield "SampleOffValues", (flipped + gamma(dimension=3)).tested("SampleOffValues", inputs)


def species_case():
    """Nothing observes the gene tree, so the species tree keeps its Yule prior."""
    species = "".join(
        f"""<taxon id="s{s}" spec="TaxonSet">
          <taxon id="t{2 * s}" spec="Taxon"/><taxon id="t{2 * s + 1}" spec="Taxon"/></taxon>"""
        for s in range(3)
    )
    genes = tree(TIPS["undated"])
    return Case(
        head=f'{genes.head}<taxonset id="species" spec="TaxonSet">{species}</taxonset>',
        state="""<stateNode id="tree" spec="TreeParser" IsLabelledNewick="true" taxa="@data"
            newick="(((t0:1,t1:1):1,(t2:1,t3:1):1):1,(t4:1,t5:1):2)"/>
          <stateNode id="kin" spec="TreeParser" IsLabelledNewick="true" taxonset="@species"
            newick="((s0:1,s1:1):1,s2:2)"/>""",
        priors="""<distribution spec="YuleModel" tree="@kin" birthDiffRate="1"/>
          <distribution spec="GeneTreeForSpeciesTreeDistribution" tree="@tree" speciesTree="@kin">
            <speciesTreePrior spec="SpeciesTreePrior" tree="@kin" taxonset="@species"
              popFunction="constant" bottomPopSize="1" gammaParameter="1"/></distribution>""",
        operators=genes.operators + '<operator spec="SubtreeSlide" tree="@tree" weight="4"/>',
        logs='<log spec="TreeStatLogger" tree="@kin"/>',
        means={"kin.height": 1 / 2 + 1 / 3},
    ).tested("NodeReheight", 'tree="@kin" taxonset="@species" genetree="@tree"')


@cache
def cases():
    trees = {
        f"{name} ({kind})": case for kind, tips in TIPS.items() for name, case in tree_cases(tips)
    }
    others = [*tip_cases(), *real_cases(), *discrete_cases(), ("NodeReheight", species_case())]
    return trees | dict(others)


def beauti_defaults(tips=TIPS["undated"]):
    """The tree operators of BEAUti 2.7's standard template, with its weights, and a clock rate."""
    on, clock = 'tree="@tree"', 'parameter="@x"'
    log, plain = avmn("LogTransform", "x"), avmn("NoTransform", "tree")
    up_down = '<operator spec="BactrianUpDownOperator" scaleFactor="0.75" up="@x" down="@tree"'
    operators = f"""
      <operator id="epochTop" spec="EpochFlexOperator" scaleFactor="0.1" {on} weight="2"/>
      <operator id="epochAll" spec="EpochFlexOperator" fromOldestTipOnly="false" {on} weight="2"/>
      <operator id="stretch" spec="TreeStretchOperator" scaleFactor="0.01" {on} weight="2"/>
      <operator id="root" spec="BactrianScaleOperator" rootOnly="true" {on} weight="3"/>
      <operator id="nodes" spec="BactrianNodeOperator" {on} weight="30"/>
      <operator id="slide" spec="BactrianSubtreeSlide" {on} weight="15"/>
      <operator id="narrow" spec="Exchange" {on} weight="15"/>
      <operator id="wide" spec="Exchange" isNarrow="false" {on} weight="3"/>
      <operator id="wilsonBalding" spec="WilsonBalding" {on} weight="3"/>
      <operator id="rate" spec="AdaptableOperatorSampler" {clock} weight="1.5">
        <operator id="avmn" spec="{log[0]}" {log[1]} weight="0.1">{log[2]}{plain[2]}</operator>
        <operator id="rateScaler" spec="BactrianScaleOperator" {clock} upper="10" weight="3"/>
      </operator>
      <operator id="upDown" spec="AdaptableOperatorSampler" {clock} {on} weight="1.5">
        <operator idref="avmn"/>{up_down} id="upDownScaler" weight="3"/>
      </operator>"""
    return (tree(tips) + gamma())._replace(operators=operators)


def errors_in_stock_beast(folder, steps, named, edit=lambda text: text):
    """For each case by its name, `largest_error` after that many steps."""
    files = [folder / f"{index}.xml" for index in range(len(named))]
    for file, case in zip(files, named.values(), strict=True):
        file.write_text(edit(case.xml(steps, f"{file.stem}.log")))
    finish(start(folder, *java_with("Batch"), DEBIAN / "version.xml", *files))
    logs = (file.with_suffix(".log") for file in files)
    return {name: largest_error(named[name], log) for name, log in zip(named, logs, strict=True)}


def repaired(text):
    return Source(text.encode(), {}).repaired((2, 7, 3))[0].edited([]).decode()


def needs_repair(case):
    return repaired(text := case.xml(1)) != text


def largest_error(case, log):
    """In standard errors, with that column's mean over its true value."""
    columns = read_log(log)
    draws, known = np.column_stack([columns[name] for name in case.means]), [*case.means.values()]
    errors = (draws.mean(axis=0) - known) / draws.std(axis=0) * effective_sample_sizes(draws) ** 0.5
    worst = np.abs(errors).argmax()
    return abs(errors[worst]), draws[:, worst].mean() / known[worst]
