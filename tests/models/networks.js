// Networks with seeded weights, for large images.
import { model, node } from '../support/builder.js';
import { random } from '../support/random.js';
import { f32 } from '../support/tensors.js';

/** Collects nodes and weights. Each function adds a node and returns the name of its output. */
export function network(seed) {
  const rng = random(seed);
  const nodes = [];
  const initializers = {};
  const constant = (tensor) => {
    const name = `w${Object.keys(initializers).length}`;
    initializers[name] = tensor;
    return name;
  };
  const add = (op, inputs, attributes) => {
    const names = [inputs].flat().map((input) => (typeof input === 'string' ? input : constant(input)));
    nodes.push(node(op, names, `v${nodes.length}`, attributes));
    return `v${nodes.length - 1}`;
  };
  /** Scaled so that values keep their size from layer to layer. */
  const weights = (dims, depth) => rng.f32(dims, { min: -Math.sqrt(3 / depth), max: Math.sqrt(3 / depth) });
  const conv = (x, from, to, size = 3) =>
    add('Conv', [x, weights([to, from, size, size], from * size * size), rng.f32([to])], {
      pads: Array(4).fill(size >> 1),
    });
  const finish = (inputs, outputs, opset) => {
    const named = Object.entries(outputs).map(([name, value]) => node('Identity', value, name));
    return model({ nodes: [...nodes, ...named], inputs, outputs: Object.keys(outputs), initializers, opset });
  };
  return { rng, nodes, add, weights, conv, finish };
}

const IMAGE = { x: ['float32', ['batch', 3, 'height', 'width']] };

/** Eight convolutions of 32 channels, three residual blocks among them, that double a picture's size. */
export function upscaler() {
  const { add, conv, finish } = network(1);
  let features = add('Relu', conv('x', 3, 32));
  for (let block = 0; block < 3; block++)
    features = add('Add', [features, conv(add('Relu', conv(features, 32, 32)), 32, 32)]);
  const detail = add('DepthToSpace', conv(features, 32, 12), { blocksize: 2, mode: 'CRD' });
  const enlarged = add('Resize', ['x', '', f32([1, 1, 2, 2])], { mode: 'linear' });
  return finish(IMAGE, { y: add('Add', [detail, enlarged]) });
}

/** A U-Net that gives a mask: two convolutions at each scale, max pools down, and transposed convolutions up. */
export function unet(channels = 16, pools = 4) {
  const { add, conv, weights, finish } = network(2);
  const twice = (x, from, to) => add('Relu', conv(add('Relu', conv(x, from, to)), to, to));
  function level(x, from, to, below) {
    const skip = twice(x, from, to);
    if (below === 0) return skip;
    const halving = { kernel_shape: [2, 2], strides: [2, 2] };
    const deep = level(add('MaxPool', skip, halving), to, 2 * to, below - 1);
    const up = add('ConvTranspose', [deep, weights([2 * to, to, 2, 2], 2 * to)], halving);
    return twice(add('Concat', [skip, up], { axis: 1 }), 2 * to, to);
  }
  return finish(IMAGE, { y: add('Sigmoid', conv(level('x', 3, channels, pools), channels, 1, 1)) });
}
