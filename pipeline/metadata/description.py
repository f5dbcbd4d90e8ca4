"""Descriptive metadata, independent of the standard that stores it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, field_validator

from .dates import parse_date


class Description(BaseModel):
    """`None` means not stated, and leaves the source's value. An empty string or tuple clears it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str | None = None
    caption: str | None = None
    date: str | None = None
    """EDTF. Accepts any form that `parse_date` does."""
    creator: str | None = None
    rights: str | None = None
    identifier: str | None = None
    place: str | None = None
    keywords: tuple[str, ...] | None = None
    people: tuple[str, ...] | None = None

    @field_validator("date")
    @classmethod
    def _normalize_date(cls, date: str | None) -> str | None:
        return date and parse_date(date)

    def __bool__(self) -> bool:
        return any(value is not None for _, value in self)

    def merge(self, overrides: Description) -> Self:
        return self.model_copy(update=overrides.model_dump(exclude_none=True))
