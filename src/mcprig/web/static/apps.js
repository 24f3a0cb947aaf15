// Shows a called tool's app, and relays its messages to the host in mcprig.
import { all, one } from "./dom.js";
import { mountApp } from "./frame.js";
import { post } from "./requests.js";
import { isDark } from "./theme.js";

async function showApp(box) {
  const problems = one("p", box);
  const showError = (error) => (problems.textContent = error.message);
  try {
    const settings = await post(box.dataset.app, { theme: isDark() ? "dark" : "light", width: box.clientWidth });
    const app = mountApp(box, settings, async (message) => {
      const answer = await post(settings.messages, { message: JSON.stringify(message) }).catch(showError);
      answer.messages?.forEach(app.deliver);
      if (answer.problems) problems.textContent = answer.problems.join("\n");
    });
  } catch (error) {
    showError(error);
  }
}

all("[data-app]").forEach(showApp);
