// jpeg-js declares only its main module, which would bring its encoder into the bundle too.
declare module 'jpeg-js/lib/decoder.js' {
  export default function decode(
    file: Uint8Array,
    options: { useTArray: true; maxMemoryUsageInMB: number },
  ): { width: number; height: number; data: Uint8Array; exifBuffer?: Uint8Array };
}
