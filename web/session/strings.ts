/**
 * A string tensor holds numbers. The model's own strings come first, and a caller's others take the
 * numbers after them. Each layer adds to those below it and lasts as long as its strings are needed.
 */
export class Strings {
  readonly #below: Strings | undefined;
  readonly #numbers = new Map<string, number>();
  readonly #texts = new Map<number, string>();
  #next: number;

  constructor(below?: Strings) {
    this.#below = below;
    this.#next = below ? below.#next : 0;
  }

  static of(texts: readonly string[]): Strings {
    const strings = new Strings();
    for (const text of texts) strings.add(strings.#next++, text);
    return strings;
  }

  add(number: number, text: string): void {
    this.#numbers.set(text, number);
    this.#texts.set(number, text);
  }

  #number(text: string): number | undefined {
    return this.#numbers.get(text) ?? (this.#below && this.#below.#number(text));
  }

  #text(number: number): string | undefined {
    return this.#texts.get(number) ?? (this.#below && this.#below.#text(number));
  }

  encode(texts: readonly string[]): Uint32Array {
    return Uint32Array.from(texts, (text) => {
      const known = this.#number(text);
      if (known !== undefined) return known;
      while (this.#text(this.#next) !== undefined) this.#next++;
      this.add(this.#next, text);
      return this.#next++;
    });
  }

  decode(numbers: Uint32Array): string[] {
    return Array.from(numbers, (number) => this.#text(number) ?? '');
  }
}
