// All that passes between the C++ and the TypeScript. The build writes bindings/generated/ and
// web/engine/generated/ from this file, so a field that one side lacks is a compile error.
//
// Embind allocates for strings and handles, and does not check for a full heap. So a call's arguments and
// result are plain numbers, and everything else travels in two lists that stay in JavaScript: what the
// call `takes`, and what it `gives`.
//
// A type is one of these, an enum or a record. `T[]` is a list, and `T?` may be absent.
//   number   any C++ number, or an address
//   flag     a boolean
//   text     UTF-8 in C++, a string in TypeScript
//   shape    a Shape in C++, an array of numbers in TypeScript
//   tensor   (only given) a tensor in the heap: its type, address, dims and strides
//   request  (only taken) feeds that stay in JavaScript, and that the C++ asks about until the call ends

/** Each member's name in C++, and its text in TypeScript. */
export const ENUMS = {
  ErrorCode: {
    OutOfMemory: 'OUT_OF_MEMORY',
    InvalidModel: 'INVALID_MODEL',
    Unsupported: 'UNSUPPORTED',
    InvalidInput: 'INVALID_INPUT',
    Limit: 'LIMIT',
  },
  TextFunction: {
    Lowercase: 'lowercase',
    Uppercase: 'uppercase',
    Concatenate: 'concatenate',
    MatchWhole: 'matchWhole',
    FindTokens: 'findTokens',
    SplitAtPatterns: 'splitAtPatterns',
    SplitAtDelimiter: 'splitAtDelimiter',
    FormatInteger: 'formatInteger',
    FormatUnsigned: 'formatUnsigned',
    FormatReal: 'formatReal',
    ParseInteger: 'parseInteger',
    ParseReal: 'parseReal',
    HashText: 'hashText',
    HashWords: 'hashWords',
  },
  FeedKind: { Absent: 'absent', ShapeOnly: 'shapeOnly', Outside: 'outside', InHeap: 'inHeap' },
  CacheType: { Float32: 'float32', Float16: 'float16', Int8: 'int8' },
};

/**
 * A record that is given is read from any C++ object that has members of these names. A record that is
 * taken arrives as the struct `protocol::Name`.
 */
export const RECORDS = {
  Failure: {
    code: 'ErrorCode',
    message: 'text',
    node: 'text',
    op: 'text',
    neededBytes: 'number',
    exact: 'flag',
  },
  HeapFigures: {
    usedBytes: 'number',
    peakBytes: 'number',
    largestFreeBytes: 'number',
    runBytes: 'number',
    allocations: 'number',
  },
  HeapPlace: { address: 'number', allocation: 'number' },

  DeclaredValue: { name: 'text', type: 'text', hasRank: 'flag', dims: 'shape', dimNames: 'text[]' },
  TextPair: { first: 'text', second: 'text' },
  Signature: { inputs: 'DeclaredValue[]', outputs: 'DeclaredValue[]', metadata: 'TextPair[]' },
  Problem: { code: 'ErrorCode', message: 'text', op: 'text', nodes: 'text[]' },
  Inspection: {
    inputs: 'DeclaredValue[]',
    outputs: 'DeclaredValue[]',
    metadata: 'TextPair[]',
    externalLocations: 'text[]',
    missingOperators: 'text[]',
    problems: 'Problem[]',
  },
  FileRange: { file: 'number', offset: 'number', length: 'number' },
  WeightRead: { step: 'number', range: 'FileRange', isCopy: 'flag' },
  NamedWeight: { name: 'text', tensor: 'tensor' },
  CompileOptions: {
    optimize: 'flag',
    maxLoopTrips: 'number?',
    lastPosition: 'text[]',
    quantizeActivations: 'flag',
    allUpdatable: 'flag',
    updatable: 'text[]',
    expectedBytes: 'number',
  },

  StatePair: { input: 'number', output: 'number' },
  StreamSpec: { state: 'StatePair[]', values: 'request', capacities: 'request', cache: 'CacheType' },
  OutputLimit: { output: 'number', dims: 'shape' },
  LargestCase: { inputs: 'request', outputs: 'OutputLimit[]' },
  Workload: { cases: 'LargestCase[]', stream: 'StreamSpec?' },
  MemoryEstimate: {
    heapBytes: 'number',
    minHeapBytes: 'number',
    weightBytes: 'number',
    runBytes: 'number',
    streamBytes: 'number',
    boundsData: 'flag',
    unbounded: 'text[]',
    plainHeapBytes: 'number',
  },
  OutputForecast: { hasRank: 'flag', openAxes: 'number', shape: 'shape' },
  Progress: { done: 'number', total: 'number' },
  ProfiledStep: { name: 'text', op: 'text', milliseconds: 'number', bytes: 'number' },
};

/**
 * What TypeScript may call. The C++ function gets the `args` (a class's name is a reference to one, and
 * `Class*` may be null), and then what the call `takes`. It returns what the call `gives`, or else a number
 * or nothing. With `givesEach` its last parameter is a function to call with each item, so that a list need
 * not be built in the heap.
 *
 * @type {Record<string, { args?: Record<string, string>, takes?: string, gives?: string, givesEach?: string }>}
 */
export const CALLS = {
  // bindings/heap.cpp
  markBaseline: {},
  describeHeap: { gives: 'HeapFigures' },
  resetPeak: {},
  createAllocation: { args: { bytes: 'uint64_t' }, gives: 'HeapPlace' },
  destroyAllocation: { args: { allocation: 'std::byte*' } },
  makeRoomForProgram: {},
  failToAdd: { args: { heapBytes: 'uint64_t', exact: 'int' } },
  failNthRequest: { args: { n: 'uint64_t' } },

  // bindings/model.cpp
  describeOperators: { givesEach: 'text' },
  seedRandom: { args: { entropy: 'uint64_t' } },
  inspectFile: { gives: 'Inspection' },
  createLoader: {},
  destroyLoader: { args: { loader: 'Loader*' } },
  describeLocations: { args: { loader: 'Loader' }, gives: 'text[]' },
  describeSmallExternals: { args: { loader: 'Loader' }, givesEach: 'FileRange' },
  describeMissing: { args: { loader: 'Loader' }, gives: 'text[]' },
  describeCheckpoint: { args: { loader: 'Loader' }, gives: 'NamedWeight[]' },
  readCheckpointWeight: { args: { loader: 'Loader', index: 'int', destination: 'std::byte*' } },
  compile: { args: { loader: 'Loader' }, takes: 'CompileOptions' },
  destroySession: { args: { session: 'Session*' } },
  describeSession: { args: { session: 'Session' }, gives: 'Signature' },
  bytesToRecompile: { args: { session: 'Session' } },
  sessionBytes: { args: { session: 'Session' } },
  describeStrings: { args: { session: 'Session' }, givesEach: 'text' },
  describeWeights: { args: { session: 'Session' }, gives: 'NamedWeight[]' },
  beginUpdate: { args: { session: 'Session' } },
  finishUpdate: { args: { session: 'Session' } },

  // bindings/run.cpp
  estimate: { args: { session: 'Session' }, takes: 'Workload', gives: 'MemoryEstimate' },
  checkWorkload: { args: { session: 'Session' }, takes: 'Workload' },
  forecast: { args: { session: 'Session' }, takes: 'request', gives: 'OutputForecast[]' },
  beginLoad: { args: { session: 'Session' } },
  describeReads: { args: { session: 'Session' }, givesEach: 'WeightRead' },
  continueLoad: { args: { session: 'Session', until: 'double', endStep: 'int' } },
  describeLoadProgress: { args: { session: 'Session' }, gives: 'Progress' },
  run: { args: { session: 'Session', stream: 'Stream*' }, givesEach: 'tensor' },
  profile: { args: { session: 'Session' }, givesEach: 'ProfiledStep' },
  beginRun: { args: { session: 'Session', stream: 'Stream*' } },
  continueRun: { args: { session: 'Session', until: 'double' } },
  describeRunProgress: { args: { session: 'Session' }, gives: 'Progress' },
  describeOutputs: { args: { session: 'Session' }, givesEach: 'tensor' },
  holdOutputs: { args: { session: 'Session' }, takes: 'number[]', givesEach: 'HeapPlace' },
  commitRun: { args: { session: 'Session' } },
  endRun: { args: { session: 'Session' } },
  createStream: { args: { session: 'Session' }, takes: 'StreamSpec' },
  destroyStream: { args: { stream: 'Stream*' } },
  streamBytes: { args: { stream: 'Stream' } },
  resetStream: { args: { stream: 'Stream' }, takes: 'request' },
  streamLength: { args: { stream: 'Stream' } },
  rewindStream: { args: { stream: 'Stream', length: 'uint64_t' } },
  beginSnapshot: { args: { stream: 'Stream' } },
  endSnapshot: { args: { stream: 'Stream' } },
  describeState: { args: { stream: 'Stream', index: 'int' }, gives: 'tensor' },
  decodeState: { args: { stream: 'Stream', index: 'int', first: 'int' }, gives: 'tensor' },
};

/**
 * What the C++ may ask of JavaScript during a call: each one's result and parameters, in C. Addresses are
 * doubles, since JavaScript would read an int above 2 GiB as negative.
 */
export const IMPORTS = {
  take: 'double()',
  takeBytes: 'void(double to)',
  put: 'void(double value)',
  putText: 'void(double from, double length)',
  putTensor: 'void(double from)',
  now: 'double()',
  fileSize: 'double(int file)',
  readFile: 'bool(int file, double offset, double to, double length)',
  applyText: 'int(int number, double from, double count, int parameter, double to, double room)',
  describeFeed: 'void(int request, int input, double to)',
  copyFeed: 'int(int request, int input, double to)',
  copyFeedPart: 'void(int request, int input, double first, double count, double to)',
  wants: 'bool(int request, int output)',
};

/**
 * Arrays of doubles on the C++ stack, which JavaScript reads or fills in place: every run passes its feeds
 * and outputs so. Each field has its length, in which 'rank' is the highest rank; that field comes last.
 */
export const LAYOUTS = {
  FeedFields: { kind: 1, type: 1, address: 1, rank: 1, dims: 'rank' },
  TensorFields: { type: 1, address: 1, rank: 1, hasStrides: 1, dimsThenStrides: '2 * rank' },
};
