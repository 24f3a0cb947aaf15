"""Adds the workflow that builds each project, and runs the gate."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import urlsplit

from mcprig.core.documents import InitCommandResult
from mcprig.core.gate import CheckEntry
from mcprig.core.jsonvalue import as_object, as_text
from mcprig.core.templates import ENV, references
from mcprig.core.upstream import UpstreamMode
from mcprig.drafting.project import Project, repository_root
from mcprig.drafting.workflow import AUTOMATIC_SECRET, secrets_for, workflow_for
from mcprig.planning.upstreams import made_up_variables
from mcprig.specs.spec import Spec
from mcprig.store.user_files import create_file
from mcprig.system.paths import relative_path


def add_workflow(
    result: InitCommandResult,
    projects: Mapping[Path, Project],
    specs: list[Spec],
    variables: Iterable[str],
    source: str | None,
) -> None:
    """`variables` are those of a server that was named on the command line."""
    root = repository_root()  # GitHub reads workflows only there
    folder, source = Path.cwd().relative_to(root), source or _own_source()
    file = re.sub(r"[^\w.-]+", "-", "-".join(("mcprig", *folder.parts))) + ".yml"
    workflow = Path(relative_path(root / ".github/workflows" / file))
    if workflow.exists():
        result.warnings.append(f"{workflow.as_posix()} exists, and is left as it is")
        return
    secrets = secrets_for(name for spec in specs for name in _needed_variables(spec, variables))
    create_file(workflow, workflow_for(projects, folder, source, secrets, any(map(_needs_a_sandbox, specs))))
    result.workflow = workflow.as_posix()
    result.warnings += [
        f"give the repository the secret {secret}" + ("" if secret == name else f", with the value of {name}")
        for name, secret in secrets.items()
        if secret != AUTOMATIC_SECRET
    ]
    if not (source or projects.get(Path(), Project()).has_npm_package):
        result.warnings.append("set the repository's variable MCPRIG_GIT_URL to where mcprig is cloned from")


def _needed_variables(spec: Spec, others: Iterable[str]) -> list[str]:
    in_spec = (name.removeprefix(ENV) for _, name in references(spec.source.document) if name.startswith(ENV))
    made_up = made_up_variables(spec.suite.upstream, UpstreamMode.REPLAY, {})
    return [name for name in (*in_spec, *others) if name not in made_up]


def _needs_a_sandbox(spec: Spec) -> bool:
    checks = (case.gate for case in spec.gates if isinstance(case.gate, CheckEntry))
    return (
        any(named.entry.sandbox for named in spec.servers.values())
        or any(case.needs_sandbox for case in spec.tests)
        or any(check.deep or check.sandbox for check in checks)
    )


def _own_source() -> str | None:
    """The git URL and the commit that this mcprig was installed from, if others can reach it."""
    try:
        origin = as_object(json.loads(distribution("mcprig").read_text("direct_url.json") or "{}"))
    except (PackageNotFoundError, ValueError):
        return None
    url, commit = as_text(origin.get("url")), as_object(origin.get("vcs_info")).get("commit_id")
    is_public = url.startswith("https://") and "@" not in urlsplit(url).netloc
    return f"git+{url}@{commit}" if commit and is_public else None
