// What the browser host asks the proxy about its view.
const MOST_TEXTS = 3000, SLACK = 3;

function finishTransitions() {
  for (const animation of inner.contentDocument?.getAnimations() ?? []) {
    if (animation.playState === "running" && animation.playbackRate && Number.isFinite(animation.effect?.getComputedTiming().endTime)) animation.finish();
  }
}

async function settle(quietMs, mostMs) {
  const began = performance.now();
  do {
    await new Promise((resolve) => setTimeout(resolve, 5));
    finishTransitions();
  } while (performance.now() - activity.at < quietMs && performance.now() - began < mostMs);
}

async function untilSized(width, height, mostMs) {
  const began = performance.now(), view = inner.contentWindow;
  const isSized = () => view.innerWidth === width && (!height || view.innerHeight === height);
  while (!isSized() && performance.now() - began < mostMs) await new Promise((resolve) => setTimeout(resolve, 5));
  activity.at = performance.now();
}

const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;

function* visibleNodes(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    let element = node.nodeType === Node.TEXT_NODE ? parentOf(node) : node;
    while (element && getComputedStyle(element).display === "contents") element = parentOf(element); // it has no box
    const isFolded = element !== node && element?.matches("details:not([open])"); // a bare text has no element to hide
    if (!isFolded && element?.checkVisibility({ opacityProperty: true, visibilityProperty: true })) yield node;
    if (node.shadowRoot) yield* visibleNodes(node.shadowRoot);
  }
}

function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.parentElement?.matches("textarea, option") ? "" : node.data;
  if (node.matches("select")) return ` ${node.selectedOptions[0]?.text ?? ""} `;
  if (node.matches("textarea, input:not([type=checkbox], [type=radio], [type=password], [type=range])")) return ` ${node.value} `;
  return node.matches("br") || getComputedStyle(node).display !== "inline" ? " " : "";
}

let pieces = [];

function rawText() {
  pieces = [...(inner.contentDocument ? visibleNodes(inner.contentDocument) : [])].map((node) => [node, [...textOf(node)]]);
  return pieces.map(([, characters]) => characters.join("")).join("");
}

const collapsed = (text) => text.replace(/\s+/g, " ").trim();

// The texts that a user can see or scroll to, all that the page has laid out, and the first without what was typed.
function texts() {
  const whole = collapsed(rawText());
  const parts = pieces.map(([node, characters]) => partInSight(node, characters));
  const own = pieces.map(([node], at) => (entered.has(node) && entered.get(node) === node.value ? " " : parts[at]));
  return [collapsed(parts.join("")), whole, collapsed(own.join(""))];
}

function boxesOf(node, characters, start, end) {
  if (node.nodeType !== Node.TEXT_NODE) return node.getClientRects();
  const range = node.ownerDocument.createRange();
  const offset = (count) => Math.min(characters.slice(0, Math.max(count, 0)).join("").length, node.length);
  range.setStart(node, offset(start));
  range.setEnd(node, offset(end));
  return range.getClientRects();
}

// Paints over these spans of the last rawText(), in code points. The app's own page is left alone.
function cover(spans) {
  for (const old of document.querySelectorAll("div")) old.remove();
  let at = 0;
  for (const [node, characters] of pieces) {
    for (const [start, end] of spans) {
      if (start >= at + characters.length || end <= at || !characters.join("").trim()) continue;
      for (const { left, top, width, height } of boxesOf(node, characters, start - at, end - at)) {
        const patch = document.body.appendChild(document.createElement("div"));
        patch.style.cssText = `position:fixed;background:#888;left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
      }
    }
    at += characters.length;
  }
}

function measure() {
  const page = inner.contentDocument, root = page?.scrollingElement;
  if (!root) return { wider_by: 0, taller_by: 0, cut_text: null, boxes: [] };
  const nodes = visibleNodes(page).filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()).take(MOST_TEXTS).toArray();
  const over = (whole, shown) => (whole - shown > SLACK ? whole - shown : 0);
  return {
    wider_by: over(root.scrollWidth, inner.clientWidth),
    taller_by: over(root.scrollHeight, inner.clientHeight),
    height: root.scrollHeight,
    cut_text: nodes.find(isCut)?.data.trim().slice(0, 80) ?? null,
    boxes: textBoxes(textsToRead()),
  };
}

// Whether the view may still change within so many milliseconds: it has just done so, or a timer is due.
const isBusy = (withinMs) => performance.now() - activity.at < 100 || [...timers.values()].some((due) => due < performance.now() + withinMs);

const visibleElements = (selector) => [...(inner.contentDocument ? visibleNodes(inner.contentDocument) : [])].filter((node) => node.matches?.(selector));

// Filling in a field changes no element, and nor does drawing on a canvas.
const viewState = () => JSON.stringify([activity.changes, visibleElements("input, textarea, select").map((field) => [field.value, field.checked])]);
const hasIgnoredItsData = () => viewState() === activity.stateAtResult && !activity.hasOpenaiData && !visibleElements("canvas").length;
