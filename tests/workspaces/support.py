"""Runs files in a workspace, with no MCP in between."""

import asyncio
import os
import sys

from mcprig.actions.workspaces import WorkspaceService
from mcprig.core.workspaces import Language, TestFilters as Filters
from mcprig.workspaces.edits import FileChanges
from mcprig.workspaces.settings import read_settings
from tests.support import need

ISOLATION = {
    "linux": {"ts": "bubblewrap", "py": "bubblewrap"},
    "darwin": {"ts": "sandbox-exec", "py": "sandbox-exec"},
    "win32": {"ts": "node-permission", "py": "none"},
}[sys.platform]
DOCBLOCK = "/** @jest-environment jsdom */\n"
COUNTER = """import { useState } from 'react';
export function Counter({ step }: { step: number }) {
  const [count, setCount] = useState(0);
  return <button onClick={() => setCount(count + step)}>Count: {count}</button>;
}
"""
COUNTS = """import '@testing-library/jest-dom';
import { render, screen } from '@testing-library/react';
import userEvent from '@testing-library/user-event';
import { Counter } from './Counter';
test('counts', async () => {
  render(<Counter step={2} />);
  await userEvent.click(screen.getByRole('button'));
  expect(screen.getByRole('button')).toHaveTextContent('Count: 2');
});
"""


def in_a_workspace(files, config=None, given_as_tests=(), timeout_ms=None, **filters):
    async def run():
        service = WorkspaceService(read_settings(os.environ))
        language = Language.PYTHON if any(name.endswith(".py") for name in files) else Language.TYPESCRIPT
        given = [(name, text, name in given_as_tests) for name, text in files.items()]
        id = await service.create(language, FileChanges(files=given))
        try:
            async with service.using(id) as workspace:
                if config:
                    await service.configure(workspace, config, print)
                return await service.test(workspace, timeout_ms, print, Filters(**filters))
        finally:
            await service.runs.close()

    need("npm")
    return asyncio.run(run())
