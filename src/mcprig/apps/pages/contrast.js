// Where a view's texts are drawn and in which colour, for the host to hold against a screenshot.
const palette = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

const hasGround = (style) => style.backgroundImage !== "none" || style.backgroundColor !== "rgba(0, 0, 0, 0)";

// The colour of an element's letters as red, green, blue and opacity, unless an effect changes how they are drawn.
function inkOf(element) {
  const own = getComputedStyle(element);
  if (element.closest("svg") || own.textShadow !== "none" || parseFloat(own.webkitTextStrokeWidth)) return null;
  let opacity = 1, isOnGround = false;
  for (let box = element; box; box = parentOf(box)) {
    const style = getComputedStyle(box);
    isOnGround ||= hasGround(style);
    const hasEffect = style.filter !== "none" || style.mixBlendMode !== "normal" || style.backgroundClip === "text";
    if (hasEffect || (isOnGround && style.opacity !== "1")) return null;
    opacity *= style.opacity;
  }
  palette.reset();
  palette.fillStyle = own.webkitTextFillColor;
  palette.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = palette.getImageData(0, 0, 1, 1).data;
  return [red, green, blue, (opacity * alpha) / 255];
}

// By WCAG AA, which asks less of large text.
function leastContrastOf(element) {
  const { fontSize, fontWeight } = getComputedStyle(element);
  return parseFloat(fontSize) >= (fontWeight >= 700 ? 18.66 : 24) ? 3 : 4.5;
}

// Inside its border, which has a contrast of its own.
function innerBoxOf(field) {
  const { x, y } = field.getBoundingClientRect();
  return new DOMRect(x + field.clientLeft + 2, y + field.clientTop + 2, field.clientWidth - 4, field.clientHeight - 4);
}

const isField = (node) => node.nodeType !== Node.TEXT_NODE;
const ownerOf = (node) => (isField(node) ? node : parentOf(node));
// A sign alone may be a faint separator, unless it is all that a button says.
const lettersIn = (node) => (ownerOf(node).closest("button, [role=button]") ? /[\p{L}\p{N}+−×]/u : /[\p{L}\p{N}]/u);

function firstLineOf(node) {
  if (isField(node)) return innerBoxOf(node);
  const characters = [...node.data], letters = lettersIn(node);
  const lines = boxesOf(node, characters, characters.findIndex((each) => letters.test(each)), characters.length);
  return [...lines].find((line) => line.width >= 1);
}

function textsToRead() {
  const isMeantToBeRead = (node) =>
    (!isField(node) || node.matches("input:not([type=color], [type=file], [type=image]), textarea, select")) &&
    lettersIn(node).test(textOf(node)) &&
    !ownerOf(node).closest(":disabled, [aria-disabled=true], [aria-hidden=true], [inert]") &&
    !isTransparent(ownerOf(node));
  return inner.contentDocument ? visibleNodes(inner.contentDocument).filter(isMeantToBeRead).take(MOST_TEXTS).toArray() : [];
}

// A tooltip or a toast lets the pointer through, and the browser would then not say that it is there.
function withEverythingSolid(nodes, look) {
  const view = inner.contentWindow, sheet = new view.CSSStyleSheet();
  sheet.replaceSync("* { pointer-events: auto !important }");
  const roots = new Set(nodes.map((node) => node.getRootNode()).filter((root) => root.adoptedStyleSheets));
  for (const root of roots) root.adoptedStyleSheets.push(sheet);
  try {
    return nodes.map(look);
  } finally {
    for (const root of roots) root.adoptedStyleSheets.pop();
  }
}

function elementsOver(owner, x, y) {
  const own = new Set();
  for (let box = owner; box; box = parentOf(box)) own.add(box);
  const stack = owner.getRootNode().elementsFromPoint(x, y), at = stack.findIndex((each) => own.has(each));
  return at < 0 ? stack : stack.slice(0, at);
}

// A link that is stretched over a card hides nothing. Nor does a tint that the user is meant to work through.
function hides(element, x, y) {
  if (!element.checkVisibility({ opacityProperty: true })) return false;
  const { left, top, right, bottom } = element.getBoundingClientRect(), isThere = left <= x && x <= right && top <= y && y <= bottom;
  if (getComputedStyle(element).pointerEvents === "none") return isThere && isOpaque(element);
  if (element.matches(":modal, img, video, canvas, iframe, svg *")) return true;
  const added = ["::before", "::after"].map((part) => getComputedStyle(element, part)).filter((style) => style.content !== "none");
  return [...(isThere ? [getComputedStyle(element)] : []), ...added].some((style) => hasGround(style) || style.backdropFilter !== "none");
}

// Null if no user can read any of it. Without `drawn` if it is outside the frame.
function placeOf(node) {
  const box = firstLineOf(node), frame = { left: 0, top: 0, right: inner.clientWidth, bottom: inner.clientHeight };
  if (!box || box.height < SLACK || box.width < SLACK) return null;
  const uncut = overlap(box, areaInSight(node)), drawn = overlap(uncut, frame);
  // A sliver of a text may have no ink in it.
  const hasLetters = (part) => isMostlyIn(box, part, Math.min(0.99, (1.5 * box.height) / box.width)) && part.bottom - part.top >= box.height / 2;
  if (!hasLetters(uncut)) return null;
  if (!hasLetters(drawn)) return { node };
  const middle = [(drawn.left + drawn.right) / 2, (drawn.top + drawn.bottom) / 2];
  return { node, drawn, middle, over: elementsOver(ownerOf(node), ...middle) };
}

let unmeasured = [];

// Of the texts that are in the frame with nothing over them. The others are left in `unmeasured`.
function textBoxes(nodes) {
  unmeasured = [];
  return withEverythingSolid(nodes, placeOf).filter(Boolean).flatMap(({ node, drawn, middle, over }) => {
    if (!drawn || over.some((element) => hides(element, ...middle))) {
      unmeasured.push(node);
      return [];
    }
    return [[collapsed(textOf(node)).slice(0, 80), [drawn.left, drawn.top, drawn.right, drawn.bottom], inkOf(ownerOf(node)), leastContrastOf(ownerOf(node))]];
  });
}

const scrolled = new Map(); // where each scroller was
const tried = new Set(); // a text that is still covered after its scroll is given up

function scrollToMiddle(box, node, isPage) {
  const line = firstLineOf(node), before = { left: box.scrollLeft, top: box.scrollTop };
  if (!line) return false;
  const area = isPage ? new DOMRect(0, 0, inner.clientWidth, inner.clientHeight) : box.getBoundingClientRect();
  const isBeside = line.left < area.left || line.right > area.right;
  if (!scrolled.has(box)) scrolled.set(box, before);
  box.scrollBy({ left: isBeside ? line.left - area.left - area.width / 4 : 0, top: line.top - area.top - (area.height - line.height) / 2, behavior: "instant" });
  return box.scrollLeft !== before.left || box.scrollTop !== before.top;
}

// Brings the next unmeasured text into the frame, as a user would. Says whether anything has moved.
function scrollToUnmeasured() {
  for (const node of unmeasured.filter((each) => !tried.has(each))) {
    tried.add(node);
    const page = node.ownerDocument.scrollingElement;
    const boxes = containersOf(node).filter(([box, style]) => box !== page && /auto|scroll/.test(style.overflow));
    if ([...boxes.map(([box]) => box), page].filter((box) => scrollToMiddle(box, node, box === page)).length) return true;
  }
  return false;
}

function scrollBack() {
  for (const [box, place] of scrolled) box.scrollTo({ ...place, behavior: "instant" });
  scrolled.clear();
  tried.clear();
}
