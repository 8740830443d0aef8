"""What a step of the review returns: its verdicts, with their figures, tables and files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import pandas as pd
from matplotlib.figure import Figure

from hepnb.evaluate.verdicts import Check


@dataclass(frozen=True, eq=False)
class FigureEvidence:
    """A figure that is drawn only when it is shown or saved."""

    name: str
    draw: Callable[[], Figure]
    caption: str


@dataclass(frozen=True, eq=False)
class TableEvidence:
    """A table that is saved whole, and of which `shown_row_count` rows are shown."""

    name: str
    frame: pd.DataFrame
    caption: str
    shown_row_count: int | None = None


@dataclass(frozen=True)
class Findings:
    """The result of one step.

    Attributes
    ----------
    checks : mapping of str to Check
        By name. The evidence belongs to the first.
    evidence : sequence of FigureEvidence or TableEvidence
    files : mapping of str to bytes
        By path in the output directory.
    """

    checks: Mapping[str, Check]
    evidence: Sequence[FigureEvidence | TableEvidence] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def from_reason(cls, name: str, reason: str) -> Self:
        """Record that the check `name` was not run, and the `reason`."""
        return cls({name: Check.from_reason(reason)})
