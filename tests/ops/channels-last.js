import { expectMatchesReference, node, oneNode } from '../support/index.js';

/** `expectNodeMatches`, with the first input reaching the node channels-last, as it does from a convolution. */
export async function expectMatchesChannelsLast(op, [image, ...rest], attributes, options = {}) {
  const [batch, channels, ...spatial] = image.dims;
  const { description, feeds } = oneNode(op, [image, ...rest], attributes, options);
  const perm = [0, spatial.length + 1, ...spatial.map((_, axis) => axis + 1)];
  description.nodes.unshift(node('Transpose', 'pixels', 'x0', { perm }));
  delete feeds.x0;
  feeds.pixels = { ...image, dims: [batch, ...spatial, channels] };
  try {
    await expectMatchesReference(description, feeds, options);
  } catch (error) {
    throw new Error(`${op}([${image.dims}]) ${JSON.stringify(attributes)}\n${error.message}`, {
      cause: error,
    });
  }
}
