"""A check of whatever files a user has."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, RootModel

from gainkeeper.schemas.base import ResponseModel
from gainkeeper.schemas.beast import AnalysisOptions, BeastAnalysis, BeastOutput
from gainkeeper.schemas.runs import RunView
from gainkeeper.schemas.saem_files import FitOptions, SaemFit

FileKind = Literal[
    "beast_analysis",
    "beast_state",
    "beast_log",
    "variables",
    "configuration",
    "saem_trace",
    "snapshot",
    "beast_1_analysis",
    "beast_json",
    "beauti_template",
    "operator_table",
    "trees",
    "nexus",
    "fasta",
    "monolix_project",
    "zip",
    "xml",
    "empty",
    "unknown",
]


class CheckOptions(FitOptions, AnalysisOptions):
    """What the files themselves do not say."""


class CheckForm(CheckOptions):
    """The files of one analysis or fit."""

    files: list[bytes]
    """In any order, and plain or gzipped. Each is known by its content, not its name."""


class CheckedFile(ResponseModel):
    """One of the files that were sent."""

    name: str
    """As it was sent."""
    kind: FileKind
    """What its content is."""
    description: str
    """The same in words, such as 'a BEAST state file'."""
    used: bool
    """Whether the result rests on it. If not, the finding `file_not_used` says why."""


class Checked(ResponseModel):
    files: list[CheckedFile]
    """The files, in the order of their names."""


class CheckedConfiguration(Checked, RunView):
    """A JSON configuration, as `/v1/validate` gives it."""

    checked: Literal["configuration"] = "configuration"


class CheckedAnalysis(Checked, BeastAnalysis):
    """A BEAST analysis, with its state file and trace log if they came."""

    checked: Literal["beast_analysis"] = "beast_analysis"


class CheckedOutput(Checked, BeastOutput):
    """A BEAST state file, a trace log or both, without their analysis."""

    checked: Literal["beast_output"] = "beast_output"


class CheckedFit(Checked, SaemFit):
    """A finished SAEM fit, from its convergence file."""

    checked: Literal["saem_fit"] = "saem_fit"


AnyCheck = CheckedFit | CheckedConfiguration | CheckedAnalysis | CheckedOutput


class FileCheck(RootModel[Annotated[AnyCheck, Field(discriminator="checked")]]):
    """The verdict on the files. `checked` says what they are about."""

    model_config = ConfigDict(defer_build=True)
