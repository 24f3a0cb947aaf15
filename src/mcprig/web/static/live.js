// A page with `data-live` fetches itself again, and an action can show its outcome without a reload.
import { all, element, one } from "./dom.js";
import { morph } from "./morph.js";
import { request } from "./requests.js";

export const REFRESH_MS = 700;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

let shown = 0; // counts the updates, so that a slow answer never replaces a later one
let isRefreshing = false;

export async function show(address) {
  const turn = ++shown;
  const response = await request(address);
  if (response.redirected) return location.replace(withToken(response.url));
  const page = addKeys(await parse(response));
  if (turn !== shown || !one("main", page)) return;
  if (address !== location.href) history.replaceState(history.state, "", address);
  document.title = page.title;
  const focused = document.activeElement;
  morph(one("main"), one("main", page));
  if (!focused.isConnected) one("main").focus({ preventScroll: true });
  dispatchEvent(new Event("rendered"));
  keepRefreshing();
}

async function keepRefreshing() {
  if (isRefreshing) return;
  isRefreshing = true;
  while (one("main[data-live]")) {
    await pause(REFRESH_MS * one("main").dataset.live);
    if (!document.hidden && one("main[data-live]")) await show(location.href).catch(() => {}); // the banner says why
  }
  isRefreshing = false;
}

// Nothing is known to be running any more.
addEventListener("unreachable", () => {
  for (const badge of all("main .badge.running")) badge.replaceWith(element("span", { className: "badge" }, "unknown"));
  for (const sign of all("main progress, .spinner")) sign.remove();
});

keepRefreshing();
