// Prints what importing each entry did, with WebAssembly, fetch and timers watched.
const effects = [];
const watch = (owner, name) =>
  (owner[name] = function () {
    effects.push(name);
  });
for (const name of ['validate', 'compile', 'instantiate', 'Module', 'Memory']) watch(WebAssembly, name);
for (const name of ['fetch', 'setTimeout', 'setInterval', 'MessageChannel']) watch(globalThis, name);
const globals = new Set(Reflect.ownKeys(globalThis));

for (const entry of ['', '/pipes', '/ort', '/worker', '/image', '/generate'])
  await import(`plateau-onnx${entry}`);

effects.push(
  ...Reflect.ownKeys(globalThis)
    .filter((name) => !globals.has(name))
    .map(String),
);
console.log(JSON.stringify(effects));
