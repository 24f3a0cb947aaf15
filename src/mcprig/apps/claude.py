"""What Claude gives an app, from claude.com/docs/connectors/building/mcp-apps/design-guidelines."""

from mcprig.core.jsonvalue import JsonObject

PHONE_WIDTH = 320
# The guidelines give no figure. An app with no border runs to the edges of a phone's screen.
PHONE_INSETS: JsonObject = {"top": 0, "right": 16, "bottom": 0, "left": 16}
BACKGROUND = "light-dark(#FAF9F5, #262624)"  # of the conversation, which shows through a transparent view

_COLOURS = {  # light, then dark
    "background": {
        "primary": "#FFFFFF #30302E",
        "secondary": "#F5F4ED #262624",
        "tertiary": "#FAF9F5 #141413",
        "inverse": "#141413 #FAF9F5",
        "ghost": "#FFFFFF00 #30302E00",
        "info": "#D6E4F6 #253E5F",
        "danger": "#F7ECEC #602A28",
        "success": "#E9F1DC #1B4614",
        "warning": "#F6EEDF #483A0F",
        "disabled": "#FFFFFF80 #30302E80",
    },
    "text": {
        "primary": "#141413 #FAF9F5",
        "secondary": "#3D3D3A #C2C0B6",
        "tertiary": "#73726C #9C9A92",
        "inverse": "#FFFFFF #141413",
        "ghost": "#73726C80 #9C9A9280",
        "info": "#3266AD #80AADD",
        "danger": "#7F2C28 #EE8884",
        "success": "#265B19 #7AB948",
        "warning": "#5A4815 #D1A041",
        "disabled": "#14141380 #FAF9F580",
    },
    "border": {
        "primary": "#1F1E1D66 #DEDCD166",
        "secondary": "#1F1E1D4D #DEDCD14D",
        "tertiary": "#1F1E1D26 #DEDCD126",
        "inverse": "#FFFFFF4D #14141326",
        "ghost": "#1F1E1D00 #DEDCD100",
        "info": "#4682D5 #4682D5",
        "danger": "#A73D39 #CD5C58",
        "success": "#437426 #599130",
        "warning": "#805C1F #A87829",
        "disabled": "#1F1E1D1A #DEDCD11A",
    },
    "ring": {
        "primary": "#141413B3 #FAF9F5B3",
        "secondary": "#3D3D3AB3 #C2C0B6B3",
        "inverse": "#FFFFFFB3 #141413B3",
        "info": "#3266AD80 #80AADD80",
        "danger": "#A73D3980 #CD5C5880",
        "success": "#43742680 #59913080",
        "warning": "#805C1F80 #A8782980",
    },
}
_TEXT = {"xs": (12, 1.4), "sm": (14, 1.4), "md": (16, 1.4), "lg": (20, 1.25)}  # a size and a line height
_FONTS = {"text": _TEXT, "heading": _TEXT | {"xl": (24, 1.25), "2xl": (28, 1.1), "3xl": (36, 1)}}
_WEIGHTS = {"normal": 400, "medium": 500, "semibold": 600, "bold": 700}
_RADII = {"xs": 4, "sm": 6, "md": 8, "lg": 10, "xl": 12, "full": 9999}
_SHADOWS = {
    "hairline": "0 1px 2px 0 #0000000D",
    "sm": "0 1px 3px 0 #0000001A, 0 1px 2px -1px #0000001A",
    "md": "0 4px 6px -1px #0000001A, 0 2px 4px -2px #0000001A",
    "lg": "0 10px 15px -3px #0000001A, 0 4px 6px -4px #0000001A",
}


def style_variables() -> dict[str, str]:
    """A colour follows the view's color-scheme, as in Claude, so a change of theme sends no new ones."""
    variables = {
        "--font-sans": "Anthropic Sans, sans-serif",
        "--font-mono": "ui-monospace, monospace",
        "--border-width-regular": "0.5px",
    }
    for use, colours in _COLOURS.items():
        for name, pair in colours.items():
            variables[f"--color-{use}-{name}"] = f"light-dark({pair.replace(' ', ', ')})"
    for use, sizes in _FONTS.items():
        for name, (size, line_height) in sizes.items():
            variables[f"--font-{use}-{name}-size"] = f"{size}px"
            variables[f"--font-{use}-{name}-line-height"] = str(line_height)
    variables |= {f"--font-weight-{name}": str(weight) for name, weight in _WEIGHTS.items()}
    variables |= {f"--border-radius-{name}": f"{radius}px" for name, radius in _RADII.items()}
    return variables | {f"--shadow-{name}": shadow for name, shadow in _SHADOWS.items()}
