"""What the report says, and that it is written whatever else fails."""

import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import tissue
from tissue_models.lattice.policy_file import read_policy
from tissue_models.lattice.report import RESOLUTION, Chooser


@pytest.mark.skipif(sys.platform != "linux", reason="hides the driver as only Linux can")
def test_with_no_driver_a_run_completes_and_says_what_to_install(quick, tmp_path, monkeypatch, caplog):
    for name in ("libOSMesa.so", "libOSMesa.so.6", "libOSMesa.so.8"):
        (tmp_path / name).touch()  # found first, and cannot be loaded
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none"))
    changes = {"duration": "1 h", "output.picture": True, "output.report": True, "output.fields": []}
    run = tissue.run("vascular_tumor", out=tmp_path / "run", set=quick | changes)
    assert run.info["status"] == "complete"
    assert len(run.phenotypes) > 1000
    assert not (run.folder / "tissue.png").exists()
    assert "libosmesa6" in caplog.text
    report = (run.folder / "report.html").read_text("utf-8")
    assert "libosmesa6" in report
    assert "section_cells.svg" in report
    with pytest.raises(tissue.TissueError, match="libosmesa6"):
        tissue.view(run, save=tmp_path / "a.png")


def test_a_report_is_made_later_with_its_figures_as_svg(grown, tmp_path):
    folder = shutil.copytree(grown.folder, tmp_path / "run")
    (folder / "report.html").unlink()
    assert tissue.report(folder, figures=tmp_path / "figures").exists()
    texts = {
        path.stem: set(ElementTree.parse(path).getroot().itertext()) for path in tmp_path.glob("figures/*")
    }
    assert {"time (day)", "cells", "healthy", "cancer"} < texts["populations"]
    assert {"x (µm)", "mM"} < texts["section_glucose"]
    assert "hypoxia" in texts["phenotypes_cancer"]


def test_the_report_shows_what_was_learned(main_run):
    report = (main_run.folder / "report.html").read_text("utf-8")
    for name in ("map_cancer_", "map_tip_vegf_age", "learning_curve", "fronts", "kernel_weights"):
        assert f'download="{name}' in report
    assert sum(path.stat().st_size for path in main_run.folder.rglob("*")) < 100e6

    # The scenario's rules have a tip rest below 0.5 pM, and above it extend until it is 200 h old.
    settings = main_run.settings
    chooser = Chooser(settings, "tip", read_policy(main_run.folder / "policy.npz", settings).ensembles["tip"])
    chosen = np.array(list(settings.types["tip"].phenotypes))[chooser.choices("vegf", "age")]
    low, high = RESOLUTION // 8, -RESOLUTION // 8
    assert [chosen[low, low], chosen[high, low], chosen[high, high]] == ["quiescence", "expansion", "branch"]
