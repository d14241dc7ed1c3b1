// UTF-8 by way of URI escapes, since an AudioWorklet has no TextEncoder or TextDecoder.

const CHUNK = 4096;

/** One character per byte. */
export function decodeLatin1(bytes: Uint8Array): string {
  let text = '';
  for (let at = 0; at < bytes.length; at += CHUNK)
    text += String.fromCharCode(...bytes.subarray(at, at + CHUNK));
  return text;
}

/** Bytes that are not UTF-8 are read as Latin-1. */
export function decodeText(bytes: Uint8Array): string {
  const text = decodeLatin1(bytes);
  try {
    return text.replace(/[\x80-\xff]+/g, (run) => decodeURIComponent(escape(run)));
  } catch {
    return text;
  }
}

export function encodeText(text: string): Uint8Array {
  const escaped = encodeURIComponent(text.replace(/\p{Surrogate}/gu, '\ufffd'));
  return Uint8Array.from(unescape(escaped), (char) => char.charCodeAt(0));
}
