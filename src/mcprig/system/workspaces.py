"""Which names a workspace's folder takes, and how its code finds the toolchain with nothing mounted."""

import os
import shutil
import sys
from pathlib import Path

from mcprig.core.file_names import folded, is_legal_name


def can_be_stored(part: str, system: str = sys.platform) -> bool:
    return system != "win32" or is_legal_name(part)


def as_the_disk_sees(name: str, system: str = sys.platform) -> str:
    return folded(name) if system in ("win32", "darwin") else name


def parent_for_node_folders(toolchain: Path) -> Path | None:
    """Where to make the folder for `show_node_modules`. None means the temporary folder."""
    return toolchain if sys.platform == "win32" else None


def show_node_modules(toolchain: Path, folder: Path) -> None:
    """On Windows a symlink takes a privilege. There Node.js finds the packages in the folder above."""
    if sys.platform != "win32":
        (folder / "node_modules").symlink_to(toolchain / "node_modules")


def python_with(toolchain: Path, python: Path, scratch: Path) -> tuple[list[str], dict[str, str]]:
    """The command and the variables for a Python that has these packages, and none of the user's."""
    if sys.platform == "win32":
        import venv

        # A child's `python` must be an .exe, and pywin32, which the MCP SDK needs, works through a .pth file.
        venv.create(scratch)
        shutil.copy(scratch / "Scripts/python.exe", scratch / "Scripts/python3.exe")
        site = scratch / "Lib/site-packages"
        code = f"import site; site.addsitedir({str(toolchain)!a})\n"
        (site / "sitecustomize.py").write_text(code, encoding="ascii")
        return [str(scratch / "Scripts/python.exe"), "-sP"], {"PYTHONPATH": f"{toolchain};{site}"}
    return [str(python), "-sSP"], {"PYTHONPATH": str(toolchain)}


def variables_for(program: Path, temp: str) -> dict[str, str]:
    """Beside those of every system: a PATH with the program and the system's own, and where to write."""
    if sys.platform == "win32":
        system = Path(os.environ["SYSTEMROOT"], "System32")
        return dict.fromkeys(("TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), temp) | {
            "PATH": f"{program.parent};{system};{system.parent}",
            "PATHEXT": ".COM;.EXE;.BAT;.CMD",
            "COMSPEC": str(system / "cmd.exe"),
        }
    return {"PATH": f"{program.parent}:{os.defpath}", "TEMP": temp}
