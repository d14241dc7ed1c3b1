// A context with the language and WebAssembly alone: no fetch, URL, TextDecoder, performance, timers or eval.
import fs from 'node:fs';
import { createContext, runInContext, SourceTextModule } from 'node:vm';
import { runningSum } from './models.js';

const inDist = (name) => fs.readFileSync(new URL(`../../dist/${name}`, import.meta.url));

async function use({ loadSession, Tensor }, wasm, bytes) {
  const options = { state: { sum: 'next' }, feeds: { index: new Tensor('int64', [1], []) } };
  const session = await loadSession(bytes, { wasm, stream: options });
  const stream = session.stream(options);
  const feeds = { x: new Tensor('float32', [1, 2]) };
  stream.step(feeds);
  const { picked } = await stream.stepAsync(feeds);
  const refusals = [stream.stepAsync({}), session.runtime.load('model.onnx')];
  const codes = await Promise.all(refusals.map((call) => call.catch(({ code }) => code)));
  session.dispose();
  return JSON.stringify([picked.data[0], ...codes]);
}

test('a host with nothing but the language can load and step', async () => {
  const context = createContext({}, { codeGeneration: { strings: false } });
  runInContext('delete globalThis.FinalizationRegistry', context);
  const modules = {};
  const moduleOf = (name) => (modules[name] ??= new SourceTextModule(String(inDist(name)), { context }));
  const entry = moduleOf('./index.js');
  await entry.link(moduleOf);
  await entry.evaluate();
  const wasm = new WebAssembly.Module(inDist('plateau-simd.wasm'));
  const result = await runInContext(`(${use})`, context)(entry.namespace, wasm, runningSum);
  expect(JSON.parse(result)).toEqual([4, 'INVALID_INPUT', 'ENVIRONMENT']);
});
