// Fetches all of an ONNX file but its large weights, in one pass. This only saves time: the C++ reads the
// file, and anything that it finds missing is fetched then, at the price of reading the file again.
import { decodeLatin1 } from '../engine/text.js';
import type { RemoteFile, Transfer } from './remote-file.js';

type Message = 'model' | 'function' | 'graph' | 'node' | 'attribute' | 'tensor';

/** By field number: the messages that lead to weights, and a tensor's elements. */
const FIELDS: Record<Message, Record<number, Message | 'elements' | undefined>> = {
  model: { 7: 'graph', 25: 'function' },
  function: { 7: 'node' },
  graph: { 1: 'node', 5: 'tensor' },
  node: { 5: 'attribute' },
  attribute: { 5: 'tensor', 6: 'graph' },
  tensor: { 4: 'elements', 5: 'elements', 7: 'elements', 9: 'elements', 10: 'elements', 11: 'elements' },
};
/** An attribute's lists of floats, integers and strings. */
const LISTS = [7, 8, 9];

const [VARINT, BYTES] = [0, 2];
/** Two varints. */
const HEADER_BYTES = 20;
/** The C++ reads through a window, so it takes up to this much more than it needs. */
const WINDOW_BYTES = 2048;
/** A field up to this size is kept whole. Every weight whose values a compile looks at is smaller. */
const SMALL_BYTES = 16 * 1024;
const DEEPEST = 128;

export async function fetchStructure(file: RemoteFile, transfer: Transfer): Promise<void> {
  const header = new Uint8Array(HEADER_BYTES);
  const keep = (offset: number, end: number): Promise<void> =>
    file.keepInOrder({ offset, length: end - offset + WINDOW_BYTES }, transfer);

  /** Stops at anything malformed, which the C++ will report. */
  async function visit(message: Message, start: number, end: number, depth: number): Promise<void> {
    for (let at = start; at < end && depth < DEEPEST;) {
      await keep(at, at + HEADER_BYTES);
      file.read(at, header.fill(0).subarray(0, end - at));
      let used = 0;
      const readVarint = (): number => {
        let value = 0;
        for (let scale = 1; used < HEADER_BYTES; scale *= 128) {
          value += (header[used] & 127) * scale;
          if (header[used++] < 128) break;
        }
        return value;
      };
      const [key, value] = [readVarint(), readVarint()];
      const [number, wire] = [Math.floor(key / 8), key % 8];
      const content = FIELDS[message][number];
      // A list may have a field for each item, and there is nothing large in it to leave out.
      const isList =
        message === 'attribute' ? LISTS.includes(number) : content === 'elements' && wire !== BYTES;
      if (isList) return keep(at, end);
      const from = at + used;
      at = wire === BYTES ? from + value : from;
      if (number === 0 || at > end || (wire !== BYTES && wire !== VARINT)) return;
      if (!content || at - from <= SMALL_BYTES) await keep(from, at);
      else if (content !== 'elements') await visit(content, from, at, depth + 1);
    }
  }

  await keep(0, HEADER_BYTES);
  file.read(0, header.subarray(0, file.size));
  // An .ort file's graph lies backwards among its weights, and the C++ would miss it piece by piece.
  if (decodeLatin1(header.subarray(4, 8)) === 'ORTM') await keep(0, file.size);
  else await visit('model', 0, file.size, 0);
}
