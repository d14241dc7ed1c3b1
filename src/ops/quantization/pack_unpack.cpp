// Pack and Unpack: small codes to and from a stream of bits, along one axis. A group of codes is one number
// in base `radix`, whose first digit is the lowest. `bits` is the case of one code to a group.
#include <algorithm>
#include <bit>
#include <cstring>

#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

constexpr TypeSet kWordTypes{DataType::UInt8, DataType::UInt32};

// The words of one line along the axis, as a stream of bits.
struct BitLine {
  uint8_t* first;
  size_t wordBytes;
  size_t strideBytes;

  uint8_t& byteOf(uint64_t bit) const {
    const auto byte = static_cast<size_t>(bit / 8);
    return first[byte / wordBytes * strideBytes + byte % wordBytes];
  }
};

class Packing : public Operator {
 protected:
  explicit Packing(Setup& setup) : axisAttribute_(setup.attributes().integer("axis", -1)) {
    const Attributes& attributes = setup.attributes();
    const bool hasRadix = attributes.has("radix");
    require(attributes.has("bits") != hasRadix && attributes.has("group_size") == hasRadix,
            "it needs either bits, or both radix and group_size");
    const int64_t bits = attributes.integer("bits", 1);
    require(bits >= 1 && bits <= 8, "bits cannot be {}", bits);
    radix_ = attributes.integer("radix", 1 << bits);
    groupSize_ = attributes.integer("group_size", 1);
    require(radix_ >= 2 && radix_ <= 256 && groupSize_ >= 1, "it cannot pack groups of {} in base {}",
            groupSize_, radix_);
    for (int64_t digit = 0; digit < groupSize_; ++digit) {
      require(groupLimit_ <= INT64_MAX / radix_, "groups of {} in base {} do not fit 63 bits", groupSize_,
              radix_);
      groupLimit_ *= radix_;
    }
    groupBits_ = std::bit_width(static_cast<uint64_t>(groupLimit_ - 1));
  }

  int64_t wordsFor(int64_t codes, DataType wordType) const {
    return ceilDiv(ceilDiv(codes, groupSize_) * groupBits_, elementBits(wordType));
  }

  // Calls visit(the line's first code, the distance between its codes, its words) for each line.
  template <typename Visit>
  void forEachLine(const Tensor& codes, const Tensor& words, const Visit& visit) const {
    const AxisLayout from(codes, axis_);
    const AxisLayout to(words, axis_);
    const size_t wordBytes = elementSize(words.type);
    for (size_t outer = 0; outer < from.outer; ++outer) {
      for (size_t inner = 0; inner < from.sliceBytes; ++inner) {
        visit(codes.as<uint8_t>() + outer * from.size * from.sliceBytes + inner, from.sliceBytes,
              BitLine{words.as<uint8_t>() + outer * to.size * to.sliceBytes + inner * wordBytes, wordBytes,
                      to.sliceBytes});
      }
    }
  }

  int64_t axisAttribute_;
  int axis_ = 0;
  int64_t radix_;
  int64_t groupSize_;
  int64_t groupLimit_ = 1;
  int groupBits_;
};

class Pack : public Packing {
 public:
  explicit Pack(Setup& setup)
      : Packing(setup), wordType_(typeAttribute(setup, "output_type", DataType::UInt8, kWordTypes)) {
    setup.arity(1, 1);
    setup.requireTypes({0}, {DataType::UInt8});
    setup.outputType(0, wordType_);
  }

  void prepare(Prepare& call) override {
    Shape shape = call.input(0).shape;
    axis_ = normalizeAxis(axisAttribute_, shape.rank());
    shape[axis_] = wordsFor(shape[axis_], wordType_);
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const int64_t count = call.input(0).shape[axis_];
    std::memset(call.output(0).data, 0, call.output(0).bytes());
    forEachLine(call.input(0), call.output(0),
                [&](const uint8_t* codes, size_t stride, const BitLine& words) {
                  uint64_t position = 0;
                  for (int64_t first = 0; first < count; first += groupSize_) {
                    int64_t group = 0;
                    for (int64_t at = std::min(first + groupSize_, count) - 1; at >= first; --at) {
                      const uint8_t code = codes[at * stride];
                      require(code < radix_, "the code {} is not below {}", code, radix_);
                      group = group * radix_ + code;
                    }
                    for (int bit = 0; bit < groupBits_; ++bit, ++position)
                      words.byteOf(position) |= ((group >> bit) & 1) << (position % 8);
                  }
                });
  }

 private:
  DataType wordType_;
};

class Unpack : public Packing {
 public:
  explicit Unpack(Setup& setup) : Packing(setup) {
    setup.arity(2, 2);
    setup.requireTypes({0}, kWordTypes);
    setup.requireTypes({1}, {DataType::Int64});
    setup.readsValues({1});
    setup.outputType(0, DataType::UInt8);
  }

  void prepare(Prepare& call) override {
    const Tensor& words = call.input(0);
    Shape shape = words.shape;
    axis_ = normalizeAxis(axisAttribute_, shape.rank());
    shape[axis_] = call.integer(1);
    call.output(0, shape);
    const int64_t needed = wordsFor(shape[axis_], words.type);
    require(words.shape[axis_] == needed, "{} codes take {} words, not {}", shape[axis_], needed,
            words.shape[axis_]);
  }

  void compute(Compute& call) override {
    const int64_t count = call.output(0).shape[axis_];
    forEachLine(call.output(0), call.input(0), [&](uint8_t* codes, size_t stride, const BitLine& words) {
      uint64_t position = 0;
      for (int64_t first = 0; first < count; first += groupSize_) {
        int64_t group = 0;
        for (int bit = 0; bit < groupBits_; ++bit, ++position)
          group |= int64_t{(words.byteOf(position) >> (position % 8)) & 1} << bit;
        require(group < groupLimit_, "the packed group {} is not below {}", group, groupLimit_);
        for (int64_t at = first; at < std::min(first + groupSize_, count); ++at, group /= radix_)
          codes[at * stride] = static_cast<uint8_t>(group % radix_);
      }
    });
  }
};

constexpr OperatorEntry kOperators[] = {{"Pack", create<Pack>}, {"Unpack", create<Unpack>}};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
