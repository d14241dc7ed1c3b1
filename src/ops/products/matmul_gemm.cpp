// MatMul, Gemm and FusedMatMul. passes/lower/products.cpp turns each into a plateau.Product.
#include <cstring>
#include <utility>

#include "kernels/movement/copy.h"
#include "kernels/products/gemm_batch.h"
#include "kernels/products/product_kernels.h"
#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/products/fused_product.h"

namespace plateau {
namespace {

using namespace fused;

class MatrixProduct : public LoweredOperator {
 public:
  MatrixProduct(Setup& setup, int mostInputs) : LoweredOperator(setup) {
    setup.arity(2, mostInputs);
    if (setup.op() == "Gemm") setup.deferAttributes({"alpha", "beta", "transA", "transB"});
    if (setup.op() == "com.microsoft.FusedMatMul")
      setup.deferAttributes({"alpha", "transA", "transB", "transBatchA", "transBatchB"});
    setup.requireTypes(InputSet::all(), kNumberTypes);
    setup.computeIn(InputSet::all(), kKernelTypes);
  }
};

// How an operand's axes become [batch..., rows, columns].
struct OperandOrder {
  bool transposed;
  // FusedMatMul's transBatch: the operand is [rows, batch..., columns].
  bool batchInside;

  Shape axes(int rank) const {
    Shape order = Shape::iota(rank);
    if (rank < 2) return order;
    if (batchInside) {
      order.erase(0);
      order.insert(rank - 2, 0);
    }
    if (transposed) std::swap(order[rank - 2], order[rank - 1]);
    return order;
  }

  // A vector becomes a matrix with a new axis at `vectorAxis`.
  Tensor view(const Tensor& operand, int vectorAxis) const {
    Tensor result = operand;
    if (operand.rank() == 1) {
      result.shape.insert(vectorAxis, 1);
      result.strides.insert(vectorAxis, 0);
    } else if (transposed || batchInside) {
      const Shape order = axes(operand.rank());
      result.shape = operand.shape.permuted(order);
      result.strides = operand.strides.permuted(order);
    }
    return result;
  }
};

// The distance between all of a stack's rows, or -1 if they are not evenly spaced.
int64_t evenRowStride(const Tensor& stack) {
  int64_t stride = 0;
  int64_t rows = 1;
  for (int axis = stack.rank() - 2; axis >= 0; --axis) {
    if (stack.shape[axis] == 1) continue;
    if (rows == 1) stride = stack.strides[axis];
    if (stack.strides[axis] != stride * rows) return -1;
    rows *= stack.shape[axis];
  }
  return stride;
}

void broadcastBatch(Tensor& stack, const Shape& batch) {
  Shape shape = batch;
  shape.append(stack.shape.slice(stack.rank() - 2, stack.rank()));
  stack.strides = stack.broadcastStrides(shape);
  stack.shape = shape;
}

class Product : public FusedOperator {
 public:
  explicit Product(Setup& setup)
      : FusedOperator(setup),
        orderA_{setup.attributes().flag("transA"), setup.attributes().flag("transBatchA")},
        orderB_{setup.attributes().flag("transB"), setup.attributes().flag("transBatchB")},
        needsMatrices_(setup.attributes().flag("matrices")) {}

  void prepare(Prepare& call) override {
    const int rankA = call.input(kData).rank();
    const int rankB = call.input(kWeights).rank();
    a_ = orderA_.view(call.input(kData), 0);
    b_ = orderB_.view(call.input(kWeights), 1);
    const bool ranksSuit = needsMatrices_ ? rankA == 2 && rankB == 2 : rankA > 0 && rankB > 0;
    require(ranksSuit && a_.shape.back() == b_.shape[b_.rank() - 2],
            "the shapes {} and {} cannot be multiplied", call.input(kData).shape, call.input(kWeights).shape);
    const int64_t depth = a_.shape.back();
    const int64_t columns = b_.shape.back();
    const bool sharesB = b_.rank() == 2;
    if ((depth > 1 && a_.strides.back() != 1) || (sharesB && evenRowStride(a_) < 0)) {
      a_ = orderA_.view(call.requireOrder(kData, orderA_.axes(rankA)), 0);
    }

    Shape shape = a_.shape.slice(0, a_.rank() - 2);
    if (!sharesB) shape = broadcastShapes(shape, b_.shape.slice(0, b_.rank() - 2));
    const int64_t rows = a_.shape[a_.rank() - 2];
    if (sharesB) {
      a_.strides = {std::max<int64_t>(evenRowStride(a_), 0), 1};
      a_.shape = {a_.shape.count(0, a_.rank() - 1), depth};
    } else {
      broadcastBatch(a_, shape);
      broadcastBatch(b_, shape);
    }
    if (rankA > 1) shape.push(rows);
    if (rankB > 1) shape.push(columns);
    prepareResult(call, shape, Shape::iota(shape.rank()), columns);
    if (call.hasInput(kPacked)) {
      packed_ = {packedFormat(), static_cast<int>(depth), static_cast<int>(columns)};
      scratch_ = call.scratch<std::byte>(kernels::packedGemmScratchBytes(packed_, a_.shape[0]));
    } else {
      scratch_ = call.scratch<std::byte>(kernels::gemmBatchScratchCount(depth, columns) * 4);
    }
  }

  bool reach(Cut& cut) override {
    const Tensor& a = cut.input(kData);
    const Tensor& b = cut.input(kWeights);
    const int back = cut.axisFromEnd();
    if (std::min(a.rank(), b.rank()) < 2 || back == -1) return false;
    Shape product = Shape::filled(std::max(a.rank(), b.rank()), 1);
    if (product.rank() + back < 0) return false;
    const auto follow = [&](int input, const Tensor& operand, const OperandOrder& order) {
      if (operand.rank() + back < 0) return;
      const auto axis = static_cast<int>(order.axes(operand.rank())[operand.rank() + back]);
      if (operand.shape[axis] == 1 && cut.outputShape()[cut.axis] > 1) return;
      product[product.rank() + back] = operand.shape[axis];
      cut.sameRows(input, axis);
    };
    follow(kData, a, orderA_);
    if (back < -2) follow(kWeights, b, orderB_);
    return reachResidual(cut, product);
  }

  void compute(Compute& call) override {
    a_.data = call.input(kData).data;
    b_.data = call.input(kWeights).data;
    if (a_.type != DataType::Float32) return computeWideType(call);
    const Target target = beginResult(call);
    if (call.hasInput(kPacked)) {
      multiplyPacked(call, target);
    } else {
      kernels::gemmBatch(a_, b_, productAt(target.product), target.epilogue,
                         reinterpret_cast<float*>(call.scratch(scratch_)));
    }
    finishResult(call);
  }

 private:
  Tensor productAt(void* data) const {
    Shape shape = a_.shape;
    shape.back() = b_.shape.back();
    return Tensor::contiguous(a_.type, shape, data);
  }

  void multiplyPacked(Compute& call, const Target& target) {
    packed_.elements = call.input(kPacked).data;
    kernels::packedGemm({.rows = static_cast<int>(a_.shape[0]),
                         .columns = packed_.columns,
                         .depth = packed_.depth,
                         .a = a_.as<float>(),
                         .aStride = static_cast<int>(a_.strides[0]),
                         .c = target.product,
                         .cStride = packed_.columns,
                         .epilogue = target.epilogue},
                        packed_, call.scratch(scratch_));
  }

  // The only residual here is Gemm's C.
  void computeWideType(Compute& call) const {
    const Tensor& output = call.output(0);
    if (!call.hasInput(kResidual)) {
      std::memset(output.data, 0, output.bytes());
    } else if (const Tensor& addend = call.input(kResidual); addend.data != output.data) {
      kernels::copy({addend.type, output.shape, addend.broadcastStrides(output.shape), addend.data}, output);
    }
    kernels::addProductOfWideType(a_, b_, productAt(output.data));
  }

  OperandOrder orderA_;
  OperandOrder orderB_;
  bool needsMatrices_;
  Tensor a_;
  Tensor b_;
  kernels::PackedMatrix packed_;
  Scratch<std::byte> scratch_;
};

constexpr OperatorEntry kOperators[] = {
    {"MatMul", create<MatrixProduct, 2>},
    {"Gemm", create<MatrixProduct, 3>},
    {"com.microsoft.FusedMatMul", create<MatrixProduct, 2>},
    {kProduct, create<Product>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
