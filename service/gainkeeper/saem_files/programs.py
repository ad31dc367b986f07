"""The programs that write convergence files: their columns, their gains and their settings."""

import re
from typing import NamedTuple

from gainkeeper.schemas.gains import ListedGain, Phase, PiecewiseGain, PowerGain, Schedule
from gainkeeper.schemas.saem_files import ProgramName

_AVERAGE = PowerGain(kind="power", exponent=1)
# Its settings speak of the exponent 0.7, but the steps in its files shrink in this way.
_MONOLIX_RAMP = ListedGain(kind="values", values=[1 - k / 50 for k in range(50)])
_MONOLIX_GAIN = PiecewiseGain(
    kind="piecewise",
    phases=[Phase(steps=50, gain=_MONOLIX_RAMP), Phase(gain=_AVERAGE.replace(offset=50))],
)


class Program(NamedTuple):
    name: ProgramName | None
    mark: str
    """A pattern for a column's name that only this program writes."""
    variances: str
    deviations: str
    """Patterns for the columns that hold a variance, and a standard deviation."""
    gain: Schedule
    """Of the smoothing phase."""
    exploration: str
    smoothing: str
    chains: str
    """The names of these three settings."""
    auto_stop: str = ""
    """How to keep exploration from ending before its set length."""
    every_iteration: str = "Save every iteration."


NONMEM = Program(
    "NONMEM",
    mark="SAEMOBJ",
    variances=r"(OMEGA|SIGMA)[(.](\d+)[,.]\2[).]",
    deviations="",
    gain=_AVERAGE,
    exploration="`NBURN`",
    smoothing="`NITER`",
    chains="`ISAMPLE`",
    auto_stop=" If the `CTYPE` test ended it, raise `CITER` or `CINTERVAL`, or set `CTYPE=0`.",
    every_iteration="Set `PRINT=10` or less in `$ESTIMATION`.",
)
MONOLIX = Program(
    "Monolix",
    mark="convergence.?indicator",
    variances=r"(omega|gamma)2_.+",
    deviations=r"(omega|gamma)_(?!pop$).+|[ab]\d*",
    gain=_MONOLIX_GAIN,
    exploration="`nbExploratoryIterations`",
    smoothing="`nbSmoothingIterations`",
    chains="`nbChains`",
    auto_stop=" If auto-stop ended it, raise `exploratoryInterval`, or set `exploratoryAutoStop` "
    "to false.",
)
SAEMIX = Program(
    "saemix",
    mark=r"omega2\..+",
    variances=r"omega2\..+",
    deviations=r"[ab]\.\d+",
    gain=_AVERAGE,
    exploration="`nbiter.saemix[1]`",
    smoothing="`nbiter.saemix[2]`",
    chains="`nb.chains`",
)
NLMIXR2 = Program(
    "nlmixr2",
    mark=r"V[(.].+[).]",  # R's data frames turn brackets into dots.
    variances=r"V[(.].+[).]",
    deviations=r"(add|prop)[._]?(sd|err)",
    gain=_AVERAGE.replace(offset=1),
    exploration="`nBurn`",
    smoothing="`nEm`",
    chains="`nmc`",
)
UNKNOWN = Program(
    None,
    mark="",
    variances=r"(omega2|sigma2|var|variance)([^a-z].*)?",
    deviations=r"(omega|sigma|sd)([^a-z2].*)?",
    gain=_AVERAGE,
    exploration="the number of exploration iterations",
    smoothing="the number of smoothing iterations",
    chains="the number of chains",
)


def matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, name, re.IGNORECASE) is not None


def program_of(names: list[str]) -> Program:
    known = (NONMEM, MONOLIX, SAEMIX, NLMIXR2)
    return next((p for p in known if any(matches(p.mark, n) for n in names)), UNKNOWN)
