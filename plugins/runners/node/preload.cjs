// Every Node process of a verify command loads this first. It adds the reporter's options to jest's and vitest's.
const fs = require("fs");
const path = require("path");

const folder = path.dirname(__dirname);
const NESTED = "BUCKET_IN_TEST_RUN";
const rerun = path.join(folder, "rerun.json");
const only = fs.existsSync(rerun) ? JSON.parse(fs.readFileSync(rerun, "utf8")) : null;
const files = only && Object.keys(only).map(real);
const script = real(process.argv[1] || "");

function real(file) {
  return fs.existsSync(file) ? fs.realpathSync(file) : file;
}

function has(pattern) {
  return process.argv.slice(2).some((argument) => pattern.test(argument));
}

function addOptions(options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
  claim();
}

function claim() {
  // What the tests themselves start is left alone.
  process.env[NESTED] = "1";
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(`--require ${JSON.stringify(__filename)}`, "").trim();
}

function report(runner) {
  return path.join(folder, `${runner}-${process.pid}.report`);
}

function allowNoTests() {
  return has(/^--pass-?with-?no-?tests/i) ? [] : ["--passWithNoTests"];
}

function jest() {
  if (has(/^--(json|output-?file|list-?tests|show-?config)/i)) return;
  const selection = files && !has(/^--filter/) ? [`--filter=${__filename}`, ...allowNoTests()] : [];
  addOptions(["--json", `--outputFile=${report("jest")}`, ...selection]);
}

function vitest() {
  // Reporters on the command line replace those of the config, which may be what writes the user's JUnit file.
  const writesJunit = fs.existsSync(path.join(folder, "junit-expected"));
  if (writesJunit || has(/^--output-?file|^(--reporters?=)?json$|^(list|bench|init)$/i)) return;
  const shown = has(/^--reporter/) ? [] : ["--reporter=default"];
  const selection = files ? [...allowNoTests(), ...files] : [];
  addOptions([...shown, "--reporter=json", `--outputFile.json=${report("vitest")}`, ...selection]);
}

function keepShimFirst() {
  // npm was itself started through the shim for `node`, which took itself off the PATH.
  const shim = path.join(folder, "node");
  if (fs.existsSync(shim)) process.env.PATH = `${shim}:${process.env.PATH}`;
}

if (process.env.NODE_TEST_CONTEXT && process.env[NESTED] === "node") {
  claim();
  if (files && !files.includes(script)) process.exit(0);
} else if (!process.env[NESTED]) {
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) jest();
  else if (/\/vitest\/vitest\.mjs$/.test(script)) vitest();
  else keepShimFirst();
}

// As jest's `--filter`. Up to version 29 it wants objects, and from 30 paths.
module.exports = (paths) => {
  const wanted = paths.filter((file) => files.includes(real(file)));
  return { filtered: [...wanted, ...wanted.map((test) => ({ test }))] };
};
