// Shows a called tool's app, relays its messages to the host in mcprig, and lists what it does as that happens.
import { all, element, one, onEachRender } from "./dom.js";
import { mountApp } from "./frame.js";
import { parse, pause } from "./live.js";
import { morph } from "./morph.js";
import { post, request } from "./requests.js";
import { isDark } from "./theme.js";

const GAP_MS = 200; // between two updates of the list

function hostChooser(box, { host, hosts }) {
  const select = element("select", { onchange: () => showApp(box, select.value) });
  select.append(...hosts.map((name) => new Option(name, name, false, name === host)));
  const label = element("label", { className: "host", textContent: "Emulate " });
  label.append(select);
  return label;
}

async function showApp(box, host = "") {
  const problem = element("p", { className: "notice" }), activity = element("div", { className: "activity" });
  const view = element("div", {});
  const showError = (error) => void (problem.textContent = error.message);
  box.replaceChildren(problem, view, activity);
  let waiting = 0, isStale = false, isUpdating = false;

  async function update(address) {
    isStale = true;
    if (isUpdating) return;
    isUpdating = true;
    while (view.isConnected && (isStale || waiting)) {
      isStale = false;
      const fresh = await request(address).then(parse).then((page) => one(".activity", page), showError);
      if (fresh) morph(activity, fresh);
      await pause(GAP_MS);
    }
    isUpdating = false;
  }

  try {
    const settings = await post(box.dataset.app, { theme: isDark() ? "dark" : "light", width: box.clientWidth, host });
    view.after(hostChooser(box, settings));
    const app = mountApp(view, settings, async (message) => {
      waiting++;
      const answered = post(settings.messages, { message: JSON.stringify(message) }).catch(showError);
      update(settings.messages);
      (await answered)?.messages?.forEach(app.deliver);
      waiting--;
      update(settings.messages);
    });
  } catch (error) {
    showError(error);
  }
}

onEachRender(() => all("[data-app]:empty").forEach((box) => showApp(box)));
