// 8-bit codes that are multiplied by 8-bit codes. Their scales and zero points apply to whole sums, so they
// belong to the product and not to the packed weights, which are never turned into floats.
#include "kernels/products/product_kernels.h"

namespace plateau::kernels {
namespace {

constexpr const IntegerKernel* kKernels[] = {
    &kIntegerDepthwiseKernel, &kIntegerWinogradKernel, &kLargeIntegerWinogradKernel,
    &kUnsignedDotKernel,      &kSignedDotKernel,       &kSevenBitDotKernel,
    &kWideningKernel};

constexpr WeightFormat kFormats[] = {
    {.name = "8-bit integers",
     .elementBits = 8,
     .unitBits = 32,
     .hasSignedCodes = true,
     .gather = nullptr,
     .integerKernels = kKernels},
};
const WeightFormatRows kRows(kFormats);

}  // namespace
}  // namespace plateau::kernels
