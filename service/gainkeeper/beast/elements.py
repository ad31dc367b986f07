"""An analysis as a tree of elements, and findings that point into it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gainkeeper.errors import RefusalError, error
from gainkeeper.schemas.findings import Finding


@dataclass(eq=False, slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    text: str = ""
    taxa: int = 0
    """How many sequences or taxa it lists. They are not among its children."""
    sequences: list[str] = field(default_factory=list)
    """The starts of a few of them."""

    @property
    def id(self) -> str | None:
        return self.attributes.get("id")

    @property
    def role(self) -> str:
        """The input of its parent that it sets."""
        return self.attributes.get("name", self.tag)

    def walk(self) -> Iterator["Element"]:
        waiting = [self]
        while waiting:
            element = waiting.pop()
            yield element
            waiting += reversed(element.children)


def at(line: int | None, finding: Finding) -> Finding:
    message = f"Line {line}: {finding.message}" if line else finding.message
    return finding.model_copy(update={"message": message, "line": line})


def about(element: Element, finding: Finding, operators: list[str] | None = None) -> Finding:
    return at(element.line, finding.model_copy(update={"operators": operators}))


def refusal_at(line: int | None, code: str, message: str) -> RefusalError:
    return RefusalError(422, at(line, error(code, ("xml",), message)))
