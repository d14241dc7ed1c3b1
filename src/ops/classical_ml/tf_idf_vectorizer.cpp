#include <algorithm>
#include <vector>

#include "ops/classical_ml/dictionary.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

class TfIdfVectorizer : public Operator {
 public:
  explicit TfIdfVectorizer(Setup& setup)
      : mode_(static_cast<Mode>(setup.attributes().choice("mode", {"TF", "IDF", "TFIDF"}))),
        shortest_(setup.attributes().integer("min_gram_length")),
        longest_(setup.attributes().integer("max_gram_length")),
        mostSkipped_(setup.attributes().integer("max_skip_count")) {
    setup.arity(1, 1);
    setup.outputType(0, DataType::Float32);
    require(shortest_ > 0 && longest_ >= shortest_ && mostSkipped_ >= 0,
            "its gram lengths or skip count are out of range");
    DataType type;
    const std::vector<int64_t> pool = labelList(setup, "pool_int64s", "pool_strings", type);
    setup.requireTypes({0}, type == DataType::String ? kStringType : kIndexTypes);
    readGrams(pool, setup.attributes());
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() <= 2, "its input must be [words] or [rows, words], not {}", shape);
    call.output(0, shape.rank() == 2 ? Shape{shape[0], width_} : Shape{width_});
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const int64_t words = in.rank() == 0 ? 1 : in.shape.back();
    for (int64_t row = 0, rows = call.output(0).count() / width_; row < rows; ++row) {
      float* counts = call.out<float>(0) + row * width_;
      std::fill_n(counts, width_, 0);
      for (int64_t skipped = 0; skipped <= std::min(mostSkipped_, words); ++skipped) {
        for (int64_t start = 0; start < words; ++start) {
          countGramsFrom(in, row * words + start, (row + 1) * words, skipped + 1, counts);
        }
      }
    }
  }

 private:
  enum class Mode : uint8_t { Tf, Idf, TfIdf };

  struct Gram {
    uint32_t output;
    float weight;
  };

  static uint64_t edge(uint32_t prefix, uint32_t word) { return uint64_t{prefix} << 32 | word; }

  void readGrams(const std::vector<int64_t>& pool, const Attributes& attributes) {
    // Where in the pool the grams of one word begin, of two words, and so on.
    const std::span<const int64_t> starts = attributes.integers("ngram_counts");
    const std::span<const int64_t> outputs = attributes.integers("ngram_indexes");
    const std::span<const float> weights = attributes.reals("weights");
    require(weights.empty() || weights.size() == outputs.size(), "it needs a weight for each gram");
    size_t gram = 0;
    for (size_t length = 1; length <= starts.size(); ++length) {
      const int64_t begin = starts[length - 1];
      const int64_t end = length < starts.size() ? starts[length] : std::ssize(pool);
      require(begin >= 0 && begin <= end && end <= std::ssize(pool) && (end - begin) % length == 0,
              "its ngram_counts do not fit its pool");
      for (int64_t at = begin; at < end; ++gram) {
        uint32_t prefix = 0;
        for (size_t i = 0; i < length; ++i) {
          prefix = prefixes_.add(edge(prefix, words_.add(pool[at++], words_.size())), prefixes_.size() + 1);
        }
        require(gram < outputs.size() && outputs[gram] >= 0 && outputs[gram] < limits::kElements,
                "its ngram_indexes do not fit its pool");
        wholeGrams_.add(prefix, gram);
        grams_.push_back({static_cast<uint32_t>(outputs[gram]), weights.empty() ? 1 : weights[gram]});
        width_ = std::max(width_, outputs[gram] + 1);
      }
    }
  }

  void countGramsFrom(const Tensor& in, int64_t at, int64_t end, int64_t step, float* counts) const {
    uint32_t prefix = 0;
    for (int64_t length = 1; length <= longest_ && at < end; ++length, at += step) {
      prefix = prefixes_.find(edge(prefix, words_.find(in.integerAt(at))));
      if (prefix == Dictionary::kAbsent) return;
      // A single word is the same at every step, and counts once.
      if (length < shortest_ || (length == 1 && step > 1)) continue;
      const uint32_t found = wholeGrams_.find(prefix);
      if (found == Dictionary::kAbsent) continue;
      const Gram& gram = grams_[found];
      if (mode_ == Mode::Idf) counts[gram.output] = 0;
      counts[gram.output] += mode_ == Mode::Tf ? 1 : gram.weight;
    }
  }

  Mode mode_;
  int64_t shortest_;
  int64_t longest_;
  int64_t mostSkipped_;
  // A trie: words have numbers, a prefix and a word give a longer prefix, and some prefixes are grams.
  Dictionary words_;
  Dictionary prefixes_;
  Dictionary wholeGrams_;
  std::vector<Gram> grams_;
  int64_t width_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"TfIdfVectorizer", create<TfIdfVectorizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
