// DequantizePacked: the bytes of a GGUF tensor as floats.
#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"
#include "ops/quantization/gguf_formats.h"

namespace plateau {
namespace {

class DequantizePacked : public Operator {
 public:
  explicit DequantizePacked(Setup& setup) : shape_(setup.attributes().integers("shape")) {
    setup.arity(1, 1);
    setup.requireTypes({0}, {DataType::UInt8});
    setup.outputType(0, typeAttribute(setup, "output_dtype", DataType::Float32, kFloatTypes));
    const std::string_view name = setup.attributes().text("format", "");
    require(!name.empty(), "the attribute 'format' is missing");
    format_ = findGgufFormat(name);
    if (format_ == nullptr) unsupported("the format '{}' is not supported", name);
    require(!shape_.empty() && shape_.back() % format_->elements == 0,
            "the rows of the shape {} are not whole blocks of {}", shape_, format_->elements);
  }

  void prepare(Prepare& call) override {
    const Shape needed{shape_.count() / format_->elements * format_->bytes};
    require(call.input(0).shape == needed, "the shape {} in {} needs {} bytes, not {}", shape_, format_->name,
            needed, call.input(0).shape);
    call.output(0, shape_);
  }

  void compute(Compute& call) override {
    const Tensor& output = call.output(0);
    const uint8_t* block = call.in<uint8_t>(0);
    for (size_t at = 0, count = output.count(); at < count; block += format_->bytes) {
      for (int index = 0; index < format_->elements; ++index)
        storeReal(output, at++, format_->decode(block, index));
    }
  }

 private:
  Shape shape_;
  const GgufFormat* format_;
};

constexpr OperatorEntry kOperators[] = {{"DequantizePacked", create<DequantizePacked>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
