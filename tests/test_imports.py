"""Imports run one way: the models use the engine and the learners, which know nothing of each other."""

import re
from pathlib import Path

import pytest

import tissue
import tissue_learning


@pytest.mark.parametrize(
    ("package", "barred"), [(tissue, "tissue_(learning|models)"), (tissue_learning, "tissue(_models)?")]
)
def test_imports_run_one_way(package, barred):
    sources = list(Path(package.__file__).parent.rglob("*.py"))
    assert sources
    assert [
        path for path in sources if re.search(rf"(?m)^\s*(from|import) {barred}\b", path.read_text("utf-8"))
    ] == []
