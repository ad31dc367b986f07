"""The model as a graph: what each element uses, and which operators move each state node."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from gainkeeper.beast.document import Document
from gainkeeper.beast.elements import Element
from gainkeeper.beast.selection import Member, Selection

Link = tuple[str, Element]
"""An input's name, and the element at its other end."""


class ModelGraph:
    """It passes over a reference that leads nowhere, since only the tuning is checked."""

    def __init__(self, document: Document, selection: Selection) -> None:
        self.document, self.chain = document, selection.chain
        self._members = {member.element: member for member in selection.members}
        self._inputs: dict[Element, list[Link]] = {}

    def inputs(self, element: Element, *roles: str) -> list[Element]:
        """What these inputs hold; without any named, what all do."""
        return [held for role, held in self._links(element) if not roles or role in roles]

    def users(self, element: Element, *roles: str) -> list[Element]:
        return [user for role, user in self._users[element] if not roles or role in roles]

    def class_of(self, element: Element) -> str:
        """Without its package. An element such as `<tree>` needs no `spec`."""
        return (self.document.spec(element) or element.tag).rpartition(".")[2]

    def number(self, element: Element, name: str) -> float | None:
        """An input that is written as a number, or holds a parameter: then its first value."""
        texts = [self.document.values(element).get(name, "")]
        for parameter in self.inputs(element, name):
            texts += [self.document.values(parameter).get("value", ""), parameter.text]
        for first in (word for text in texts for word in text.split()[:1]):
            try:
                return float(first)
            except ValueError:
                continue
        return None

    @cached_property
    def state_nodes(self) -> set[Element]:
        """Without a `<state>`, BEAST makes one of all that the operators hold."""
        holders = self.inputs(self.chain, "state") or self._members
        return {node for holder in holders for node in self.inputs(holder)} - self._members.keys()

    def state_nodes_of(self, element: Element) -> list[Element]:
        """Those that its value depends on."""
        return [e for e in self._reached(element, self.inputs) if e in self.state_nodes]

    def movers(self, node: Element) -> list[Member]:
        """The operators that the schedule picks, and that hold the node or one that does."""
        holders = self._reached(node, self.users, leaving=True)
        return [m for e in holders if (m := self._members.get(e)) and m.share]

    def _reached(
        self, start: Element, step: Callable[[Element], Iterable[Element]], *, leaving: bool = False
    ) -> list[Element]:
        """No path goes through a state node, though with `leaving` it may start at one."""
        found, seen = [start], {start}
        for element in found:
            if element not in self.state_nodes or (leaving and element is start):
                fresh = [near for near in dict.fromkeys(step(element)) if near not in seen]
                seen.update(fresh)
                found += fresh
        return found

    def _links(self, element: Element) -> list[Link]:
        if element not in self._inputs:
            self._inputs[element] = list(self._find_links(element))
        return self._inputs[element]

    def _find_links(self, element: Element) -> Iterator[Link]:
        by_id = self.document.by_id
        for role, text in element.attributes.items():
            if text.startswith("@") and text[1:] in by_id:
                yield role, by_id[text[1:]]
        for child in element.children:
            yield child.role, by_id.get(child.attributes.get("idref", ""), child)

    @cached_property
    def _users(self) -> defaultdict[Element, list[Link]]:
        users = defaultdict(list)
        for element in self.document.root.walk():
            for role, held in self._links(element):
                users[held].append((role, element))
        return users
