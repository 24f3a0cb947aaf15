"""Wraps a web API, with the official Python SDK. No such API exists: mcprig stands in for it."""

import json
import os
from http.client import HTTPException
from urllib.parse import quote
from urllib.request import Request, urlopen

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("weather", version="1.0.0")


class Forecast(BaseModel):
    city: str
    celsius: float


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_forecast(city: str) -> Forecast:
    """Get today's temperature in a city."""
    url = f"https://api.weather.example/forecasts/{quote(city, safe='')}"
    request = Request(url, headers={"Authorization": f"Bearer {os.environ['WEATHER_API_KEY']}"})
    try:
        with urlopen(request, timeout=2) as answer:
            return Forecast.model_validate(json.load(answer))
    except (OSError, HTTPException, ValueError) as error:
        raise ToolError(f"The weather service failed: {error}") from error


if __name__ == "__main__":
    server.run()
