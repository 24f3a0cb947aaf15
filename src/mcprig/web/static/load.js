// Shows the command that the load's form stands for, or what keeps it from starting, as the form is filled in.
import { element, one } from "./dom.js";
import { post } from "./requests.js";

const PAUSE_MS = 250;
const MAX_NOTES = 8;
const form = one("#load");
let timer, asked = 0;

async function update() {
  const turn = ++asked;
  const answer = await post("/load/command", new FormData(form)).catch((error) => ({ problem: error.message }));
  if (turn !== asked) return;
  const { command = "", problem = "", notes = [] } = answer;
  const more = notes.length > MAX_NOTES ? [`And ${notes.length - MAX_NOTES} more.`] : [];
  Object.assign(one("#command"), { textContent: command, hidden: !command });
  one("#copy").dataset.copy = command;
  one("#copy").hidden = !command;
  one("#problem").textContent = problem;
  one("#notes").replaceChildren(...[...notes.slice(0, MAX_NOTES), ...more].map((note) => element("p", { className: "dim" }, note)));
}

for (const event of ["input", "restored"]) {
  form.addEventListener(event, () => {
    clearTimeout(timer);
    timer = setTimeout(update, PAUSE_MS);
  });
}
update();
