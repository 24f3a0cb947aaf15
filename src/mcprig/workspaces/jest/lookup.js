// Jest's transformer for a quick run. Jest starts ahead of time, and waits here for its first file's code.
"use strict";
const path = require("path");
const { instrument } = require("./shared");

const gate = { open: undefined };
let outputs;

module.exports = {
  gate,
  canInstrument: true,
  process(_source, filename, options) {
    outputs ??= gate.open();
    const folder = options.config.rootDir;
    const name = path.relative(folder, filename).replaceAll("\\", "/");
    const output = outputs[name] ?? { error: `${name} is not one of the workspace's files.` };
    if (output.error) throw Object.assign(new Error(output.error), { name: "TSError", stack: "" });
    return options.instrument ? (output.covered ?? instrument(output.plain, filename, folder)) : output.plain;
  },
};
