"""The page between a host and a view. It has an origin of its own, and the policy that the view inherits."""

import json
from functools import cache
from importlib.resources import files

from mcprig.core.apps import PERMISSIONS, View


@cache
def page_file(name: str) -> str:
    return files("mcprig.apps").joinpath("pages", name).read_text(encoding="utf-8")


def policy_for(view: View) -> str:
    """Builds the specification's Content-Security-Policy, allowing only what the view has declared."""
    csp = view.csp or {}
    own, declared = "'self'", csp.get("resource", [])
    sources = {
        "default": [],
        "script": [own, "'unsafe-inline'", *declared],
        "style": [own, "'unsafe-inline'", *declared],
        "img": [own, "data:", *declared],
        "media": [own, "data:", *declared],
        "font": [own, *declared] if csp else [],
        "connect": [own, *csp["connect"]] if csp else [],
        "frame": csp.get("frame", []),
        "object": [],
    }
    directives = {f"{kind}-src": allowed for kind, allowed in sources.items()} | {
        "base-uri": csp.get("baseUri") or [own]
    }
    return "; ".join(" ".join([name, *(allowed or ["'none'"])]) for name, allowed in directives.items())


def allow_attribute(view: View) -> str:
    return "; ".join(PERMISSIONS[name] for name in view.permissions)


def proxy_page(host_origin: str, view: View) -> str:
    settings = json.dumps({"host": host_origin, "allow": allow_attribute(view)})
    style = (
        ":root{color-scheme:light "
        "dark}html,body,iframe{display:block;margin:0;border:0;width:100%;height:100%}"
    )
    scripts = map(page_file, ("proxy.js", "measure.js", "sight.js", "contrast.js", "touch.js"))
    script = "\n".join((f'"use strict"; const SETTINGS = {settings};', *scripts))
    return (
        "<!doctype html><meta "
        f'charset="utf-8"><title>App</title><style>{style}</style><body><script>{script}</script>'
    )
