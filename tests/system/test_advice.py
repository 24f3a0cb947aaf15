"""Each system gets advice that works on it."""

import re
import sys

import pytest

from mcprig.system.advice import how_to_install
from mcprig.system.kinds import System
from tests.support import command, mcprig

FOREIGN = {
    System.WINDOWS: r"\b(?:sudo|apt|brew|chmod|export|container)\b|'\.\[",
    System.MACOS: r"\b(?:sudo|apt|winget|WSL)\b",
}
INSTEAD = {System.WINDOWS: "WSL 2", System.MACOS: "Linux container"}


def as_on(system):
    """mcprig with that system's tables."""
    patch = f"from mcprig.system import kinds; kinds.THIS_SYSTEM = kinds.System({system.value!r})"
    return [sys.executable, "-c", f"{patch}; import mcprig.cli; mcprig.cli.main()"]


@pytest.mark.parametrize(
    ("program", "system", "family", "expected"),
    [
        ("Node.js", System.WINDOWS, ["debian"], "winget install OpenJS.NodeJS.LTS"),
        ("uv", System.MACOS, [], "brew install uv"),
        ("bubblewrap", System.LINUX, ["linuxmint", "ubuntu"], "sudo apt install bubblewrap"),
        ("bubblewrap", System.LINUX, ["rocky", "rhel", "fedora"], "sudo dnf install bubblewrap"),
        ("Chromium", System.LINUX, ["arch"], "sudo pacman -S chromium"),
        ("uv", System.LINUX, ["debian"], "pipx install uv"),
        ("pnpm", System.WINDOWS, [], "npm install -g pnpm"),
    ],
)
def test_a_program_comes_from_the_systems_own_installer(program, system, family, expected):
    assert how_to_install(program, system, family) == f"Install {program}, as with `{expected}`"


def test_no_installer_is_guessed_for_an_unknown_distribution():
    assert how_to_install("bubblewrap", System.LINUX, ["nixos"]) == "Install bubblewrap"


@pytest.mark.parametrize("system", INSTEAD)
def test_doctor_gives_no_advice_of_another_system(system, folder):
    env = {"PATH": str(folder), "MCPRIG_CACHE": str(folder), "MCPRIG_BROWSER": "absent"}

    text = " ".join(mcprig("doctor", env=env, program=as_on(system)).out.split())

    assert not re.search(FOREIGN[system], text), text
    assert re.search(rf"^n/a sandbox only Linux has it.*{INSTEAD[system]}", text)
    assert how_to_install("Node.js", system) in text
    assert how_to_install("Chromium", system) in text
    assert "mcprig setup codex. Here it runs only with --no-sandbox" in text


@pytest.mark.parametrize("system", INSTEAD)
def test_the_sandbox_is_refused_with_what_to_use_instead(system):
    refused = mcprig("check", "--sandbox", "--", *command("legacy"), program=as_on(system))

    assert refused.code == 2
    assert re.search(f"only on Linux.*{INSTEAD[system]}.*unconfined", " ".join(refused.err.split()))


def test_deep_says_what_it_left_out():
    words = ("check", "--deep", "--probe", "lists", "--", *command("legacy"))

    text = " ".join(mcprig(*words, program=as_on(System.MACOS)).err.split())

    assert re.search("--deep left the choice of tools as it is.*only on Linux.*container", text)
