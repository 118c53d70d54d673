import os
import tempfile

import pytest
import tomli_w
from hypothesis import settings

# Tests start from an empty cache, and leave the user's alone, unless one is named.
if "TISSUE_CACHE" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="tissue-tests-", ignore_cleanup_errors=True)
    os.environ["TISSUE_CACHE"] = _cache.name

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Build a model of idle cells on a small lattice, with changes under dotted keys."""
    import tissue

    path = tmp_path_factory.mktemp("toy") / "toy.toml"
    table = {
        "model": "lattice",
        "duration": "1000 h",
        "lattice": {"shape": [6, 6, 6]},
        "policy": {"kind": "rules"},
        "types": {"cell": {"phenotypes": {"idle": {"action": "rest"}}}},
    }
    path.write_text(tomli_w.dumps(table))
    return lambda changes, seed=1: tissue.build(path, seed=seed, set=changes)


@pytest.fixture(scope="session")
def quick():
    """Overrides that make a vascular tumor sprout, starve and fuse its vessels within a second."""
    return {
        "duration": "120 h",
        "lattice.shape": [26, 22, 19],
        "initial.regions.tumor.radius": "150 um",
        "types.stalk.phenotypes.sprout.rate": "0.01 /h",
        "policy.kind": "rules",
        "output.picture": False,
        "output.report": False,
    }


@pytest.fixture(scope="session")
def main_run(tmp_path_factory):
    """The main job, with default settings."""
    import tissue

    return tissue.run("vascular_tumor", out=tmp_path_factory.mktemp("main"), seed=2027, threads=2)
