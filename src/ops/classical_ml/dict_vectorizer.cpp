// A map of floats reaches a model as a string tensor with a row for each entry: its key, then its value.
#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <vector>

#include "ops/framework/registry.h"
#include "ops/text/text_operator.h"

namespace plateau {
namespace {

class DictVectorizer : public TextOperator {
 public:
  explicit DictVectorizer(Setup& setup) : TextOperator(setup, 1) {
    for (const std::string& key : setup.attributes().texts("string_vocabulary"))
      keys_.push_back(setup.intern(key));
    for (const int64_t key : setup.attributes().integers("int64_vocabulary"))
      keys_.push_back(setup.intern(std::to_string(key)));
    setup.outputType(0, DataType::Float32);
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(shape.rank() == 2 && shape[1] == 2, "a map must be given as [entries, 2], not {}", shape);
    call.output(0, {1, std::ssize(keys_)});
  }

  void compute(Compute& call) override {
    float* features = call.out<float>(0);
    std::fill_n(features, keys_.size(), 0);
    const std::span<const uint32_t> entries = stringsOf(call.input(0));
    for (size_t at = 0; at < entries.size(); at += 2) {
      std::array<uint32_t, 2> value{};
      applyText(TextFunction::ParseReal, entries.subspan(at + 1, 1), value);
      for (size_t column = 0; column < keys_.size(); ++column) {
        if (keys_[column] == entries[at]) features[column] = static_cast<float>(std::bit_cast<double>(value));
      }
    }
  }

 private:
  std::vector<uint32_t> keys_;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.DictVectorizer", create<DictVectorizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
