// A reporter that keeps Jest's results. With `bail`, Jest ends the process and never returns them.
"use strict";

module.exports = class Results {
  static final = undefined;

  onRunComplete(_contexts, results) {
    Results.final = results;
  }
};
