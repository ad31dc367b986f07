"""Which BEAST will run a file."""

import re
from typing import NamedTuple

from gainkeeper.beast.classes import classes_among
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element
from gainkeeper.errors import invalid, quote
from gainkeeper.schemas.beast import BeastVersion

_SPELLINGS: dict[BeastVersion, str] = {
    "2.6": r"2\.6(?:\.(?P<patch>\d{1,3}))?",
    "2.7": r"2\.7(?:\.(?P<patch>\d{1,3}))?",
    "2.8.0-rc2": r"(2\.8|3\.0)(\.0)?-rc[12]",
    "3": r"(2\.8|3)(\.\d+)*",
}
_FIRST_RELEASES = {"2.6": (2, 6), "2.7": (2, 7)}


class Version(NamedTuple):
    series: BeastVersion
    release: tuple[int, ...]
    """The oldest that it may be, such as (2, 7, 4)."""
    is_exact: bool = False
    """Whether the user named that very release."""


def named(text: str) -> Version:
    for series, spelling in _SPELLINGS.items():
        if found := re.fullmatch(f"v?{spelling}", text.strip(), re.IGNORECASE):
            patch = found.groupdict().get("patch")
            return _version(series, patch)._replace(is_exact=patch is not None)
    raise invalid(
        "invalid_value",
        ("beast_version",),
        "Use '2.6', '2.7' or a release such as '2.7.8', '3', or '2.8.0-rc2' for a BEAST 3 from "
        f"before `gainExponent` (got {quote(text)}).",
    )


def at_least_required(version: Version, document: Document) -> Version:
    """BEAUti records its own release, and BEAST is not older than the BEAUti that came with it."""
    pattern = rf"BEAST(?:\.base)? v{re.escape(version.series)}\.(\d{{1,3}})"
    required = re.search(pattern, document.root.attributes.get("required", ""))
    return _version(version.series, required[1]) if required and not version.is_exact else version


def _version(series: BeastVersion, patch: str | None = None) -> Version:
    release: tuple[int, ...] = _FIRST_RELEASES.get(series, (3,))
    return Version(series, (*release, int(patch)) if patch else release)


def spelled(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def likely(document: Document, operators: list[Element]) -> tuple[BeastVersion, ...]:
    """The versions that the file was written for, the likeliest first.

    Its `version` attribute says little: BEAST 2.7's own examples have 2.0 and 2.6.
    """
    inputs = {name for element in document.run.walk() for name in document.values(element)}
    inputs.update(name for element in operators for name in document.values(element))
    if "gainExponent" in inputs:
        return ("3",)
    choices = [classes_among(document.class_names(element)) for element in operators]
    modern = [[known for known in choice if "2.6" not in known.versions] for choice in choices]
    attributes = document.root.attributes
    if (
        re.match(r"2\.[89]|3", attributes.get("version", ""))
        or re.search(r"BEAST\.base v(2\.[89]|3)", attributes.get("required", ""))
        or "targetAcceptanceProbability" in inputs
        or any(choice and "2.7" not in choice[0].versions for choice in modern)
        or any(
            e.attributes.get("spec", "").startswith("beast.base.spec.")
            for e in document.root.walk()
        )
    ):
        return ("3", "2.8.0-rc2")
    if any(modern) or "beast.base.inference.MCMC" in document.class_names(document.run):
        return ("2.7",)
    return ("2.6",)
