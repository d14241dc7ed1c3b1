// A sequence is one buffer of items, each a header and then its elements. Its size follows from its
// items' shapes, but reading those back takes its bytes, which an estimate may not have.
//
// No sequence is ever folded, so passes can always see how one was made.
#include <algorithm>
#include <cstring>

#include "kernels/movement/copy.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

struct alignas(8) ItemHeader {
  int32_t rank;
  int32_t dims[limits::kRank];
};

int64_t itemBytes(DataType type, int64_t elements) {
  return int64_t{sizeof(ItemHeader)} +
         roundUp(static_cast<int64_t>(byteSize(type, elements)), alignof(ItemHeader));
}

// Returns the end of the item.
std::byte* writeItem(const Tensor& item, std::byte* to) {
  ItemHeader header{item.rank(), {}};
  std::ranges::copy(item.shape, header.dims);
  std::memcpy(to, &header, sizeof header);
  kernels::copy(item, Tensor::contiguous(item.type, item.shape, to + sizeof header));
  return to + itemBytes(item.type, item.count());
}

// The items of a sequence, by their offsets in bytes.
class Items {
 public:
  explicit Items(const Tensor& sequence) : sequence_(sequence) {}

  int64_t end() const { return sequence_.count(); }

  Tensor at(int64_t offset) const {
    ItemHeader header;
    std::memcpy(&header, sequence_.data + offset, sizeof header);
    Shape shape;
    for (int axis = 0; axis < header.rank; ++axis) shape.push(header.dims[axis]);
    return Tensor::contiguous(elementOf(sequence_.type), shape, sequence_.data + offset + sizeof header);
  }

  int64_t after(int64_t offset) const {
    return offset + itemBytes(elementOf(sequence_.type), at(offset).count());
  }

  int64_t count() const {
    int64_t items = 0;
    for (int64_t offset = 0; offset < end(); offset = after(offset)) ++items;
    return items;
  }

  int64_t offsetOf(int64_t position) const {
    int64_t offset = 0;
    for (; position > 0; --position) offset = after(offset);
    return offset;
  }

 private:
  const Tensor& sequence_;
};

// `spare` is 1 where the place after the last item counts too.
int64_t checkPosition(int64_t position, int64_t items, int spare = 0) {
  require(position >= -items && position < items + spare, "the position {} is out of range for {} items",
          position, items);
  return position < 0 ? position + items : position;
}

// Input 0 is a sequence. Returns the type of its items.
DataType takeSequence(Setup& setup) {
  require(isSequence(setup.inputType(0)), "input 0 must be a sequence, not {}", setup.inputType(0));
  setup.acceptsSpecial({0});
  setup.acceptsStrides({0});
  return elementOf(setup.inputType(0));
}

// Optionals pass for their type, and only a run can tell that one is empty.
const Tensor& sequenceInput(const Call& call) {
  require(call.input(0).type != DataType::Undefined, "input 0 is an empty optional");
  return call.input(0);
}

void giveSequence(Setup& setup, DataType element) {
  if (kNibbleTypes.contains(element)) unsupported("sequences of {} are not supported", element);
  setup.outputType(0, sequenceOf(element));
  setup.neverFold();
}

class SequenceEmpty : public Operator {
 public:
  explicit SequenceEmpty(Setup& setup) {
    setup.arity(0, 0);
    giveSequence(setup, typeFromOnnx(setup.attributes().integer("dtype", 1)));
  }
  void prepare(Prepare& call) override { call.output(0, {0}); }
};

class SequenceConstruct : public Operator {
 public:
  explicit SequenceConstruct(Setup& setup) {
    setup.arity(1, Setup::kAny);
    setup.acceptsStrides(InputSet::all());
    giveSequence(setup, setup.requireSameType(InputSet::all()));
  }

  void prepare(Prepare& call) override {
    int64_t bytes = 0;
    for (int i = 0; i < call.inputCount(); ++i) bytes += itemBytes(call.input(i).type, call.input(i).count());
    call.output(0, {bytes});
  }

  void compute(Compute& call) override {
    std::byte* to = call.output(0).data;
    for (int i = 0; i < call.inputCount(); ++i) to = writeItem(call.input(i), to);
  }
};

class SequenceInsert : public Operator {
 public:
  explicit SequenceInsert(Setup& setup) {
    setup.arity(2, 3);
    const DataType element = takeSequence(setup);
    setup.requireTypes({1}, {element});
    setup.requireTypes({2}, kIndexTypes);
    setup.acceptsStrides({1});
    giveSequence(setup, element);
  }

  void prepare(Prepare& call) override {
    call.output(0, {sequenceInput(call).count() + itemBytes(call.input(1).type, call.input(1).count())});
  }

  void compute(Compute& call) override {
    const Items items(call.input(0));
    const std::byte* from = call.input(0).data;
    const int64_t split =
        call.hasInput(2) ? items.offsetOf(checkPosition(call.integer(2), items.count(), 1)) : items.end();
    std::byte* to = std::copy_n(from, split, call.output(0).data);
    std::copy(from + split, from + items.end(), writeItem(call.input(1), to));
  }
};

class SequenceErase : public Operator {
 public:
  explicit SequenceErase(Setup& setup) {
    setup.arity(1, 2);
    giveSequence(setup, takeSequence(setup));
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({0, 1});
  }

  void prepare(Prepare& call) override {
    const Items items(sequenceInput(call));
    begin_ = items.offsetOf(checkPosition(call.hasInput(1) ? call.integer(1) : -1, items.count()));
    end_ = items.after(begin_);
    call.output(0, {items.end() - (end_ - begin_)});
  }

  void compute(Compute& call) override {
    const std::byte* from = call.input(0).data;
    std::copy(from + end_, from + call.input(0).count(), std::copy_n(from, begin_, call.output(0).data));
  }

 private:
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

class SequenceAt : public Operator {
 public:
  explicit SequenceAt(Setup& setup) {
    setup.arity(2, 2);
    setup.outputType(0, takeSequence(setup));
    setup.requireTypes({1}, kIndexTypes);
    setup.readsValues({0, 1});
  }

  void prepare(Prepare& call) override {
    const Items items(sequenceInput(call));
    offset_ = items.offsetOf(checkPosition(call.integer(1), items.count()));
    call.output(0, items.at(offset_).shape);
  }

  void compute(Compute& call) override { kernels::copy(Items(call.input(0)).at(offset_), call.output(0)); }

 private:
  int64_t offset_ = 0;
};

class SequenceLength : public Operator {
 public:
  explicit SequenceLength(Setup& setup) {
    setup.arity(1, 1);
    takeSequence(setup);
    setup.outputType(0, DataType::Int64);
  }
  void prepare(Prepare& call) override {
    sequenceInput(call);
    call.output(0, {});
  }
  void compute(Compute& call) override { *call.out<int64_t>(0) = Items(call.input(0)).count(); }
};

class ConcatFromSequence : public Operator {
 public:
  explicit ConcatFromSequence(Setup& setup)
      : axisAttribute_(setup.attributes().integer("axis")), addsAxis_(setup.attributes().flag("new_axis")) {
    setup.arity(1, 1);
    setup.outputType(0, takeSequence(setup));
    setup.readsValues({0});
  }

  void prepare(Prepare& call) override {
    const Items items(sequenceInput(call));
    require(items.end() > 0, "its sequence is empty");
    axis_ = normalizeAxis(axisAttribute_, items.at(0).rank() + (addsAxis_ ? 1 : 0));
    Shape shape = partAt(items, 0).shape;
    for (int64_t offset = items.after(0); offset < items.end(); offset = items.after(offset)) {
      const Shape part = partAt(items, offset).shape;
      Shape fitting = shape;
      if (part.rank() == shape.rank()) fitting[axis_] = part[axis_];
      require(part == fitting, "the shapes {} and {} cannot be joined on axis {}", shape, part, axis_);
      shape[axis_] += part[axis_];
    }
    call.output(0, shape);
  }

  void compute(Compute& call) override {
    const Items items(call.input(0));
    for (int64_t offset = 0, start = 0; offset < items.end(); offset = items.after(offset)) {
      const Tensor part = partAt(items, offset);
      kernels::copy(part, narrowed(call.output(0), axis_, start, part.shape[axis_]));
      start += part.shape[axis_];
    }
  }

 private:
  Tensor partAt(const Items& items, int64_t offset) const {
    Tensor part = items.at(offset);
    if (addsAxis_) {
      part.shape.insert(axis_, 1);
      part.strides.insert(axis_, 0);
    }
    return part;
  }

  int64_t axisAttribute_;
  bool addsAxis_;
  int axis_ = 0;
};

class SequenceMap : public LoweredOperator {
 public:
  explicit SequenceMap(Setup& setup) : LoweredOperator(setup) {
    const Graph& body = setup.attributes().graph("body");
    const int outputs = std::max<int>(std::ssize(body.outputs), 1);
    setup.arity(1, Setup::kAny, outputs, std::ssize(body.outputs));
    takeSequence(setup);
    setup.acceptsSpecial(InputSet::all());
    for (int output = 0; output < outputs; ++output)
      setup.outputType(output, sequenceOf(body.outputs[output]->type));
  }
};

// SplitToSequence, and what passes put in place of reading its result: the number of parts, and the
// part at the position in input 2, which is a view.
enum class SplitResult : uint8_t { Sequence, Count, Item };

class SplitParts : public Operator {
 public:
  SplitParts(Setup& setup, SplitResult result)
      : result_(result),
        axisAttribute_(setup.attributes().integer("axis", 0)),
        dropsAxis_(!setup.hasInput(1) && !setup.attributes().flag("keepdims", true)) {
    setup.arity(1, result == SplitResult::Item ? 3 : 2);
    setup.requireTypes({1, 2}, kIndexTypes);
    setup.readsValues({1, 2});
    setup.acceptsStrides({0});
    if (result == SplitResult::Sequence) giveSequence(setup, setup.inputType(0));
    if (result == SplitResult::Count) {
      setup.readsShapeOnly({0});
      setup.outputType(0, DataType::Int64);
    }
  }

  void prepare(Prepare& call) override {
    const Tensor& data = call.input(0);
    axis_ = normalizeAxis(axisAttribute_, data.rank());
    countParts(call);
    if (result_ == SplitResult::Count) return call.output(0, {});
    if (result_ == SplitResult::Item) {
      const int64_t position = checkPosition(call.integer(2), parts_);
      int64_t start = position * length_;
      for (int64_t i = 0; length_ == 0 && i < position; ++i) start += sizeOf(call, i);
      const Tensor part = describePart(call, position);
      return call.view(0, 0, part.shape, part.strides, start * data.strides[axis_]);
    }
    const auto bytesOf = [&](int64_t position) {
      return itemBytes(data.type, describePart(call, position).count());
    };
    // Parts of one length differ only in the last.
    const int64_t alike = length_ > 0 && parts_ > 0 ? parts_ - 1 : 0;
    int64_t bytes = alike > 0 ? alike * bytesOf(0) : 0;
    for (int64_t position = alike; position < parts_; ++position) bytes += bytesOf(position);
    call.output(0, {bytes});
  }

  void compute(Compute& call) override {
    if (result_ == SplitResult::Count) {
      *call.out<int64_t>(0) = parts_;
      return;
    }
    std::byte* to = call.output(0).data;
    for (int64_t position = 0, start = 0; position < parts_; start += sizeOf(call, position++)) {
      Tensor part = describePart(call, position);
      part.data = narrowed(call.input(0), axis_, start, sizeOf(call, position)).data;
      to = writeItem(part, to);
    }
  }

 private:
  void countParts(const Call& call) {
    const int64_t dim = call.input(0).shape[axis_];
    if (!call.hasInput(1) || call.input(1).rank() == 0) {
      length_ = std::min(call.hasInput(1) ? call.integer(1) : 1, limits::kElements);
      require(length_ > 0, "its parts cannot have the size {}", length_);
      parts_ = ceilDiv(dim, length_);
      return;
    }
    length_ = 0;
    parts_ = call.input(1).count();
    int64_t total = 0;
    for (int64_t i = 0; i < parts_; total += sizeOf(call, i++)) {
      require(sizeOf(call, i) >= 0 && sizeOf(call, i) <= dim, "its sizes do not add up to {}", dim);
    }
    require(total == dim, "its sizes do not add up to {}", dim);
  }

  int64_t sizeOf(const Call& call, int64_t position) const {
    if (length_ == 0) return call.input(1).integerAt(position);
    return std::min(length_, call.input(0).shape[axis_] - position * length_);
  }

  // All but where it starts.
  Tensor describePart(const Call& call, int64_t position) const {
    Tensor part = call.input(0);
    part.shape[axis_] = sizeOf(call, position);
    if (dropsAxis_) {
      part.shape.erase(axis_);
      part.strides.erase(axis_);
    }
    return part;
  }

  SplitResult result_;
  int64_t axisAttribute_;
  bool dropsAxis_;
  int axis_ = 0;
  // 0 where input 1 lists the sizes.
  int64_t length_ = 0;
  int64_t parts_ = 0;
};

constexpr OperatorEntry kOperators[] = {
    {"ConcatFromSequence", create<ConcatFromSequence>},
    {"SequenceAt", create<SequenceAt>},
    {"SequenceConstruct", create<SequenceConstruct>},
    {"SequenceEmpty", create<SequenceEmpty>},
    {"SequenceErase", create<SequenceErase>},
    {"SequenceInsert", create<SequenceInsert>},
    {"SequenceLength", create<SequenceLength>},
    {"SequenceMap", create<SequenceMap>},
    {"SplitToSequence", create<SplitParts, SplitResult::Sequence>},
    {"plateau.SplitCount", create<SplitParts, SplitResult::Count>},
    {"plateau.SplitItem", create<SplitParts, SplitResult::Item>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
