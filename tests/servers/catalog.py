"""What the sound server lists."""


def tool(name, **fields):
    plain = {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}}
    return plain | {"annotations": {"readOnlyHint": True}} | fields


def object_of(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def build():
    # Each of these is close to something that a rule forbids.
    tree = {
        "type": "object",
        "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
    }
    wipe = {
        "type": "object",
        "properties": {
            "slug": {
                "type": "string",
                "pattern": "^[a-z]+(-[a-z]+)*$",
                "default": "a-b",
                "x-mcp-header": "Slug",
            },
            "under": {"anyOf": [{"$ref": "#/$defs/tree"}, {"type": "null"}], "default": None},
            "required": {"type": "boolean", "description": "A property may have a keyword's name. \\u001b"},
        },
        "$defs": {"tree": tree},
    }
    integer = {"type": "integer"}
    tools = [
        tool(
            "add",
            inputSchema=object_of(a=dict(integer), b=dict(integer)),
            outputSchema=object_of(sum=dict(integer)),
        ),
        tool("wipe", inputSchema=wipe, annotations={"destructiveHint": True}),
    ]
    resources = [{"uri": f"note://{name}", "name": name} for name in ("1", "2", "logo")]
    templates = [{"uriTemplate": "note://{id}", "name": "note"}]
    prompts = [{"name": "greet", "arguments": [{"name": "who", "required": True}]}, {"name": "hello"}]
    return tools, resources, templates, prompts
