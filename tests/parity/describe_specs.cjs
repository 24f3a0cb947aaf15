// `describeSpecs` under the least that a runner is. It prints what became of each test.
const { describeSpecs } = require(process.argv[2]);

const statuses = [];

function test(_name, body) {
  try {
    body();
    statuses.push("passed");
  } catch {
    statuses.push("failed");
  }
}

globalThis.describe = Object.assign((_name, body) => body(), { skip: () => {} });
globalThis.test = Object.assign(test, { skip: () => statuses.push("skipped") });

describeSpecs([], JSON.parse(process.argv[3]).flags);
console.log(JSON.stringify(statuses));
