"""`mcprig login` and `logout`."""

import sys
from typing import Any

import click

from mcprig.cli.flags import split_commas
from mcprig.cli.options import CA_CERT, JSON, PROXY, SCOPE, PositiveNumberType, option, port_option, section
from mcprig.core.errors import UsageError
from mcprig.core.results import ExitCode, Verdict
from mcprig.core.target import ServerFlags, is_url


@click.command(short_help="Log in to a remote server with OAuth.")
@click.argument("url")
@section(
    "Options",
    SCOPE,
    option("--client-id", "ID", "A client that you registered. Without one, mcprig registers itself."),
    option("--client-secret-env", "NAME", "The variable that holds that client's secret."),
    option("--client-metadata-url", "URL", "A client ID metadata document that you host."),
    port_option("--port", "Come back to http://127.0.0.1:N/callback.", default=0),
    option("--no-open", None, "Only print the address to open."),
    option(
        "--wait", "SECONDS", "For you to log in.", type=PositiveNumberType(), default=300, show_default=True
    ),
    option("--keyring", None, "Keep the tokens in the system keyring, and not in a file."),
    PROXY,
    CA_CERT,
    JSON,
)
def login(url: str, **flags: Any) -> int:
    """Log in with a browser. Every later command uses the token for this URL, and refreshes it.

    \b
    Example:
      mcprig login https://example.com/mcp
    """
    from mcprig.actions import login as action
    from mcprig.cli.reporting import print_json
    from mcprig.cli.running import run_action
    from mcprig.core.secrets import learn_secret
    from mcprig.planning.servers import from_environment, name_server
    from mcprig.report.console import Console

    server = name_server(ServerFlags(url=url, proxy=flags["proxy"], ca_cert=flags["ca_cert"]))
    if flags["client_secret_env"] and not flags["client_id"]:
        raise UsageError("--client-secret-env goes with --client-id")
    if not (flags["client_metadata_url"] or "https://").startswith("https://"):
        raise UsageError("--client-metadata-url takes an https URL")
    variable = flags["client_secret_env"]
    secret = variable and from_environment(variable, "--client-secret-env")
    learn_secret(secret, "the client secret")
    options = action.LoginOptions(
        client_id=flags["client_id"],
        client_secret=secret,
        metadata_url=flags["client_metadata_url"],
        scopes=split_commas(flags["scope"]),
        **{name: flags[name] for name in ("port", "keyring", "wait")},
    )
    errors = Console(sys.stderr)

    def open_page(address: str) -> None:
        errors.line("Log in at: ", address)
        sys.stderr.flush()
        if not flags["no_open"]:
            from mcprig.sandbox.users_browser import open_in_browser

            open_in_browser(address)

    result = run_action(lambda _, stop: action.login(server, options, open_page, stop))
    if flags["as_json"]:
        print_json(result)
    elif result.verdict is Verdict.PASSED:
        Console(sys.stdout).line(("Logged in", "green"), f" to {result.server}. Kept in {result.kept_in}.")
    else:
        errors.line(("mcprig: ", "red"), f"not logged in: {result.reason}")
    return ExitCode.of(result.verdict, result.interrupted)


@click.command(short_help="Forget a login.")
@click.argument("url")
@section("Options", JSON)
def logout(url: str, as_json: bool) -> int:
    """Delete the tokens that `login` kept for a URL.

    \b
    Example:
      mcprig logout https://example.com/mcp
    """
    from mcprig.actions.login import logout as action
    from mcprig.cli.reporting import print_document

    if not is_url(url):
        raise UsageError("a server's URL starts with http:// or https://")
    result = action(url)
    print_document(
        result, as_json, lambda console, _: console.line(f"{result.server}: {result.reason or 'logged out'}.")
    )
    return ExitCode.PASSED
