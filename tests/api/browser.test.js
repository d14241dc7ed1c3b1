import { expectRunsPause } from './pausing.js';

test(
  "in Chromium, runAsync yields without timers, and takes an iframe's arrays",
  () => expectRunsPause('chromium'),
  180_000,
);
