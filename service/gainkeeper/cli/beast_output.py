"""What BEAST has written, as tables."""

from collections.abc import Mapping

from gainkeeper.cli.tables import NONE, number
from gainkeeper.cli.terminal import print_table
from gainkeeper.schemas.beast import BeastOutput, StoredOperator
from gainkeeper.schemas.operators import OperatorView

_SHOWN = 3


def print_output(output: BeastOutput, declared: Mapping[str, OperatorView]) -> None:
    print_table(
        ["Operator", ">Tuning", ">#accept", ">#reject", ">Failed", ">Pr(acc|m)", ">Target"],
        ([o.id, *_cells(o), _target(declared.get(o.id))] for o in output.stored or ()),
    )
    print_table(
        ["Column", ">ESS", "Moved by"],
        (
            [column.name, f"{column.ess:,.0f}", _first_few(column.operators)]
            for column in (output.trace.slowest if output.trace else ())
        ),
    )


def _cells(operator: StoredOperator) -> list[str]:
    made, accepted = operator.proposals, operator.accepted
    shares = (
        number(count / made if made else None, ".3f") for count in (operator.failed, accepted)
    )
    return [number(operator.value), f"{accepted:,}", f"{made - accepted:,}", *shares]


def _target(operator: OperatorView | None) -> str:
    if operator is None or operator.value is None:
        return NONE
    return "off" if operator.next_gain is None else number(operator.target_acceptance)


def _first_few(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _SHOWN else [*names[:_SHOWN], "..."]) or NONE
