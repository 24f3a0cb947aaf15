"""Loads the object that `module:attribute` names."""

import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.target import ServerObject
from mcprig.wire.objects.output import output_of_import
from mcprig.wire.objects.sdk import low_level_server

REFERENCE = re.compile(r"([\w.]+|\S.*\.py):([A-Za-z_][\w.]*)")
_imported: set[str] = set()


def load_object(reference: str, folder: str | None) -> ServerObject:
    """An exception on import is stored, and the run reports it as a server that does not start."""
    if (parts := REFERENCE.fullmatch(reference)) is None:
        raise UsageError(
            f"a server object is named as module:attribute or file.py:attribute, not {reference!r}"
        )
    before = set(sys.modules)
    with output_of_import() as printed:
        try:
            found = _attribute(_module(parts[1], Path(folder or "").resolve()), parts[2])
            return server_object(found, reference)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            return ServerObject(
                label=reference, failure="".join([*printed, *traceback.format_exception(error)])
            )
        finally:
            _imported.update(sys.modules.keys() - before)


def server_object(given: Any, label: str | None = None) -> ServerObject:
    """`given` is a server, an ASGI app, or a function of no arguments that makes one."""
    if isinstance(given, ServerObject):
        return given
    is_factory = low_level_server(given) is None and _accepts_arguments(given, 0)
    instance = given() if is_factory else given
    if low_level_server(instance) is None and not _accepts_arguments(instance, 3):
        raise UsageError(
            f"{label or 'the target'} is {type(instance).__name__}, "
            "and not a server of the MCP SDK or FastMCP, an ASGI app, or a function that returns one"
        )
    name = getattr(instance, "name", None)
    return ServerObject(
        label=label or (name if isinstance(name, str) else type(instance).__name__), instance=instance
    )


def is_asgi_app(target: ServerObject) -> bool:
    return target.instance is not None and low_level_server(target.instance) is None


def forget_project_modules() -> None:
    """Unloads the project's modules, so that the next load reads the server's source again."""
    for name in _imported:
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        is_library = "site-packages" in file or file.startswith((sys.prefix, sys.base_prefix))
        if file.endswith(".py") and not is_library and name.partition(".")[0] != "mcprig":
            del sys.modules[name]
    _imported.clear()
    importlib.invalidate_caches()


def _accepts_arguments(given: Any, count: int) -> bool:
    try:
        inspect.signature(given).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return not inspect.isclass(given) and (count > 0 or not inspect.iscoroutinefunction(given))


def _module(name: str, folder: Path) -> ModuleType:
    if name.endswith(".py"):
        if not (file := (folder / name).resolve()).is_file():
            raise UsageError(f"there is no file {folder / name}")
        return _from_file(file)
    if (file := folder / f"{name}.py").is_file():
        return _from_file(file)
    sys.path[:0] = [
        str(root) for root in (folder, folder / "src") if root.is_dir() and str(root) not in sys.path
    ]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UsageError(f"there is no module {name!r} in {folder}, or installed beside mcprig") from None


def _from_file(file: Path) -> ModuleType:
    """Uses the file's own name if it is free, so a test's `import` and `mock.patch` get the same module."""
    if (file.parent / "__init__.py").is_file() and (module := _from_package(file)):
        return module
    for name in (file.stem, re.sub(r"\W", "_", str(file))):
        if name not in sys.modules:
            break
        if Path(getattr(sys.modules[name], "__file__", None) or "").resolve() == file:
            return sys.modules[name]
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _from_package(file: Path) -> ModuleType | None:
    """Returns None if another module already has the package's name."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    parts = file.with_suffix("").relative_to(root).parts
    existing = sys.modules.get(parts[0])
    if existing and Path(getattr(existing, "__file__", None) or "").resolve().parent != root / parts[0]:
        return None
    if not all(part.isidentifier() for part in parts):
        return None
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if str(file.parent) not in sys.path:  # as when it is run as a script
        sys.path.append(str(file.parent))
    return importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _attribute(module: ModuleType, path: str) -> Any:
    found: Any = module
    for name in path.split("."):
        if not hasattr(found, name):
            servers = [key for key, value in vars(module).items() if low_level_server(value) is not None]
            hint = f" Its server is {servers[0]!r}." if servers else did_you_mean(name, dir(found))
            raise UsageError(f"the module {module.__name__} has no {path!r}.{hint}")
        found = getattr(found, name)
    return found
