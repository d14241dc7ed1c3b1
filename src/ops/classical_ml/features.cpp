// The operators of ai.onnx.ml that prepare numeric features, and ZipMap.
#include <algorithm>
#include <cmath>

#include "kernels/movement/copy.h"
#include "ops/classical_ml/predictor.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// The output has the input's shape, whose last axis is the features.
class FeatureMap : public Operator {
 public:
  void prepare(Prepare& call) final {
    const Shape& shape = call.input(0).shape;
    const int64_t features = shape.empty() ? 1 : shape.back();
    require(listed_ == 1 || listed_ == features, "it needs {} features, but its input has the shape {}",
            listed_, shape);
    call.output(0, shape);
  }

 protected:
  explicit FeatureMap(Setup& setup) {
    setup.arity(1, 1);
    setup.requireTypes({0}, kNumberTypes);
  }

  // A list has one value for all features, or one for each.
  void checkList(size_t size) {
    require(size > 0 && (size == 1 || listed_ == 1 || size == listed_), "a list of {} values does not fit it",
            size);
    listed_ = std::max(listed_, size);
  }

 private:
  size_t listed_ = 1;
};

class Scaler : public FeatureMap {
 public:
  explicit Scaler(Setup& setup)
      : FeatureMap(setup),
        offsets_(realList(setup.attributes(), "offset")),
        scales_(realList(setup.attributes(), "scale")) {
    setup.outputType(0, DataType::Float32);
    if (offsets_.empty()) offsets_.push_back(0);
    if (scales_.empty()) scales_.push_back(1);
    checkList(offsets_.size());
    checkList(scales_.size());
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      // Trees that follow split on the last bit, so round where float32 arithmetic would.
      double centred = in.realAt(i) - offsets_[i % offsets_.size()];
      if (in.type != DataType::Float64) centred = static_cast<float>(centred);
      storeReal(call.output(0), i, centred * scales_[i % scales_.size()]);
    }
  }

 private:
  std::vector<double> offsets_;
  std::vector<double> scales_;
};

class Imputer : public FeatureMap {
 public:
  explicit Imputer(Setup& setup) : FeatureMap(setup), isReal_(kFloatTypes.contains(setup.inputType(0))) {
    const Attributes& attributes = setup.attributes();
    const std::span<const int64_t> integers = attributes.integers("imputed_value_int64s");
    integers_.assign(integers.begin(), integers.end());
    reals_ = realList(attributes, "imputed_value_floats");
    missingInteger_ = attributes.integer("replaced_value_int64", 0);
    missingReal_ = attributes.real("replaced_value_float", 0);
    checkList(isReal_ ? reals_.size() : integers_.size());
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const Tensor& out = call.output(0);
    const size_t size = elementSize(in.type);
    kernels::copy(in, out);
    for (size_t i = 0, count = in.count(); i < count; ++i) {
      if (isReal_ && (std::isnan(missingReal_) ? std::isnan(in.realAt(i)) : in.realAt(i) == missingReal_)) {
        storeReal(out, i, reals_[i % reals_.size()]);
      } else if (!isReal_ && in.integerAt(i) == missingInteger_) {
        kernels::copyBytes(reinterpret_cast<const std::byte*>(&integers_[i % integers_.size()]),
                           out.data + i * size, size);
      }
    }
  }

 private:
  bool isReal_;
  std::vector<int64_t> integers_;
  std::vector<double> reals_;
  int64_t missingInteger_;
  double missingReal_;
};

class Binarizer : public FeatureMap {
 public:
  explicit Binarizer(Setup& setup) : FeatureMap(setup), threshold_(setup.attributes().real("threshold", 0)) {}

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    for (size_t i = 0, count = in.count(); i < count; ++i)
      storeReal(call.output(0), i, in.realAt(i) > threshold_ ? 1 : 0);
  }

 private:
  double threshold_;
};

class Normalizer : public FeatureMap {
 public:
  explicit Normalizer(Setup& setup)
      : FeatureMap(setup), norm_(static_cast<Norm>(setup.attributes().choice("norm", {"MAX", "L1", "L2"}))) {
    setup.outputType(0, DataType::Float32);
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const size_t features = in.rank() == 0 ? 1 : in.shape.back();
    for (size_t first = 0, count = in.count(); first < count; first += features) {
      double norm = norm_ == Norm::Max ? -INFINITY : 0;
      for (size_t i = first; i < first + features; ++i) {
        const double x = in.realAt(i);
        norm = norm_ == Norm::Max ? std::max(norm, x) : norm + (norm_ == Norm::L1 ? std::fabs(x) : x * x);
      }
      if (norm_ == Norm::L2) norm = std::sqrt(norm);
      for (size_t i = first; i < first + features; ++i)
        storeReal(call.output(0), i, in.realAt(i) / (norm == 0 ? 1 : norm));
    }
  }

 private:
  enum class Norm : uint8_t { Max, L1, L2 };

  Norm norm_;
};

class ArrayFeatureExtractor : public Operator {
 public:
  explicit ArrayFeatureExtractor(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, kIndexTypes);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    require(!shape.empty(), "its input cannot be a scalar");
    shape.back() = call.input(1).count();
    if (shape.rank() == 1) shape.insert(0, 1);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Tensor& in = call.input(0);
    const Integers indices(call.input(1));
    const AxisLayout layout(in, in.rank() - 1);
    const size_t size = layout.sliceBytes;
    std::byte* to = call.output(0).data;
    for (size_t row = 0; row < layout.outer; ++row) {
      for (int i = 0; i < indices.size(); ++i, to += size) {
        kernels::copyBytes(in.data + (row * layout.size + indices.position(i, layout.size)) * size, to, size);
      }
    }
  }
};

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

// There are no maps, so the result stays [rows, classes], in the order of the labels.
class ZipMap : public Operator {
 public:
  explicit ZipMap(Setup& setup)
      : classes_(setup.attributes().integers("classlabels_int64s").size() +
                 setup.attributes().texts("classlabels_strings").size()) {
    setup.arity(1, 1);
    setup.requireTypes({0}, {DataType::Float32});
    setup.acceptsStrides({0});
  }

  void prepare(Prepare& call) override {
    const Shape& shape = call.input(0).shape;
    require(!shape.empty() && shape.back() == classes_, "scores of shape {} do not fit {} labels", shape,
            classes_);
    call.forward(0, 0);
  }

 private:
  int64_t classes_;
};

constexpr OperatorEntry kOperators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", create<ArrayFeatureExtractor>},
    {"ai.onnx.ml.Binarizer", create<Binarizer>},
    {"ai.onnx.ml.FeatureVectorizer", create<FeatureVectorizer>},
    {"ai.onnx.ml.Imputer", create<Imputer>},
    {"ai.onnx.ml.Normalizer", create<Normalizer>},
    {"ai.onnx.ml.Scaler", create<Scaler>},
    {"ai.onnx.ml.ZipMap", create<ZipMap>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
