// Names the files that are often mistaken for an ONNX model.
import { decodeLatin1 } from '../engine/text.js';
import { PlateauError } from '../errors.js';
import { isSafetensors } from './safetensors.js';

/** How much of a file's start is enough to tell. */
export const SNIFFED_BYTES = 256;

const EXPORT = 'Export the model to ONNX';

/** These stand in for any file, when it was fetched the wrong way. */
const PLACEHOLDERS: [RegExp, string][] = [
  [/^$/, 'is empty. Check that the download or the export finished'],
  [
    /^(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)/i,
    "is an HTML page, such as a server's fallback for a wrong URL. Check that the URL is that of the file itself",
  ],
  [/^version https:\/\/git-lfs/, 'is a Git LFS pointer. Run `git lfs pull`, or download the file itself'],
];

/* eslint-disable no-control-regex -- magic numbers */
const OTHER_FORMATS: [RegExp, string][] = [
  [/^\x1f\x8b/, 'is gzipped. Decompress it first, or serve it with "Content-Encoding: gzip"'],
  [
    /^PK[\x03\x05\x07]/,
    'is a zip archive or a PyTorch checkpoint. Unzip it, or export the model with torch.onnx.export',
  ],
  [/^\x80[\x02-\x05]/, `is a Python pickle, such as an old PyTorch checkpoint. ${EXPORT}`],
  [/^.{4}TFL3/s, 'is a TFLite model. Convert it to ONNX, with tf2onnx for one'],
  [/^GGUF/, `is a GGUF file. ${EXPORT}`],
  [/^\x89HDF/, `is an HDF5 file, such as a Keras model. ${EXPORT}`],
  [/^\0asm/, 'is a WebAssembly binary. Pass the .onnx file'],
  [/^(\xef\xbb\xbf)?\s*\{\s*"/, "is JSON, such as a configuration or a server's error. Pass the .onnx file"],
];
/* eslint-enable no-control-regex */

function refuse(bytes: Uint8Array, what: string, kinds: [RegExp, string][]): void {
  const start = decodeLatin1(bytes.subarray(0, SNIFFED_BYTES));
  const found = kinds.find(([pattern]) => pattern.test(start));
  if (found) throw new PlateauError('INVALID_MODEL', `${what} ${found[1]}.`);
}

/** External data may hold any bytes, but not these. It may be empty, if its tensors are. */
export const refusePlaceholder = (bytes: Uint8Array, what: string): void =>
  refuse(bytes, what, PLACEHOLDERS.slice(1));

export function refuseOtherFormats(bytes: Uint8Array, what: string): void {
  if (isSafetensors(bytes)) {
    const message = `${what} is a safetensors file, which holds weights and no graph. Load an ONNX model, and pass this file to updateWeights.`;
    throw new PlateauError('INVALID_MODEL', message);
  }
  refuse(bytes, what, [...PLACEHOLDERS, ...OTHER_FORMATS]);
}
