// k6's side of load.py. Each virtual user opens a session, and checks each answer as the spec does.

import { check } from "k6";
import http from "k6/http";
import { Trend } from "k6/metrics";

export const options = { summaryTrendStats: ["med", "p(95)", "p(99)"] };

const REVISION = "2025-11-25";
const headers = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
const latency = __ENV.LATENCY ? new Trend("latency") : null; // of the calls alone
let id = 0;

function post(message) {
  return http.post(__ENV.URL, JSON.stringify({ jsonrpc: "2.0", ...message }), { headers });
}

function open() {
  const clientInfo = { name: "k6", version: "1" };
  const params = { protocolVersion: REVISION, capabilities: {}, clientInfo };
  headers["Mcp-Session-Id"] = post({ id: ++id, method: "initialize", params }).headers["Mcp-Session-Id"];
  headers["MCP-Protocol-Version"] = REVISION;
  post({ method: "notifications/initialized" });
}

export default function () {
  if (!id) open();
  const reply = post({ id: ++id, method: "tools/call", params: { name: "add", arguments: { a: 1, b: 2 } } });
  const answer = JSON.parse(reply.body.slice(reply.body.indexOf("{")));
  check(answer, { adds: (answer) => answer.result.content[0].text === "3" });
  if (latency) latency.add(reply.timings.duration);
}

export function handleSummary({ metrics }) {
  const summary = { passed: metrics.checks.values.passes, latency: metrics.latency && metrics.latency.values };
  return { stdout: JSON.stringify(summary) };
}
