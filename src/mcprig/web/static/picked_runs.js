// The runs that are ticked stay so on the other pages of the history, so that any two can be compared.
import { all, element, one, onEachRender } from "./dom.js";
import { showError } from "./toasts.js";

const picked = new Set(JSON.parse(sessionStorage.pickedRuns ?? "[]"));

function showPicked() {
  sessionStorage.pickedRuns = JSON.stringify([...picked]);
  const boxes = all("[name=run][type=checkbox]");
  for (const box of boxes) box.checked = picked.has(box.value);
  const elsewhere = [...picked].filter((id) => !boxes.some((box) => box.value === id));
  const shown = one("#picked");
  if (!shown || shown.dataset.runs === String(elsewhere)) return;
  shown.dataset.runs = elsewhere;
  shown.replaceChildren(...elsewhere.map((value) => {
    const onclick = () => picked.delete(value) && showPicked();
    const button = element("button", { type: "button", className: "quiet", ariaLabel: `Unselect ${value}`, onclick }, `${value} ✕`);
    return element("span", {}, element("input", { type: "hidden", name: "run", value }), button);
  }));
}

addEventListener("change", ({ target }) => {
  if (target.name !== "run") return;
  picked[target.checked ? "add" : "delete"](target.value);
  showPicked();
});

one("#runs").addEventListener("submit", (event) => {
  if (picked.size === 2) return void delete sessionStorage.pickedRuns;
  event.preventDefault();
  showError({ message: `Select two runs to compare. You have selected ${picked.size}.` });
});

onEachRender(showPicked);
