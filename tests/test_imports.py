"""Imports run one way, as docs/architecture.md lays out, and heavy libraries load late."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tissue
import tissue_learning

# From the bottom. What is not listed is in the layer of the models and results.
LAYERS = {
    0: "errors files kernels draws workers timing interrupts spellings tables console equations fields",
    2: "commands runner checkpoints studies __init__",
    3: "cli __main__",
}
LEVELS = {name: level for level, names in LAYERS.items() for name in names.split()}


def imports(package):
    """Each file, and each dotted name that it imports, at any depth and for type checking too."""
    root = Path(package.__file__).parent
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.relative_to(root), (start + it.name).split(".")) for it in node.names)


@pytest.mark.parametrize("package", [tissue, tissue_learning])
def test_the_engine_and_the_learners_know_no_other_package(package):
    assert {name[0] for _, name in imports(package) if name[0].startswith("tissue")} == {package.__name__}


def test_no_layer_of_the_engine_imports_one_above_it():
    upward = [
        f"{path} imports {'.'.join(name)}"
        for path, name in imports(tissue)
        if name[0] == "tissue"
        and LEVELS.get([*name, "__init__"][1], 1) > LEVELS.get(path.parts[0].removesuffix(".py"), 1)
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("arguments", "barred"),
    [
        (["list"], "numpy pydantic pint rich"),
        (["check", "vascular_tumor"], "numba mesa pandas sklearn matplotlib pyvista rich"),
    ],
)
def test_quick_commands_load_no_heavy_library(arguments, barred):
    script = (
        f"import sys, tissue.cli; tissue.cli.cli({arguments}, standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    assert "click" in loaded
    assert set(loaded) & set(barred.split()) == set()
