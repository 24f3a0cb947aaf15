// A reporter that keeps Jest's results. With `bail`, Jest ends the process and never returns them.
"use strict";

module.exports = class Results {
  static final = undefined;
  static config = undefined;

  onRunComplete([context], results) {
    Results.config = context?.config;
    Results.final = results;
  }
};
