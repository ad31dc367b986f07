"""What the stored state of every part of a run has in common."""

from typing import Annotated, ClassVar

from pydantic import Field

from gainkeeper.schemas.base import Id, Model


class PartState(Model):
    SETTINGS: ClassVar[tuple[str, ...]]
    """The fields that give the rest its meaning. A resume changes them only when told to."""

    defaulted: Annotated[list[Id], Field(max_length=20)] = []
    """The settings that came from a built-in default. They outlive a change of that default."""

    @classmethod
    def unset_in(cls, config: Model) -> list[str]:
        return [name for name in cls.SETTINGS if name not in config.model_fields_set]
