export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Runs now, and again whenever the page has been updated in place.
export function onEachRender(work) {
  work();
  addEventListener("rendered", work);
}
