import pytest
import tomli_w

import tissue

# Cells that divide, wander, die and are irradiated, off center in a box with three different sides.
TURNOVER = {
    "model": "lattice",
    "seed": 3,
    "duration": "29 h",
    "lattice": {"shape": [9, 7, 5], "spacing": "15 um"},
    "policy": {"kind": "rules"},
    "output": {"phenotypes_every": "12 h", "frames_every": "8 h", "picture": False, "report": False},
    "initial": {
        "regions": {"ball": {"type": "cell", "radius": "40 um", "center": ["30 um", "-15 um", "0 um"]}}
    },
    "vessels": {
        "parents": {
            "one": {
                "kind": "artery",
                "start": ["-60 um", "45 um", "-30 um"],
                "end": ["0 um", "45 um", "30 um"],
            }
        }
    },
    "fields": {
        "oxygen": {
            "unit": "mmHg",
            "diffusion": "2000 um^2/s",
            "vessel": {"concentration": "60 mmHg", "permeability": "500 um/s"},
            "steady": True,
        }
    },
    "types": {
        "cell": {
            "tumor": True,
            "senses": ["oxygen", "neighbors"],
            "uptake": {"oxygen": "0.5 /s"},
            "phenotypes": {
                "idle": {"action": "rest"},
                "grow": {"action": "divide", "rate": "0.2 /h"},
                "die": {"action": "die", "rate": "0.04 /h", "remains": True},
            },
        }
    },
}


@pytest.fixture(scope="session")
def turnover(tmp_path_factory):
    path = tmp_path_factory.mktemp("turnover") / "turnover.toml"
    path.write_text(tomli_w.dumps(TURNOVER))
    return path


@pytest.fixture(scope="session")
def run_turnover(turnover, tmp_path_factory):
    return lambda changes=None: tissue.run(
        turnover, out=tmp_path_factory.mktemp("run"), threads=1, set=changes
    )


@pytest.fixture(scope="session")
def lopsided(run_turnover):
    return run_turnover()


@pytest.fixture(scope="session")
def truth(turnover):
    """Every decision of that run, and its last model, read from the model's own arrays as it steps."""
    import numpy as np
    import pandas as pd

    model, tables = tissue.build(turnover, threads=1), []
    while True:
        cells = model.cells["cell"]
        table = {"time_h": model.time_h, "cell_id": cells["id"], "lineage": cells["lineage"]}
        table |= {"oxygen_mmHg": cells["oxygen"], "neighbors": cells["neighbors"], "age_h": cells["age"]}
        table |= zip(
            ("x_um", "y_um", "z_um"), ((model.grid.indices(cells["site"]) - [4, 3, 2]) * 15.0).T, strict=True
        )
        table |= {
            "phenotype": np.array(cells.phenotypes)[cells["phenotype"]],
            "open_grow": cells["open"] & 2 > 0,
        }
        tables.append(pd.DataFrame(table, copy=True))
        if not model.running:
            return pd.concat(tables).set_index(["time_h", "cell_id"]), model
        model.step()
