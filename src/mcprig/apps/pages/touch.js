// What a finger meets in a view: its controls, and what scrolls inside it.
const LEAST_TARGET = 44, MOST_NAMED = 20;
const ROLES = ["button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "slider"];
const CONTROLS = `button, a[href], input, select, textarea, summary, ${ROLES.map((role) => `[role=${role}]`).join()}`;

// React gives `onclick` to whatever has an onClick, too.
const isMadeAControl = (element) =>
  !element.closest("svg") && element.onclick && getComputedStyle(element).cursor === "pointer" &&
  !element.closest(`${CONTROLS}, label`) && getComputedStyle(element).display !== "inline" &&
  getComputedStyle(parentOf(element) ?? element).cursor !== "pointer";

function nameOf(element) {
  const shown = element.selectedOptions?.[0]?.text || element.labels?.[0]?.innerText || element.innerText;
  const said = element.ariaLabel || shown || element.placeholder || element.title || element.id;
  const kind = element.matches("input") ? `${element.type} input` : element.matches("a") ? "link" : element.localName;
  const words = collapsed(said ?? "").slice(0, 40);
  return words ? `the ${kind} "${words}"` : `an unnamed ${kind}`;
}

// A tap on its label counts, and one on a pseudo-element that is stretched over it.
function targetOf(control) {
  const stretched = ["::before", "::after"].map((part) => getComputedStyle(control, part))
    .filter((style) => style.content !== "none" && style.position === "absolute")
    .map((style) => ({ width: parseFloat(style.width) || 0, height: parseFloat(style.height) || 0 }));
  const boxes = [control, ...(control.labels ?? [])].map((each) => each.getBoundingClientRect());
  const side = (box) => Math.min(box.width, box.height);
  return [...boxes, ...stretched].reduce((best, box) => (side(box) > side(best) ? box : best));
}

const isInASentence = (link) =>
  link.matches("a") && getComputedStyle(link).display === "inline" &&
  [...link.parentNode.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && /\p{L}/u.test(node.data));

function isCarried(control) { // by a carousel, which may run under the edges
  for (let box = parentOf(control); box; box = parentOf(box)) {
    if (/auto|scroll/.test(getComputedStyle(box).overflowX) && box.scrollWidth > box.clientWidth) return true;
  }
  return false;
}

function scrollsUpAndDown(element) {
  const isInside = !element.matches("html, textarea, select") && /auto|scroll/.test(getComputedStyle(element).overflowY);
  return isInside && element.scrollHeight - element.clientHeight > SLACK;
}

function measureTouch(left, right) {
  const small = [], unsafe = [];
  for (const control of [...visibleElements(CONTROLS), ...visibleElements("*").filter(isMadeAControl)].slice(0, MOST_TEXTS)) {
    const own = control.getBoundingClientRect(), { width, height } = targetOf(control);
    const isHidden = Math.min(width, height) < SLACK || own.right <= 0 || control.closest(":disabled, [aria-disabled=true], [inert]");
    if (isHidden || isInASentence(control)) continue;
    if (Math.round(Math.min(width, height)) < LEAST_TARGET) small.push(`${nameOf(control)} (${Math.round(width)} by ${Math.round(height)} px)`);
    const isOutside = (left && own.left < left - 1) || (right && own.right > inner.clientWidth - right + 1);
    if (isOutside && !isCarried(control)) unsafe.push(nameOf(control));
  }
  const scroller = visibleElements("*").find(scrollsUpAndDown), some = (names) => [...new Set(names)].slice(0, MOST_NAMED);
  return { small_targets: some(small), unsafe_targets: some(unsafe), scroller: scroller ? nameOf(scroller) : null };
}
