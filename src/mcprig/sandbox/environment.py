"""The environment and the program that a server's command gets."""

import os
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.target import Command
from mcprig.system.programs import HOW_TO_RUN_A_FILE, find_program
from mcprig.system.variables import MINIMAL_VARIABLES, variable_name

TOKEN_VARIABLE = "MCPRIG_TOKEN"  # whoever has it can run any command through `mcprig serve`
# Without these, npx and uvx cannot download anything from behind a proxy or a mirror.
_LAUNCHER_VARIABLES = (
    {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE"}
    | {"NPM_CONFIG_CACHE", "NPM_CONFIG_REGISTRY", "PIP_CERT", "PIP_INDEX_URL"}
    | {"UV_CACHE_DIR", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS"}
)
_OTHER_NAMES = {"python": "python3", "python3": "python"}  # macOS has only the second, and Windows the first


def environment_for(command: Command) -> dict[str, str]:
    own = {variable_name(name): value for name, value in command.env.items()}
    if command.inherit_env:
        withheld = {*map(variable_name, command.withheld), TOKEN_VARIABLE}
        return {name: value for name, value in os.environ.items() if name not in withheld} | own
    wanted = MINIMAL_VARIABLES | _LAUNCHER_VARIABLES if command.is_launcher else MINIMAL_VARIABLES
    return {name: value for name, value in os.environ.items() if name.upper() in wanted} | own


def command_with_only(env: dict[str, str], argv: list[str], cwd: str, is_confined: bool = True) -> Command:
    """The command gets `env`, and none of our variables but SYSTEMROOT, which Windows programs need."""
    withheld = frozenset(os.environ.keys() - {"SYSTEMROOT"})
    return Command(
        argv=tuple(argv), env=env, cwd=cwd, inherit_env=True, withheld=withheld, is_confined=is_confined
    )


def proxy_from_environment(scheme: str, host: str, port: int | None) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{host}:{port}"):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise UsageError(f"the environment names a {proxy.partition(':')[0]} proxy; only HTTP proxies work")
    return proxy


def locate(command: Command) -> str:
    """The path of the command's program, as the child would find it."""
    program, search_path = command.argv[0], environment_for(command).get("PATH")
    if command.cwd is not None and not Path(command.cwd).is_dir():
        raise UsageError(f"the server's working folder does not exist: {command.cwd}")
    if os.sep in program or "/" in program:
        candidates = [Path(folder, program).absolute() for folder in (command.cwd or "", "")]
        if found := next(filter(None, map(find_program, candidates)), None):
            return str(found)
        if any(path.is_file() for path in candidates):
            raise UsageError(f"{program} is not executable. {HOW_TO_RUN_A_FILE}.")
    elif found := find_program(program, search_path):
        return str(Path(found).absolute())
    hint = ""
    if " " in program:
        hint = " Give the program and each argument as separate words, without quotes around them all."
    elif (beside := Path(command.cwd or "", program).absolute()).is_file() or find_program(beside):
        hint = f" To run that file, name its interpreter first, or write ./{program}."
    elif (other := _OTHER_NAMES.get(program)) and find_program(other, search_path):
        hint = f" This machine has {other}. In an active virtual environment, python works on every system."
    raise UsageError(f"command not found: {program}.{hint}")
