// A case file is a model followed by its inputs, its expected outputs and their tolerance, in fields that
// ModelProto does not have. The native programs in tests/native read them.
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { fromTensorProto, TensorProto, toTensorProto } from '../support/proto.js';
import { requireTool } from '../support/require.js';
import { f32 } from '../support/tensors.js';

const { Reader, Writer } = requireTool('protobufjs');
const INPUT_KEY = (100 << 3) | 2;
const EXPECTED_KEY = (101 << 3) | 2;
const TOLERANCE_KEY = (102 << 3) | 2;

export function caseFile(modelBytes, feeds, expected = {}, rtol = undefined) {
  const writer = Writer.create();
  for (const [key, tensors] of [
    [INPUT_KEY, feeds],
    [EXPECTED_KEY, expected],
    [TOLERANCE_KEY, { rtol: rtol && f32(rtol) }],
  ]) {
    for (const [name, tensor] of Object.entries(tensors)) {
      if (!tensor) continue;
      writer
        .uint32(key)
        .bytes(TensorProto.encode(TensorProto.fromObject(toTensorProto(tensor, name))).finish());
    }
  }
  return Buffer.concat([modelBytes, writer.finish()]);
}

export function feedsOf(caseBytes) {
  const feeds = {};
  for (const reader = Reader.create(caseBytes); reader.pos < reader.len;) {
    const key = reader.uint32();
    if (key !== INPUT_KEY) {
      reader.skipType(key & 7);
      continue;
    }
    const message = TensorProto.decode(reader.bytes());
    feeds[message.name] = fromTensorProto(message);
  }
  return feeds;
}

/** While `npm run fuzz` gathers its seeds, keeps the small models that the tests build. */
export function keepAsSeed(modelBytes, feeds) {
  const folder = process.env.PLATEAU_SEEDS;
  if (!folder || !(modelBytes.length < 1 << 20)) return;
  // A case file is a protobuf, which an .ort file is not.
  if (Buffer.from(modelBytes.subarray(4, 8)).toString() === 'ORTM') return;
  const bytes = caseFile(modelBytes, feeds);
  writeFileSync(path.join(folder, createHash('sha1').update(bytes).digest('hex')), bytes);
}
