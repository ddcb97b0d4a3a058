// A reporter for `node --test` that writes each test's result for Bucket.
module.exports = async function* (events) {
  const rows = [];
  const open = {};
  for await (const { type, data } of events) {
    const names = data && (open[data.file] ??= []);
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const failed = type === "test:fail";
    if (data.details?.type === "suite" && (!failed || data.details.error?.failureType === "subtestsFailed")) continue;
    const excused = [data.skip, data.todo].some((mark) => mark !== undefined && mark !== false);
    const outcome = excused ? "skipped" : failed ? "failed" : "passed";
    // Node makes a test of a file that defines none, or that fails outside them.
    const isFile = data.nesting === 0 && data.line === 1 && data.column === 1 && data.file?.endsWith(data.name);
    const name = isFile ? (failed ? "" : "the file") : [...names.slice(0, data.nesting), data.name].join(" > ");
    rows.push([(data.file || "").replace(/^file:\/\/(.*)/, (_, path) => decodeURIComponent(path)), name, outcome]);
  }
  yield JSON.stringify(rows);
};
