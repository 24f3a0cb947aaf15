// Requests to mcprig. While it cannot be reached, a banner says that the page is out of date.
import { one } from "./dom.js";

const GONE = "mcprig ui is not running, so this page is out of date. Start it again, and open the URL that it prints.";
const RESTARTED = "mcprig ui has been restarted, so this page is out of date. Open the URL that it printed.";

export async function request(url, options) {
  const response = await fetchOwn(url, options).catch(() => null);
  const problem = !response ? GONE : response.status === 401 ? RESTARTED : "";
  if (!isLeaving && one("#offline").textContent !== problem) {
    one("#offline").textContent = problem;
    dispatchEvent(new Event(problem ? "unreachable" : "reachable"));
  }
  if (problem) throw new Error(problem);
  return response;
}

// Requests with the same `id` are one action.
export async function post(url, values, id) {
  const headers = id ? { "X-Action-Id": id } : {};
  const response = await request(url, { method: "POST", body: new URLSearchParams(values), headers });
  const text = await response.text();
  const answer = text.startsWith("{") ? JSON.parse(text) : { error: text };
  if (!response.ok) throw Object.assign(new Error(answer.error), { link: answer.link });
  return answer;
}

// A browser drops the requests of a page that is being left, which says nothing of mcprig.
export let isLeaving = false;
addEventListener("beforeunload", () => {
  isLeaving = true;
  setTimeout(() => (isLeaving = false), 1000); // a download leaves the page where it is
});
