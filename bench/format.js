// Figures and tables, as the benchmark prints them.
export const figure = (value) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
export const formatRatio = (ratio) => `${ratio.toFixed(2)}x`;
export const formatShare = (share) => `${(100 * share).toFixed(0)}%`;
export const mebibytes = (bytes) => (bytes / 2 ** 20).toFixed(1);

export const formatTime = (milliseconds) =>
  milliseconds < 1 ? `${figure(1000 * milliseconds)} µs` : `${figure(milliseconds)} ms`;

export const tableLine = (cells) => `| ${cells.join(' | ')} |`;

/** Markdown. The first column holds names, and the others figures. */
export const table = (head, lines = []) =>
  [head, head.map((_, index) => (index ? '--:' : '---')), ...lines].map(tableLine).join('\n');
