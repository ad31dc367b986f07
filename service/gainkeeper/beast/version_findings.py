"""What another version of BEAST would make of the same file."""

from gainkeeper.beast.config import ConfigBuilder
from gainkeeper.beast.document import Document
from gainkeeper.beast.selection import Selection
from gainkeeper.errors import error, info, warning
from gainkeeper.operators.config import FALLBACK_EXPONENT, beast_gain
from gainkeeper.operators.update import rule_gain
from gainkeeper.schemas.runs import Snapshot

_OPTION = "`beast_version` (`--beast-version` in the command)"


def note_beast_3(document: Document, builder: ConfigBuilder) -> None:
    """BEAST 3 also runs files that were written for 2.7."""
    changes = {
        f"{known.short_name} aims at {known.target('3'):g}, not {known.target('2.7'):g}": None
        for known in builder.classes.values()
        if known.target("3") != known.target("2.7")
    }
    if builder.config["schedule"]["transform"] == "none" and any(
        known.is_slide for known in builder.classes.values()
    ):
        changes["a slide's gain is 1/n^0.6, not 1/n"] = None
    if changes:
        message = (
            f"Read as BEAST 2.7. BEAST 3 can run it too, but there {'; '.join(changes)}. "
            f"Set {_OPTION} to say which will."
        )
        document.note(document.root, info("version_assumed", ("beast_version",), message))


def note_slides(
    document: Document, selection: Selection, state: Snapshot, *, resumed: bool
) -> None:
    """BEAST 3 changed the slides' exponent, and neither of its files says which build wrote it."""
    for member in selection.members:
        operator = state.operators[member.key]
        in_subschedule = member.schedule is not selection.schedule
        inputs = document.values(member.schedule)
        by_class = operator.gain_source == "type" or (
            in_subschedule
            and inputs.get("transform", "none") == "none"
            and operator.gain_exponent not in (None, FALLBACK_EXPONENT)
        )
        if not (by_class and operator.optimize and state.schedule.auto_optimize):
            continue
        message = (
            f"BEAST 3 gives this slide the gain 1/n^{operator.gain_exponent:g} since its pull "
            "request 218, and 1/n up to 2.8.0-rc2. "
        )
        choice = f"Set {_OPTION} to '3' or '2.8.0-rc2'"
        if not resumed:
            message += f"The first is assumed; under 1/n a slide can stick. {choice}."
            document.note(member.element, warning("version_in_doubt", ("beast_version",), message))
            continue
        new = rule_gain(operator) or 1
        old = rule_gain(operator.replace(gain=beast_gain(FALLBACK_EXPONENT))) or 1
        message += (
            f"The state file does not say which it had. Its next gain would be {new:.4g} or "
            f"{old:.4g}, a {new / old:.3g}-fold jump. {choice}, whichever wrote the file."
        )
        document.note(member.element, error("version_in_doubt", ("beast_version",), message))
