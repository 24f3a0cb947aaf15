// Copy buttons, menus, and the box that ticks a whole table.
import { all, one } from "./dom.js";
import { request } from "./requests.js";
import { showError, showToast } from "./toasts.js";

const MARGIN_PX = 16;

async function textAt(address) {
  const response = await request(address);
  if (!response.ok) throw new Error("mcprig no longer has it. Reload the page.");
  return response.text();
}

addEventListener("click", async ({ target }) => {
  for (const menu of all("details.menu[open]")) menu.open = menu.contains(target) || !target.isConnected;
  const { copy, copyFrom } = target.closest("button")?.dataset ?? {};
  if (!copy && !copyFrom) return;
  try {
    await navigator.clipboard.writeText(copy ?? (await textAt(copyFrom)));
    showToast("Copied");
  } catch (error) {
    showError({ message: `Nothing was copied: ${error.message}` });
  }
});

// A menu opens to the left of its button, as far as the window has room.
function placeMenu() {
  const card = one("details.menu[open] > .card");
  if (!card) return;
  const room = card.parentNode.getBoundingClientRect().right - card.offsetWidth - MARGIN_PX;
  document.documentElement.style.setProperty("--menu-right", `${Math.min(room, 0)}px`);
}
for (const event of ["toggle", "resize", "rendered"]) addEventListener(event, placeMenu, true);

addEventListener("keydown", ({ key }) => {
  for (const menu of key === "Escape" ? all("details.menu[open]") : []) {
    if (menu.contains(document.activeElement)) menu.firstElementChild.focus();
    menu.open = false;
  }
});

addEventListener("change", ({ target }) => {
  if (!target.matches("[data-all]")) return;
  for (const box of all("tbody [type=checkbox]", target.closest("table"))) box.checked = target.checked;
}, true);
