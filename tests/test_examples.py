import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "paper_experiments.py"


def test_the_experiments_draw_their_figures(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path), "--quick"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert len(list(tmp_path.glob("*.png"))) == 3
    rows_needed = [int(line.split()[-2]) for line in capsys.readouterr().out.splitlines() if line.startswith("volume")]
    assert rows_needed[0] < rows_needed[1] < rows_needed[2]


def test_the_vans_keep_to_their_capacity(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["capacities.py", str(tmp_path), "--quick"])
    runpy.run_path(str(EXAMPLE.with_name("capacities.py")), run_name="__main__")
    free, limited = (line.split() for line in capsys.readouterr().out.splitlines())
    assert int(limited[-1]) <= int(limited[2]) < int(free[-1])
    assert (tmp_path / "capacities.png").exists()


def test_the_manuals_figures_are_drawn(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["manual_figures.py", str(tmp_path)])
    script = runpy.run_path(str(EXAMPLE.with_name("manual_figures.py")), run_name="__main__")
    assert {path.stem for path in tmp_path.glob("*.png")} == set(script["FIGURES"])
