"""Recognise identifiers, weights and simulation truth by their column names."""

import re
from enum import Enum, auto

import numpy as np
import pandas as pd

NUMBER_SUFFIX = "(number|numb|num|nr|no|nb|id|idx|index|counter)"
EVENT = "(event|evnt|evt|ev|collision|coll)"
RUN = "(run|subrun)"
OTHER_OBJECT = (
    "(lumi|luminosity|lumiblock|luminosityblock|lumisection|lumisec|ls|lb|lbn|entry|row|file|job|"
    "spill|fill|orbit|bc|globalbc|bunchcrossing|bx|sample|dataset|ds|process|seed|fold|period)"
)
OBJECT = f"({EVENT}|{RUN}|{OTHER_OBJECT})"
# These patterns match a name's lower-case tokens, joined by underscores.
EVENT_NUMBER = re.compile(
    rf"((f|i|m|mc|n)_?)?{EVENT}|(.*_|f|i)?{EVENT}_?{NUMBER_SUFFIX}|(f_)?(index|id)_{EVENT}s?"
)
RUN_NUMBER = re.compile(rf"((f|i|m|mc)_?)?{RUN}|(.*_|f|i)?{RUN}_?{NUMBER_SUFFIX}")
IDENTIFIER = re.compile(
    rf"((f|i|m)_?)?{OBJECT}|(.*_|f|i)?({OBJECT}|track|trk|cand|candidate)_?{NUMBER_SUFFIX}"
    r"|(.*_)?(lumi|luminosity)_(block|section)|(.*_)?(bunch_crossing|global_bc|channel_number)"
    r"|(.*_)?(uid|uuid|guid|barcode|seed)|unnamed_\d+|n_candidate|event_in_sequence"
)
INDEX = re.compile(r"(.*_)?(id|ids|idx|index|key|pid)(_.*)?")
TIMESTAMP = re.compile(r"(.*_)?(time_?stamp|(unix|gps|utc|epoch)_?time|mjd)(_.*)?")
WEIGHT = re.compile(
    r"(.*_)?([a-z]*weights?|[a-z]*wgts?|wght|xsec|x_?section|cross_section|scale_?factors?|prescale"
    r"|k_?factors?)(_.*)?|(pu|pileup|lumi|total|tot|btag|trig|trigger|pdf|sample|norm)_w"
    r"|weight(?!ed).*|.*_sw|w_"
    r"(up|dn|down|nom|nominal|sys|syst|pu|pileup|evt|event|tot|total|lumi|norm)(_.*)?"
)
POSSIBLE_WEIGHT = re.compile(r"w|wt|sw|xs|norm|normali[sz]ation|(.*_)?sf(_.*)?|(evt|event)_wt?")
TRUTH = re.compile(
    r"(.*_)?(mc|gen|generated|generator|true[a-z]*|[a-z]*truth[a-z]*|pdg[a-z]*|bkgcat|corsika"
    r"|ceres|geant|pythia|herwig|(hadron|parton)_flavou?r|physical_primary)(_.*)?|(f_)?(sim|simulated)_.*"
    r"|(mc|gen)(p[txyz]?|eta|phi|e|energy|mass|id|pdg.*|match.*|label)(_.*)?|lhe.*"
)
CLASS_LABEL = re.compile(
    r"(f_)?(is_?)?(signal|sig|background|bkg)|(f_)?is_?data|(.*_)?labels?|target|class"
    r"|(f_)?(is_?)?(matched|(non_?)?prompt|fake|ghost|primary|origin)|(.*_)?(grand_?)?mother"
)
MAX_FLAG_VALUE = 7


class NameKind(Enum):
    """What a column's name suggests. For some kinds, the values have to confirm it."""

    WEIGHT = auto()
    TRUTH = auto()
    TIMESTAMP = auto()
    IDENTIFIER = auto()
    INDEX = auto()
    POSSIBLE_WEIGHT = auto()
    CLASS_LABEL = auto()


PATTERNS = {
    NameKind.WEIGHT: [WEIGHT],
    NameKind.TRUTH: [TRUTH],
    NameKind.TIMESTAMP: [TIMESTAMP],
    NameKind.IDENTIFIER: [EVENT_NUMBER, RUN_NUMBER, IDENTIFIER],
    NameKind.INDEX: [INDEX],
    NameKind.POSSIBLE_WEIGHT: [POSSIBLE_WEIGHT],
    NameKind.CLASS_LABEL: [CLASS_LABEL],
}
REASONS = {
    NameKind.WEIGHT: "has the name of a weight",
    NameKind.TRUTH: "has the name of simulation truth",
    NameKind.TIMESTAMP: "has the name of a timestamp",
    NameKind.IDENTIFIER: "has the name of an identifier",
    NameKind.INDEX: "has the name of an identifier",
    NameKind.POSSIBLE_WEIGHT: "has the name of a weight",
    NameKind.CLASS_LABEL: "has the name of a class label or of simulation truth",
}
UNCONDITIONAL_KINDS = {NameKind.WEIGHT, NameKind.TRUTH, NameKind.TIMESTAMP}


def _normalise_name(name: str) -> str:
    """Convert `fIndexCollisions` to `f_index_collisions`, and `MCWeight2` to `mc_weight_2`."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", str(name))).lower()


def classify_name(name: str) -> NameKind | None:
    """Return what `name` suggests, or None for the name of an ordinary measurement."""
    # A capital W is the boson or the hadronic mass, and not a weight.
    if re.fullmatch(r"W|Wt|W_.*", str(name)):
        name = f"boson{name[1:]}"
    normalised = _normalise_name(name)
    for kind, patterns in PATTERNS.items():
        if any(pattern.fullmatch(normalised) for pattern in patterns):
            return kind
    return None


def is_event_number(name: str) -> bool:
    """Return whether `name` is a usual name for an event number."""
    return bool(EVENT_NUMBER.fullmatch(_normalise_name(name)))


def is_run_number(name: str) -> bool:
    """Return whether `name` is a usual name for a run number."""
    return bool(RUN_NUMBER.fullmatch(_normalise_name(name)))


def holds_integers(column: pd.Series) -> bool:
    """Return whether the values that are present are integers, whatever their type."""
    if column.dtype.kind in "iub":
        return True
    head = column.iloc[:100].to_numpy(np.float64, na_value=np.nan)
    if (np.floor(head) < head).any():
        return False
    values = column.to_numpy(np.float64, na_value=np.nan)
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.rint(values)).any():
        return False
    # Every large floating-point number is whole, for lack of digits.
    magnitude = np.median(np.abs(values))
    if magnitude < 2**23:
        return True
    with np.errstate(over="ignore"):
        return bool(magnitude < 2**52 and (values != values.astype(np.float32)).any())


def confirm_name(kind: NameKind, column: pd.Series) -> bool:
    """Return whether the values of a numeric column agree with what its name suggests.

    Parameters
    ----------
    kind : NameKind
    column : pandas.Series

    Returns
    -------
    bool
        False for a float `refractive_index`, a `tight_id` flag, or a signed coordinate `w`.
    """
    present = column.dropna()
    if kind is NameKind.POSSIBLE_WEIGHT:
        return bool((present >= 0).mean() > 0.6)
    if kind is NameKind.IDENTIFIER and (present % 1 == 0).all():
        return True
    if not holds_integers(present):
        return False
    is_flag = present.astype(float).between(-1, MAX_FLAG_VALUE).all()
    return not (kind is NameKind.INDEX and is_flag)
