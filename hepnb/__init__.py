"""Helpers for the hepnb book: machine learning for particle identification.

Names are imported on first use, so that `import hepnb` loads neither PyTorch nor numba.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "AttentionClassifier": "hepnb.methods.attention",
    "InputError": "hepnb.errors",
    "KNNBayesClassifier": "hepnb.methods.bayes",
    "ParzenClassifier": "hepnb.methods.bayes",
    "StumpBoostClassifier": "hepnb.methods.stumps",
    "load_model": "hepnb.models.store",
    "parzen_log_density": "hepnb.methods.kernels",
    "read_table": "hepnb.io.tables",
    "score_files": "hepnb.models.scoring",
    "simulate": "hepnb.detectors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hepnb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
