#include <cmath>
#include <cstring>

#include "core/element_store.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class MelWeightMatrix : public Operator {
 public:
  explicit MelWeightMatrix(Setup& setup) {
    setup.arity(5, 5);
    setup.requireTypes({kBands, kLength, kRate}, kIndexTypes);
    setup.requireTypes({kLowest, kHighest}, kFloatTypes);
    setup.readsValues({kBands, kLength});
    setup.outputType(0, typeAttribute(setup, "output_datatype", DataType::Float32, kNumberTypes));
  }

  void prepare(Prepare& call) override {
    require(call.integer(kLength) >= 0, "its dft_length cannot be negative");
    call.output(0, {call.integer(kLength) / 2 + 1, call.integer(kBands)});
  }

  void compute(Compute& call) override {
    const Tensor& out = call.output(0);
    const auto bands = static_cast<int>(out.shape[1]);
    // Edges are evenly spaced in mels, a multiple of this logarithm.
    const double lowest = std::log(1 + call.real(kLowest) / 700);
    const double step = (std::log(1 + call.real(kHighest) / 700) - lowest) / (bands + 2.0);
    const auto binOf = [&](double edge) {
      const double hertz = edge == 0 ? call.real(kLowest) : 700 * (std::exp(lowest + step * edge) - 1);
      const double bin = std::floor((call.real(kLength) + 1) * hertz / call.real(kRate));
      require(bin >= 0 && bin < static_cast<double>(out.shape[0]), "{} Hz is outside the spectrum", hertz);
      return static_cast<int>(bin);
    };
    std::memset(out.data, 0, out.bytes());
    for (int band = 0; band < bands; ++band) {
      const int left = binOf(band);
      const int peak = binOf(band + 1.0);
      const int right = binOf(band + 2.0);
      const auto set = [&](int bin, double weight) { storeReal(out, bin * bands + band, weight); };
      for (int bin = left; bin < peak; ++bin) set(bin, static_cast<double>(bin - left) / (peak - left));
      for (int bin = peak; bin < right; ++bin) set(bin, static_cast<double>(right - bin) / (right - peak));
      set(peak, 1);
    }
  }

 private:
  enum : uint8_t { kBands, kLength, kRate, kLowest, kHighest };
};

constexpr OperatorEntry kOperators[] = {{"MelWeightMatrix", create<MelWeightMatrix>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
