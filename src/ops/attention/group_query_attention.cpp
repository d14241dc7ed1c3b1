// onnxruntime's GroupQueryAttention. Each sample has a length of its own, and so its own place in the cache.
#include <algorithm>

#include "kernels/movement/copy.h"
#include "kernels/movement/encoded_rows.h"
#include "ops/attention/attention_operator.h"
#include "ops/attention/heads.h"
#include "ops/attention/key_value_cache.h"
#include "ops/framework/inference.h"
#include "ops/framework/registry.h"
#include "ops/framework/shape_checks.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

enum Input : uint8_t {
  Query,
  Key,
  Value,
  PastKey,
  PastValue,
  LastPositions,
  TotalLength,
  Cosines,
  Sines,
  Positions,
  ScoreBias,
  Sinks,
  KeyScales,
  ValueScales,
  QueryNorm,
  KeyNorm,
  QueryLengths
};

// One sample's tokens, counted from the start of its sequence.
struct Progress {
  int64_t before;
  int64_t after;
};

// Returns the setup, so that these refusals can come before any check of the cache's type.
Setup& refuseMissingForms(Setup& setup) {
  const Attributes& attributes = setup.attributes();
  setup.arity(1, QueryLengths + 1, 1, 4);
  if (attributes.text("k_quant_type", "NONE") != "NONE" ||
      attributes.text("v_quant_type", "NONE") != "NONE" || setup.hasInput(KeyScales) ||
      setup.hasInput(ValueScales)) {
    unsupported("a cache that the model quantises is not supported: use a stream's `cache` option");
  }
  // It only describes the form just refused.
  setup.ignoreAttributes({"kv_cache_bit_width"});
  return setup;
}

class GroupQueryAttention : public AttentionOperator {
 public:
  explicit GroupQueryAttention(Setup& setup)
      : AttentionOperator(scaleUnlessZero(refuseMissingForms(setup))),
        queryHeads_(countAttribute(setup, "num_heads", 0, 1)),
        keyHeads_(countAttribute(setup, "kv_num_heads", 0, 1)),
        window_(countAttribute(setup, "local_window_size", -1, -1)),
        slides_(setup.attributes().flag("sliding_window_cache")),
        rotates_(setup.attributes().flag("do_rotary")),
        isSmooth_(setup.attributes().integer("smooth_softmax", 0) == 1),
        keys_(setup, Query, PastKey, 1),
        values_(setup, Query, PastValue, 2) {
    const Attributes& attributes = setup.attributes();
    const bool isCausal = attributes.flag("causal", true);
    require(setup.hasInput(Key) == setup.hasInput(Value), "key and value go together");
    require(setup.hasInput(PastKey) == setup.hasInput(PastValue), "past_key and past_value go together");
    require(isCausal || (window_ <= 0 && !setup.hasInput(QueryLengths)),
            "local_window_size and query_seqlens need causal attention");
    require(!slides_ || (window_ > 0 && setup.hasInput(PastKey)),
            "sliding_window_cache needs local_window_size and a past");
    setup.requireTypes({Query}, kFloatTypes);
    setup.requireTypes({LastPositions, TotalLength, QueryLengths}, {DataType::Int32});
    setup.requireTypes({Positions}, {DataType::Int64});
    setup.computeIn({Query, Key, Value, Cosines, Sines, ScoreBias, Sinks}, {DataType::Float32});
    setup.acceptsStrides({ScoreBias});
    setup.overwritesState({PastKey, PastValue});
    setup.readsValues({TotalLength});
    // A pass puts the norms before the node, which must therefore be there for it to see.
    require(setup.hasInput(QueryNorm) == setup.hasInput(KeyNorm),
            "q_norm_weight and k_norm_weight go together");
    setup.deferAttributes({"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
    if (setup.hasInput(QueryNorm)) setup.neverFold();

    rotation_.isInterleaved = attributes.flag("rotary_interleaved");
    attention_.softcap = attributes.real("softcap", 0);
    if (isCausal) attention_.keysAfter = 0;
    // The window counts the query's own token.
    if (window_ > 0) attention_.keysBefore = window_ - 1;
    attention_.unseenScore = 0;
    attention_.scoreStage = attributes.integer("qk_output", 0) == 2 ? kernels::ScoreStage::Probabilities
                                                                    : kernels::ScoreStage::Masked;
  }

  void prepare(Prepare& call) override {
    const Shape query = heads(call, Query).shape;
    const Shape key = heads(call, Key).shape;
    const int64_t samples = query[0];
    const int64_t queries = query[2];
    borrows_ = key[2] == 0 && queries > 0 && call.hasInput(PastKey) && !call.hasInput(QueryLengths);
    require((key[2] == queries || borrows_) && heads(call, Value).shape == key,
            "query, key and value do not suit each other");
    past_ = keys_.pastLength(call, key);
    require(values_.pastLength(call, key) == past_, "past_key and past_value differ in length");
    require(!slides_ || past_ >= window_, "a cache of {} tokens cannot hold a window of {}", past_, window_);
    total_ = call.integer(TotalLength);
    // With query_seqlens it is only a bound, and a sliding cache holds only the last of the tokens.
    const bool isBound = call.hasInput(QueryLengths);
    require(total_ >= (slides_ && isBound ? 1 : queries) && (slides_ || isBound || total_ <= past_ + key[2]),
            "total_sequence_length is {}, for {} past and {} new tokens", total_, past_, key[2]);
    for (const Input lengths : {LastPositions, QueryLengths}) {
      require((lengths == QueryLengths && !isBound) || call.input(lengths).count() == samples,
              "seqlens_k and query_seqlens must have one value for each of {} samples", samples);
    }

    // The first of several queries may need keys that a sliding cache drops to make room for the last.
    stages_ = slides_ && queries > 1 && !borrows_;
    Shape staged = key;
    staged[2] = window_ - 1 + queries;
    describe(call, query, key, key, slides_ ? std::max(past_, staged[2]) : total_);
    if (stages_) {
      stagedShape_ = staged;
      for (Scratch<float>& room : staged_) room = call.scratch<float>(staged.count());
    }

    requireShape(call, Sinks, {queryHeads_}, "head_sink");
    if (call.hasInput(ScoreBias)) call.input(ScoreBias).broadcastStrides(biasShape(call));
    if (rotates_) prepareRotation(call, query);
    spans_ = call.scratch<kernels::KeySpan>(samples);
    if (isSmooth_) zeroSinks_ = call.scratch<float>(queryHeads_);

    for (KeyValueCache* cache : {&keys_, &values_}) {
      borrows_ ? cache->prepareToBorrow(call)
               : cache->prepareToPlace(call, key, slides_ ? past_ : std::max(total_, past_));
    }
    outputMerged(call);
    if (call.wants(3) && !slides_) call.output(3, scoreShape());
  }

  void infer(Inference& call) override {
    // The total lies between the new tokens and all tokens, which ranges of the three alone do not show.
    if (!slides_ && !call.hasInput(QueryLengths) && call.input(Query).rank() == 3 &&
        call.input(TotalLength).isSmall()) {
      const Expr& queries = call.input(Query).dims[1];
      const Expr past =
          call.hasInput(PastKey) && call.input(PastKey).rank() == 4 ? call.input(PastKey).dims[2] : 0;
      Exprs total = call.elements(TotalLength);
      for (Expr& length : total) length = length.within(queries.least(), (past + queries).most());
      call.assumeElements(TotalLength, std::move(total));
    }
    call.probe();
  }

  void compute(Compute& call) override {
    kernels::KeySpan* spans = call.scratch(spans_);
    for (int sample = 0; sample < attention_.batch[0]; ++sample) spans[sample] = spanOf(call, sample);
    attention_.spans = spans;

    Tensor query = heads(call, Query);
    Tensor key = heads(call, Key);
    if (rotates_) {
      rotation_.cosines = call.in<float>(Cosines);
      rotation_.sines = call.in<float>(Sines);
      findPositions(call);
      query = rotated(call, query, rotatedQuery_);
      key = rotated(call, key, rotatedKey_);
    }
    if (call.hasInput(ScoreBias)) addMask(call.input(ScoreBias), biasShape(call));
    attention_.sinks = call.in<float>(Sinks);
    if (isSmooth_ && !call.hasInput(Sinks)) {
      std::fill_n(call.scratch(zeroSinks_), queryHeads_, 0.0F);
      attention_.sinks = call.scratch(zeroSinks_);
    }
    attention_.scores = call.out<float>(3);
    attend(call, query, store(call, keys_, key, staged_[0]),
           store(call, values_, heads(call, Value), staged_[1]));
  }

 private:
  Tensor heads(const Call& call, Input input) const {
    if (call.hasInput(Key)) return splitHeads(call.input(input), input == Query ? queryHeads_ : keyHeads_);
    // The query holds the key and the value too.
    const int64_t all = queryHeads_ + int64_t{2} * keyHeads_;
    const Tensor packed = splitHeads(call.input(Query), static_cast<int>(std::min(all, limits::kElements)));
    require(all == packed.shape[1], "{} heads are too many", all);
    return input == Query ? narrowed(packed, 1, 0, queryHeads_)
                          : narrowed(packed, 1, queryHeads_ + (input - Key) * keyHeads_, keyHeads_);
  }

  // The bias has a column for every token of the sequence, and may have more.
  Shape biasShape(const Call& call) const {
    Shape shape = scoreShape();
    shape[3] = std::max(total_, requireRank(call, ScoreBias, 4, "attention_bias")[3]);
    return shape;
  }

  // A first prompt is padded on the right, and replaces whatever the cache holds.
  bool isFirstPrompt(const Call& call) const {
    return total_ == attention_.queries && !call.hasInput(QueryLengths);
  }

  Progress progressOf(const Call& call, int sample) const {
    const int64_t after = call.input(LastPositions).integerAt(sample) + 1;
    const int64_t added = call.hasInput(QueryLengths) ? call.input(QueryLengths).integerAt(sample)
                          : isFirstPrompt(call)       ? after
                                                      : attention_.queries;
    const int64_t before = after - added;
    require(after > 0 && after <= total_ && before >= 0 && (slides_ || before <= past_),
            "seqlens_k is {}, for {} new tokens, {} past ones and a total of {}", after - 1, added, past_,
            total_);
    require(added >= 0 && added <= attention_.queries, "query_seqlens is {}, for {} queries", added,
            attention_.queries);
    return {before, after};
  }

  // How many of a sequence's last tokens the cache holds. A sliding cache that overflows drops all that are
  // outside the window at once.
  int64_t heldOf(int64_t tokens) const {
    if (!slides_ || tokens <= past_) return tokens;
    return tokens - roundUp(tokens - past_, past_ - window_ + 1);
  }

  // How many earlier tokens a staged window starts with.
  int64_t stagedOf(const Progress& progress) const { return std::min<int64_t>(progress.before, window_ - 1); }

  kernels::KeySpan spanOf(const Call& call, int sample) const {
    const Progress progress = progressOf(call, sample);
    const int64_t start =
        stages_ ? progress.before - stagedOf(progress) : progress.after - heldOf(progress.after);
    return {static_cast<int>(progress.after - start), static_cast<int>(progress.before - start),
            static_cast<int>(start)};
  }

  void prepareRotation(Prepare& call, const Shape& query) {
    const Shape& angles = requireRank(call, Cosines, 2, "cos_cache");
    require(call.input(Sines).shape == angles && 2 * angles[1] <= query[3],
            "cos_cache and sin_cache do not suit heads of {}", query[3]);
    rotation_.pairs = static_cast<int>(angles[1]);
    if (call.hasInput(Positions)) {
      const int64_t needed = isFirstPrompt(call) ? 1 : query[0] * query[2];
      require(call.input(Positions).count() >= needed, "position_ids must have {} values", needed);
    }
    positions_ = call.scratch<int>(query[0] * query[2]);
    rotatedQuery_ = call.scratch<float>(query.count());
    rotatedKey_ = call.scratch<float>(heads(call, Key).count());
  }

  void findPositions(const Compute& call) const {
    const int64_t* given = call.in<int64_t>(Positions);
    const int64_t known = call.input(Cosines).shape[0];
    const int queries = attention_.queries;
    // A first prompt's positions count up from the first one given.
    const bool counts = given == nullptr || isFirstPrompt(call);
    for (int sample = 0, token = 0; sample < attention_.batch[0]; ++sample) {
      const Progress progress = progressOf(call, sample);
      for (int query = 0; query < queries; ++query, ++token) {
        const int64_t start = given == nullptr ? progress.before : given[counts ? 0 : token];
        const int offset = counts ? query : 0;
        const bool isKnown = start >= 0 && start < known - offset;
        const bool isPadding = query >= progress.after - progress.before;
        require(isKnown || (isPadding && known > 0), "a position is outside cos_cache, which has {}", known);
        call.scratch(positions_)[token] = isKnown ? static_cast<int>(start + offset) : 0;
      }
    }
  }

  Tensor rotated(const Compute& call, const Tensor& from, Scratch<float> room) const {
    const Tensor to = Tensor::contiguous(DataType::Float32, from.shape, call.scratch(room));
    rotateHeads(rotation_, call.scratch(positions_), from, to);
    return to;
  }

  // Puts each sample's new rows after its earlier ones. Returns what the queries are to read.
  Tensor store(const Compute& call, const KeyValueCache& cache, const Tensor& added,
               Scratch<float> room) const {
    const Tensor all = cache.open(call);
    if (borrows_) return all;
    const Tensor result =
        stages_ ? Tensor::contiguous(DataType::Float32, stagedShape_, call.scratch(room)) : all;
    for (int sample = 0; sample < all.shape[0]; ++sample) {
      const auto rowsOf = [sample](const Tensor& tensor, int64_t first, int64_t count) {
        return narrowed(narrowed(tensor, 0, sample, 1), 2, first, count);
      };
      const Progress progress = progressOf(call, sample);
      const int64_t count = progress.after - progress.before;
      const int64_t heldBefore = heldOf(progress.before);
      if (stages_) {
        const int64_t earlier = stagedOf(progress);
        kernels::copyConverting(rowsOf(all, heldBefore - earlier, earlier), rowsOf(result, 0, earlier));
        kernels::copy(rowsOf(added, 0, count), rowsOf(result, earlier, count));
      }
      const int64_t kept = std::max<int64_t>(heldOf(progress.after) - count, 0);
      const int64_t stored = heldOf(progress.after) - kept;
      // onnxruntime stores a first prompt's padding too, unless the cache slides.
      const Tensor rows = isFirstPrompt(call) && !slides_ ? rowsOf(added, 0, added.shape[2])
                                                          : rowsOf(added, count - stored, stored);
      cache.place(call, all, sample, rows, kept > 0 ? heldBefore - kept : 0, kept);
    }
    return result;
  }

  int queryHeads_;
  int keyHeads_;
  int window_;
  // The cache has a fixed length, and holds only the last tokens.
  bool slides_;
  bool rotates_;
  bool isSmooth_;
  kernels::Rotation rotation_;
  KeyValueCache keys_;
  KeyValueCache values_;

  int64_t past_ = 0;
  int64_t total_ = 0;
  // There are no new keys: the past is another layer's cache, which already holds this step's.
  bool borrows_ = false;
  // The queries read a copy of the window and the new rows, in `staged_`, instead of the cache.
  bool stages_ = false;
  Shape stagedShape_;
  Scratch<float> staged_[2];
  Scratch<kernels::KeySpan> spans_;
  Scratch<int> positions_;
  Scratch<float> rotatedQuery_;
  Scratch<float> rotatedKey_;
  Scratch<float> zeroSinks_;
};

constexpr OperatorEntry kOperators[] = {{"com.microsoft.GroupQueryAttention", create<GroupQueryAttention>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
