// Milliseconds from importing a runtime to its first result, in an engine that has just started.
import * as contenders from './contenders.js';
import { rowById } from './rows.js';
import { sleep } from './timing.js';

export default async function firstResult({ id, name, ...settings }, read) {
  const row = rowById(id);
  const bytes = await read('model');
  const feeds = row.feeds();
  // A browser is still busy starting.
  if (typeof document !== 'undefined') await sleep(1500);
  const start = performance.now();
  const contender = await contenders[name](bytes, feeds, settings);
  await contender.run();
  return performance.now() - start;
}
