"""Damaged model files are refused by name."""

import json
import shutil
from pathlib import Path

import pytest

import hepnb

FORMAT_1_STACK = Path(__file__).parent / "format_1/models/stack"


@pytest.fixture
def model_directory(tmp_path):
    for name, content in hepnb.load_model(FORMAT_1_STACK).files().items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.mark.parametrize("name", ["part_0.ubj", "part_2.npz"])
@pytest.mark.parametrize("position", [0.1, 0.5, 0.9])
def test_load_model_names_part_with_flipped_bit(model_directory, name, position):
    content = bytearray((model_directory / name).read_bytes())
    content[int(position * len(content))] ^= 1
    (model_directory / name).write_bytes(content)
    with pytest.raises(hepnb.InputError, match=f"{name} is damaged"):
        hepnb.load_model(model_directory)


@pytest.mark.parametrize("name", ["part_0.ubj", "part_2.npz", "model.json"])
def test_load_model_names_empty_file_of_format_1(tmp_path, name):
    shutil.copytree(FORMAT_1_STACK, tmp_path / "model")
    (tmp_path / "model" / name).write_bytes(b"")
    with pytest.raises(hepnb.InputError, match=name):
        hepnb.load_model(tmp_path)


def test_load_model_accepts_edited_threshold_but_no_edited_weight(model_directory):
    path = model_directory / "model.json"
    description = json.loads(path.read_text()) | {"thresholds": {"signal": 0.9}}
    path.write_text(json.dumps(description, indent=2))
    assert hepnb.load_model(model_directory).threshold == 0.9
    description["scorer"]["offset"] += 1
    path.write_text(json.dumps(description))
    with pytest.raises(hepnb.InputError, match="model.json is damaged"):
        hepnb.load_model(model_directory)
