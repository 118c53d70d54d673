import pytest


@pytest.fixture(scope="session")
def sprouting(toy):
    """Build vessels that grow unprompted in an empty lattice, with changes under dotted keys."""

    def endothelial(action, rate):
        steps = {"grow": {"action": action, "rate": rate}, "idle": {"action": "rest"}}
        return {"phenotypes": steps, "placement": {"rule": "gradient"}}

    base = {
        "lattice.shape": [14, 14, 8],
        "types.tip": endothelial("extend", "0.5 /h"),
        "types.stalk": endothelial("sprout", "0.02 /h"),
        "vessels": {"tip": "tip", "stalk": "stalk", "bud_spacing": "40 um"},
    }
    return lambda changes, seed=1: toy(base | changes, seed)
