// The picture in docs/memory.md.
const MIB = 2 ** 20;
const COLOURS = ['#2f6fb5', '#b5532f'];

/** A line for each labelled row: its time, as a multiple of that in the full heap, against the heap. */
export function budgetChart({ rows, machine }) {
  const [left, right, top, bottom] = [56, 690, 64, 270];
  const shown = rows.filter(({ label }) => label);
  const points = shown.flatMap((row) => row.points);
  const ticks = (step, most) =>
    Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
  const heaps = ticks(50, Math.max(...points.map(({ heapBytes }) => heapBytes / MIB)));
  const ratios = ticks(0.5, Math.max(1.5, ...points.map(({ ratio }) => ratio)));
  const x = (mebibytes) => Math.round(left + ((right - left) * mebibytes) / heaps.at(-1));
  const y = (ratio) => Math.round(bottom - ((bottom - top) * ratio) / ratios.at(-1));
  const grid = [
    ...ratios.map(
      (ratio) => `<path d="M${left} ${y(ratio)}H${right}" stroke="#d1d9e0"/>
<text x="${left - 8}" y="${y(ratio) + 4}" text-anchor="end" fill="#59636e">${ratio.toFixed(1)}x</text>`,
    ),
    ...heaps.map(
      (heap) => `<text x="${x(heap)}" y="${bottom + 18}" text-anchor="middle" fill="#59636e">${heap}</text>`,
    ),
  ];
  const lines = shown.map(({ label, points: own }, index) => {
    const colour = COLOURS[index];
    const places = own.map(({ heapBytes, ratio }) => [x(heapBytes / MIB), y(ratio)]);
    return `<polyline points="${places.join(' ')}" fill="none" stroke="${colour}" stroke-width="2"/>
${places.map(([cx, cy]) => `<circle cx="${cx}" cy="${cy}" r="3.5" fill="${colour}"/>`).join('')}
<text x="${places[0][0]}" y="${places[0][1] - 14}" text-anchor="end" fill="${colour}">${label}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 ${bottom + 46}" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>A run's time against its heap</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">A run's time, as a multiple of that in the full heap</text>
<text x="16" y="42" fill="#59636e">Each line goes from minHeapBytes to heapBytes. ${machine}, one thread</text>
${[...grid, ...lines].join('\n')}
<text x="${(left + right) / 2}" y="${bottom + 38}" text-anchor="middle" fill="#59636e">heap, MiB</text>
</svg>
`;
}
