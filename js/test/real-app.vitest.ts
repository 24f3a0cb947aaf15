// The apps' SDK is an ES module alone, which Jest cannot load as it is set up here.
import { App } from "@modelcontextprotocol/ext-apps";
import { createMockHost } from "mcprig";

test("a real app runs against the mock host", async () => {
  const host = createMockHost({
    handshake: false,
    initialContext: { theme: "dark" },
    tools: { pay: { paid: true } },
  });
  const app = new App({ name: "till", version: "1" }, {}, { autoResize: false });
  const result = new Promise((resolve) => app.addEventListener("toolresult", resolve));
  await app.connect(host.transport);

  host.emitToolResult({ total: 5 });
  await app.openLink({ url: "https://example.com/receipt" });
  await app.sendMessage({ role: "user", content: [{ type: "text", text: "Paid." }] });

  expect(app.getHostContext()?.theme).toBe("dark");
  expect(await result).toEqualToolData({ total: 5 });
  expect(await app.callServerTool({ name: "pay", arguments: {} })).toEqualToolData({ paid: true });
  expect([host.links, host.messages]).toEqual([["https://example.com/receipt"], ["Paid."]]);
});
