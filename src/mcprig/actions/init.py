"""Takes a project from nothing to a spec that has run, and a CI workflow."""

import asyncio
import json
import os
import re
import shlex
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import structs

from mcprig.actions.generate import GenerateOptions, SpecGenerator
from mcprig.actions.run import PreparedRun
from mcprig.core.documents import InitCommandResult
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener
from mcprig.core.jsonvalue import as_object, as_text
from mcprig.core.results import Verdict
from mcprig.core.target import ServerFlags
from mcprig.core.templates import ENV, references
from mcprig.core.upstream import UpstreamMode
from mcprig.drafting.project import Project, detect_project, repository_root
from mcprig.drafting.runner_file import runner_file
from mcprig.drafting.workflow import AUTOMATIC_SECRET, secrets_for, workflow_for
from mcprig.planning.servers import name_server
from mcprig.planning.upstreams import made_up_variables
from mcprig.specs.discover import read_spec
from mcprig.specs.spec import Spec
from mcprig.store.user_files import create_file

SPEC = Path("mcprig.yaml")


async def init(
    server_flags: ServerFlags,
    options: GenerateOptions,
    source: str | None,
    listener: Listener,
    stop: asyncio.Event | None = None,
) -> InitCommandResult:
    project = detect_project()
    is_named = server_flags.names_a_server
    server_flags = server_flags if is_named else structs.replace(server_flags, command=_command_of(project))
    server = name_server(server_flags)
    options = structs.replace(options, output=SPEC, merge=True, deep=True)
    generator = SpecGenerator(server_flags, server, options)
    written = await generator.generate(listener, stop)
    result = InitCommandResult(
        verdict=written.verdict,
        server=server.label,
        said_by=None if is_named else project.source_file,
        spec=written,
    )
    if not written.file:
        return result
    tools, variables = options.settings.tools.narrowing(), generator.new_tests.entry.references.values
    spec = read_spec(SPEC)
    has_stand_in = spec.suite.upstream is not None and len(spec.servers) == 1
    check = " ".join(
        [*map(shlex.quote, tools.flags()), f"--spec {SPEC}" if has_stand_in else generator.server.words]
    )
    _add_workflow(result, project, spec, check, variables, source or _own_source())
    _add_runner_file(result, project)
    run_options = generator.run_options()
    run_options = run_options if is_named else structs.replace(run_options, server=None)
    try:
        result.report = await PreparedRun([str(SPEC)], run_options).execute(listener, stop)
        result.verdict = result.report.verdict
    except UsageError as error:  # such as a variable that only the user's own tests need
        result.warnings.append(f"the spec has not been run: {error}")
        result.verdict = Verdict.INCONCLUSIVE
    return result


def _add_workflow(
    result: InitCommandResult,
    project: Project,
    spec: Spec,
    check: str,
    variables: Iterable[str],
    source: str | None,
) -> None:
    root = repository_root()  # GitHub reads workflows only there
    folder = Path.cwd().relative_to(root)
    file = re.sub(r"[^\w.-]+", "-", "-".join(("mcprig", *folder.parts))) + ".yml"
    workflow = Path(os.path.relpath(root / ".github/workflows" / file))
    if workflow.exists():
        result.warnings.append(f"{workflow} exists, and is left as it is")
        return
    in_spec = (name.removeprefix(ENV) for _, name in references(spec.source.document) if name.startswith(ENV))
    made_up = made_up_variables(spec.suite.upstream, UpstreamMode.REPLAY, {})
    secrets = secrets_for(name for name in (*in_spec, *variables) if name not in made_up)
    has_sandbox = (
        "--sandbox" in check.split() or spec.is_sandboxed or any(case.needs_sandbox for case in spec.tests)
    )
    create_file(workflow, workflow_for(project, folder, check, source, secrets, has_sandbox))
    result.workflow = workflow.as_posix()
    result.warnings += [
        f"give the repository the secret {secret}" + ("" if secret == name else f", with the value of {name}")
        for name, secret in secrets.items()
        if secret != AUTOMATIC_SECRET
    ]
    if not (source or project.has_npm_package):
        result.warnings.append("set the repository's variable MCPRIG_GIT_URL to where mcprig is cloned from")


def _add_runner_file(result: InitCommandResult, project: Project) -> None:
    """Without the npm package, the file would break the project's own test run."""
    if project.test_runner is None:
        return
    if not project.has_npm_package:
        result.warnings.append(
            f"to see these tests in {project.test_runner.title()} too, install mcprig's npm package and run "
            "`mcprig init` again. `npm pack` makes its tarball, in the folder js of a clone of mcprig"
        )
        return
    path, text = runner_file(project, SPEC)
    if not path.exists():
        create_file(path, text)
        result.test_file = path.as_posix()


def _command_of(project: Project) -> tuple[str, ...]:
    if not project.command:
        raise UsageError(
            "no package.json or pyproject.toml here says how the server starts. Name it: mcprig init "
            "-- COMMAND"
        )
    if project.missing_file and project.runtime == "python":
        raise UsageError(
            f"pyproject.toml starts the server with `{project.missing_file}`, which is not on PATH. "
            f"Activate the project's environment, or first run: {' && '.join(project.setup_commands)}"
        )
    if project.missing_file:
        raise UsageError(
            f"{project.missing_file} is not there yet. First run: {' && '.join(project.setup_commands)}"
        )
    return project.command


def _own_source() -> str | None:
    """The git URL and the commit that this mcprig was installed from, if others can reach it."""
    try:
        origin = as_object(json.loads(distribution("mcprig").read_text("direct_url.json") or "{}"))
    except (PackageNotFoundError, ValueError):
        return None
    url, commit = as_text(origin.get("url")), as_object(origin.get("vcs_info")).get("commit_id")
    is_public = url.startswith("https://") and "@" not in urlsplit(url).netloc
    return f"git+{url}@{commit}" if commit and is_public else None
