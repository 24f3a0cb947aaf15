// Forms that keep what was typed, parts that refresh themselves, copy buttons, and apps.
const REFRESH_MS = 700;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function post(url, values) {
  const response = await fetchOwn(url, { method: "POST", body: new URLSearchParams(values) }).catch(() => null);
  if (!response) throw new Error("mcprig ui is not running any more. Start it again, and open the URL that it prints.");
  const text = await response.text();
  const answer = text.startsWith("{") ? JSON.parse(text) : { error: text };
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showToast(text, isError = false) {
  const toast = Object.assign(document.createElement("p"), { textContent: text, className: isError ? "bad" : "" });
  one("#toasts").replaceChildren(toast);
  toast.onclick = () => toast.remove();
  if (!isError) setTimeout(() => toast.remove(), 2500);
}

addEventListener("submit", async (event) => {
  const form = event.target, button = event.submitter;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (button?.ariaBusy || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const values = new FormData(form, button);
  if (button) button.ariaBusy = "true";
  try {
    const { go } = await post(button?.getAttribute("formaction") ?? form.getAttribute("action"), values);
    if (go) leaveFor(go);
    else showToast("Stopping…");
  } catch (error) {
    showToast(error.message, true);
  } finally {
    if (button) button.ariaBusy = null;
  }
});

addEventListener("click", async ({ target }) => {
  const { copy, copyFrom, theme } = target.closest("button")?.dataset ?? {};
  if (copy || copyFrom) {
    try {
      await navigator.clipboard.writeText(copy ?? (await (await fetchOwn(copyFrom)).text()));
      showToast("Copied");
    } catch (error) {
      showToast(`It could not be copied: ${error.message}`, true);
    }
  }
  if (theme) setTheme((localStorage.theme = isDark() ? "light" : "dark"));
  for (const menu of all("details.menu[open]")) menu.open = menu.contains(target);
});

addEventListener("keydown", ({ key }) => key === "Escape" && all("details.menu[open]").forEach((menu) => (menu.open = false)));
addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) all("tbody [type=checkbox]", target.closest("table")).forEach((box) => (box.checked = target.checked));
});

const setTheme = (theme) => (document.documentElement.style.colorScheme = theme ?? "");
const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
setTheme(localStorage.theme);

// Only nodes that differ are replaced, so that focus, selection and checkboxes keep their state.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const olds = [...old.childNodes], news = [...fresh.childNodes];
  news.forEach((node, at) => (olds[at] ? morph(olds[at], node) : old.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

async function keepRefreshing() {
  while (one("main[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS * one("main").dataset.live));
    const response = document.hidden ? null : await fetchOwn(location.href).catch(() => null);
    if (response?.redirected) return location.replace(withToken(response.url));
    if (response?.ok) morph(one("main"), one("main", addKeys(new DOMParser().parseFromString(await response.text(), "text/html"))));
  }
}

async function showApp(box) {
  const problems = one("p", box);
  const showError = (error) => (problems.textContent = error.message);
  try {
    const settings = await post(box.dataset.app, { theme: isDark() ? "dark" : "light", width: box.clientWidth });
    const app = mountApp(box, settings, async (message) => {
      const answer = await post(settings.messages, { message: JSON.stringify(message) }).catch(showError);
      answer.messages?.forEach(app.deliver);
      if (answer.problems) problems.textContent = answer.problems.join("\n");
    });
  } catch (error) {
    showError(error);
  }
}

all("[data-app]").forEach(showApp);
keepRefreshing();

