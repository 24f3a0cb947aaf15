// The sandbox proxy: loads the view, relays its messages, and tells the host what goes wrong in it.
const SANDBOX = "ui/notifications/sandbox-";
const MOST_MESSAGES = 1000, WITHIN_MS = 5000, LONGEST_MESSAGE = 8e6;
const inner = document.createElement("iframe");
const activity = { at: 0, changes: 0, stateAtResult: null, hasOpenaiData: false };
const waiting = new Map();
const timers = new Map(); // when each of the view's timers is due
const entered = new WeakMap(); // what the user last typed into each field
const TOOL_GLOBALS = ["toolInput", "toolOutput", "toolResponseMetadata"];
let openaiGlobals, counted = 0, countingSince = 0, isCutOff = false, isLoaded = false, lastId = 0;

const toHost = (message) => parent.postMessage(message, SETTINGS.host);
const notification = (method, params) => ({ jsonrpc: "2.0", method, params });
const incident = (kind, detail) => notification(`${SANDBOX}incident`, { kind, detail: String(detail).slice(0, 1000) });
const report = (kind, detail) => relay(incident(kind, detail));

function relay(message) {
  if (isCutOff) return;
  if (performance.now() - countingSince > WITHIN_MS) [counted, countingSince] = [0, performance.now()];
  if (++counted > MOST_MESSAGES) {
    isCutOff = true;
    return toHost(incident("flood", `more than ${MOST_MESSAGES} messages and errors within ${WITHIN_MS / 1000} s`));
  }
  activity.at = performance.now();
  try {
    const text = JSON.stringify(message) ?? "null";
    toHost(text.length > LONGEST_MESSAGE ? incident("malformed", "it sent a message of over 8 MB") : JSON.parse(text));
  } catch (error) {
    toHost(incident("malformed", `it sent a message that is not JSON: ${error.message}`));
  }
}

function describe(thrown) {
  if (thrown?.message) return `${thrown.name ?? "Error"}: ${thrown.message}`;
  try {
    return typeof thrown === "string" ? thrown : JSON.stringify(thrown);
  } catch {
    return String(thrown);
  }
}

function watch(view) {
  view.addEventListener("error", (event) => {
    // Browsers raise this one for a layout that merely takes two frames.
    if (!event.message?.startsWith("ResizeObserver loop")) report("exception", describe(event.error ?? event.message));
  });
  view.addEventListener("unhandledrejection", (event) => report("exception", describe(event.reason)));
  view.addEventListener("securitypolicyviolation", (event) => {
    // Zod tries eval and does without it. A real need for it shows as an exception.
    if (!/^(wasm-)?eval$/.test(event.blockedURI)) report("blocked", `${event.effectiveDirective} ${event.blockedURI}`);
  });
  view.addEventListener("input", (event) => {
    const [field] = event.composedPath();
    if (event.isTrusted) entered.set(field, field.value);
  }, true);
  view.addEventListener("pagehide", () => report("left", ""));
  const { requestAnimationFrame } = view; // a chart that is drawing itself on a canvas changes no element
  view.requestAnimationFrame = (draw) => ((activity.at = performance.now()), requestAnimationFrame.call(view, draw));
  watchTimers(view);
  // In a frame without allow-modals these return at once, and the app goes on as if the user had said no.
  for (const [name, answer] of [["alert", undefined], ["confirm", false], ["prompt", null]]) {
    view[name] = () => (report("dialog", name), answer);
  }
  view.console.error = (...parts) => report("console", parts.map(describe).join(" "));
  const observer = new MutationObserver(() => Object.assign(activity, { at: performance.now(), changes: activity.changes + 1 }));
  const observe = (root) => (observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true }), root);
  observe(view.document);
  const { attachShadow } = view.Element.prototype; // an observer does not look into a web component
  view.Element.prototype.attachShadow = function (options) {
    return observe(attachShadow.call(this, options));
  };
}

function watchTimers(view) {
  for (const kind of ["Timeout", "Interval"]) {
    const start = view[`set${kind}`].bind(view), clear = view[`clear${kind}`].bind(view);
    view[`clear${kind}`] = (id) => (timers.delete(id), clear(id));
    view[`set${kind}`] = (work, delay, ...rest) => {
      const id = start(work, delay, ...rest);
      timers.set(id, performance.now() + (Number(delay) || 0));
      if (kind === "Timeout") start(() => timers.delete(id), delay);
      return id;
    };
  }
}

function addOpenai(view, globals) {
  const ask = (method, params) =>
    new Promise((resolve, reject) => {
      waiting.set(`openai-${++lastId}`, { resolve, reject });
      relay({ jsonrpc: "2.0", id: `openai-${lastId}`, method, params });
    });
  const unemulated = (name) => async () => {
    report("not_offered", `it used window.openai.${name}, which is not emulated`);
    throw new Error(`${name} is not emulated`);
  };
  openaiGlobals = {
    ...view.JSON.parse(JSON.stringify(globals)),
    callTool: (name, given) => ask("tools/call", { name, arguments: given ?? {} }),
    sendFollowUpMessage: ({ prompt }) => ask("ui/message", { role: "user", content: [{ type: "text", text: prompt }] }),
    openExternal: ({ href }) => ask("ui/open-link", { url: href }),
    requestDisplayMode: ({ mode }) => ask("ui/request-display-mode", { mode }),
    setWidgetState: (state) => (setGlobals({ widgetState: state }), ask("ui/set-view-state", { state })),
    notifyIntrinsicHeight: (height) => relay(notification("ui/notifications/size-changed", { height })),
    requestClose: async () => relay(notification("ui/notifications/request-teardown", {})),
    setOpenInAppUrl: async () => {},
    ...Object.fromEntries(["requestModal", "uploadFile", "getFileDownloadUrl"].map((name) => [name, unemulated(name)])),
  };
  // The tool's data is there from the start, so a view that reads it here need not change afterwards.
  view.openai = new Proxy(openaiGlobals, { get: (all, name) => ((activity.hasOpenaiData ||= TOOL_GLOBALS.includes(name)), all[name]) });
}

function setGlobals(given) {
  const view = inner.contentWindow;
  const changed = Object.entries(given).filter(([name, value]) => JSON.stringify(openaiGlobals[name]) !== JSON.stringify(value));
  const globals = view.JSON.parse(JSON.stringify(Object.fromEntries(changed)));
  Object.assign(openaiGlobals, globals);
  activity.hasOpenaiData ||= TOOL_GLOBALS.some((name) => name in globals);
  if (changed.length) view.dispatchEvent(new view.CustomEvent("openai:set_globals", { detail: { globals } }));
}

function load({ html, openai, sizes }) {
  isLoaded = true;
  Object.assign(inner, { title: "App", allow: SETTINGS.allow, sandbox: "allow-scripts allow-same-origin allow-forms" });
  const view = document.body.appendChild(inner).contentWindow;
  view.document.open(); // which drops all listeners, so ours come after it
  watch(view);
  if (openai) addOpenai(view, openai);
  view.document.write(html);
  view.document.close();
  if (sizes) {
    const root = view.document.documentElement;
    new view.ResizeObserver(() => view.openai.notifyIntrinsicHeight(root.offsetHeight || root.scrollHeight)).observe(root);
  }
}

addEventListener("securitypolicyviolation", ({ effectiveDirective: directive, blockedURI }) =>
  directive === "frame-src" ? report("left", blockedURI) : report("blocked", `${directive} ${blockedURI}`));
addEventListener("message", ({ source, origin, data }) => {
  if (source === inner.contentWindow && origin === location.origin) {
    if (!String(data?.method).startsWith(SANDBOX)) relay(data);
  } else if (source === parent && origin === SETTINGS.host) {
    activity.at = performance.now();
    if (data.method === `${SANDBOX}resource-ready`) return isLoaded || load(data.params);
    if (data.method === `${SANDBOX}openai`) return setGlobals(data.params);
    if (data.method === "ui/notifications/tool-input") activity.stateAtResult = viewState();
    const asker = waiting.get(data.id);
    if (!asker) return inner.contentWindow.postMessage(data, location.origin);
    waiting.delete(data.id);
    data.error ? asker.reject(new Error(data.error.message)) : asker.resolve(data.result);
  }
});
toHost(notification(`${SANDBOX}proxy-ready`, {}));
