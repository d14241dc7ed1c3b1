#include <vector>

#include "ops/framework/registry.h"

namespace plateau {
namespace {

// Joins rows, each cut or filled with zeros to its stated width.
class FeatureVectorizer : public Operator {
 public:
  explicit FeatureVectorizer(Setup& setup) {
    setup.arity(1, Setup::kAny);
    setup.requireTypes(InputSet::all(), kNumberTypes);
    setup.outputType(0, DataType::Float32);
    for (const int64_t width : setup.attributes().integers("inputdimensions")) {
      widths_.push_back(Shape{width}.count());
      total_ += width;
    }
    require(std::ssize(widths_) == setup.inputCount(), "it needs one of inputdimensions for each input");
  }

  void prepare(Prepare& call) override {
    const int64_t rows = rowsOf(call.input(0));
    for (int input = 1; input < call.inputCount(); ++input) {
      require(rowsOf(call.input(input)) == rows, "input {} does not have {} rows", input, rows);
    }
    call.output(0, {rows, total_});
  }

  void compute(Compute& call) override {
    const int64_t rows = call.output(0).shape[0];
    float* out = call.out<float>(0);
    for (int64_t row = 0; row < rows; ++row) {
      for (int input = 0; input < call.inputCount(); ++input) {
        const Tensor& in = call.input(input);
        const int64_t given = in.count() / rows;
        for (int64_t i = 0; i < widths_[input]; ++i)
          *out++ = i < given ? static_cast<float>(in.realAt(row * given + i)) : 0;
      }
    }
  }

 private:
  static int64_t rowsOf(const Tensor& tensor) { return tensor.rank() < 2 ? 1 : tensor.shape[0]; }

  std::vector<int64_t> widths_;
  int64_t total_ = 0;
};

constexpr OperatorEntry kOperators[] = {{"ai.onnx.ml.FeatureVectorizer", create<FeatureVectorizer>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
