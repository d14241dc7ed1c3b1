// onnxruntime's MurmurHash3, which scikit-learn's FeatureHasher becomes. Texts are outside the heap, so their
// host does the hashing, and for the sake of one implementation that of numbers too.
#include "core/text.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

using enum DataType;

class MurmurHash : public Operator {
 public:
  explicit MurmurHash(Setup& setup) : seed_(static_cast<int>(setup.attributes().integer("seed", 0))) {
    setup.arity(1, 1);
    setup.requireTypes({0}, {String, Int32, UInt32, Int64, UInt64, Float32, Float64});
    setup.outputType(0, setup.attributes().flag("positive", true) ? UInt32 : Int32);
    setup.neverFold();
  }

  void prepare(Prepare& call) override { call.output(0, call.input(0).shape); }

  void compute(Compute& call) override {
    const Tensor& keys = call.input(0);
    const TextFunction function = keys.type == String ? TextFunction::HashText : TextFunction::HashWords;
    const size_t words = elementSize(keys.type) / sizeof(uint32_t);
    for (size_t key = 0, count = keys.count(); key < count; ++key)
      applyText(function, {keys.as<uint32_t>() + key * words, words}, {call.out<uint32_t>(0) + key, 1},
                seed_);
  }

 private:
  int seed_;
};

constexpr OperatorEntry kOperators[] = {{"com.microsoft.MurmurHash3", create<MurmurHash>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
