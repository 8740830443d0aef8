import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml

from hepnb.cli import main

CONTENT = b"a,y\n1,0\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A book with one data set, `toy`, on a local server; the file that is served."""
    for name in ("host", "data"):
        (tmp_path / name).mkdir()
    (tmp_path / "_toc.yml").touch()
    (tmp_path / "host/toy.csv").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    server = HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    file = {
        "address": f"http://127.0.0.1:{server.server_port}/toy.csv",
        "sha256": hashlib.sha256(CONTENT).hexdigest(),
    }
    source = dict.fromkeys(["title", "about", "licence", "credit"], "toy") | {
        "notebooks": {},
        "files": {"toy/toy.csv": file},
        "package": {"requirement": "toy==1", "member": "toy/raw.dat"},
    }
    (tmp_path / "data/toy.yaml").write_text(yaml.safe_dump({"source": source}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEPNB_DATA", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path / "host/toy.csv"
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(served, tmp_path):
    assert main(["fetch", "toy"]) == 0
    served.unlink()
    assert main(["fetch", "toy"]) == 0
    assert (tmp_path / "home/toy/toy.csv").read_bytes() == CONTENT


def test_a_wrong_checksum_leaves_nothing(served, tmp_path, capsys):
    served.write_bytes(b"something else")
    assert main(["fetch", "toy"]) == 1
    assert "toy/toy.csv" in capsys.readouterr().err
    assert not list((tmp_path / "home/toy").iterdir())


def test_a_users_file_of_the_same_name_is_kept(served, tmp_path):
    (tmp_path / "home/toy").mkdir(parents=True)
    (tmp_path / "home/toy/toy.csv").write_text("mine")
    assert main(["fetch", "toy"]) == 1
    assert (tmp_path / "home/toy/toy.csv").read_text() == "mine"


def test_from_a_wheel(served, tmp_path, monkeypatch):
    served.unlink()
    with zipfile.ZipFile(tmp_path / "host/toy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy/raw.dat", CONTENT)
        wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
        wheel.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "host"))
    assert main(["fetch", "toy", "--from-index"]) == 0
    assert (tmp_path / "home/toy/toy.csv").read_bytes() == CONTENT


def test_a_misspelt_set(served, capsys):
    assert main(["fetch", "toys"]) == 1
    assert "Nearest: 'toy'" in capsys.readouterr().err
