// Compiles as ts-jest and babel-jest would, and never runs what it compiles. It lives across runs.
"use strict";
const { createHash } = require("crypto");
const path = require("path");
const { instrument, need, receive, sender, toolchain, withoutColour } = require("./shared");

const ts = need("typescript");
const quiet = { child: () => quiet, debug() {}, wrap: (_level, _name, work) => work };
const hoisting = need("ts-jest/dist/transformers/hoist-jest").factory({
  configSet: { logger: quiet, compilerModule: ts },
});
const NOT_ERRORS = new Set([6059, 18002, 18003]); // to ts-jest
const MOST_REMEMBERED = 200;

let folder, options;
let sources = new Map();
let generation = 0;

const slashed = (name) => name.replaceAll("\\", "/");
const isOurs = (name) => name === folder || name.startsWith(`${folder}/`);
const read = (name) => (isOurs(name) ? sources.get(name) : ts.sys.readFile(name));
const digest = (text) => createHash("sha256").update(text).digest("hex");

// A version comes from the content alone: two edits can have one size and one time.
const service = ts.createLanguageService({
  getProjectVersion: () => String(generation),
  getScriptFileNames: () => [...sources.keys()].filter((name) => /\.[cm]?tsx?$/.test(name)),
  getScriptVersion: (name) => (isOurs(name) ? digest(sources.get(name) ?? "") + sources.has(name) : "0"),
  getScriptSnapshot: (name) => (read(name) === undefined ? undefined : ts.ScriptSnapshot.fromString(read(name))),
  getCurrentDirectory: () => folder ?? toolchain,
  getCompilationSettings: () => options,
  getDefaultLibFileName: ts.getDefaultLibFilePath,
  getCustomTransformers: () => ({ before: [hoisting] }),
  fileExists: (name) => (isOurs(name) ? sources.has(name) : ts.sys.fileExists(name)),
  directoryExists: (name) => isOurs(name) || ts.sys.directoryExists(name),
  getDirectories: (name) => (isOurs(name) ? [] : ts.sys.getDirectories(name)),
  readFile: read,
  realpath: (name) => (isOurs(name) ? name : ts.sys.realpath(name)),
});

function told(diagnostics) {
  const host = { getCanonicalFileName: String, getCurrentDirectory: () => folder, getNewLine: () => "\n" };
  return withoutColour(ts.formatDiagnosticsWithColorAndContext(diagnostics, host));
}

function fromTypeScript(name) {
  const found = [...service.getSemanticDiagnostics(name), ...service.getSyntacticDiagnostics(name)];
  const errors = found.filter((each) => !NOT_ERRORS.has(each.code) && each.category <= 1);
  if (errors.length) return { error: told(errors) };
  const [mapFile, codeFile] = service.getEmitOutput(name).outputFiles;
  if (!codeFile) return { error: `${path.basename(name)} only declares types, so it cannot be required.` };
  const map = { ...JSON.parse(mapFile.text), file: name, sources: [path.normalize(name)], sourceRoot: undefined };
  const inline = `sourceMappingURL=data:application/json;charset=utf-8;base64,${btoa(ascii(map))}`;
  return { code: codeFile.text.slice(0, codeFile.text.lastIndexOf("sourceMappingURL=")) + inline, map };
}

const ascii = (value) =>
  JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

function fromJavaScript(name, babel, isCovered) {
  const config = { cwd: folder, rootDir: folder };
  const transformer = need("babel-jest").createTransformer({ ...babel, babelrc: false, configFile: false });
  return transformer.process(sources.get(name), path.normalize(name), { config, instrument: isCovered });
}

const memory = new Map();
function remembered(key, make) {
  const value = memory.get(key) ?? make();
  memory.delete(key);
  memory.set(key, value);
  if (memory.size > MOST_REMEMBERED) memory.delete(memory.keys().next().value);
  return value;
}

function forTests(name, request, isTest) {
  if (/\.[cm]?jsx?$/.test(name)) {
    return remembered(digest(`js ${name} ${sources.get(name)}`), () => ({
      plain: fromJavaScript(name, request.babel, false),
      covered: fromJavaScript(name, request.babel, true),
    }));
  }
  const plain = fromTypeScript(name);
  if (plain.error) return plain;
  const cover = () => instrument(plain, path.normalize(name), path.normalize(folder));
  return { plain, covered: isTest ? undefined : remembered(digest(`ts ${name} ${plain.code}`), cover) };
}

/** As tsx would: with no check of types, and with what a server written as a module takes for granted. */
function forServing(name, isEntry) {
  const meta = "({ url: require('url').pathToFileURL(__filename).href, dirname: __dirname, filename: __filename })";
  const { outputText, diagnostics } = ts.transpileModule(sources.get(name).replace(/^#!.*/, ""), {
    fileName: name.replace(/\.[cm](?=[jt]s$)/, "."),
    compilerOptions: { ...options, sourceMap: false, inlineSourceMap: true, allowJs: true },
    reportDiagnostics: true,
  });
  if (diagnostics.length) return { error: told(diagnostics) };
  const code = outputText.replaceAll("import.meta", meta);
  return { plain: { code: isEntry ? `(async () => {${code}\n})();` : code } };
}

function compile(request) {
  folder = slashed(request.folder);
  sources = new Map(Object.entries(request.files).map(([name, text]) => [`${folder}/${name}`, text]));
  generation += 1;
  const converted = ts.convertCompilerOptionsFromJson(request.options, folder);
  options = { ...converted.options, sourceMap: true, inlineSources: true, removeComments: false };
  const outputs = {};
  for (const name of Object.keys(request.files).filter((each) => /\.[cm]?[jt]sx?$/.test(each))) {
    const file = `${folder}/${name}`;
    try {
      if (converted.errors.length) outputs[name] = { error: `tsconfig.json: ${told(converted.errors)}` };
      else if (!request.entry) outputs[name] = forTests(file, request, request.tests.includes(name));
      else if (!name.endsWith(".d.ts")) outputs[name] = forServing(file, name === request.entry);
    } catch (error) {
      outputs[name] = { error: withoutColour(String(error.message)) };
    }
  }
  return outputs;
}

const send = sender(receive().token);
for (;;) send(compile(receive()));
