import json
import shutil

from hepnb.book import scoreboard


def test_verdicts_follow_the_recorded_figures(repository, tmp_path):
    shutil.copytree(repository / "data", tmp_path / "data")
    recorded = tmp_path / "data/recorded.json"
    runs = json.loads(recorded.read_text())
    assert scoreboard.markdown(tmp_path).count("\n## ") == len(runs) == 5

    run = runs["cbm_competition"] | {"seconds": 600, "checks": {"false peak": -4.0}}
    run["gain"] |= {"value": 1.5, "low": 1.0, "high": None}
    recorded.write_text(json.dumps({"cbm_competition": run}))
    page = scoreboard.markdown(tmp_path)
    assert "| gain | at least 2 | 1.5 | **missed** |" in page
    assert "| minutes | at most 15 | 10 | met |" in page
    assert "| at most 3 | 4 | **missed** |" in page
