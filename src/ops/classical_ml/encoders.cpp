// Operators that look up categories and words. A string is its index, so it is looked up as a number is.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <unordered_map>

#include "kernels/movement/copy.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr TypeSet kStringType{DataType::String};

// Gives keys a number each.
class Dictionary {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  // A key keeps its first number, which is returned.
  uint32_t add(uint64_t key, uint32_t number) { return numbers_.try_emplace(key, number).first->second; }
  uint32_t find(uint64_t key) const {
    const auto found = numbers_.find(key);
    return found != numbers_.end() ? found->second : kAbsent;
  }
  uint32_t size() const { return numbers_.size(); }

 private:
  std::unordered_map<uint64_t, uint32_t> numbers_;
};

// Equal for equal elements of one type, and for all NaNs.
uint64_t keyAt(const Tensor& tensor, size_t offset) {
  if (!kFloatTypes.contains(tensor.type)) return tensor.integerAt(offset);
  const double value = tensor.realAt(offset);
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

void requireCategories(const Setup& setup, DataType categories) {
  setup.requireTypes({0}, categories == DataType::String ? kStringType : kNumberTypes);
}

class OneHotEncoder : public Operator {
 public:
  explicit OneHotEncoder(Setup& setup) : allowsUnknown_(setup.attributes().flag("zeros", true)) {
    setup.arity(1, 1);
    DataType type;
    for (const int64_t category : labelList(setup, "cats_int64s", "cats_strings", type))
      categories_.add(category, count_++);
    requireCategories(setup, type);
    setup.outputType(0, DataType::Float32);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    shape.push(count_);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    std::memset(call.output(0).data, 0, call.output(0).bytes());
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      const bool isNumber = !std::isnan(in.realAt(i));
      const uint32_t category = isNumber ? categories_.find(in.integerAt(i)) : Dictionary::kAbsent;
      require(allowsUnknown_ || category != Dictionary::kAbsent, "element {} is of no known category", i);
      if (category != Dictionary::kAbsent) call.out<float>(0)[i * count_ + category] = 1;
    }
  }

 private:
  bool allowsUnknown_;
  Dictionary categories_;
  uint32_t count_ = 0;
};

// A list of elements of any type, each in the low bytes of a word.
struct Column {
  DataType type = DataType::Undefined;
  std::vector<int64_t> words;

  // The first of these attributes that is there.
  static Column read(Setup& setup, std::initializer_list<std::string_view> names) {
    Column column;
    for (const std::string_view name : names) {
      const Attribute* attribute = setup.attributes().find(name);
      if (attribute == nullptr || column.type != DataType::Undefined) continue;
      if (attribute->tensor != nullptr) {
        column.append(*setup.attributes().tensor(name));
      } else if (!attribute->ints.empty()) {
        column = {DataType::Int64, attribute->ints};
      } else if (!attribute->floats.empty()) {
        column.type = DataType::Float32;
        for (const float value : attribute->floats) column.words.push_back(std::bit_cast<uint32_t>(value));
      } else if (!attribute->strings.empty()) {
        column.type = DataType::String;
        for (const std::string& text : attribute->strings) column.words.push_back(setup.intern(text));
      }
    }
    return column;
  }

  void append(const Tensor& tensor) {
    if (kNibbleTypes.contains(tensor.type)) unsupported("{} lists are not supported", tensor.type);
    type = tensor.type;
    const size_t size = elementSize(type);
    for (size_t i = 0, count = tensor.count(); i < count; ++i) {
      words.push_back(0);
      std::memcpy(&words.back(), tensor.data + i * size, size);
    }
  }
};

// LabelEncoder and CategoryMapper.
class Mapper : public Operator {
 public:
  Mapper(Setup& setup, bool mapsCategories) {
    setup.arity(1, 1);
    Column keys;
    if (mapsCategories || setup.attributes().has("classes_strings")) {
      // Strings and integers, in the direction that the input's type gives.
      keys = Column::read(setup, {"cats_strings", "classes_strings"});
      values_ = Column::read(setup, {"cats_int64s"});
      if (!mapsCategories) {
        values_.type = DataType::Int64;
        while (values_.words.size() < keys.words.size()) values_.words.push_back(values_.words.size());
      }
      if (setup.inputType(0) != DataType::String) std::swap(keys, values_);
    } else {
      keys = Column::read(setup, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
      values_ = Column::read(setup, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
    }
    require(!keys.words.empty() && keys.words.size() == values_.words.size(), "it has {} keys for {} values",
            keys.words.size(), values_.words.size());
    setup.requireTypes({0}, {keys.type});
    setup.outputType(0, values_.type);
    // The last of equal keys counts.
    for (size_t i = keys.words.size(); i-- > 0;) {
      positions_.add(keyAt(Tensor::contiguous(keys.type, {}, &keys.words[i]), 0), i);
    }
    values_.words.push_back(readDefault(setup));
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const size_t size = elementSize(values_.type);
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      const size_t position = std::min<size_t>(positions_.find(keyAt(in, i)), values_.words.size() - 1);
      kernels::copyBytes(reinterpret_cast<const std::byte*>(&values_.words[position]),
                         call.output(0).data + i * size, size);
    }
  }

 private:
  int64_t readDefault(Setup& setup) const {
    const Attributes& attributes = setup.attributes();
    const Column given = Column::read(setup, {"default_tensor"});
    if (!given.words.empty()) {
      require(given.type == values_.type, "its default is {} where {} is needed", given.type, values_.type);
      return given.words[0];
    }
    if (values_.type == DataType::String) return setup.intern(attributes.text("default_string", "_Unused"));
    if (!kFloatTypes.contains(values_.type)) return attributes.integer("default_int64", -1);
    int64_t word = 0;
    storeReal(Tensor::contiguous(values_.type, {}, &word), 0, attributes.real("default_float", -0.0F));
    return word;
  }

  Dictionary positions_;
  // The last is the default.
  Column values_;
};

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

constexpr OperatorEntry kOperators[] = {
    {"TfIdfVectorizer", create<TfIdfVectorizer>},
    {"ai.onnx.ml.CategoryMapper", create<Mapper, true>},
    {"ai.onnx.ml.LabelEncoder", create<Mapper, false>},
    {"ai.onnx.ml.OneHotEncoder", create<OneHotEncoder>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
