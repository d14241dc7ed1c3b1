// This file also runs in browsers.

/** One run, which must make no allocation and leave nothing behind. */
export function checkedRun(session, feeds, options) {
  const before = session.runtime.memory();
  const outputs = session.run(feeds, options);
  const after = session.runtime.memory();
  if (after.allocations !== before.allocations) throw new Error('The run called the general allocator');
  if (after.usedBytes !== before.usedBytes)
    throw new Error(`The run changed usedBytes by ${after.usedBytes - before.usedBytes}`);
  if (after.runBytes !== 0) throw new Error(`runBytes is ${after.runBytes} after the run`);
  return outputs;
}
