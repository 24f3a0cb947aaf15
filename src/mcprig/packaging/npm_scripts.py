"""Reads from a package.json's scripts whether publishing builds the package."""

import re
from pathlib import Path

from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.packaging.source import workflows_in

PUBLISH_HOOKS = ("prepublishOnly", "prepack", "prepare")
_BUILDS = re.compile(
    r"\b(?:build|compile|bundle|tsc(?! --noEmit)|tsup|tsdown|esbuild|rollup|webpack|unbuild)\b"
)
_PUBLISHES = re.compile(r"publish|semantic-release|release-it|changesets?\b")


def scripts_of(manifest: JsonObject) -> dict[str, str]:
    return {name: as_text(text) for name, text in as_object(manifest.get("scripts")).items()}


def needs_separate_build(scripts: dict[str, str]) -> bool:
    if not scripts.get("build"):
        return False
    hooks = _with_called(scripts, PUBLISH_HOOKS)
    return scripts["build"] not in hooks and not _BUILDS.search(hooks)


def is_release_automated(scripts: dict[str, str], repository: Path) -> bool:
    """Whether a script or a workflow both builds and publishes."""
    texts = [_with_called(scripts, (name,)) for name in scripts]
    texts += (text for _, text in workflows_in(repository))
    return any(_BUILDS.search(text) and _PUBLISHES.search(text) for text in texts)


def _with_called(scripts: dict[str, str], names: tuple[str, ...]) -> str:
    """The text of these scripts, and of all that they run."""
    reached = [name for name in names if name in scripts]
    for name in reached:
        words = [*re.findall(r"[\w:.-]+", scripts[name]), f"pre{name}", f"post{name}"]
        reached += (word for word in dict.fromkeys(words) if word in scripts and word not in reached)
    return "\n".join(scripts[name] for name in reached)
