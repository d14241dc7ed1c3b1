// A visitor's picture as the value of an input that holds images.
import { type DataType, Tensor } from 'plateau-onnx';
import { type ImageOptions, imageToTensor } from 'plateau-onnx/image';
import type { ImageForm } from '../../web/cli/guesses.js';
import { create, labelled } from './dom.js';

const THUMBNAIL_SIDE = 84;

/** A model's file does not say which of these it was trained on. */
const RANGES: Record<string, Pick<ImageOptions, 'mean' | 'std'>> = {
  '0 to 1': {},
  '-1 to 1': { mean: 0.5, std: 0.5 },
  '0 to 255': { std: 1 / 255 },
  ImageNet: { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
};

export class PictureField {
  readonly element: HTMLElement;
  readonly #thumbnail = create('canvas', { width: THUMBNAIL_SIDE, height: THUMBNAIL_SIDE, hidden: true });
  readonly #range = create('select', {});
  #picture: ImageBitmap | undefined;

  constructor(
    name: string,
    private readonly type: DataType,
    private readonly form: ImageForm,
    onPick: (field: PictureField, file: File) => void,
  ) {
    const picker = create('input', { type: 'file', accept: 'image/*', className: 'unseen' });
    picker.onchange = () => {
      if (picker.files?.length) onPick(this, picker.files[0]);
      picker.value = '';
    };
    const ranges = Object.keys(RANGES).filter((range) => form.channels === 3 || range !== 'ImageNet');
    this.#range.append(...ranges.map((range) => create('option', {}, range)));
    this.element = create(
      'div',
      { className: 'row picture' },
      create('label', { className: 'button' }, `Use a picture for "${name}"`, picker),
      ...(type.includes('float') ? [labelled('Pixel values', this.#range)] : []),
      this.#thumbnail,
    );
  }

  async use(file: File): Promise<void> {
    const picture = await createImageBitmap(file).catch(() => {
      throw new Error(`${file.name} is not a picture that this browser can read`);
    });
    this.#picture?.close();
    this.#picture = picture;
    this.#thumbnail.hidden = false;
    const context = this.#thumbnail.getContext('2d');
    context?.reset();
    context?.drawImage(picture, 0, 0, THUMBNAIL_SIDE, THUMBNAIL_SIDE);
  }

  /** The picture, stretched to `dims` and repeated to fill a batch. */
  tensor(dims: number[]): Tensor | undefined {
    if (!this.#picture) return undefined;
    const { layout, channels } = this.form;
    const [batch, ...axes] = [1, 1, ...dims].slice(-4);
    const [height, width] = layout === 'nchw' ? axes.slice(1) : axes;
    const isFloat = this.type.includes('float');
    const { data } = imageToTensor(this.#picture, {
      ...RANGES[isFloat ? this.#range.value : '0 to 255'],
      channels: channels === 1 ? 'gray' : 'rgb',
      layout,
      height,
      width,
    }).tensor;
    const values = Array.from({ length: batch * data.length }, (_, index) => data[index % data.length]);
    return new Tensor(this.type, isFloat ? values : values.map(Math.round), dims);
  }
}
