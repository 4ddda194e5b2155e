// Has the TypeScript compiler translate this file for ever, and prints a dot each time.
const fs = require("fs");
const typescript = require("/usr/share/nodejs/typescript");

const source = fs.readFileSync(__filename, "utf8").repeat(10);
for (;;) {
	typescript.transpileModule(source, {});
	fs.writeSync(1, ".");
}
