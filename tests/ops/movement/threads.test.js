import { createRuntime } from 'plateau-onnx';
import {
  checkedRun,
  expectOutputsClose,
  i64,
  model,
  node,
  random,
  runReference,
} from '../../support/index.js';

test.each(['float32', 'uint8', 'int64'])('large copies of %s are shared among threads', async (type) => {
  const rng = random(17);
  const feeds = { x: rng.tensor(type, [2, 3, 131, 203]), line: rng.tensor(type, [1, 100_003]) };
  const nodes = [
    node('Transpose', 'x', 'channelsLast', { perm: [0, 2, 3, 1] }),
    node('Transpose', 'x', 'reversed', { perm: [3, 2, 1, 0] }),
    node('Concat', ['x', 'x'], 'joined', { axis: 3 }),
    node('Slice', ['x', 'last', 'beforeFirst', 'last', 'last'], 'mirrored'),
    node('Expand', ['line', 'twoRows'], 'repeated'),
    node('Slice', ['line', 'last', 'beforeFirst', 'last', 'last'], 'backwards'),
  ];
  const names = ['channelsLast', 'reversed', 'joined', 'mirrored', 'repeated', 'backwards'];
  const bytes = model({
    inputs: { x: [type, feeds.x.dims], line: [type, feeds.line.dims] },
    initializers: { last: i64([-1]), beforeFirst: i64([-(2 ** 30)]), twoRows: i64([2, 1]) },
    nodes,
    outputs: Object.fromEntries(names.map((name) => [name, type])),
  });
  const runtime = await createRuntime({ heapBytes: 32 << 20, threads: 3 });
  try {
    const outputs = checkedRun(await runtime.load(bytes), feeds);
    expectOutputsClose(outputs, await runReference(bytes, feeds), { atol: 0, rtol: 0 });
  } finally {
    runtime.dispose();
  }
});
