"""The layers of `import-linter` say nothing of the modules inside one package."""

import graphlib

import grimp


def test_there_is_no_import_cycle():
    """Imports in functions and under `TYPE_CHECKING` count too."""
    graph = grimp.build_graph("fold", cache_dir=None)
    imports = {it: graph.find_modules_directly_imported_by(it) for it in graph.modules}
    imports["fold"].discard("fold.api")  # the public names, which are loaded on first use
    graphlib.TopologicalSorter(imports).prepare()  # its error lists the cycle
