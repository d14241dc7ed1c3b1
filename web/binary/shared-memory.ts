// One binary serves any number of threads. All that differs is a flag on its import of the memory.

const IMPORT_SECTION = 2;
const [FUNCTION_IMPORT, MEMORY_IMPORT] = [0, 2];
const SHARED_FLAG = 2;

/** A copy of a binary that imports a shared memory. Anything but a Plateau binary may come back unchanged. */
export function withSharedMemory(binary: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(binary);
  let offset = 8;
  const readNumber = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[offset++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  };
  const skipSized = (): void => {
    const size = readNumber();
    offset += size;
  };

  while (offset < bytes.length && bytes[offset++] !== IMPORT_SECTION) skipSized();
  readNumber(); // the section's size
  for (let imports = readNumber(); imports > 0; imports--) {
    skipSized(); // module name
    skipSized(); // field name
    const kind = bytes[offset++];
    if (kind === MEMORY_IMPORT) bytes[offset] |= SHARED_FLAG;
    if (kind !== FUNCTION_IMPORT) break;
    readNumber(); // the function's type
  }
  return bytes;
}
