#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/control/sequence_items.h"
#include "ops/framework/registry.h"

namespace plateau {
namespace {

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
    const SequenceItems items(call.input(0));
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
    const SequenceItems items(sequenceInput(call));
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
    const SequenceItems items(sequenceInput(call));
    offset_ = items.offsetOf(checkPosition(call.integer(1), items.count()));
    call.output(0, items.at(offset_).shape);
  }

  void compute(Compute& call) override {
    kernels::copy(SequenceItems(call.input(0)).at(offset_), call.output(0));
  }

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
  void compute(Compute& call) override { *call.out<int64_t>(0) = SequenceItems(call.input(0)).count(); }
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

constexpr OperatorEntry kOperators[] = {
    {"SequenceAt", create<SequenceAt>},         {"SequenceConstruct", create<SequenceConstruct>},
    {"SequenceEmpty", create<SequenceEmpty>},   {"SequenceErase", create<SequenceErase>},
    {"SequenceInsert", create<SequenceInsert>}, {"SequenceLength", create<SequenceLength>},
    {"SequenceMap", create<SequenceMap>},
};
const OperatorFamily kFamily(kOperators);

}  // namespace
}  // namespace plateau
