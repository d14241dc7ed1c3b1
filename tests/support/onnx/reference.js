// The references that only Python has: the newest onnxruntime, and ONNX's own reference implementation.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { bytesOf } from '../proto.js';
import { ARRAYS, mapValues } from '../tensors.js';
import { onnxPython } from './package.js';

const toBase64 = (data) => Buffer.from(bytesOf(data)).toString('base64');
const encode = ({ type, dims, data }) => ({ type, dims, data: type === 'string' ? data : toBase64(data) });
const decode = ({ type, dims, data }) => ({
  type,
  dims,
  data: type === 'string' ? data : new ARRAYS[type](new Uint8Array(Buffer.from(data, 'base64')).buffer),
});

/** Starts reference.py, and returns a function that sends it a request. It ends when this process does. */
async function startPython() {
  const { python, env } = await onnxPython();
  const script = fileURLToPath(new URL('reference.py', import.meta.url));
  const child = spawn(python, [script], { env, stdio: ['pipe', 'pipe', 'inherit'] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  child.unref();
  child.stdin.unref();
  let waiting = 0;
  return async (request) => {
    // Only a request under way keeps this process alive.
    if (waiting++ === 0) child.stdout.ref();
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { value, done } = await answers.next();
    if (--waiting === 0) child.stdout.unref();
    if (!done) return JSON.parse(value);
    started = undefined;
    throw new Error(`Python ended while ${request.engine} ran the model`);
  };
}

let started;

/** Like `referenceSession`. `engine` is 'onnxruntime' or 'onnx'. */
export function pythonSession(source, engine) {
  const model = toBase64(typeof source === 'string' ? readFileSync(source) : source);
  return {
    async run(feeds) {
      const ask = await (started ??= startPython());
      const { outputs, error } = await ask({ engine, model, feeds: mapValues(feeds, encode) });
      if (error) throw new Error(`[${engine} in Python] ${error}`);
      return mapValues(outputs, decode);
    },
    release() {},
  };
}
