"""Writes small projects whose servers need no SDK, and runs `ready` on them."""

import json
import os
import subprocess
from pathlib import Path

from tests.support import mcprig, need
from tests.systems import IS_WINDOWS

NAME = "io.github.someone/weather"
SHEBANG = "#!/usr/bin/env node\n"
_NODE_SERVER = """
function answer({ id, method, params }) {
  const info = { name: "weather", version: "1.0.0" };
  const listed = Object.keys(tools).map((name) => ({
    name, description: `Gives the ${name}.`, inputSchema: { type: "object" },
    annotations: { readOnlyHint: true },
  }));
  let result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: info },
    ping: {},
    "tools/list": { tools: listed },
  }[method];
  if (method === "tools/call" && tools[params?.name]) {
    try {
      result = { content: [{ type: "text", text: String(tools[params.name]()) }] };
    } catch (error) {
      result = { content: [{ type: "text", text: error.message }], isError: true };
    }
  }
  const error = { code: method === "tools/call" ? -32602 : -32601, message: "unknown" };
  return id === undefined ? "" : JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error }) });
}
function reply(text) {
  try { return answer(JSON.parse(text)); } catch { return ""; }
}
if (process.argv.includes("--port")) {
  require("http").createServer(async (request, response) => {
    let body = "";
    for await (const chunk of request) body += chunk;
    const text = reply(body), status = request.method !== "POST" ? 405 : text ? 200 : 202;
    response.writeHead(status, { "content-type": "application/json" }).end(text);
  }).listen(Number(process.argv[process.argv.indexOf("--port") + 1]), "127.0.0.1");
} else {
  require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const text = reply(line);
    if (text) console.log(text);
  });
}
"""
_PYTHON_SERVER = """
def answer(method, params):
    if method == "initialize":
        info = {"name": "weather", "version": "1.0.0"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        rest = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        return {"tools": [{"name": name, "description": f"Gives the {name}.", **rest} for name in TOOLS]}
    if method == "tools/call" and params.get("name") in TOOLS:
        try:
            return {"content": [{"type": "text", "text": str(globals()[params["name"]]())}]}
        except Exception as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    return {} if method == "ping" else None


def main():
    for line in sys.stdin:
        try:
            request = json.loads(line)
            result = answer(request["method"], request.get("params") or {})
            error = {"code": -32602 if request["method"] == "tools/call" else -32601, "message": "unknown"}
            body = {"error": error} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
        except Exception:
            pass
"""


def write(files, folder="."):
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        path.write_bytes(text.encode())


def node_server(start="", first_line=SHEBANG, **tools):
    """Each tool is an expression."""
    functions = "".join(f"{name}: () => {code},\n" for name, code in (tools or {"forecast": '"sun"'}).items())
    return f'{first_line}const fs = require("fs");\nconst tools = {{\n{functions}}};\n{start}\n{_NODE_SERVER}'


def npm_project(server=None, files=None, folder=".", **fields):
    need("npm")
    manifest = {"name": "weather", "version": "1.0.0", "bin": "cli.js", "mcpName": NAME} | fields
    manifest = {key.removesuffix("_"): value for key, value in manifest.items() if value is not None}
    write({"package.json": manifest, "cli.js": server or node_server()} | (files or {}), folder)


def python_server(start="", **tools):
    """Each tool is the body of a function."""
    tools = tools or {"forecast": 'return "sun"'}
    functions = "".join(f"def {name}():\n    {code}\n" for name, code in tools.items())
    head = "import json, os, sys\nHERE = os.path.dirname(__file__)"
    return f"{head}\n{start}\nTOOLS = {list(tools)}\n{functions}{_PYTHON_SERVER}"


UV_BACKEND = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


def python_project(server=None, files=None, folder=".", project="", rest=UV_BACKEND, script="weather"):
    version = "" if "dynamic" in project else 'version = "1.0.0"\n'
    manifest = f'[project]\nname = "weather"\n{version}readme = "README.md"\n{project}\n'
    manifest += f'[project.scripts]\n{script} = "weather:main"\n{rest}'
    own = {"pyproject.toml": manifest, "README.md": f"<!-- mcp-name: {NAME} -->\n"}
    write(own | {"src/weather/__init__.py": server or python_server()} | (files or {}), folder)


def entry(kind="npm", **fields):
    return {
        "registryType": kind,
        "identifier": "weather",
        "version": "1.0.0",
        "transport": {"type": "stdio"},
    } | fields


def listing(*packages, **fields):
    schema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
    document = {"$schema": schema, "name": NAME, "description": "Forecasts.", "version": "1.0.0"}
    return document | ({"packages": list(packages)} if packages else {}) | fields


def git(*words, folder="."):
    person = ("-c", "user.name=Someone", "-c", "user.email=someone@example.com")
    ran = subprocess.run(
        [need("git"), *person, *words], cwd=folder, check=True, capture_output=True, text=True
    )
    return ran.stdout


def commit_all():
    git("init", "--quiet")
    git("add", "--all")
    git("commit", "--quiet", "--message", "Start")


def snapshot():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def ready(*words, env=None):
    """Also holds that the project's folder is left as it was."""
    before = snapshot()
    finished = mcprig("ready", "--json", *words, env=env)
    assert snapshot() == before
    return finished


def items(finished):
    return {item["rule"]: item for each in finished.json["checklists"] for item in each["items"]}


def assert_all_met(finished):
    """Windows has no read-only folders to try."""
    assert_unmet(finished, 0)
    others = {rule: item["status"] for rule, item in items(finished).items() if item["status"] != "met"}
    assert others == ({"package-read-only-folders": "not_checked"} if IS_WINDOWS else {})


def where_folders_are_read_only(*parts):
    """For `assert_unmet`."""
    if not IS_WINDOWS and os.access("/", os.W_OK):
        need("bwrap")
    return {} if IS_WINDOWS else {"package_read_only_folders": parts}


def unmet(finished):
    """The level and messages of each finding that a requirement gave, or that is an error."""
    found = {}
    for each in finished.findings():
        if each["level"] == "error" or each["rule"].startswith(("package-", "registry-")):
            messages = (one["message"] for one in (each, *each["also"]))
            found[each["rule"]] = found.get(each["rule"], "") + f"{each['level']}: {' | '.join(messages)}\n"
    return found


def assert_unmet(finished, code, **expected):
    """`expected` has a part, or several, of what each rule says. No other rule may say anything."""
    found = unmet(finished)
    assert found.keys() == {name.replace("_", "-") for name in expected}, found
    for name, parts in expected.items():
        for part in [parts] if isinstance(parts, str) else parts:
            assert part in found[name.replace("_", "-")], found
    assert finished.code == code, found
