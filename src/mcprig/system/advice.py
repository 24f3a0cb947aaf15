"""How a user of each system gets a program, or gets to what only Linux has."""

from collections.abc import Sequence
from contextlib import suppress

from mcprig.system.kinds import THIS_SYSTEM, System

_INSTALLERS = {
    "winget": "winget install",
    "brew": "brew install",
    "apt": "sudo apt install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
}
_OF_DISTRIBUTIONS = {
    "debian": "apt",
    "ubuntu": "apt",
    "fedora": "dnf",
    "rhel": "dnf",
    "arch": "pacman",
    "suse": "zypper",
    "alpine": "apk",
}
_ON_LINUX = tuple(_OF_DISTRIBUTIONS.values())
_NODE = {"winget": "OpenJS.NodeJS.LTS", "brew": "node"} | dict.fromkeys(_ON_LINUX, "nodejs npm")
# Each program's package, by the installer that has it.
_PACKAGES = {
    "Node.js": _NODE,
    "npm": _NODE,
    "Chromium": {"winget": "Google.Chrome", "brew": "--cask google-chrome"}
    | dict.fromkeys(_ON_LINUX, "chromium"),
    "bubblewrap": dict.fromkeys(_ON_LINUX, "bubblewrap"),
    "git": {"winget": "Git.Git"} | dict.fromkeys(("brew", *_ON_LINUX), "git"),
    "uv": {"winget": "astral-sh.uv"} | dict.fromkeys(("brew", "pacman", "apk"), "uv"),
}
_ANYWHERE = {"uv": "pipx install uv"} | {name: f"npm install -g {name}" for name in ("pnpm", "yarn", "bun")}
_TO_LINUX = {
    System.WINDOWS: "Run mcprig in WSL 2, which `wsl --install` sets up",
    System.MACOS: "Run mcprig in a Linux container or virtual machine",
}


def how_to_install(program: str, system: System = THIS_SYSTEM, family: Sequence[str] | None = None) -> str:
    """A sentence with no full stop. `family` names a distribution, and then those that it derives from."""
    installer = {System.WINDOWS: "winget", System.MACOS: "brew"}.get(system) or next(
        filter(None, map(_OF_DISTRIBUTIONS.get, _this_family() if family is None else family)), ""
    )
    package = _PACKAGES.get(program, {}).get(installer)
    command = f"{_INSTALLERS[installer]} {package}" if package else _ANYWHERE.get(program)
    return f"Install {program}, as with `{command}`" if command else f"Install {program}"


def way_to_linux(system: System = THIS_SYSTEM) -> str | None:
    """A sentence with no full stop, or None on Linux."""
    return _TO_LINUX.get(system)


def _this_family() -> list[str]:
    import platform

    with suppress(OSError):
        release = platform.freedesktop_os_release()
        return [release["ID"], *release.get("ID_LIKE", "").split()]
    return []
