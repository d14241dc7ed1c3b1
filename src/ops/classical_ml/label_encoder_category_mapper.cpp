#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "core/element_store.h"
#include "ops/classical_ml/dictionary.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// Equal for equal elements of one type, and for all NaNs.
uint64_t keyAt(const Tensor& tensor, size_t offset) {
  if (tensor.type == DataType::Int64) return tensor.as<uint64_t>()[offset];
  if (!kFloatTypes.contains(tensor.type)) return tensor.integerAt(offset);
  const double value = tensor.realAt(offset);
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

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
    if (kSubByteTypes.contains(tensor.type)) unsupported("{} lists are not supported", tensor.type);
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
    std::byte* to = call.output(0).data;
    for (size_t i = 0, count = in.count(); i < count; ++i, to += size) {
      const size_t position = std::min<size_t>(positions_.find(keyAt(in, i)), values_.words.size() - 1);
      copySlice(reinterpret_cast<const std::byte*>(&values_.words[position]), to, size);
    }
  }

 private:
  int64_t readDefault(Setup& setup) const {
    const Attributes& attributes = setup.attributes();
    // Exporters write several defaults, and only the one of the output's type applies.
    setup.ignoreAttributes({"default_float", "default_int64", "default_string"});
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

constexpr OperatorEntry kOperators[] = {
    {"ai.onnx.ml.CategoryMapper", create<Mapper, true>},
    {"ai.onnx.ml.LabelEncoder", create<Mapper, false>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
