// Shows a called tool's app, relays its messages to the host in mcprig, and lists what it does as that happens.
import { all, element, one, onEachRender } from "./dom.js";
import { mountApp } from "./frame.js";
import { parse, pause } from "./live.js";
import { morph } from "./morph.js";
import { post, request } from "./requests.js";
import { isDark } from "./theme.js";

const GAP_MS = 200; // between two updates of the list

async function showApp(box) {
  const problem = element("p", { className: "notice" }), activity = element("div", { className: "activity" });
  const view = element("div", {});
  const showError = (error) => void (problem.textContent = error.message);
  box.append(problem, view, activity);
  let waiting = 0, isStale = false, isUpdating = false;

  async function update(address) {
    isStale = true;
    if (isUpdating) return;
    isUpdating = true;
    while (box.isConnected && (isStale || waiting)) {
      isStale = false;
      const fresh = await request(address).then(parse).then((page) => one(".activity", page), showError);
      if (fresh) morph(activity, fresh);
      await pause(GAP_MS);
    }
    isUpdating = false;
  }

  try {
    const settings = await post(box.dataset.app, { theme: isDark() ? "dark" : "light", width: box.clientWidth });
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

onEachRender(() => all("[data-app]:empty").forEach(showApp));
