// What is typed into a form is kept in this tab until the form has been sent, so a reload or a detour loses nothing.
// A form's draft belongs to its page, or to its `data-draft`. With `data-keep` it is kept after sending too.
// Passwords, fields with `data-secret`, and a command or a URL that may hold a secret are never stored.
import { all, element, onEachRender } from "./dom.js";

const isTick = (field) => field.type === "checkbox" || field.type === "radio";
const nameOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
const valueOf = (field) => (isTick(field) ? field.checked : field.value);
const keyOf = (form) => `draft ${form.getAttribute("action")} ${form.dataset.draft ?? location.pathname + location.search}`;
const MAY_HOLD_A_SECRET = /key|token|secret|passw|bearer|auth|:\/\/[^/\s]*@/i;
const fieldsOf = (form) => [...form.elements].filter((field) => field.name && !field.matches("[type=hidden], button, fieldset"));
const isSecret = (field) => field.matches("[type=password], [data-secret]") || (field.matches("[data-command]") && MAY_HOLD_A_SECRET.test(field.value));
const labelOf = (field) => field.ariaLabel ?? field.labels[0]?.querySelector("span")?.firstChild.textContent.trim() ?? field.name;

function defaultOf(field) {
  if (field.tagName !== "SELECT") return isTick(field) ? field.defaultChecked : field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value;
}

function setValue(field, value) {
  field[isTick(field) ? "checked" : "value"] = value;
  for (let box = field.closest("details:not(.menu)"); box; box = box.parentNode.closest("details:not(.menu)")) box.open = true;
  field.dispatchEvent(new Event("restored", { bubbles: true }));
}

function save(form) {
  const changed = fieldsOf(form).filter((field) => valueOf(field) !== defaultOf(field));
  const draft = changed.map((field) => [nameOf(field), isSecret(field) ? { isLost: true } : { was: defaultOf(field), now: valueOf(field) }]);
  try {
    if (draft.length) sessionStorage[keyOf(form)] = JSON.stringify(Object.fromEntries(draft));
    else forgetDraft(form);
  } catch {} // too large to store: it is still in the form
}

export const forgetDraft = (form) => delete sessionStorage[keyOf(form)];

function notice(form, text, buttons) {
  const box = element("p", { className: "notice restored" }, text);
  box.dataset.added = "";
  for (const [title, work] of Object.entries(buttons)) {
    const onclick = () => (work(), save(form), box.remove());
    box.append(element("button", { type: "button", className: "quiet", onclick }, title));
  }
  form.prepend(box);
}

function restore(form) {
  const draft = JSON.parse(sessionStorage[keyOf(form)] ?? "{}");
  const typed = fieldsOf(form)
    .map((field) => ({ field, ...draft[nameOf(field)] }))
    .filter(({ field, now }) => now !== undefined && now !== defaultOf(field))
    .filter(({ field, now }) => [now, defaultOf(field)].includes(valueOf(field))); // else it was typed in before this ran
  const putBack = () => typed.forEach(({ field, now }) => setValue(field, now));
  const discard = () => typed.forEach(({ field }) => setValue(field, defaultOf(field)));
  const lost = fieldsOf(form).filter((field) => draft[nameOf(field)]?.isLost && valueOf(field) === defaultOf(field));
  if (lost.length) notice(form, `Not kept, since it may hold a secret: ${lost.map(labelOf).join(", ")}.`, { OK: () => {} });
  if ("keep" in form.dataset || typed.every(({ field }) => isTick(field))) {
    putBack();
  } else if (typed.some(({ field, was }) => was !== defaultOf(field))) {
    notice(form, "This has changed since you edited it here, and is shown as it is now.", { "Put my edit back": putBack, "Discard it": discard });
  } else {
    putBack();
    notice(form, "This is what you had typed. It is not saved yet.", { "Discard it": discard });
  }
}

const restored = new WeakSet();
onEachRender(() => {
  for (const form of all("form[method=post]")) {
    if (!restored.has(form)) restore(form);
    restored.add(form);
  }
});
for (const event of ["input", "change"]) addEventListener(event, ({ target }) => target.form?.matches("[method=post]") && save(target.form));
addEventListener("click", ({ target }) => target.closest("[data-discard]") && forgetDraft(target.closest("form")), true);
