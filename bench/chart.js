// The picture at the top of docs/performance.md.
import { ROWS } from './rows.js';

/** One bar for each row in the mean: how many times as fast as onnxruntime-web it is. */
export function chart({ rows, machine }) {
  const [left, span, top, pitch] = [240, 420, 56, 28];
  const shown = ROWS.filter(({ id, outsideMean }) => rows[id] && !outsideMean);
  const speedUp = ({ id }) => rows[id].onnxruntime;
  const x = (ratio) => Math.round((span * ratio) / Math.max(1, ...shown.map(speedUp)));
  const bottom = top + pitch * shown.length;
  const bars = shown.map((row, index) => {
    const y = top + pitch * index;
    const ratio = speedUp(row);
    return `<text x="${left - 10}" y="${y + 14}" text-anchor="end">${row.title}</text>
<rect x="${left}" y="${y}" width="${x(ratio)}" height="18" rx="2" fill="#2f6fb5"/>
<text x="${left + Math.max(x(ratio), x(1)) + 6}" y="${y + 14}">${ratio.toFixed(1)}x</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>Plateau's speed as a multiple of onnxruntime-web's</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">Plateau's speed as a multiple of onnxruntime-web's</text>
<text x="16" y="42" fill="#59636e">${machine}, one thread</text>
${bars.join('\n')}
<path d="M${left + x(1)} ${top - 4}V${bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>
<text x="${left + x(1)}" y="${bottom + 16}" text-anchor="middle" fill="#59636e">onnxruntime-web</text>
</svg>
`;
}
