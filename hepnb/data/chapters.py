"""Each chapter's own parameters. `book/your_data.md` says what they mean."""

from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat

from hepnb.data import columns, o2, v0
from hepnb.data.expressions import Expression
from hepnb.data.parameters import (
    Filter,
    Listed,
    NamedFilters,
    Names,
    Parameters,
    Structured,
    Tables,
    TestRows,
)
from hepnb.errors import InputError, unknown_name
from hepnb.io.column_names import match_columns


class Chapter(Parameters):
    """The parameters of the review that ends every chapter."""

    cuts: NamedFilters = {}
    merit: Literal["significance", "punzi", "rejection"] | None = None
    rejection: float = Field(0.99, gt=0, lt=1)
    yields: Annotated[tuple[PositiveFloat, PositiveFloat] | None, Listed] = None
    binning: str | None = None
    sculpting: str | None = None
    control: Tables = None
    variations: Annotated[dict[str, Tables], Structured] = {}
    weight_variations: Names = []
    event: Names = []
    signal_classes: Names = []

    def reserved(self) -> dict[str, list[str]]:
        named = {"sculpting": [self.sculpting] if self.sculpting else [], "event": self.event}
        return super().reserved() | {role: names for role, names in named.items() if names}

    def references(self) -> dict[str, list[str]]:
        return {"weight_variations": self.weight_variations}

    def carried(self) -> list[str]:
        return [self.binning] if self.binning else []

    def filters(self) -> list[str]:
        return list(self.cuts.values())

    def further_tables(self) -> list[Any]:
        return [self.control, *self.variations.values()]

    def check_review_columns(self, table: pd.DataFrame, where: str) -> None:
        for name in filter(None, [self.binning, self.sculpting]):
            if columns.numeric(table[name], self.missing, where, [-999]).isna().all():
                raise InputError(f"{where}: column {name!r} is missing in every row.")
        for name in match_columns(self.event, list(table.columns), where):
            if (columns.finite(table[name], where) % 1).any():
                raise InputError(f"{where}: `event` column {name!r} must hold whole numbers.")


class NeckAlphaParameters(Chapter):
    notebook = "deap_neck_alpha"
    blind: Names = []
    charges: Names = []
    times: Names = []
    sensors: Tables = None

    def model_post_init(self, _context: Any) -> None:
        wants_pattern = self.charges or self.times or self.sensors is not None
        if self.data is not None and wants_pattern and (not self.charges or self.sensors is None):
            raise ValueError("The pattern model needs both `charges` and `sensors`.")

    def reserved(self) -> dict[str, list[str]]:
        return super().reserved() | {"blind": self.blind}

    def patterns(self) -> list[str]:
        return self.charges + self.times

    def further_tables(self) -> list[Any]:
        return [*super().further_tables(), self.sensors]


def _place(name: str, classes: list[str], parameter: str) -> int:
    if name not in classes:
        raise unknown_name("class", name, classes, f"the data, for `{parameter}`")
    return classes.index(name)


class BayesParameters(Chapter):
    notebook = "ani_bayes"
    classes = "any"
    priors: Annotated[dict[str, PositiveFloat], Structured] = {}
    losses: Annotated[dict[str, dict[str, NonNegativeFloat]], Structured] = {}
    wanted: str | None = None
    on_source: Annotated[tuple[PositiveFloat, PositiveFloat], Listed] = (500, 10_000)
    on_off_ratio: PositiveFloat = 0.2
    energy: str | None = None
    observed: Tables = None
    bank: Annotated[dict[str, Tables], Structured] = {}
    scan: Annotated[dict[str, float], Structured] = {}

    def model_post_init(self, _context: Any) -> None:
        if self.data is None:
            return
        for name in self.scan.keys() - self.bank.keys():
            raise unknown_name("model", name, self.bank, "`bank`, for `scan`")
        if len(set(self.scan.values())) == 1:
            raise ValueError("`scan` needs at least two different values.")
        if self.bank and self.observed is None:
            raise ValueError("`bank` needs an `observed` sample to be compared with.")

    def reserved(self) -> dict[str, list[str]]:
        return super().reserved() | {"energy": [self.energy] if self.energy else []}

    def further_tables(self) -> list[Any]:
        return [*super().further_tables(), self.observed, *self.bank.values()]

    def prior_shares(self, classes: list[str]) -> np.ndarray:
        shares = np.full(len(classes), np.nan if self.priors else 1.0)
        for name, share in self.priors.items():
            shares[_place(name, classes, "priors")] = share
        for place in np.flatnonzero(np.isnan(shares)):
            raise unknown_name("class", classes[place], self.priors, "`priors`")
        return shares / shares.sum()

    def loss_matrix(self, classes: list[str]) -> np.ndarray:
        matrix = 1 - np.eye(len(classes))
        for true, row in self.losses.items():
            for called, loss in row.items():
                matrix[_place(true, classes, "losses"), _place(called, classes, "losses")] = loss
        return matrix

    def wanted_class(self, classes: list[str], default: str) -> int:
        return _place(self.wanted or default, classes, "wanted")


class StructureParameters(Parameters):
    notebook = "ani_structure"
    classes = "none"
    unused = ("label", "signal", "weight", "group", "test")


class SelectionParameters(Chapter):
    notebook = "rich_background"
    mass: str | None = None
    feature_classes: Annotated[dict[str, Names], Structured] = {}
    physics_set: Names = []
    efficiency: float = Field(0.92, gt=0, lt=1)
    spectrum: Tables = None
    species: Annotated[dict[str, Tables], Structured] = {}

    def model_post_init(self, _context: Any) -> None:
        if self.data is None or (self.spectrum is None and not self.species):
            return
        if self.mass is None:
            raise ValueError("`spectrum` and `species` need the `mass` column to be named.")
        if len(self.species) == 1:
            raise ValueError("`species` needs at least two entries.")
        if isinstance(self.selection, str) and self.mass in Expression(self.selection).columns:
            raise ValueError(
                f"`selection` cuts on {self.mass!r}, and would cut the spectrum too. "
                "Give `data` and `selection` by class."
            )

    def reserved(self) -> dict[str, list[str]]:
        return super().reserved() | {"mass": [self.mass] if self.mass else []}

    def further_tables(self) -> list[Any]:
        return [*super().further_tables(), self.spectrum, *self.species.values()]

    def template_weight(self) -> str | None:
        """Simulated species are weighted like the signal."""
        return self.weight.get("signal") if isinstance(self.weight, dict) else self.weight


class PidParameters(Chapter):
    notebook = "alice_pid"
    classes = "any"
    species: Names = []
    focus: Names = []
    momentum: str | None = None
    charge: str | None = None
    nsigma: Annotated[dict[str, Names], Structured] = {}
    sigma: Annotated[dict[str, Names], Structured] = {}
    ceiling: Annotated[dict[str, str], Structured] = {}
    masks: Annotated[dict[str, Names], Structured] = {}
    domains: Annotated[dict[str, Tables], Structured] = {}
    experiment: Tables = None

    def model_post_init(self, _context: Any) -> None:
        if self.data is None:
            return
        self.missing = list(dict.fromkeys([*self.missing, o2.RULES]))
        if self.nsigma and not self.momentum:
            raise ValueError("`nsigma` needs the `momentum` column to be named.")
        if self.sigma and self.sigma.keys() != self.nsigma.keys():
            raise ValueError("`sigma` and `nsigma` must have the same hypotheses.")
        if len(set(map(len, [*self.nsigma.values(), *self.sigma.values()]))) > 1:
            raise ValueError("Each entry of `nsigma` and `sigma` needs a column for each detector.")

    def named_classes(self) -> dict[str, str]:
        return {name: name for name in self.species or o2.SPECIES * (self.label == "fPdgCode")}

    def usual_features(self, free: list[str]) -> list[str]:
        """O2's trees also hold truth, indices and n-sigma values."""
        return o2.select_usual_columns(free) or free

    def get_trusted_features(self) -> list[str]:
        return [name for name in (self.momentum, self.charge) if name]

    def carried(self) -> list[str]:
        return super().carried() + [name for name in (self.momentum, self.charge) if name]

    def references(self) -> dict[str, list[str]]:
        by_hypothesis = {"nsigma": self.nsigma, "sigma": self.sigma}
        lists = {
            k: [name for names in v.values() for name in names] for k, v in by_hypothesis.items()
        }
        return super().references() | lists | {"ceiling": list(self.ceiling.values())}

    def further_tables(self) -> list[Any]:
        return [*super().further_tables(), self.experiment, *self.domains.values()]

    def hypotheses(self, species: list[str]) -> list[int]:
        """Each species' place in `nsigma`, where an antiparticle shares its particle's entry."""
        names = list(self.nsigma)
        own = [name if name in names else name.removeprefix("-") for name in species]
        for name in set(own) - set(names) if names else []:
            raise unknown_name("hypothesis", name, names, "`nsigma`")
        return [names.index(name) for name in own if names]

    def ceiling_columns(self, species: list[str]) -> list[str]:
        for name in set(species) - set(self.ceiling):
            raise unknown_name("species", name, self.ceiling, "`ceiling`")
        return [self.ceiling[name] for name in species]

    def focus_species(self, species: list[str]) -> list[str]:
        return [species[_place(name, species, "focus")] for name in self.focus] or species


class CompetitionParameters(Chapter):
    notebook = "cbm_competition"
    classes = "any"
    unused = ("signal",)
    optional_classes = ("anti-Lambda", "photon")
    needs_no_features = True
    test: TestRows = 0.52
    wanted: Literal["K0s", "Lambda"] = "K0s"
    codes: Annotated[dict[str, str], Structured] = {}
    momenta: Names = []
    armenteros: Names = []
    tracks: Names = []
    pointing: Filter | None = None
    widths: Annotated[dict[str, PositiveFloat], Structured] = {}

    def model_post_init(self, _context: Any) -> None:
        for name in (self.codes | self.widths).keys() - v0.HYPOTHESES.keys():
            raise unknown_name("particle", name, v0.HYPOTHESES)
        if self.data is None:
            return
        if (len(self.momenta), len(self.armenteros)) not in [(6, 0), (0, 3), (0, 4)]:
            raise ValueError(
                "Give either `momenta` (px, py, pz of the positive daughter, then of the negative) "
                "or `armenteros` (alpha, qT and p; or alpha, qT, pT and eta)."
            )
        if self.tracks and (len(self.tracks) != 2 or not (self.group or self.event)):
            raise ValueError("`tracks` needs two columns, and `group` to name the event's column.")

    def kinematic(self) -> list[str]:
        return self.momenta + self.armenteros

    def peak_widths(self) -> dict[str, float]:
        return {name: self.widths.get(name, h.width) for name, h in v0.HYPOTHESES.items()}

    def named_classes(self) -> dict[str, str]:
        by_file = isinstance(self.data, dict)
        return {
            self.codes.get(name, name if by_file else str(h.code)): name
            for name, h in v0.HYPOTHESES.items()
        }

    def reserved(self) -> dict[str, list[str]]:
        return super().reserved() | {"tracks": self.tracks}

    def patterns(self) -> list[str]:
        return self.kinematic()

    def filters(self) -> list[str]:
        return super().filters() + ([self.pointing] if self.pointing else [])
