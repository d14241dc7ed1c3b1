// libFuzzer's targets for the parsers in TypeScript. Each must give tensors or a PlateauError.
import assert from 'node:assert/strict';
import { parseJson, tensorFromJson } from '../../web/cli/json.js';
import { isNpy, readNpy, writeNpy } from '../../web/cli/npy.js';
import { PlateauError } from '../../web/errors.js';
import { isSafetensors, readSafetensors, writeSafetensors } from '../../web/files/safetensors.js';
import { Tensor } from '../../web/tensor.js';

const allowingRefusal = (parse) => (bytes) => {
  try {
    parse(bytes);
  } catch (error) {
    if (!(error instanceof PlateauError)) throw error;
  }
};

const checkSize = ({ dims, data }) =>
  assert.equal(dims.includes(0) ? 0 : dims.reduce((product, dim) => product * dim, 1), data.length);

export const npy = allowingRefusal((bytes) => isNpy(bytes) && checkSize(readNpy(bytes, 'x')));

export const json = allowingRefusal((bytes) => {
  for (const type of ['float16', 'int64']) checkSize(tensorFromJson(parseJson(bytes, 'x'), type, 'x'));
});

// The header's length is filled in half of the time, since a mutation rarely keeps it right.
export const safetensors = allowingRefusal((bytes) => {
  const file = Buffer.from(bytes);
  if (file.length > 8 && file.length % 2)
    file.writeBigUInt64LE(BigInt(Math.max(file.lastIndexOf('}') - 7, 0)));
  if (isSafetensors(file)) readSafetensors(file);
});

export const seeds = () => ({
  npy: [
    new Tensor('float32', [1, 2, 3, 4, 5, 6], [2, 3]),
    new Tensor('int64', [7], []),
    new Tensor('string', ['a', 'bc']),
  ].flatMap((tensor) => {
    const file = writeNpy(tensor).toString('latin1');
    return [file, file.replace('False', 'True ').replace('<', '>')].map((text) =>
      Buffer.from(text, 'latin1'),
    );
  }),
  json: ['[[1, 2], [3, "NaN"]]', '{"type": "uint8", "dims": [1, 2], "data": [1, true]}', '"12"'],
  safetensors: [writeSafetensors([{ name: 'w', type: 'float32', dims: [2, 1], bytes: new Uint8Array(8) }])],
});
