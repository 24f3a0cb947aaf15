// Line numbers beside a text area, a mark on the line of an error, and Ctrl+S.
import { all, element, one } from "./dom.js";

function mount(editor) {
  const area = one("textarea", editor), gutter = one(".gutter", editor);
  const line = Number(editor.dataset.line);
  const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `${from + index}\n`).join("");
  let drawn = 0;

  function draw() {
    const lines = area.value.split("\n").length;
    // Once lines have come or gone, the error's line is no longer known.
    const isMarked = !drawn && line > 0 && line <= lines;
    if (lines === drawn) return;
    if (isMarked) gutter.replaceChildren(range(1, line - 1), element("mark", {}, line), range(line + 1, lines));
    else gutter.textContent = range(1, lines);
    drawn = lines;
    gutter.scrollTop = area.scrollTop;
  }

  function goToLine() {
    const lines = area.value.split("\n").slice(0, line);
    const end = lines.join("\n").length;
    area.setSelectionRange(end, end);
    area.focus({ preventScroll: true });
    area.scrollTop = (line - 0.5) * parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 3;
  }

  for (const event of ["input", "restored"]) area.addEventListener(event, draw);
  area.addEventListener("scroll", () => (gutter.scrollTop = area.scrollTop));
  one("[data-go-to-line]")?.addEventListener("click", (event) => (event.preventDefault(), goToLine()));
  draw();
  if (line) goToLine();
}

all(".editor").forEach(mount);

addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || !one("[data-save]")) return;
  event.preventDefault();
  one("[data-save]").click();
});
