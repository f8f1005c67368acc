"""Imports run one way, those inside functions and in Cython included."""

import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
LAYERS = [
    {"_migration"},
    {"_core", "_volumes"},
    {"_solve", "kernels", "families"},
    {"bounds", "shattering", "datasets", "proofs"},
    {"clustering"},
    {"curves"},
    {"trees"},
    {"manifolds"},
    {"inference"},
    {"estimators", "plot", "demo"},
    {"cli"},
    {"__main__"},
]


def imports():
    """For each module, those that importing it runs: the ones that it names, and the packages around them."""
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]
    names = {path: ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__") for path in files}
    graph = {name: set() for name in names.values()}
    for path, name in names.items():
        package = ".".join(path.parent.relative_to(SOURCE).parts)
        for source, items in re.findall(r"^\s*from ([\w.]+) c?import (\([^)]*|.*)", path.read_text(), re.MULTILINE):
            base = resolve_name(source, package)
            targets = [f"{base}.{item}" if f"{base}.{item}" in graph else base for item in re.findall(r"\w+", items)]
            around = {target.rsplit(".", up)[0] for target in targets for up in range(4)}
            graph[name] |= {module for module in around & graph.keys() if not f"{name}.".startswith(f"{module}.")}
    return graph


def test_there_is_no_cycle():
    graph = imports()
    assert "exactfit.cli.delimited" in graph["exactfit.cli.reading"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_no_layer_imports_a_higher_one():
    level = {name: height for height, layer in enumerate(LAYERS) for name in layer}
    upward = [
        (module, other)
        for module, others in imports().items()
        for other in others
        if "." in module and level[other.split(".")[1]] > level[module.split(".")[1]]
    ]
    assert upward == []
