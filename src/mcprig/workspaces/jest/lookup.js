// Jest's transformer for precompiled code. Jest starts ahead of time, and waits here for its first file's code.
"use strict";
const path = require("path");
const { instrument } = require("./shared");

const source = { load: undefined }; // runner.js sets this
let outputs;

function codeOf(filename, options, willRun) {
  outputs ??= source.load();
  const folder = options.config.rootDir;
  const name = path.relative(folder, filename).replaceAll("\\", "/");
  const output = outputs[name] ?? { error: `${name} is not one of the workspace's files.` };
  if (output.error && (willRun || !output.plain)) {
    throw Object.assign(new Error(output.error), { name: "TSError", stack: "" });
  }
  return options.instrument ? (output.covered ?? instrument(output.plain, filename, folder)) : output.plain;
}

module.exports = {
  source,
  canInstrument: true,
  process: (_text, filename, options) => codeOf(filename, options, true),
  // Jest asks this way only to count a file that no test has loaded.
  processAsync: async (_text, filename, options) => codeOf(filename, options, false),
};
