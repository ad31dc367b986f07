"""Which BEAST will run a file."""

import re

from gainkeeper.beast.classes import classes_among
from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element
from gainkeeper.errors import invalid, quote
from gainkeeper.schemas.beast import BeastVersion

_SPELLINGS: dict[BeastVersion, str] = {
    "2.6": r"2\.6(\.\d+)?",
    "2.7": r"2\.7(\.\d+)?",
    "2.8.0-rc2": r"(2\.8|3\.0)(\.0)?-rc[12]",
    "3": r"(2\.8|3)(\.\d+)*",
}


def named(text: str) -> BeastVersion:
    for version, spelling in _SPELLINGS.items():
        if re.fullmatch(f"v?{spelling}", text.strip(), re.IGNORECASE):
            return version
    raise invalid(
        "invalid_value",
        ("beast_version",),
        f"Use '2.6', '2.7', '3', or '2.8.0-rc2' for a BEAST 3 from before `gainExponent` "
        f"(got {quote(text)}).",
    )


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
