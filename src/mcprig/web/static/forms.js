// Sends forms in the background, so that an error leaves them as they were, and shows the actions that take long.
import { all, one } from "./dom.js";
import { forgetDraft } from "./drafts.js";
import { parse, pause, REFRESH_MS, show } from "./live.js";
import { morph } from "./morph.js";
import { isLeaving, post, request } from "./requests.js";
import { clearToast, showError, showOnNextPage, showToast } from "./toasts.js";

const busy = new Map(); // the forms that wait for an answer, and their buttons
const here = () => location.pathname + location.search;

addEventListener("submit", async (event) => {
  const form = event.target, button = event.submitter;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (busy.has(form) || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const id = crypto.randomUUID(), isCancel = form.closest("#pending");
  const answer = post(address, new FormData(form, button), id);
  busy.set(form, button);
  if (button) button.ariaBusy = "true";
  if (!isCancel) sessionStorage.awaited = JSON.stringify({ id, page: here() });
  clearToast();
  watchPending();
  // A form stays busy while the next page loads, or a second click would act again.
  if (!(await follow(answer, id, form))) release(form);
});

// The first click of two may have its answer before the second comes.
addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.type === "submit" && button.form?.getAttribute("method") === "post") event.preventDefault();
});

// A field of one row grows with Shift+Enter, and Enter sends its form as in any other field.
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea[rows='1']")) return;
  event.preventDefault();
  event.target.form.requestSubmit(one("button.primary", event.target.form));
});

function release(form) {
  if (busy.get(form)) busy.get(form).ariaBusy = null;
  busy.delete(form);
}

// Returns whether the page is being left. With no form, the action was begun before this page was loaded.
async function follow(answer, id, form, isAtItsPage = true) {
  try {
    const { go, show: page, say, cancelled } = await answer;
    const address = page === "" ? location.href : page;
    if (form && !cancelled && (go || address) && !("keep" in form.dataset)) forgetDraft(form);
    if (go && isAtItsPage) {
      if (say) showOnNextPage(say);
      leaveFor(go);
      return true;
    }
    if (address && isAtItsPage) await showInPlace(address);
    if (say) showToast(say);
    else if ((go || address) && !isAtItsPage) showToast("Done");
  } catch (error) {
    if (!isLeaving) showError(error);
  } finally {
    if (!isLeaving || form === null) forgetAwaited(id);
  }
  return false;
}

function forgetAwaited(id) {
  if (sessionStorage.awaited?.includes(id)) delete sessionStorage.awaited;
}

async function showInPlace(address) {
  await show(address);
  for (const menu of all("details.menu[open]")) menu.open = false;
  document.getElementById(new URL(address, location.href).hash.slice(1))?.scrollIntoView({ block: "nearest" });
}

let isWatching = false;
async function watchPending() {
  if (isWatching) return;
  isWatching = true;
  do {
    await pause(REFRESH_MS);
    const page = await request("/pending").then(parse, () => null);
    if (page) morph(one("#pending"), one("#pending", page));
    else one("#pending").replaceChildren();
  } while (busy.size || one("#pending form"));
  isWatching = false;
}

addEventListener("pageshow", ({ persisted }) => persisted && [...busy.keys()].forEach(release));

const awaited = JSON.parse(sessionStorage.awaited ?? "null");
if (awaited && one(`#pending [data-key="${awaited.id}"]`)) follow(post(`/pending/${awaited.id}/wait`), awaited.id, null, awaited.page === here());
else delete sessionStorage.awaited;
if (one("#pending form")) watchPending();
