import numpy as np
import pytest

import tissue

HOSTILE = '</title></script><script>document.title = "ran"</script><img src=x> =1+1 $x^$'


@pytest.fixture(scope="session")
def grown(tmp_path_factory, quick):
    """A vascular tumor with its picture and report, in a folder whose name is markup."""
    changes = {"output.picture": True, "output.report": True, "description": HOSTILE}
    return tissue.run(
        "vascular_tumor", out=tmp_path_factory.mktemp("grown") / "<script>", seed=1, set=quick | changes
    )


@pytest.fixture(scope="session")
def colored():
    """How many pixels of an image have the hue of each thing in it."""

    def count(image):
        red, green, blue = np.asarray(image.convert("RGB")).T / 255
        return {
            "healthy": np.sum((green > red + 0.08) & (blue > red + 0.04) & (green > blue) & (red > 0.2)),
            "cancer": np.sum((red > green + 0.1) & (green > blue + 0.15)),
            "artery": np.sum((red > 0.4) & (green < 0.25) & (blue < 0.3)),
            "vein": np.sum((blue > 0.4) & (red < 0.2) & (green < 0.42)),
        }

    return count
