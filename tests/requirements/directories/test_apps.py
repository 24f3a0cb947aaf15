"""The directories' requirements of apps."""

from hashlib import sha256

import pytest

from tests.requirements.directories.support import examine, faults, for_both, items, ready_server
from tests.servers.faults_apps import app
from tests.servers.for_directories import listed
from tests.servers.sound import text

CDN, DOMAIN = "https://cdn.example.com", "https://cards.example.com"
BUTTON = '<button style="min-width:44px;height:44px">Go</button>'


def add_app(server, name, body="", script="", ui=None, own=None, **more):
    meta = {"ui": {"csp": {}} | (ui or {}), "openai/widgetDomain": DOMAIN} | (own or {})
    app(server, script, body, name=name, fields=listed(), _meta=meta, **more)


def test_each_fault_that_needs_no_browser_is_named_and_no_twin_is():
    server, loads = ready_server(), f'<script src="{CDN}/chart.js"></script>'
    add_app(server, "sound", loads, ui={"csp": {"resourceDomains": [CDN]}})
    add_app(server, "hashed", ui={"domain": "0" * 32 + ".claudemcpcontent.com"})
    add_app(server, "own_domain", ui={"domain": DOMAIN}, own={"openai/widgetDomain": None})
    add_app(server, "no_domain", own={"openai/widgetDomain": None})
    add_app(server, "hosts_domain", own={"openai/widgetDomain": "https://web-sandbox.oaiusercontent.com"})
    add_app(server, "unlisted", loads)
    add_app(server, "only_data", loads, ui={"csp": {"resourceDomains": ["data:"]}})
    add_app(server, "subdomains", loads, ui={"csp": {"resourceDomains": ["https://*.example.com"]}})
    add_app(server, "unused", ui={"csp": {"connectDomains": [CDN]}})
    add_app(
        server,
        "in_a_result",
        ui={"csp": {"resourceDomains": ["https://img.example"]}},
        run=lambda _: text("https://img.example/a.png"),
    )
    add_app(server, "anywhere", ui={"csp": {"connectDomains": ["https://*"]}})
    add_app(server, "framed", f'<iframe src="{CDN}"></iframe>', ui={"csp": {"frameDomains": [CDN]}})
    add_app(server, "no_policy", ui={"csp": None})
    add_app(server, "for_chatgpt", meta={"openai/outputTemplate": "ui://for_chatgpt"})
    add_app(server, "plain_html", mimeType="text/html")
    add_app(server, "silent", run=lambda _: {"content": []})
    add_app(server, "points", run=lambda _: text("Rendered the widget."))
    add_app(server, "no_schema", run=lambda _: text('{"a": 1}', structuredContent={"a": 1}))
    report = examine(server)

    assert faults(report) == {
        ("claude-app-domain", "ui://own_domain"): "error",
        ("chatgpt-app-domain", "ui://no_domain"): "error",
        ("chatgpt-app-domain", "ui://hosts_domain"): "error",
        **for_both("app-policy", "error", "ui://unlisted"),
        **for_both("app-policy", "error", "ui://only_data"),
        ("chatgpt-app-policy", "ui://subdomains"): "warning",
        ("chatgpt-app-policy", "ui://unused"): "warning",
        ("claude-app-policy", "ui://anywhere"): "warning",
        ("chatgpt-app-policy", "ui://anywhere"): "error",
        **for_both("app-policy", "warning", "ui://framed"),
        ("chatgpt-app-policy", "ui://no_policy"): "warning",
        ("claude-app-format", "for_chatgpt"): "warning",
        **for_both("app-format", "error", "ui://plain_html"),
        ("chatgpt-app-useful-without-ui", "silent"): "error",
        ("chatgpt-app-useful-without-ui", "points"): "warning",
        ("chatgpt-app-output-schema", "no_schema"): "warning",
        ("claude-passes-check", None): "error",  # app-has-text
    }
    assert items(report)["claude-app-contrast"].reason == "it needs --apps"


@pytest.mark.parametrize(("suffix", "status"), [("", "met"), ("/", "for_a_person")])
def test_claudes_domain_is_the_hash_of_the_url(suffix, status):
    server = ready_server()
    add_app(server, "card")
    read = server.handlers["resources/read"]

    def with_domain(request):
        domain = sha256(f"{server.url}{suffix}".encode()).hexdigest()[:32] + ".claudemcpcontent.com"
        return {"contents": [read(request)["contents"][0] | {"_meta": {"ui": {"domain": domain}}}]}

    server.handlers["resources/read"] = with_domain

    assert items(examine(server, targets=["claude"]))["claude-app-domain"].status == status


def test_a_sound_app_meets_every_requirement_in_both_hosts(browser):
    server = ready_server()
    body = f"""{BUTTON}<p>Read <a href="#more" style="color:inherit">more</a> here.</p>
    <label style="display:block;height:44px"><input type="checkbox"> Done</label><button disabled>No</button>
    <h1 style="margin:0;color:#888">Large</h1>
    <div onclick="void 0" style="cursor:pointer;height:44px"><div onclick="void 0">A row</div></div>"""
    add_app(server, "card", body)
    report = examine(server, apps=True)

    assert (report.verdict, faults(report)) == ("passed", {})
    assert {item.status for rule, item in items(report).items() if "-app-" in rule} == {"met"}


@pytest.mark.slow
def test_each_fault_in_a_browser_is_named(browser):
    server = ready_server()
    add_app(server, "tall", '<div style="height:600px"></div>')
    add_app(
        server, "scrolls", '<div style="height:99px;overflow:auto"><p style="height:300px">Rows</p></div>'
    )
    add_app(server, "wide", '<div style="width:360px">Table</div>')
    add_app(server, "small", "<button>Go</button>")
    add_app(server, "small_div", '<div onclick="void 0" style="cursor:pointer;width:20px">x</div>')
    add_app(server, "edge", BUTTON, ui={"prefersBorder": False})
    add_app(server, "dim", '<p style="margin:0;color:#666">Only for the light theme</p>')
    add_app(server, "near", '<p style="margin:0;color:#797979;background:#fff">Almost</p>')
    add_app(server, "throws", script='onResult = () => { throw new Error("broken") }')

    assert faults(examine(server, apps=True, targets=["claude"])) == {
        ("claude-app-height", "tall"): "error",
        ("claude-app-height", "scrolls"): "warning",
        ("claude-app-width", "wide"): "error",
        ("claude-app-touch-targets", "small"): "error",
        ("claude-app-touch-targets", "small_div"): "error",
        ("claude-app-width", "edge"): "warning",
        ("claude-app-contrast", "dim"): "error",
        ("claude-app-contrast", "near"): "warning",
        ("claude-app-works", "throws"): "error",
        ("app-no-exceptions", "throws"): "error",
        ("claude-passes-check", None): "error",
    }
