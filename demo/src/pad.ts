// The drawing pad, and the picture of it that the digit model sees.
import { imageToTensor } from 'plateau-onnx/image';
import type { Tensor } from 'plateau-onnx';
import { create } from './dom.js';

type Point = readonly [number, number];
export type Stroke = Point[];

export const SIDE = 28;
// MNIST fits each digit into 20 pixels, with strokes a little over two wide.
const DIGIT_SIDE = 20;
const MODEL_STROKE_WIDTH = 2.3;
const PAD_STROKE_WIDTH = 18;

function paint(context: CanvasRenderingContext2D, strokes: Stroke[], lineWidth: number): void {
  context.clearRect(0, 0, context.canvas.width, context.canvas.height);
  Object.assign(context, { lineWidth, lineCap: 'round', lineJoin: 'round', strokeStyle: '#fff' });
  context.beginPath();
  for (const stroke of strokes) {
    // The nudge makes a tap leave a dot.
    context.moveTo(stroke[0][0] + 0.01, stroke[0][1]);
    for (const [x, y] of stroke) context.lineTo(x, y);
  }
  context.stroke();
}

function centreOfMass(pixels: Float32Array): Point {
  const moment = (position: (index: number) => number): number =>
    pixels.reduce((sum, ink, index) => sum + ink * position(index), 0);
  const mass = moment(() => 1) || 1;
  return [
    moment((index) => (index % SIDE) + 0.5) / mass,
    moment((index) => Math.floor(index / SIDE) + 0.5) / mass,
  ];
}

export class Pad {
  #strokes: Stroke[] = [];
  readonly #context: CanvasRenderingContext2D;
  readonly #small = create('canvas', { width: SIDE, height: SIDE }).getContext(
    '2d',
  ) as CanvasRenderingContext2D;

  constructor(
    canvas: HTMLCanvasElement,
    private readonly onChange: () => void,
  ) {
    this.#context = canvas.getContext('2d') as CanvasRenderingContext2D;
    const pointOf = ({ offsetX, offsetY }: PointerEvent): Point => {
      const scale = canvas.width / canvas.clientWidth;
      return [offsetX * scale, offsetY * scale];
    };
    canvas.onpointerdown = (event) => {
      if (!event.isPrimary || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.show([...this.#strokes, [pointOf(event)]]);
    };
    canvas.onpointermove = (event) => {
      if (!event.isPrimary || !canvas.hasPointerCapture(event.pointerId)) return;
      this.#strokes.at(-1)?.push(pointOf(event));
      this.show(this.#strokes);
    };
    this.#paint();
  }

  get isEmpty(): boolean {
    return this.#strokes.length === 0;
  }

  show(strokes: Stroke[]): void {
    this.#strokes = strokes;
    this.#paint();
    this.onChange();
  }

  /** The drawing, scaled and then centred by its mass as MNIST's digits are. */
  toTensor(): Tensor<'float32'> {
    const points = this.#strokes.flat();
    const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
      points.reduce(
        ([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])],
        [Infinity, -Infinity],
      ),
    );
    const scale = (DIGIT_SIDE - MODEL_STROKE_WIDTH) / Math.max(right - left, bottom - top, 1);
    const render = (centreX: number, centreY: number): Tensor<'float32'> => {
      const place = ([x, y]: Point): Point => [
        centreX + (x - (left + right) / 2) * scale,
        centreY + (y - (top + bottom) / 2) * scale,
      ];
      paint(
        this.#small,
        this.#strokes.map((stroke) => stroke.map(place)),
        MODEL_STROKE_WIDTH,
      );
      return imageToTensor(this.#small.canvas, { channels: 'gray' }).tensor;
    };
    const [x, y] = centreOfMass(render(SIDE / 2, SIDE / 2).data);
    return render(SIDE - x, SIDE - y);
  }

  #paint(): void {
    paint(this.#context, this.#strokes, PAD_STROKE_WIDTH);
    if (!this.isEmpty) return;
    Object.assign(this.#context, {
      fillStyle: '#9eaba5',
      font: '20px system-ui, sans-serif',
      textAlign: 'center',
    });
    this.#context.fillText(
      'Draw a digit here',
      this.#context.canvas.width / 2,
      this.#context.canvas.height / 2,
    );
  }
}
