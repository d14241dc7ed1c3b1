import assert from 'node:assert/strict';

/**
 * Loads, estimates and runs whatever it is given. That must end in a result or a PlateauError, with the
 * heap as it was. Returns the error's code, or 'ran'.
 */
export async function survive(runtime, { bytes, feeds }) {
  const before = runtime.memory();
  let outcome = 'ran';
  let session;
  try {
    session = await runtime.load(bytes, { maxLoopTrips: 1000 });
    session.run(feeds);
    session.estimate(feeds);
  } catch (error) {
    if (error.name !== 'PlateauError') throw error;
    outcome = error.code;
  }
  session?.dispose();
  const after = runtime.memory();
  assert.deepEqual([after.usedBytes, after.largestFreeBytes], [before.usedBytes, before.largestFreeBytes]);
  return outcome;
}
