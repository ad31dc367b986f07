"""Small files and runs that the commands and the pages both read."""

import math

from tests.support.saem_fits import MODELS, as_table, simulate

CONFIG = {
    "operators": [
        {"id": "pente é", "type": "SubtreeSlide", "value": 2.5, "weight": 3},
        {"id": "rate", "value": 1.0},
    ],
    "planned_steps": 100_000,
}
XML = """<beast version="2.7" namespace="beast.base.inference:beast.base.evolution.operator">
  <run spec="MCMC" chainLength="3000000">
    <operator id="slide" spec="SubtreeSlide" size="$(size=1.0)" weight="15"/>
    <operator id="narrow" spec="Exchange" weight="5"/>
  </run>
</beast>
"""
STATE = """<itsabeastystatewerein version='2.0' sample='1000'>
</itsabeastystatewerein>
<!--
{"operators":[
{"id":"slide","p":0.125,"accept":200,"reject":550,"acceptFC":200,"rejectFC":550},
{"id":"narrow","p":"NaN","accept":10,"reject":240,"acceptFC":0,"rejectFC":0}
]}
-->
"""


def fit_file():
    """saemix's table, and its numbers. 10 iterations explore, which is too few, and 100 smooth."""
    model = MODELS["oral dose"]
    path = simulate(model, [10, 10], 100)[1]
    return as_table(model.names, path), path


def reject(client, name, operator, times):
    client.replay(name, [operator] * times, [False] * times, [-math.inf] * times)
