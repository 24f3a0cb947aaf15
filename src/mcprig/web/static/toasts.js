// A short message goes by itself. An error stays until it is closed, or the next action begins.
import { element, one } from "./dom.js";

const SHOWN_MS = 2500, MS_PER_CHARACTER = 60;

export const clearToast = () => one("#toasts").replaceChildren();

export function showToast(text) {
  const toast = element("div", {}, element("p", {}, text));
  one("#toasts").replaceChildren(toast);
  setTimeout(() => toast.remove(), SHOWN_MS + MS_PER_CHARACTER * text.length);
}

export function showError({ message, link }) {
  const toast = element("div", { className: "bad" }, element("p", { tabIndex: 0 }, message));
  if (link) {
    toast.append(element("a", { className: "button" }, link.title));
    toast.lastChild.setAttribute("href", link.address);
  }
  toast.append(element("button", { className: "quiet close", ariaLabel: "Close the message", onclick: clearToast }));
  one("#toasts").replaceChildren(toast);
}

export const showOnNextPage = (text) => (sessionStorage.toast = text);

if (sessionStorage.toast) showToast(sessionStorage.toast);
delete sessionStorage.toast;
