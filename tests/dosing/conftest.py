import pandas as pd
import pytest

import tissue

# x grows at the rate 0.1 without the drug and shrinks at 0.2 with it, so every course has a closed form.
GROWTH = """
model = "ode"
duration = "30 day"
time_step = "1 day"
variables = { x = 1.0 }
rates = { x = "(g - k*u)*x" }
parameters = { g = 0.1, k = 0.3 }
doses.u.max = 1.0
cost = { rate = "x + u", discount = "0.05 /day" }
"""


@pytest.fixture
def growth(tmp_path):
    (path := tmp_path / "growth.toml").write_text(GROWTH)
    return path


@pytest.fixture
def treat(growth):
    """Run the growth model with overrides, and give its series and the model."""

    def run(overrides, seed=0):
        model = tissue.build(growth, seed=seed, set=overrides)
        rows = [model.observe()]
        while model.running:
            model.step()
            rows.append(model.observe())
        return pd.DataFrame(rows), model

    return run
