<!--
JC69 on a Yule tree with a fixed clock. The clock sets the tree's height, and with it the slide's
right size, which starts at 1 whatever the height.

anolis.py fills in the sequences.
-->
<beast version="2.7"
       namespace="beast.base.inference:beast.base.inference.parameter:beast.base.inference.distribution:beast.base.evolution.alignment:beast.base.evolution.likelihood:beast.base.evolution.sitemodel:beast.base.evolution.substitutionmodel:beast.base.evolution.branchratemodel:beast.base.evolution.speciation:beast.base.evolution.tree:beast.base.evolution.tree.coalescent:beast.base.evolution.operator:beast.base.evolution.operator.kernel">
    <data id="anolis" dataType="nucleotide">$(sequences)</data>

    <run spec="MCMC" chainLength="$(steps=1000000)" storeEvery="$(storeEvery=5000)">
        <state>
            <stateNode id="tree" spec="Tree"><taxonset spec="TaxonSet" alignment="@anolis"/></stateNode>
            <stateNode id="birthRate" spec="RealParameter" lower="0" value="$(clock=1)"/>
        </state>
        <init spec="RandomTree" initial="@tree" taxa="@anolis">
            <populationModel spec="ConstantPopulation" popSize="1"/>
        </init>

        <distribution id="posterior" spec="CompoundDistribution">
            <distribution spec="YuleModel" tree="@tree" birthDiffRate="@birthRate"/>
            <distribution spec="Prior" x="@birthRate"><distr spec="OneOnX"/></distribution>
            <distribution id="likelihood" spec="TreeLikelihood" data="@anolis" tree="@tree">
                <siteModel spec="SiteModel"><substModel spec="JukesCantor"/></siteModel>
                <branchRateModel spec="StrictClockModel" clock.rate="$(clock)"/>
            </distribution>
        </distribution>

        <operator id="birthScaler" spec="BactrianScaleOperator" parameter="@birthRate" weight="3"/>
        <operator id="rootScaler" spec="BactrianScaleOperator" tree="@tree" rootOnly="true" scaleFactor="0.1" weight="3"/>
        <operator id="treeScaler" spec="BactrianScaleOperator" tree="@tree" scaleFactor="0.1" weight="3"/>
        <operator id="nodes" spec="BactrianNodeOperator" tree="@tree" weight="30"/>
        <operator id="slide" spec="BactrianSubtreeSlide" tree="@tree" size="1.0" weight="15"/>
        <operator id="narrow" spec="Exchange" tree="@tree" weight="15"/>
        <operator id="wide" spec="Exchange" tree="@tree" isNarrow="false" weight="3"/>
        <operator id="wilsonBalding" spec="WilsonBalding" tree="@tree" weight="3"/>

        <logger fileName="$(filebase).log" logEvery="100">
            <log idref="likelihood"/>
            <log id="tree.stats" spec="TreeStatLogger" tree="@tree"/>
        </logger>
        <logger logEvery="100000"><log idref="likelihood"/></logger>
    </run>
</beast>
