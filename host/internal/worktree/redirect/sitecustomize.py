"""Makes Python import a run's copy of a project, where an editable install would lead it to the user's checkout.

apx adds a call of main() below, and puts this file first on PYTHONPATH.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing typing would slow down every start of Python.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    from _typeshed.importlib import MetaPathFinderProtocol


def main(checkout: str, copy: str, apx_home: str, top_names: list[str]) -> None:
    def is_inside(path: str, folder: str) -> bool:
        return (path + os.sep).startswith(os.path.realpath(folder) + os.sep)

    def in_copy(path: str) -> str:
        real = os.path.realpath(path)
        if not os.path.isabs(path) or not is_inside(real, checkout):
            return path
        relative = os.path.relpath(real, checkout)
        parts = relative.split(os.sep)
        others = [apx_home, sys.prefix, sys.base_prefix]
        if "site-packages" in parts or any(is_inside(real, other) and not is_inside(checkout, other) for other in others):
            return path
        moved = os.path.normpath(os.path.join(copy, relative))
        # What the copy never had is no part of the project, such as an ignored folder of other people's code.
        return moved if parts[0] in top_names or os.path.exists(moved) else path

    class Redirected:
        """Stands in for the finder of an editable install."""

        def __init__(self, finder: MetaPathFinderProtocol) -> None:
            self.finder = finder

        def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
            from importlib.util import spec_from_file_location

            spec = self.finder.find_spec(name, path, target)
            if spec is None or not spec.origin or in_copy(spec.origin) == spec.origin:
                return spec
            moved = in_copy(spec.origin)
            return spec_from_file_location(spec.name, moved) if os.path.exists(moved) else None

    sys.path[:] = [in_copy(entry) for entry in sys.path]
    for place, finder in enumerate(sys.meta_path):
        module = sys.modules.get(getattr(finder, "__module__", ""))
        if module is None or "editable" not in module.__name__:
            continue
        if hasattr(module, "MAPPING") and hasattr(module, "NAMESPACES"):
            # Setuptools' finder looks in the checkout before it answers, so it would miss a file that only the copy has.
            module.MAPPING.update((name, in_copy(path)) for name, path in list(module.MAPPING.items()))
            module.NAMESPACES.update((name, [in_copy(path) for path in paths]) for name, paths in list(module.NAMESPACES.items()))
        else:
            sys.meta_path[place] = Redirected(finder)

    if __name__ == "sitecustomize":
        run_shadowed()


def run_shadowed() -> None:
    """Runs the sitecustomize that Python would have found without this one."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own
