import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xgboost as xgb

from hepnb import InputError
from hepnb.models.integrity import validate_booster_file

FIXTURES = Path(__file__).parent / "format_1"
FOREST = FIXTURES / "models/forest/part_0.ubj"
LOAD_CORRUPTED_FILES = """
import random, sys
from pathlib import Path
import numpy as np, xgboost as xgb
from hepnb import InputError
from hepnb.models.integrity import validate_booster_file

xgb.set_config(verbosity=0)
rng = random.Random(0)
for path in map(Path, sys.argv[2:]):
    original = path.read_bytes()
    feature_count = xgb.Booster(model_file=bytearray(original)).num_features()
    rows = np.random.default_rng(0).normal(size=(200, feature_count))
    rows[::7, 0] = np.nan
    for bit in rng.sample(range(8 * len(original)), min(int(sys.argv[1]), 8 * len(original))):
        content = bytearray(original)
        content[bit // 8] ^= 1 << bit % 8
        print(path, bit, flush=True)
        try:
            validate_booster_file(bytes(content), path)
            xgb.Booster(model_file=content).inplace_predict(rows, predict_type="margin")
        except InputError, xgb.core.XGBoostError:
            pass
"""


def test_validate_booster_file_accepts_stored_models():
    for path in FIXTURES.rglob("*.ubj"):
        validate_booster_file(path.read_bytes(), path)


@pytest.mark.parametrize(
    ("parameters", "round_count"),
    [
        ({"objective": "binary:logistic", "grow_policy": "lossguide", "max_leaves": 9}, 3),
        ({"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}, 3),
        ({"tree_method": "exact", "gamma": 0.5}, 3),
        ({"min_child_weight": 1e6}, 3),
        ({}, 0),
    ],
)
def test_validate_booster_file_accepts_new_models(parameters, round_count):
    rng = np.random.default_rng(0)
    data = xgb.DMatrix(rng.normal(size=(500, 3)), rng.integers(2, size=500), feature_names=[*"abc"])
    validate_booster_file(bytes(xgb.train(parameters, data, round_count).save_raw("ubj")), FOREST)


def test_validate_booster_file_refuses_wrong_length():
    content = FOREST.read_bytes()
    for damaged in [content + b"\0", *(content[:size] for size in range(0, len(content), 7))]:
        with pytest.raises(InputError, match="part_0.ubj is damaged"):
            validate_booster_file(damaged, FOREST)


@pytest.mark.parametrize("name", ["left_children", "right_children", "parents", "split_indices"])
@pytest.mark.parametrize("value", [-2, 17, 2**20])
def test_validate_booster_file_refuses_wrong_index(name, value):
    content = bytearray(FOREST.read_bytes())
    second_element = content.index(name.encode()) + len(name) + len("[$l#L") + 8 + 4
    content[second_element : second_element + 4] = value.to_bytes(4, signed=True)
    with pytest.raises(InputError, match="ind(ex|ices)"):
        validate_booster_file(bytes(content), FOREST)


def test_validate_booster_file_prevents_crashes_after_bit_flips():
    paths = [FOREST, FIXTURES / "models/multiclass_trees/part_0.ubj"]
    command = [sys.executable, "-c", LOAD_CORRUPTED_FILES, "400", *paths]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout[-200:] + process.stderr
