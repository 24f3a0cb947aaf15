"""Tasks and elicitation on a Python SDK: asking.py sdk-1|sdk-2|fastmcp stdio|http PORT [careless]

A careless one reads the content of a refusal. The SDK 2.x has no tasks of its own.
"""

import asyncio
import sys
from typing import Annotated

from mcp import types
from pydantic import BaseModel, Field

sdk, mode, port, option = [*sys.argv[1:], ""][:4]
READS = {"readOnlyHint": True}
http = {"host": "127.0.0.1", "port": int(port)}
Topic = Annotated[str, Field(json_schema_extra={"x-mcp-header": "Topic"})]
FORM = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}


def titled(answer):
    return answer.content["title"] if answer.action == "accept" or option == "careless" else "no title"


def first_sdk():
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("reports", log_level="WARNING", **http)
    low = server._mcp_server
    low.experimental.enable_tasks()
    supports = {"report": "required", "interview": "required", "confirm": "forbidden"}
    schema = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}

    def text(value):
        return types.CallToolResult(content=[types.TextContent(type="text", text=value)])

    @low.list_tools()
    async def list_tools():
        fields = {"description": "Reports.", "inputSchema": schema, "annotations": READS}
        return [
            types.Tool(name=name, execution={"taskSupport": how}, **fields) for name, how in supports.items()
        ]

    @low.call_tool()
    async def call_tool(name, arguments):
        context = low.request_context
        context.experimental.validate_task_mode(supports[name])

        async def work(task):
            if name == "interview":
                return text(titled(await task.elicit("Which title?", FORM)))
            return await asyncio.sleep(0.3, text(f"all about {arguments['topic']}"))

        if name != "confirm":
            return await context.experimental.run_task(work)
        if not context.session.client_params.capabilities.elicitation:
            raise ValueError("It needs a client with elicitation.")
        return text(titled(await context.session.elicit("Which title?", FORM, context.request_id)))

    return server, {}


def second_sdk():
    from mcp.server.mcpserver import Elicit, ElicitationResult, MCPServer, Resolve

    server = MCPServer("reports", log_level="WARNING")

    class Form(BaseModel):
        title: str

    def ask() -> Elicit[Form]:
        return Elicit("Which title?", Form)

    @server.tool(annotations=READS)
    def confirm(topic: Topic, answer: Annotated[ElicitationResult[Form], Resolve(ask)]) -> str:
        """Asks."""
        return answer.data.title if answer.action == "accept" or option == "careless" else "no title"

    return server, {} if mode == "stdio" else http


def fastmcp():
    from fastmcp import Context, FastMCP
    from fastmcp.utilities.tasks import TaskConfig
    from fastmcp_tasks import TasksExtension

    server = FastMCP("reports")
    server.add_extension(TasksExtension())

    async def report(topic: Topic) -> str:
        """Reports."""
        return await asyncio.sleep(0.3, f"all about {topic}")

    async def interview(topic: str, context: Context) -> str | types.InputRequiredResult:
        """Asks."""
        if context.input_responses:
            return titled(context.input_responses["title"])
        params = types.ElicitRequestFormParams(message="Which title?", requested_schema=FORM)
        return types.InputRequiredResult(input_requests={"title": types.ElicitRequest(params=params)})

    server.tool(report, annotations=READS, task=TaskConfig(mode="required"))
    server.tool(report, name="outline", annotations=READS, task=True)
    server.tool(interview, annotations=READS, task=TaskConfig(mode="required"))
    server.tool(interview, name="confirm", annotations=READS)
    return server, {"show_banner": False, "log_level": "warning"} | ({} if mode == "stdio" else http)


server, options = {"sdk-1": first_sdk, "sdk-2": second_sdk, "fastmcp": fastmcp}[sdk]()
server.run("stdio" if mode == "stdio" else "streamable-http", **options)
