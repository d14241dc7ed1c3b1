// Mounts the recipe's hook under Strict Mode, changes its model, and unmounts it.
import { createElement, StrictMode, useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { loads } from './loads.js';
import { useSession } from './recipe.js';
import { model, x } from './sample.js';

function Sample({ url, onResult }) {
  const { session, error } = useSession(url);
  useEffect(() => {
    if (session || error) onResult(error?.code ?? [...session.run({ x }).y.data]);
  }, [session, error]);
  return null;
}

const root = createRoot(document.body.appendChild(document.createElement('div')));
const show = (bytes) =>
  new Promise((onResult) => {
    const url = URL.createObjectURL(new Blob([bytes]));
    root.render(createElement(StrictMode, null, createElement(Sample, { url, onResult })));
  });

async function main() {
  const [first, broken, last] = [await show(model), await show('no model'), await show(model)];
  root.unmount();
  const ends = (await Promise.allSettled(loads)).map(({ value, reason }) => reason?.code ?? value.disposed);
  globalThis.outcome = { outputs: { first, last }, broken, ends };
}

main();
