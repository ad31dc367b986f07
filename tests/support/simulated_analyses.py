"""BEAST 2.7 analyses of sequences that are simulated on a coalescent tree."""

import math
import random
import re

from lxml import etree

NAMESPACE = ":".join(
    f"beast.base.{package}"
    for package in (
        *("inference", "inference.parameter", "inference.operator"),
        *("inference.operator.kernel", "evolution.operator", "evolution.operator.kernel"),
        *("evolution.alignment", "evolution.tree", "evolution.tree.coalescent"),
        *("evolution.likelihood", "evolution.sitemodel", "evolution.substitutionmodel"),
        *("evolution.branchratemodel", "inference.distribution"),
    )
)


def coalescent_tree(rng, ages, population):
    """Nested `(age, children)`, in which a tip has its index in place of children."""
    waiting = sorted(((age, tip) for tip, age in enumerate(ages)), reverse=True)
    lineages, now = [], 0.0
    while waiting or len(lineages) > 1:
        pairs = math.comb(len(lineages), 2)
        now += rng.expovariate(pairs / population) if pairs else math.inf
        if waiting and now > waiting[-1][0]:
            now = waiting[-1][0]
            lineages.append(waiting.pop())
        else:
            lineages.append((now, [lineages.pop(rng.randrange(len(lineages))) for _ in range(2)]))
    return lineages[0]


def evolved(rng, node, sequence, rate):
    """Each tip with its sequence, under Jukes and Cantor's model."""
    age, children = node
    if isinstance(children, int):
        yield children, sequence
        return
    for child in children:
        redrawn = -math.expm1(-4 / 3 * rate * (age - child[0]))
        below = "".join(rng.choice("ACGT") if rng.random() < redrawn else s for s in sequence)
        yield from evolved(rng, child, below, rate)


def simulated(
    seed,
    *,
    taxa=30,
    span=10.0,
    population=10.0,
    divergence=0.02,
    sites=300,
    bactrian=False,
    fixed_clock=False,
    transform="none",
    steps=300_000,
):
    """With the operators that BEAUti 2.6 writes, or their Bactrian forms.

    Tips are sampled over `span`, and `divergence` is the root's age in substitutions.
    """
    rng = random.Random(seed)
    ages = [round(rng.uniform(0, span), 4) for _ in range(taxa)]
    root = coalescent_tree(rng, ages, population)
    rate = divergence / root[0]
    tips = evolved(rng, root, "".join(rng.choices("ACGT", k=sites)), rate)
    sequences = "\n".join(f'<sequence taxon="t{tip}" value="{s}"/>' for tip, s in sorted(tips))
    dates = ",".join(f"t{tip}={2020 - age:.4f}" for tip, age in enumerate(ages))
    taxon_set = '<taxa id="taxa" spec="TaxonSet" alignment="@data"/>'
    trait = f'<trait spec="TraitSet" traitname="date" value="{dates}" taxa="@taxa"/>'
    kernel, nodes = ("Bactrian", "BactrianNodeOperator") if bactrian else ("", "Uniform")
    clock_operators = f"""
<operator id="clockScaler" spec="{kernel}ScaleOperator" parameter="@clockRate" weight="3"/>
<operator id="upDown" spec="{kernel}UpDownOperator" scaleFactor="0.75" up="@clockRate"
 down="@tree" weight="3"/>"""
    return f"""<beast version="2.7" namespace="{NAMESPACE}">
<data id="data" spec="Alignment">
{sequences}
</data>{taxon_set}
<run spec="MCMC" chainLength="{steps}">
<state id="state">
<stateNode id="tree" spec="Tree" taxonset="@taxa">{trait if span else ""}</stateNode>
<stateNode id="popSize" spec="RealParameter" lower="0" value="0.3"/>
<stateNode id="clockRate" spec="RealParameter" lower="0" value="{rate:.3g}"/>
</state>
<init spec="RandomTree" initial="@tree" taxa="@data">
<populationModel spec="ConstantPopulation" popSize="1"/></init>
<distribution id="posterior" spec="CompoundDistribution">
<distribution spec="Coalescent"><treeIntervals spec="TreeIntervals" tree="@tree"/>
<populationModel spec="ConstantPopulation" popSize="@popSize"/></distribution>
<distribution spec="Prior" x="@popSize"><distr spec="OneOnX"/></distribution>
<distribution id="likelihood" spec="TreeLikelihood" data="@data" tree="@tree">
<siteModel spec="SiteModel"><substModel spec="JukesCantor"/></siteModel>
<branchRateModel spec="StrictClockModel" clock.rate="@clockRate"/></distribution>
</distribution>
<operator id="treeScaler" spec="{kernel}ScaleOperator" scaleFactor="0.5" tree="@tree" weight="3"/>
<operator id="rootScaler" spec="{kernel}ScaleOperator" scaleFactor="0.5" rootOnly="true"
 tree="@tree" weight="3"/>
<operator id="nodes" spec="{nodes}" tree="@tree" weight="30"/>
<operator id="slide" spec="{kernel}SubtreeSlide" tree="@tree" weight="15"/>
<operator id="narrow" spec="Exchange" tree="@tree" weight="15"/>
<operator id="wide" spec="Exchange" isNarrow="false" tree="@tree" weight="3"/>
<operator id="wilsonBalding" spec="WilsonBalding" tree="@tree" weight="3"/>
<operator id="popSizeScaler" spec="{kernel}ScaleOperator" parameter="@popSize" weight="3"/>
{"" if fixed_clock else clock_operators}
<operatorschedule spec="OperatorSchedule" transform="{transform}"/>
<logger fileName="$(filebase).log" logEvery="100">
<log idref="posterior"/><log idref="likelihood"/><log idref="popSize"/>
{"" if fixed_clock else '<log idref="clockRate"/>'}<log spec="TreeStatLogger" tree="@tree"/>
</logger>
</run></beast>
"""


def at_random(seed):
    """From outbreaks of months to ancient samples; one in four has no dates and a fixed clock."""
    rng = random.Random(f"settings {seed}")
    span, dated = 10 ** rng.uniform(-0.5, 3), seed % 4 != 3
    return simulated(
        seed,
        taxa=rng.choice([15, 25, 40, 60]),
        span=span if dated else 0,
        population=span * 10 ** rng.uniform(-1.3, 0.5) if dated else 10 ** rng.uniform(-3, 6),
        divergence=10 ** rng.uniform(-2, -0.8),
        bactrian=rng.random() < 0.5,
        fixed_clock=not dated or rng.random() < 0.3,
        transform="sqrt" if dated and rng.random() < 0.3 else "none",
    )


def with_remedies(xml, findings):
    """The XML with the attributes that the findings give, and the operators that got some."""
    root, changed = etree.fromstring(xml.encode()), []
    for finding in findings:
        by_hand = finding.message.partition("a new run with ")[2]
        settings = re.findall(r'(?:\w+="[^"]*" ?)+', by_hand)
        for written, key in zip(settings, finding.operators or (), strict=False):
            for element in root.xpath("//*[@id = $key]", key=key):
                element.attrib.update(re.findall(r'(\w+)="([^"]*)"', written))
                changed.append(key)
    return etree.tostring(root, encoding="unicode"), changed
