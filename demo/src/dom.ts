// Everything from a model file or a visitor reaches the page through here, as text and never as HTML.
import { PlateauError } from 'plateau-onnx';

export const MIB = 2 ** 20;

export const byId = <T extends HTMLElement = HTMLElement>(id: string): T => document.getElementById(id) as T;
export const formatCount = (count: number): string => count.toLocaleString('en');
export const formatMib = (bytes: number): string => `${(bytes / MIB).toFixed(2)} MiB`;

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const labelled = (label: string, field: HTMLElement): HTMLElement =>
  create('label', { className: 'field' }, label, field);

export function table(caption: string, headings: string[], rows: string[][]): HTMLElement {
  const row = (tag: 'th' | 'td', cells: string[]): HTMLElement =>
    create('tr', {}, ...cells.map((cell) => create(tag, {}, cell)));
  const content = create(
    'table',
    {},
    create('caption', {}, caption),
    row('th', headings),
    ...rows.map((cells) => row('td', cells)),
  );
  return create('div', { className: 'table', tabIndex: 0, role: 'group', ariaLabel: caption }, content);
}

/** A list item with a label, a bar filled to `share` (0 to 1) and a figure. */
export function barItem(label: string, share: number, figure: string): HTMLElement {
  const bar = create('span', { className: 'bar' });
  bar.style.setProperty('--share', `${100 * Math.max(share, 0)}%`);
  return create('li', {}, create('span', {}, label), bar, create('span', {}, figure));
}

/** A line that says how things stand, which screen readers announce. */
export class Status {
  readonly #element: HTMLElement;

  constructor(id: string) {
    this.#element = byId(id);
  }

  say(text: string, isError = false): void {
    if (this.#element.textContent !== text) this.#element.textContent = text;
    this.#element.classList.toggle('error', isError);
  }

  fail(error: unknown): void {
    // Plateau's own message counts bytes, where the page says what is needed in MiB.
    if (error instanceof PlateauError && error.code === 'OUT_OF_MEMORY' && error.neededBytes)
      return this.say('OUT_OF_MEMORY: the heap is too small for this.', true);
    const code = error instanceof PlateauError ? `${error.code}: ` : '';
    const message = error instanceof Error ? error.message : String(error);
    this.say(`${code}${message.replace(/\.?$/, '.')}`, true);
  }
}

/** Lets the page draw and take input. A timer would wait at least 4 ms, and a message does not. */
export function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** Wraps `job` so that calls never overlap: those made while it works become one more call afterwards. */
export function coalesced(job: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let isWorking = false;
  let isWanted = false;
  async function work(): Promise<void> {
    isWorking = true;
    while (isWanted) {
      isWanted = false;
      await job().catch(onError);
    }
    isWorking = false;
  }
  return () => {
    isWanted = true;
    if (!isWorking) void work();
  };
}
