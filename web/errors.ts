export type ErrorCode =
  | 'OUT_OF_MEMORY'
  | 'INVALID_MODEL'
  | 'UNSUPPORTED'
  | 'INVALID_INPUT'
  | 'LIMIT'
  | 'DISPOSED'
  | 'BUSY'
  | 'ABORTED'
  | 'FETCH_FAILED'
  | 'ENVIRONMENT';

export interface ErrorFields {
  node?: string;
  neededBytes?: number;
  exact?: boolean;
  operators?: string[];
  cause?: unknown;
}

/** Every failure. After any of them the runtime and its sessions work as before. */
export class PlateauError extends Error {
  override readonly name = 'PlateauError';
  readonly code: ErrorCode;
  /** The node at fault, where there is one. */
  declare readonly node?: string;
  /** OUT_OF_MEMORY: a `heapBytes` with which the call would succeed; for a load, its `maxShapes` too. */
  declare readonly neededBytes?: number;
  /** False where `neededBytes` is only a lower bound: sizes depend on data, with no bound or a far larger one. */
  declare readonly exact?: boolean;
  /** UNSUPPORTED: every operator the model needs and the runtime lacks. */
  declare readonly operators?: string[];

  constructor(code: ErrorCode, message: string, { cause, ...fields }: ErrorFields = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, fields);
  }
}
