// Looks for local models at once, and shows the chosen provider's defaults.
import { one } from "./dom.js";
import "./forms.js";

const { provider, model, base_url: baseUrl } = one("#model").elements;

function showDefaults() {
  const defaults = provider.selectedOptions[0].dataset;
  model.placeholder = defaults.model;
  baseUrl.placeholder = defaults.url;
}

provider.addEventListener("change", showDefaults);
addEventListener("rendered", showDefaults);
showDefaults();
one("#look[data-at-once]")?.requestSubmit();
