import json
import os
from pathlib import Path

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.target import Endpoint, ServerFlags
from mcprig.planning.servers import name_server
from mcprig.specs.files import read_env_file
from mcprig.specs.host_config import read_host_config


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("NOTES_KEY", "k-1")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path("home").absolute()))
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("data").absolute()))


def read(name, content, server=None, encoding="utf-8", **inputs):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
    return read_host_config(path, server, inputs).target


def entry(key, value):
    return {key: {"notes": {"command": "node", "args": ["s.js"], "env": {"KEY": value}}}}


@pytest.mark.parametrize(
    ("name", "content", "key"),
    [
        ("claude_desktop_config.json", entry("mcpServers", "${NOTES_KEY}"), "${NOTES_KEY}"),
        (".mcp.json", entry("mcpServers", "${NOTES_KEY} ${UNSET:-x} $NOTES_KEY"), "k-1 x $NOTES_KEY"),
        (".mcp.json", entry("mcpServers", "k")["mcpServers"], "k"),
        (".cursor/mcp.json", entry("mcpServers", "${env:NOTES_KEY}${/}"), f"k-1{os.sep}"),
        (".vscode/mcp.json", entry("servers", 8080) | {"inputs": []}, "8080"),
        (".vscode/settings.json", {"mcp": entry("servers", "${env:NOTES_KEY}")}, "k-1"),
        (".gemini/settings.json", entry("mcpServers", "$NOTES_KEY") | {"mcp": {"allowed": ["notes"]}}, "k-1"),
        ("mcp_config.json", entry("mcpServers", "${env:NOTES_KEY}"), "k-1"),
        (".zed/settings.json", entry("context_servers", "$NOTES_KEY"), "$NOTES_KEY"),
        (
            ".zed/settings.json",
            {"context_servers": {"n": {"command": {"path": "node", "args": ["s.js"], "env": {"KEY": "k"}}}}},
            "k",
        ),
        (
            "opencode.json",
            {"mcp": {"n": {"command": ["node", "s.js"], "environment": {"KEY": "{env:NOTES_KEY}"}}}},
            "k-1",
        ),
        ("opencode.json", {"mcp": entry("servers", "{env:NOTES_KEY}") | {"timeout": {"startup": 1}}}, "k-1"),
        ("gemini-extension.json", entry("mcpServers", "$NOTES_KEY${/}"), f"k-1{os.sep}"),
        (".codex/config.toml", '[mcp_servers.n]\ncommand = "node"\nargs = ["s.js"]\nenv = {KEY = "k"}', "k"),
    ],
)
def test_each_hosts_command(name, content, key):
    target = read(name, content)
    assert target.argv == ("node", "s.js")
    assert target.env["KEY"] == key
    assert list(target.env) == ["KEY"] or name == ".mcp.json"


URL, HEADERS = "https://example.com/mcp", {"X-Key": "k-1"}


@pytest.mark.parametrize(
    ("name", "content", "target"),
    [
        (".mcp.json", {"mcpServers": {"n": {"type": "sse", "url": URL}}}, Endpoint(url=URL, transport="sse")),
        (
            "mcp_config.json",
            {"mcpServers": {"n": {"serverUrl": URL, "headers": {"X-Key": "${env:NOTES_KEY}"}}}},
            Endpoint(url=URL, headers=HEADERS),
        ),
        (
            ".gemini/settings.json",
            {"mcpServers": {"n": {"httpUrl": URL, "url": "http://old"}}},
            Endpoint(url=URL),
        ),
        (
            "config.toml",
            f'[mcp_servers.n]\nurl = "{URL}"\nbearer_token_env_var = "NOTES_KEY"\n'
            f'env_http_headers = {{X-Key = "NOTES_KEY"}}',
            Endpoint(url=URL, headers=HEADERS, bearer="k-1"),
        ),
    ],
)
def test_each_hosts_url(name, content, target):
    assert read(name, content) == target


def test_vs_codes_workspace_inputs_and_env_file(folder):
    Path(".env").write_text("A=1\nB=1\n")
    fields = {"command": "${workspaceFolder}/run", "envFile": ".env", "env": {"B": "${input:b}", "C": None}}
    target = read(".vscode/mcp.json", {"servers": {"n": fields}}, b="2")
    assert target.argv == (f"{folder}/run",)
    assert target.env == {"A": "1", "B": "2"}
    assert target.cwd == str(folder)


def test_claude_codes_local_entry_beats_the_users(folder):
    content = entry("mcpServers", "user") | {"projects": {str(folder): entry("mcpServers", "local")}}
    assert read(".claude.json", content).env == {"KEY": "local", "CLAUDE_PROJECT_DIR": str(folder)}


@pytest.mark.parametrize(
    ("name", "key", "workspace"),
    [
        ("app/.opencode/opencode.json", "mcp", "app"),
        ("app/.vscode/mcp.json", "servers", "app"),
        ("home/.config/app/.vscode/mcp.json", "servers", "home/.config/app"),
        ("home/.config/opencode/opencode.json", "mcp", ""),
        ("home/.config/Code/User/mcp.json", "servers", ""),
        ("home/.config/zed/settings.json", "context_servers", ""),
        ("home/Library/Application Support/Code/User/mcp.json", "servers", ""),
        ("home/.cursor/mcp.json", "mcpServers", ""),
        ("extension/gemini-extension.json", "mcpServers", ""),
    ],
)
def test_a_relative_folder_starts_at_the_open_project(name, key, workspace, folder):
    assert read(name, {key: {"n": {"command": "node", "cwd": "src"}}}).cwd == str(folder / workspace / "src")


@pytest.mark.parametrize(
    ("name", "key", "root"),
    [
        (".mcp.json", "mcpServers", "CLAUDE_PLUGIN_ROOT"),
        (".claude-plugin/plugin.json", "mcpServers", "CLAUDE_PLUGIN_ROOT"),
        ("mcp.json", None, "CURSOR_PLUGIN_ROOT"),
        ("mcp.json", "mcpServers", "PLUGIN_ROOT"),
    ],
)
def test_a_plugin_gets_its_folders_and_options(name, key, root, folder):
    Path("plugin/.claude-plugin").mkdir(parents=True)
    Path("plugin/.claude-plugin/plugin.json").write_text("{}")
    servers = {"n": {"command": f"${{{root}}}/run", "args": ["${CLAUDE_PLUGIN_DATA}", "${user_config.team}"]}}
    target = read(f"plugin/{name}", {key: servers} if key else servers, team="a")

    program, data, team = target.argv
    assert (program, team) == (f"{folder / 'plugin'}/run", "a")
    assert Path(data).is_dir()
    assert (target.env["CLAUDE_PLUGIN_DATA"], target.env["CLAUDE_PROJECT_DIR"]) == (data, str(folder))


def test_claude_codes_project_is_found_though_it_writes_slashes(folder):
    projects = {folder.as_posix(): entry("mcpServers", "k")}
    assert read("home/.claude.json", {"projects": projects}).argv == ("node", "s.js")


def test_a_plugins_manifest_may_name_another_file():
    Path("servers.json").write_text(json.dumps(entry("mcpServers", "k")))
    assert read(".claude-plugin/plugin.json", {"mcpServers": "./servers.json"}).argv == ("node", "s.js")


def test_only_vs_code_expands_a_tilde_and_adds_to_the_path(folder):
    servers = {"n": {"command": "~/run", "args": ["~", "a~/b", "~c"], "env": {"PATH": "/more"}}}
    target = read(".vscode/mcp.json", {"servers": servers})
    assert target.argv == (f"{folder / 'home'}/run", str(folder / "home"), "a~/b", "~c")
    assert target.env == {"PATH": f"{os.environ['PATH']}{os.pathsep}/more"}
    target = read(".cursor/mcp.json", {"mcpServers": servers})
    assert (target.argv[0], target.env) == ("~/run", {"PATH": "/more"})


def test_gemini_reads_the_nearest_env_file_below_the_environment():
    Path(".env").write_text("SHELF=far\nNOTES_KEY=file")
    assert read("app/.gemini/settings.json", entry("mcpServers", "$SHELF $NOTES_KEY")).env == {
        "KEY": "far k-1"
    }
    Path("app/.gemini/.env").write_text("SHELF=near")
    assert read("app/.gemini/settings.json", entry("mcpServers", "$SHELF")).env == {"KEY": "near"}
    extension = entry("mcpServers", "k") | {"settings": [{"envVar": "SHELF"}, {"envVar": "UNSET"}]}
    assert read("gemini-extension.json", extension).env == {"SHELF": "far", "KEY": "k"}


def test_the_flags_variables_fill_in_a_config():
    Path("mine.env").write_text("TEAM=a")
    Path("hosts.json").write_text(json.dumps({"mcpServers": {"n": {"url": URL + "?${TEAM}${NOTES_KEY}"}}}))
    flags = ServerFlags(config="hosts.json", env_file=("mine.env",), env=("NOTES_KEY=b",))
    assert name_server(flags).target.url == f"{URL}?ab"


def test_only_the_chosen_entry_is_expanded_and_disabled_ones_do_not_count():
    servers = {"off": {"command": "${UNSET}", "disabled": True}, "on": {"command": "node"}}
    assert read(".mcp.json", {"mcpServers": servers}).argv == ("node",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_comments_trailing_commas_and_windows_files(encoding):
    text = '// mine\r\n{"servers": { /* "a": 1, */\r\n'
    text += '"メモ": {"command": "a//b", "args": ["/*,]", "\\"",], // last\r\n},},}'
    assert read("mcp.json", text, "メモ", encoding).argv == ("a//b", "/*,]", '"')


@pytest.mark.parametrize(
    ("content", "server", "complaint"),
    [
        ('{\n/* two\nlines */\n"servers": oops}', None, "mcp.json:4: it is not valid JSON"),
        ("[" * 100_000, None, "nested too deeply"),
        ([], None, "names no server"),
        ({"servers": {"a": {"command": "x"}, "b": {"command": "x"}}}, None, "--server. It has: a, b"),
        (entry("servers", "k"), "note", "Did you mean 'notes'?"),
        (entry("servers", "${env:UNSET}"), None, "UNSET, which is not set"),
        (entry("servers", "${input:key}"), None, "--input key=VALUE"),
        (entry("servers", "${command:pick}"), None, "only the editor"),
        (entry("servers", ["k"]), None, "not text"),
        ({"servers": {"a": {"command": "x", "args": "y z"}}}, None, "args that is not a list"),
        ({"servers": {"a": {"command": "x", "enabled": False}}}, "a", "disabled"),
        ({"servers": {"a": {"settings": {}}}}, None, "only its host"),
        ({"servers": {"a": {"url": "ws://x"}}}, None, "not http or https"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_file_is_refused_with_the_cause(content, server, complaint):
    with pytest.raises(UsageError) as error:
        read("mcp.json", content, server)
    assert complaint in str(error.value)


def test_a_url_with_no_type_is_refused_only_for_claude_code():
    content = {"mcpServers": {"n": {"url": URL}}}
    assert read(".cursor/mcp.json", content) == Endpoint(url=URL)
    with pytest.raises(UsageError, match="Claude Code skips it"):
        read(".mcp.json", content)


def test_env_files():
    path = Path(".env")
    path.write_bytes('\ufeff# keys\r\nexport A="two words" # why\r\nB=${A}é\r\nC=\r\n'.encode())
    assert read_env_file(path) == {"A": "two words", "B": "${A}é", "C": ""}
    path.write_text("A=1\n\nnot a pair\n")
    with pytest.raises(UsageError, match=r"\.env:3: expected NAME=value"):
        read_env_file(path)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        (".vscode/mcp.json", entry("mcpServers", "k"), 'VS Code will find no server .* "servers"'),
        (".cursor/mcp.json", entry("servers", "k"), 'Cursor will find no server .* "mcpServers"'),
        (".zed/settings.json", entry("mcpServers", "k"), '"context_servers"'),
        (".codex/config.toml", '[mcpServers.n]\ncommand = "node"', '"mcp_servers"'),
        (".claude/settings.json", entry("mcpServers", "k"), "Move them to .mcp.json"),
        (".mcp.json", entry("mcpServers", 8080), "env without quotes"),
        (".mcp.json", {"mcpServers": {"n": {"command": "node", "args": [1]}}}, "args without quotes"),
        (".mcp.json", {"mcpServers": {"n": {"command": ["node", "s.js"]}}}, "Claude Code skips it"),
        (".mcp.json", entry("mcpServers", "${env:NOTES_KEY}"), "does not expand"),
        (".claude.json", entry("mcpServers", "${workspaceFolder}"), "does not expand"),
    ],
)
def test_what_the_files_host_would_not_load_is_refused(name, content, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(name, content)


def test_of_two_keys_the_hosts_own_is_read():
    assert read(".vscode/mcp.json", entry("mcpServers", "a") | entry("servers", "b")).env == {"KEY": "b"}
    assert read(".mcp.json", entry("servers", "b")).env == {"KEY": "b"}  # Visual Studio's
