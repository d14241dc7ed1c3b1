// Operators that keep what is not zero. Prepare counts it, so the output is never larger than it must be.
#include <algorithm>
#include <optional>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// Calls `body` with a function that says whether the element at an offset is not zero.
template <typename Body>
void withZeroTest(const Tensor& tensor, const Body& body) {
  if (tensor.type == DataType::Bool)
    return body([data = tensor.as<uint8_t>()](size_t at) { return data[at] != 0; });
  if (tensor.type == DataType::Float32)
    return body([data = tensor.as<float>()](size_t at) { return data[at] != 0; });
  body([&](size_t at) { return tensor.realAt(at) != 0; });
}

// Among the first `count` elements. An estimate that cannot see them counts them all.
int64_t countNonZero(const Prepare& call, int input, size_t count) {
  if (!call.hasValues(input)) return static_cast<int64_t>(count);
  size_t found = 0;
  withZeroTest(call.input(input), [&](auto isNonZero) {
    for (size_t i = 0; i < count; ++i) found += static_cast<size_t>(isNonZero(i));
  });
  return static_cast<int64_t>(found);
}

class NonZero : public Operator {
 public:
  explicit NonZero(Setup& setup) {
    setup.arity(1, 1);
    setup.outputType(0, DataType::Int64);
    setup.sizeDependsOnData();
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    call.output(0, {data.rank(), countNonZero(call, 0, data.count())});
    if (!call.hasValues(0)) call.dependsOnData(0, 1);
  }

  void compute(Compute& call) override {
    const Tensor& data = call.input(0);
    const auto total = static_cast<size_t>(call.output(0).shape[1]);
    int64_t* out = call.out<int64_t>(0);
    const int last = data.rank() - 1;
    const auto columns = static_cast<size_t>(data.shape[last]);
    Cursor rows(data.shape.slice(0, last), data.strides);
    for (size_t found = 0, first = 0; found < total; first += columns, rows.advance()) {
      const size_t before = found;
      // Every column is written and the zeros are then overwritten, which spares a branch.
      withZeroTest(data, [&](auto isNonZero) {
        int64_t* const positions = out + last * total;
        size_t next = found;
        for (size_t column = 0; column < columns && next < total; ++column) {
          positions[next] = column;
          next += static_cast<size_t>(isNonZero(first + column));
        }
        found = next;
      });
      for (int axis = 0; axis < last; ++axis)
        std::fill_n(out + axis * total + before, found - before, rows.index(axis));
    }
  }
};

class Compress : public Operator {
 public:
  explicit Compress(Setup& setup) {
    setup.arity(2, 2);
    setup.requireTypes({1}, {DataType::Bool});
    setup.sizeDependsOnData();
    if (setup.attributes().has("axis")) axisAttribute_ = setup.attributes().integer("axis");
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    require(call.input(1).rank() == 1, "its condition must be a list, but has the shape {}",
            call.input(1).shape);
    Shape shape = axisAttribute_ ? data.shape : Shape{data.count()};
    axis_ = normalizeAxis(axisAttribute_.value_or(0), shape.rank());
    size_ = static_cast<size_t>(shape[axis_]);
    shape[axis_] = countNonZero(call, 1, std::min(shape[axis_], call.input(1).count()));
    call.output(0, shape);
    if (!call.hasValues(1)) call.dependsOnData(0, axis_);
  }

  void compute(Compute& call) override {
    const AxisLayout layout(call.output(0), axis_);
    const size_t bytes = layout.sliceBytes;
    const uint8_t* condition = call.in<uint8_t>(1);
    std::byte* to = call.output(0).data;
    for (size_t run = 0; run < layout.outer; ++run) {
      const std::byte* from = call.input(0).data + run * size_ * bytes;
      if (bytes == 4) {
        // As in NonZero, what is not kept is overwritten.
        auto* word = reinterpret_cast<uint32_t*>(to);
        to += 4 * layout.size;
        for (size_t i = 0; word != reinterpret_cast<uint32_t*>(to); word += condition[i++] != 0 ? 1 : 0)
          *word = reinterpret_cast<const uint32_t*>(from)[i];
        continue;
      }
      for (size_t i = 0, kept = 0; kept < layout.size; ++i) {
        if (condition[i] == 0) continue;
        kernels::copyBytes(from + i * bytes, to, bytes);
        to += bytes;
        ++kept;
      }
    }
  }

 private:
  std::optional<int64_t> axisAttribute_;
  int axis_ = 0;
  size_t size_ = 0;
};

constexpr OperatorEntry kOperators[] = {
    {"Compress", create<Compress>},
    {"NonZero", create<NonZero>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
