// One binary serves any number of threads. All that differs is a flag on its import of the memory.

const HEADER_BYTES = 8;
const IMPORT_SECTION = 2;
const [FUNCTION_IMPORT, MEMORY_IMPORT] = [0, 2];
const [HAS_MAXIMUM, SHARED] = [1, 2];

/** A copy of a binary that imports a shared memory. Throws if its imports are not as the build makes them. */
export function withSharedMemory(binary: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(binary);
  let offset = HEADER_BYTES;
  const readByte = (): number => {
    if (offset >= bytes.length) throw new Error('it ends before its import of the memory');
    return bytes[offset++];
  };
  const readNumber = (): number => {
    let value = 0;
    for (let scale = 1; scale < 2 ** 32; scale *= 128) {
      const byte = readByte();
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
    throw new Error(`the number before byte ${offset} is too long`);
  };
  const skipSized = (): void => {
    const size = readNumber();
    offset += size;
  };

  while (readByte() !== IMPORT_SECTION) skipSized();
  readNumber(); // The section's size.
  for (let imports = readNumber(); imports > 0; imports--) {
    skipSized(); // The module's name.
    skipSized(); // The import's name.
    const kind = readByte();
    if (kind === MEMORY_IMPORT) {
      if (readByte() !== HAS_MAXIMUM) throw new Error('its memory is not a plain one with a maximum size');
      bytes[offset - 1] |= SHARED;
      return bytes;
    }
    if (kind !== FUNCTION_IMPORT) throw new Error(`it has an import of kind ${kind} before its memory`);
    readNumber(); // The function's type.
  }
  throw new Error('it imports no memory');
}
