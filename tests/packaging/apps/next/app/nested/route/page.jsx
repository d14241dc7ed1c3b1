'use client';
import { loadSession } from 'plateau-onnx';
import { loadSession as loadInWorker } from 'plateau-onnx/worker';
import { useEffect } from 'react';
import { runSample } from '../../../use.js';

async function main() {
  globalThis.outcome = {
    page: await runSample(loadSession),
    threads: await runSample(loadSession, { threads: 2 }),
    worker: await runSample(loadInWorker),
  };
}

export default function Page() {
  useEffect(() => void main(), []);
  return <p>Rendered on the server too</p>;
}
