// Loaded by Node and npm in the tests under Wine, to get round two faults of Wine's.
const fs = require("fs/promises");

// A socket that asks for keep-alive before it connects cannot connect.
require("net").Socket.prototype.setKeepAlive = function () {
  return this;
};

// npm's launchers leave their batch file by a `goto` to no label, after which Wine's cmd drops the rest of the line.
const { writeFile } = fs;
fs.writeFile = (file, text, ...rest) =>
  writeFile(file, String(file).endsWith(".cmd") ? String(text).replace(/endLocal & goto .*? & /, "") : text, ...rest);
