"""What `doctor` returns."""

from typing import Literal

from pydantic import Field, computed_field

from memengine.models import Model


class Finding(Model):
    part: Literal["archive", "summaries", "tombstones", "keywords", "vectors", "chroma"]
    message: str

    def __str__(self) -> str:
        return f"{self.part}: {self.message}"


class Diagnosis(Model):
    """The state of a whole store; after a repair, the state that it left."""

    damage: list[Finding]
    pending: list[Finding]
    """Work that is not done yet, as after any `add` or kill. It is not damage."""
    repaired: list[Finding] = Field(default_factory=list)
    failures: list[str] = Field(default_factory=list)
    """Why some of a repair could not be done."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.damage and not self.failures
