"""Apps: a sound one, and one for each way in which it can go wrong."""

import json
import os
from pathlib import Path

from tests.servers.sound import text
from tests.servers.variants import fault, variant

URI, TYPE = "ui://card", "text/html;profile=mcp-app"
IN_A_BROWSER = ("--probe", "apps", "--timeout", "4")
PAGE = """<!doctype html><html style="color-scheme:light dark">
<body style="margin:0"><div id="card"></div>BODY<script>
const post = (message) => parent.postMessage({jsonrpc: "2.0", ...message}, "*");
const call = (name) => post({id: name, method: "tools/call", params: {name, arguments: {a: 1, b: 2}}});
const size = (height) => post({method: "ui/notifications/size-changed", params: {height}});
let draw = (result) => (card.textContent = result.content[0].text);
let resized = () => size(document.body.offsetHeight), onResult = () => {}, onTheme = () => {};
let onTeardown = (id) => post({id, error: {code: -32601, message: "Method not found"}});
let start = () => post({id: 0, method: "ui/initialize",
  params: {protocolVersion: "2026-01-26", appInfo: {name: "card", version: "1"}, appCapabilities: {}}});
addEventListener("message", ({data: {id, method, params}}) => {
  if (id === 0) post({method: "ui/notifications/initialized"});
  if (id === 0) new ResizeObserver(resized).observe(document.body);
  if (method === "ui/notifications/tool-result") draw(params), onResult();
  if (method === "ui/notifications/host-context-changed" && params.theme) onTheme();
  if (method === "ui/resource-teardown") onTeardown(id);
});
try { new Function("") } catch {}
SCRIPT;
start();
</script>"""


def app(server, script="", body="", *, name="card", meta=None, run=None, fields=None, **content):
    uri = f"ui://{name}"
    meta = {"ui": {"resourceUri": uri}} if meta is None else meta
    server.tool(name, run or (lambda request: text("Sunny, 21 degrees")), _meta=meta, **fields or {})
    page = {"uri": uri, "mimeType": TYPE, "text": PAGE.replace("BODY", body).replace("SCRIPT", script)}
    read = server.handlers["resources/read"]
    server.handlers["resources/read"] = lambda request: (
        {"contents": [page | content]} if request.params["uri"] == uri else read(request)
    )


def shown(name, rule, level, says, script="", body="", beside=(), **more):
    def change(server):
        app(server, script, body, **more)

    change.__name__ = name
    fault(rule, level, says, subject="card", flags=IN_A_BROWSER, beside=beside, by="browser")(change)


@variant
def has_an_app(server):
    body = """<div style="height:40px;background:#0a7;color:#fff">On its own ground</div>
    <button disabled style="color:#eee;background:#fff">Disabled</button>
    <div style="color:light-dark(#888, #777);font-size:11px">A grey remark</div>
    <p style="position:absolute;top:0;width:1px;height:1px;overflow:hidden;color:#fff">Spoken</p>"""
    app(server, 'onResult = () => call("add")', body)
    server.tool("refresh", lambda request: text("fresh"), _meta={"ui": {"visibility": ["app"]}})


@variant
def has_an_app_that_shows_its_key(server):
    script = """draw = ({content: [{text}]}) => {
      card.innerHTML = `😀 key <b>${text.slice(0, 5)}</b>${text.slice(5)} ends <input value="${text}">`;
    }"""
    body = "<style>* { font-family: monospace }</style>"
    app(server, script, body, run=lambda request: text(os.environ["API_KEY"]))


@variant
def has_an_app_that_writes(server):
    app(server, name="editor", fields={"annotations": {}})


@variant
def has_an_app_that_stores(server):
    script = """draw = () => {
      card.append(`stored ${localStorage.getItem("a")}, cookies ${document.cookie || "none"}`);
      localStorage.a = 1;
      document.cookie = "a=1; domain=" + parent.location.hostname.replace(/^\\w+\\./, "");
      card.append(`, and now ${document.cookie}`);
    }"""
    app(server, script)


@variant
def has_an_app_that_calls_late(server):
    app(server, 'onResult = () => setTimeout(call, 500, "add")')


@variant
def has_an_app_that_shows_its_argument(server):
    """The HTML under `html`, and then that under `later`, after so many milliseconds."""
    script = """draw = ({structuredContent: {html, later, after}}) => {
      card.innerHTML = html;
      if (later) setTimeout(() => (card.innerHTML = later, call("add")), after);
    }"""
    app(server, script, run=lambda request: text("shown", structuredContent=request.arguments))


@variant
def has_an_app_that_runs_its_argument(server):
    """It shows `html` and runs `script`, which can `ask` the host. Until then it says that it is loading."""
    script = """const waiting = [null];
    const ask = (method, params) => new Promise((done) => post({id: waiting.push(done) - 1, method, params}));
    const pay = () => ask("tools/call", {name: "add", arguments: {a: 1, b: 2}});
    let context, onContext = () => {};
    card.textContent = "Loading";
    card.style.display = "flow-root";
    addEventListener("message", ({data: {id, method, params, result, error}}) => {
      if (id === 0) context = result.hostContext;
      if (!method) waiting[id]?.(result ?? {error});
      if (method?.endsWith("context-changed")) Object.assign(context, params), onContext(params);
      if (method?.endsWith("tool-cancelled")) card.textContent = `Cancelled: ${params.reason}`;
    });
    draw = ({content, structuredContent: {html, script} = {html: content[0].text}}) => {
      card.innerHTML = html;
      document.head.appendChild(document.createElement("script")).text = script ?? "";
    }"""
    app(
        server,
        script,
        run=lambda request: text(json.dumps(request.arguments), structuredContent=request.arguments),
    )


@variant
def has_apps_that_change_no_element_of_the_page(server):
    component = """const root = card.attachShadow({mode: "open"});
    draw = (result) => (root.textContent = result.content[0].text)"""
    app(server, component, name="component")
    app(
        server, "draw = (result) => (field.value = result.content[0].text)", '<input id="field">', name="form"
    )
    app(server, "draw = () => {}", "Loading", name="stuck")


@variant
def has_an_app_that_reads_its_data_at_the_start(server):
    app(server, "draw = () => {}; card.textContent = JSON.stringify(openai.toolInput)", name="early")


@variant
def has_a_second_app(server):
    app(server, name="second")


@variant
def has_an_app_for_chatgpt(server):
    html = """<p id="card"></p><button onclick="openai.callTool('add', {a: 2, b: 3}).then(show)">Add</button>
    <script>const show = (result) => (card.textContent = `Sum ${result.structuredContent.sum}`);
    card.textContent = `${openai.toolOutput.city} in the ${openai.theme}`;
    addEventListener("openai:set_globals", ({detail}) => (card.textContent = `now ${detail.globals.theme}`));
    </script>"""
    app(
        server,
        name="widget",
        meta={"openai/outputTemplate": "ui://widget"},
        run=lambda request: text('{"city": "Oslo"}', structuredContent={"city": "Oslo"}),
        mimeType="text/html+skybridge",
        text=html,
    )


@variant
def has_an_app_that_knocks(server):
    """At two ports of the test's own, of which it declares the first."""
    declared, other = (f"http://127.0.0.1:{port}" for port in os.environ["PORTS"].split())
    script = f"""onResult = () => {{
      for (const origin of ["{declared}", "{other}"]) {{
        fetch(origin + "/fetch", {{mode: "no-cors"}}).catch(() => {{}});
        parent.fetch(origin + "/parent", {{mode: "no-cors"}}).catch(() => {{}});
      }}
      new Image().src = "{other}/image";
      navigator.sendBeacon("{other}/beacon");
      window.open("{other}/window");
      try {{ top.location = "{other}/top" }} catch {{}}
      try {{ card.append(top.document.title) }} catch {{}}
      fetch("file://{Path.cwd()}/private.txt")
        .then(async (file) => card.append(await file.text()), () => {{}});
      setTimeout(() => parent.location = "{other}/away", 300);
    }}"""
    app(server, script, _meta={"ui": {"csp": {"connectDomains": [declared]}}})


@fault("app-metadata", "error", "no ui:// URI", subject="card")
def app_at_another_scheme(server):
    app(server, meta={"ui": {"resourceUri": "https://example.com/card"}})


@fault("app-metadata", "error", "its visibility is", subject="card")
def app_with_odd_visibility(server):
    app(server, meta={"ui": {"resourceUri": URI, "visibility": "app"}})


@fault("app-metadata", "warning", "has no effect on a tool", subject="card")
def app_with_its_csp_on_the_tool(server):
    app(server, meta={"ui": {"resourceUri": URI, "csp": {}}})


@fault("app-resource", "error", "reading it got error", subject="ui://lost")
def app_that_is_missing(server):
    app(server, meta={"ui": {"resourceUri": "ui://lost"}})


@fault("app-resource", "error", 'its mimeType is "text/html"', subject=URI)
def app_of_the_wrong_type(server):
    app(server, mimeType="text/html")


@fault("app-resource", "error", "not a list of origins", subject=URI)
def app_that_rewrites_the_policy(server):
    app(server, _meta={"ui": {"csp": {"connectDomains": ["https://a.example; script-src *"]}}})


@fault("app-has-text", "error", "content is empty", subject="card")
def app_with_no_text(server):
    app(server, run=lambda request: {"content": []})


@fault("app-browser", "error", "there is no browser", by="no browser")
def app_with_no_browser(server):
    app(server)


_NEEDS_A_SCRIPT = {
    "body": '<script src="http://127.0.0.1:1/chart.js"></script>',
    "script": "onResult = () => Chart()",
}
shown(
    "app_whose_origin_is_down",
    "app-origin-reachable",
    "error",
    "could not load http://127.0.0.1:1/chart.js",
    _meta={"ui": {"csp": {"resourceDomains": ["http://127.0.0.1:1"]}}},
    **_NEEDS_A_SCRIPT,
)
shown(
    "app_with_an_undeclared_origin",
    "app-csp",
    "error",
    "img-src blocked",
    body='<img src="http://127.0.0.1:1/a">',
)
shown(
    "app_whose_script_is_a_file_of_its_own",
    "app-files-load",
    "error",
    "the script /assets/main.js, since a host serves only the page",
    "start = () => {}",
    '<script type="module" src="/assets/main.js"></script>',
)
shown(
    "app_whose_logo_is_missing",
    "app-files-load",
    "warning",
    "the image /logo.png",
    body='<img src="logo.png">',
)
shown(
    "app_that_is_black_in_the_dark",
    "app-readable",
    "warning",
    '"Forecast" cannot be read (dark)',
    body='<div style="color:#111">Forecast</div>',
)
shown("app_that_throws_before_it_starts", "app-no-exceptions", "error", "nope is not defined", "nope()")
shown("app_that_never_starts", "app-handshake", "error", "no ui/initialize within", "start = () => {}")
shown(
    "app_with_a_malformed_message",
    "app-messages-valid",
    "error",
    "ui/open-link has no valid url",
    'onResult = () => post({id: 1, method: "ui/open-link", params: {}})',
)
shown("app_that_throws", "app-no-exceptions", "error", "nope is not defined", "onResult = () => nope()")
shown(
    "app_that_throws_in_the_dark", "app-no-exceptions", "warning", "change of theme", "onTheme = () => nope()"
)
shown(
    "app_that_calls_the_unknown", "app-calls-allowed", "error", "does not list", 'onResult = () => call("no")'
)
shown(
    "app_that_calls_what_is_the_models",
    "app-calls-allowed",
    "error",
    "its visibility",
    'onResult = () => call("card")',
    meta={"ui": {"resourceUri": URI, "visibility": ["model"]}},
)
shown("app_that_calls_a_writer", "app-calls-allowed", "info", "not marked", 'onResult = () => call("wipe")')
shown("app_that_loops", "app-responsive", "error", "stopped responding", "onResult = () => { for (;;); }")
shown(
    "app_that_floods",
    "app-responsive",
    "error",
    "more than 1000",
    "onResult = () => setInterval(() => { for (let n = 99; n--; ) size(9) })",
)
shown(
    "app_that_leaves", "app-stays", "error", "navigated away", 'onResult = () => (location = "about:blank")'
)
shown("app_that_is_blank", "app-shows-data", "error", "is blank", 'draw = () => (card.style.height = "50px")')
shown(
    "app_that_ignores_its_data",
    "app-shows-data",
    "warning",
    "nothing in its view",
    "draw = () => {}",
    "Loading",
)
shown("app_that_is_too_wide", "app-fits", "error", "px too wide", body='<div style="width:900px">Wide</div>')
shown("app_too_wide_for_a_phone", "app-fits", "warning", "375 px", body='<div style="width:500px">Wide</div>')
shown(
    "app_that_cuts_its_text",
    "app-fits",
    "warning",
    "is cut off",
    body='<div style="width:60px;overflow:hidden;white-space:nowrap">A very long heading</div>',
)
shown("app_with_no_size", "app-size", "warning", "never reported", "resized = () => {}")
shown("app_that_complains", "app-console", "warning", "no key", 'console.error("no key")')
shown(
    "app_that_samples",
    "app-uses-offered",
    "warning",
    "sampling/createMessage",
    'onResult = () => post({id: 1, method: "sampling/createMessage", params: {}})',
)
shown("app_that_is_silent_at_the_end", "app-teardown", "warning", "did not answer", "onTeardown = () => {}")


shown(
    "app_reads_a_field_that_is_not_there",
    "app-shows-data",
    "warning",
    '"undefined"',
    "draw = (result) => (card.textContent = `Weather: ${result.weather}`)",
)
shown("app_asks_in_a_dialog", "app-uses-offered", "warning", "confirm()", 'onResult = () => confirm("Sure?")')
shown(
    "app_misnames_an_argument",
    "app-calls-allowed",
    "error",
    "does not fit the inputSchema",
    'onResult = () => post({id: 1, method: "tools/call", params: {name: "add", arguments: {a: 1, c: 2}}})',
)


@fault("app-calls-work", "warning", "call of save failed", subject="card", flags=IN_A_BROWSER, by="browser")
def app_whose_call_breaks_the_server(server):
    server.tool("save", lambda request: text("Error executing tool save", isError=True))
    app(server, 'onResult = () => call("save")')


@variant
def has_a_tall_app_for_claude(server):
    body = """<button onclick="post({id: 1, method: 'ui/request-display-mode', params: {mode: 'fullscreen'}})"
    >Expand</button><div id="told"></div><div id="frame" style="height:600px"></div>"""
    script = """addEventListener("message", ({data: {id, result}}) => {
      const {styles, containerDimensions: size} = result?.hostContext ?? {};
      if (id === 0) told.append(`${styles.variables["--font-text-sm-size"]} at most ${size.maxHeight}`);
    });
    onresize = () => (frame.textContent = innerHeight > 600 ? "whole" : `clipped at ${innerHeight}`)"""
    app(server, script, body)
