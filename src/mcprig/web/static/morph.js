// Updates a page in place, so that focus, selection and what was typed or ticked stay as they are.
// An element with a `data-key` or an `id` is matched by that, and any other by its place among its like.
// An element with `data-own` is left to a script, as is one that a script has added, with `data-added`.

const keyOf = (node) => node.getAttribute?.("data-key") ?? node.getAttribute?.("id");
const isAdded = (node) => node.hasAttribute?.("data-added");
const isUsers = (node, attribute) => attribute === "aria-busy" || (attribute === "open" && node.matches("details"));

function kindOf(node) {
  const isField = node.matches?.("input, select, textarea, button");
  return `${node.nodeName} ${keyOf(node) ?? (isField ? `${node.name} ${node.matches("[type=checkbox], [type=radio], button") ? node.value : ""}` : "")}`;
}

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.hasAttribute("data-own") && fresh.hasAttribute("data-own")) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && !isUsers(old, name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isUsers(old, name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const unmatched = Map.groupBy([...old.childNodes].filter((node) => !isAdded(node)), kindOf);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(kindOf(node))?.shift(), node]);
  for (const node of [...unmatched.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    // Moving an element would take its focus, so text and a script's own elements make way instead.
    while (next && next !== kept && (isAdded(next) || (kept?.tagName && !next.tagName))) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) morph(kept, node);
  }
}
