import "./theme.js";
import "./controls.js";
import "./forms.js";
