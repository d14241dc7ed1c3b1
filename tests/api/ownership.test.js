// Plays random calls, failing ones included, against a simple model of who owns what.
import fc from 'fast-check';
import { createRuntime } from 'plateau-onnx';
import { f32, i64, model, node } from '../support/index.js';
import { footprint } from './helpers.js';
import { MIB } from './models.js';

/** y = x + w[index], so a wrong index fails in mid-run. */
const adder = model({
  nodes: [node('Gather', ['w', 'index'], 'step'), node('Add', ['x', 'step'], 'y')],
  inputs: { x: ['float32', [1]], index: ['int64', [1]] },
  outputs: { y: ['float32', [1]] },
  initializers: { w: f32([1]) },
});

/** An entry stands for a resource. `value` is a tensor's element, a session's weight or a stream's state. */
class World {
  entries = [];

  constructor(runtime) {
    this.runtime = runtime;
  }

  add(kind, real, fields) {
    this.entries.push({ kind, real, alive: true, ...fields });
  }

  /** Mostly a live one. */
  pick(kind, choice) {
    const all = this.entries.filter((entry) => !kind || entry.kind === kind);
    const live = all.filter(({ alive }) => alive);
    const pool = choice % 8 === 7 || live.length === 0 ? all : live;
    return pool[(choice >> 3) % pool.length];
  }

  kill(entry) {
    entry.alive = false;
    for (const other of this.entries)
      if (other.alive && (other.owner === entry || other.session === entry)) this.kill(other);
  }

  /** The call must get DISPOSED if it uses a dead entry, and otherwise `code` or success. */
  async attempt(used, code, call, onSuccess) {
    const expected = used.some((entry) => entry && !entry.alive) ? 'DISPOSED' : code || undefined;
    let result;
    try {
      result = await call();
    } catch (error) {
      if (error.code !== expected) throw error;
      return;
    }
    expect(expected).toBeUndefined();
    onSuccess?.(result);
  }

  check() {
    const live = this.entries.filter(({ alive }) => alive);
    expect(this.entries.map(({ real }) => !real.disposed)).toEqual(this.entries.map(({ alive }) => alive));
    expect(
      this.runtime
        .liveResources()
        .map(({ kind }) => kind)
        .sort(),
    ).toEqual(live.map(({ kind }) => kind).sort());
    const read = { tensor: (real) => real.copy().data[0], stream: (real) => real.snapshot().x.data[0] };
    const holders = live.filter(({ kind }) => read[kind]);
    expect(holders.map(({ kind, real }) => read[kind](real))).toEqual(holders.map(({ value }) => value));
    expect(this.runtime.memory().runBytes).toBe(0);
  }
}

const index = (isWrong) => i64([isWrong ? 3 : 0]);
const owns = (owner, entry) => entry !== undefined && (entry === owner || owns(owner, entry.owner));

/** Each takes the world, three arbitrary numbers, and whether to go wrong on purpose. */
const ACTIONS = {
  load: (world, _, isWrong) =>
    world.attempt(
      [],
      isWrong && 'INVALID_MODEL',
      () => world.runtime.load(isWrong ? adder.subarray(0, 40) : adder, { updatable: true }),
      (real) => world.add('session', real, { value: 1 }),
    ),
  scope(world, [a, b]) {
    const owner = b % 2 ? world.pick('scope', a) : undefined;
    return world.attempt(
      [owner],
      false,
      () => (owner?.real ?? world.runtime).scope(),
      (real) => world.add('scope', real, { owner }),
    );
  },
  tensor(world, [a, b, value], isWrong) {
    const owner = b % 2 ? world.pick('scope', a) : undefined;
    const make = () => (owner?.real ?? world.runtime).tensor('float32', [isWrong ? 1e8 : 1]);
    return world.attempt([owner], isWrong && 'OUT_OF_MEMORY', make, (real) => {
      real.data[0] = value;
      world.add('tensor', real, { owner, value });
    });
  },
  use(world, [a, b]) {
    const [scope, entry] = [world.pick('scope', a), world.pick(undefined, b)];
    return (
      scope &&
      world.attempt(
        [scope, entry],
        owns(entry, scope) && 'INVALID_INPUT',
        () => scope.real.use(entry.real),
        () => (entry.owner = scope),
      )
    );
  },
  keep(world, [a, b], isWrong) {
    const entry = world.pick(undefined, a);
    const scope = isWrong ? world.pick('scope', b) : entry?.owner;
    return (
      scope &&
      world.attempt(
        [scope, entry],
        entry.owner !== scope && 'INVALID_INPUT',
        () => scope.real.keep(entry.real),
        () => (entry.owner = scope.owner),
      )
    );
  },
  dispose(world, [a]) {
    const entry = world.pick(undefined, a);
    entry?.real.dispose();
    if (entry) world.kill(entry);
  },
  run(world, [a, b, c], isWrong) {
    const [session, x, owner] = [world.pick('session', a), world.pick('tensor', b), world.pick('scope', c)];
    const call = () =>
      session.real[c % 2 ? 'run' : 'runAsync'](
        { x: x?.real ?? f32([0]), index: index(isWrong) },
        { scope: owner?.real },
      );
    return (
      session &&
      world.attempt([session, x, owner], isWrong && 'INVALID_INPUT', call, ({ y }) => {
        const value = (x?.value ?? 0) + session.value;
        expect(y.data[0]).toBe(value);
        if (owner) world.add('tensor', y, { owner, value });
      })
    );
  },
  into(world, [a, b, c], isWrong) {
    const [session, x, y] = [world.pick('session', a), world.pick('tensor', b), world.pick('tensor', c)];
    const call = () => session.real.run({ x: x.real, index: index(isWrong) }, { into: { y: y.real } });
    return (
      session &&
      x &&
      world.attempt(
        [session, x, y],
        (isWrong || x === y) && 'INVALID_INPUT',
        call,
        () => (y.value = x.value + session.value),
      )
    );
  },
  stream(world, [a, , value]) {
    const session = world.pick('session', a);
    const open = () => session.real.stream({ state: { x: 'y' }, initial: { x: f32([value]) } });
    return (
      session &&
      world.attempt([session], false, open, (real) =>
        world.add('stream', real, { session, value, first: value }),
      )
    );
  },
  step(world, [a, b], isWrong) {
    const stream = world.pick('stream', a);
    const feeds = { index: index(isWrong) };
    const call = [
      () => stream.real.step(feeds),
      () => stream.real.stepAsync(feeds),
      () => stream.real.pipe([feeds]).next(),
    ][b % 3];
    return (
      stream &&
      world.attempt([stream], isWrong && 'INVALID_INPUT', call, () => (stream.value += stream.session.value))
    );
  },
  reset(world, [a]) {
    const stream = world.pick('stream', a);
    return (
      stream &&
      world.attempt(
        [stream],
        false,
        () => stream.real.reset(),
        () => (stream.value = stream.first),
      )
    );
  },
  update(world, [a, , value], isWrong) {
    const session = world.pick('session', a);
    const call = () => session.real.updateWeights({ w: f32(value, isWrong ? [2] : [1]) });
    return (
      session && world.attempt([session], isWrong && 'INVALID_INPUT', call, () => (session.value = value))
    );
  },
  /** Disposes something, or aborts, while a step is queued or paused. */
  interrupt(world, [a, b, c], aborts) {
    const [stream, victim] = [world.pick('stream', a), world.pick(undefined, b)];
    if (!stream?.alive) return undefined;
    const controller = new AbortController();
    const strike = () => (aborts ? controller.abort() : victim.real.dispose());
    const pending = stream.real.stepAsync(
      { index: index(false) },
      { signal: controller.signal, onProgress: strike },
    );
    if (c % 2) strike();
    if (!aborts) world.kill(victim);
    return world.attempt(
      [stream],
      aborts && 'ABORTED',
      () => pending,
      () => (stream.value += stream.session.value),
    );
  },
};

test('any sequence of calls agrees with the model of ownership, and ends at the baseline', async () => {
  const runtime = await createRuntime({ heapBytes: 8 * MIB });
  const baseline = footprint(runtime);
  const number = fc.nat(999);
  const action = fc.tuple(
    fc.constantFrom(...Object.keys(ACTIONS)),
    fc.tuple(number, number, number),
    fc.nat(4),
  );
  const play = async (actions) => {
    const world = new World(runtime);
    try {
      for (const [name, numbers, luck] of actions) {
        await ACTIONS[name](world, numbers, luck === 4);
        world.check();
      }
    } finally {
      for (const { real } of world.entries) real.dispose();
    }
    expect([runtime.liveResources(), footprint(runtime)]).toEqual([[], baseline]);
  };
  await fc.assert(fc.asyncProperty(fc.array(action, { maxLength: 80, size: 'max' }), play), {
    seed: 2024,
    numRuns: 200,
  });
});
