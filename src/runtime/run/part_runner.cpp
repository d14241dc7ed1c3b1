#include "runtime/run/part_runner.h"

#include <algorithm>

#include "kernels/movement/copy.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

// Dense, in the whole value's order.
Tensor laidOut(const Trace::Value& value, int axis, int64_t rows) {
  Tensor tensor{value.type, value.shape};
  tensor.shape[axis] = rows;
  Shape order;
  for (const int each : std::span(value.order, value.shape.rank())) order.push(each);
  tensor.strides = stridesInOrder(tensor.shape, order);
  return tensor;
}

// Calls `visit` with each run of the rows from `begin` to `end` that lies together in a ring: that piece of
// the ring, and its first row.
template <typename Visit>
void forEachPiece(const Tensor& ring, int axis, int64_t begin, int64_t end, const Visit& visit) {
  while (begin < end) {
    const int64_t place = begin % ring.shape[axis];
    const int64_t rows = std::min(end - begin, ring.shape[axis] - place);
    visit(narrowed(ring, axis, place, rows), begin);
    begin += rows;
  }
}

}  // namespace

PartRunner::PartRunner(const Stretch& stretch, const Routine& main, SlotTable& slots, StepRunner& steps)
    : stretch_(stretch),
      main_(main),
      slots_(slots),
      steps_(steps),
      rows_(stretch.endValue() - stretch.firstValue()) {
  size_t count = 2 * rows_.size();
  size_t allInputs = 0;
  size_t mostInputs = 0;
  size_t mostOutputs = 0;
  for (int position = stretch.outline().first; position < stretch.outline().end; ++position) {
    if (stretch.wayOf(position) == nullptr) continue;
    const Trace::Step& traced = stretch.trace().steps[position];
    const Step& step = main.steps[stretch.trace().firstStep + position];
    for (size_t input = 0; input < step.inputs.size(); ++input)
      count += step.inputs[input].slot != Operand::kNone && stretch.flowOf(traced.inputs[input]) == nullptr;
    allInputs += step.inputs.size();
    mostInputs = std::max(mostInputs, step.inputs.size());
    mostOutputs = std::max(mostOutputs, step.outputs.size());
  }
  sources_.reserve(allInputs);
  members_.reserve(end() - first());
  partStep_.inputs.reserve(mostInputs);
  partStep_.outputs.reserve(mostOutputs);
  borrowed_ = slots.lend(count + mostInputs);
  inputs_ = borrowed_.last(mostInputs);
}

bool PartRunner::defer(size_t position) {
  const int traced = static_cast<int>(position - stretch_.trace().firstStep);
  if (stretch_.wayOf(traced) == nullptr) return false;
  const Step& step = main_.steps[position];
  const size_t index = members_.size();
  Member& member = members_.emplace_back(&step, &stretch_.trace().steps[traced], stretch_.wayOf(traced));
  sources_.resize(sources_.size() + step.inputs.size());
  member.sources = std::span(sources_).last(step.inputs.size());
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    const Operand& operand = step.inputs[input];
    Slot* slot = slots_.of(operand);
    if (input == 0 && slot != nullptr) member.wholeInput = slot->tensor.shape;
    if (const int value = member.traced->inputs[input]; stretch_.flowOf(value) != nullptr) {
      rowsOf(value).lastMember = index;
    } else if (operand.slot == Operand::kNone) {
      member.sources[input] = slot;
    } else {
      // The program's own slot may be released and used again before the rounds begin.
      slots_.alias(*(member.sources[input] = &borrow()), *slot);
    }
  }
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    const int value = member.traced->outputs[output];
    if (value == Trace::kNone) continue;
    rowsOf(value) = {
        .fresh = &borrow(), .kept = &borrow(), .lastMember = index, .slot = step.outputs[output].slot};
    const Trace::Value& whole = stretch_.trace().values[value];
    slots_[step.outputs[output].slot].tensor = Tensor::contiguous(whole.type, whole.shape);
  }
  return true;
}

bool PartRunner::outlives(int value) const {
  return stretch_.trace().values[value].freedAfter >= stretch_.outline().end;
}

void PartRunner::makeRoomForKeptRows() {
  const auto forEachFlow = [&](const auto& visit) {
    for (int value = stretch_.firstValue(); value < stretch_.endValue(); ++value) {
      if (const Stretch::Flow* flow = stretch_.flowOf(value))
        visit(value, *flow, stretch_.trace().values[value]);
    }
  };
  uint64_t ringBytes = 0;
  forEachFlow([&](int value, const Stretch::Flow& flow, const Trace::Value& whole) {
    if (!outlives(value)) {
      ringBytes += RunRegion::rounded(flow.keptRows * flow.rowBytes);
      return;
    }
    // A result that no later step reads goes straight into the order in which the caller gets it.
    Slot& slot = slots_[rowsOf(value).slot];
    if (whole.lastRead >= stretch_.outline().end) slot.tensor = laidOut(whole, flow.axis, flow.length);
    slots_.giveBuffer(slot, whole.bytes(), true);
    slots_.alias(*rowsOf(value).kept, slot);
  });
  // In one buffer, so that the search for a gap need not pass hundreds of them.
  Slot& rings = slots_.spare();
  slots_.giveBuffer(rings, ringBytes, true);
  forEachFlow([&](int value, const Stretch::Flow& flow, const Trace::Value& whole) {
    if (outlives(value)) return;
    Slot& ring = *rowsOf(value).kept;
    slots_.alias(ring, rings);
    ring.tensor = laidOut(whole, flow.axis, flow.keptRows);
    ring.tensor.data = rings.tensor.data;
    rings.tensor.data += RunRegion::rounded(flow.keptRows * flow.rowBytes);
  });
  slots_.clear(rings);
}

double PartRunner::fractionDone() const {
  return static_cast<double>(round_ - 1) / static_cast<double>(stretch_.rounds());
}

void PartRunner::takeTurn(StepObserver* observer) {
  const double start = observer != nullptr ? observer->now() : 0;
  if (round_ == 1 && next_ == 0) makeRoomForKeptRows();
  Member& member = members_[next_];
  const Stretch::Flow& flow = *stretch_.flowOf(member.traced->outputs[0]);
  const int64_t begin = flow.rowsAfter(round_ - 1);
  const int64_t end = flow.rowsAfter(round_);
  if (begin < end) runPart(member, begin, end);
  retire(member.traced->inputs);
  retire(member.traced->outputs);
  if (observer != nullptr) {
    member.milliseconds += observer->now() - start;
    if (begin < end) member.heldBytes = std::max(member.heldBytes, steps_.heldBytes());
    if (round_ == stretch_.rounds())
      observer->afterStep(member.step->name, member.step->opName, member.milliseconds, member.heldBytes);
  }
  if (++next_ == members_.size()) {
    next_ = 0;
    ++round_;
  }
}

void PartRunner::runPart(const Member& member, int64_t begin, int64_t end) {
  const Step& step = *member.step;
  const Shape& wholeOutput = stretch_.trace().values[member.traced->outputs[0]].shape;
  PartRows part{member.way->axis, begin, end, {}, 0, member.wholeInput, wholeOutput};
  partStep_.op = step.op;
  partStep_.inputs.assign(step.inputs.size(), {});
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    Slot* source = member.sources[input];
    const int value = member.traced->inputs[input];
    const Trace::Link* link = member.way->linkOf(input);
    Slot& rows = inputs_[input];
    if (link == nullptr && (source != nullptr || value == Trace::kNone)) {
      partStep_.inputs[input].constant = source;
      continue;
    }
    partStep_.inputs[input] = {.constant = &rows, .isConsumed = true};
    if (link == nullptr) {
      // Only its shape is read.
      rows.tensor =
          Tensor::contiguous(stretch_.trace().values[value].type, stretch_.trace().values[value].shape);
      continue;
    }
    const int64_t from = link->reach.begin(begin, link->length);
    const int64_t to = link->reach.end(end, link->length);
    if (input == 0) {
      part.reach = link->reach;
      part.inputBegin = from;
    }
    if (source == nullptr) {
      gather(rows, value, from, to);
    } else {
      slots_.alias(rows, *source);
      rows.tensor = narrowed(rows.tensor, link->reach.axis, from, to - from);
    }
  }
  // Before the step, so that it can work in place.
  retire(member.traced->inputs);

  partStep_.outputs = step.outputs;
  for (size_t output = 0; output < step.outputs.size(); ++output)
    partStep_.outputs[output].slot = slots_.partOutput(output);
  steps_.run(partStep_, &part);
  for (Slot& input : inputs_.first(step.inputs.size())) slots_.clear(input);
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    Slot& made = slots_[slots_.partOutput(output)];
    if (const int value = member.traced->outputs[output]; value != Trace::kNone) {
      rowsOf(value).begin = begin;
      rowsOf(value).end = end;
      takeOutput(made, value, part.begin);
    }
    slots_.clear(made);
  }
}

// A view where the rows lie together, and else a copy. Never a view of a ring, which is overwritten.
void PartRunner::gather(Slot& to, int value, int64_t begin, int64_t end) {
  const Rows& rows = rowsOf(value);
  const int axis = stretch_.flowOf(value)->axis;
  if (end > rows.end || rows.begin - begin > rows.kept->tensor.shape[axis])
    unsupported("a part needs rows that the run does not hold, which is a fault in Plateau");
  if (begin >= rows.begin) {
    slots_.alias(to, *rows.fresh);
    to.tensor = narrowed(to.tensor, axis, begin - rows.begin, end - begin);
    return;
  }
  to.tensor = laidOut(stretch_.trace().values[value], axis, end - begin);
  slots_.giveBuffer(to, to.tensor.bytes(), true);
  const auto put = [&](const Tensor& piece, int64_t first) {
    kernels::copy(piece, narrowed(to.tensor, axis, first - begin, piece.shape[axis]));
  };
  forEachPiece(rows.kept->tensor, axis, begin, std::min(end, rows.begin), put);
  if (end > rows.begin) put(narrowed(rows.fresh->tensor, axis, 0, end - rows.begin), rows.begin);
}

void PartRunner::takeOutput(Slot& made, int value, int64_t firstRow) {
  const Rows& rows = rowsOf(value);
  const Stretch::Flow& flow = *stretch_.flowOf(value);
  made.tensor = narrowed(made.tensor, flow.axis, rows.begin - firstRow, rows.end - rows.begin);
  // A view of a larger part would keep more alive than the stretch has counted.
  if (made.buffer == nullptr || made.buffer->bytes <= flow.partBytes) return slots_.alias(*rows.fresh, made);
  slots_.copyInto(*rows.fresh, made,
                  laidOut(stretch_.trace().values[value], flow.axis, rows.end - rows.begin).strides);
}

// Of those values, frees the parts that the present member is the last to need, and keeps their last rows.
void PartRunner::retire(std::span<const int> values) {
  for (const int value : values) {
    const Stretch::Flow* flow = stretch_.flowOf(value);
    if (flow == nullptr) continue;
    Rows& rows = rowsOf(value);
    if (rows.lastMember != next_ || rows.begin == rows.end) continue;
    const Tensor& kept = rows.kept->tensor;
    const int axis = flow->axis;
    forEachPiece(kept, axis, std::max(rows.begin, rows.end - kept.shape[axis]), rows.end,
                 [&](const Tensor& piece, int64_t first) {
                   kernels::copy(narrowed(rows.fresh->tensor, axis, first - rows.begin, piece.shape[axis]),
                                 piece);
                 });
    slots_.clear(*rows.fresh);
    rows.begin = rows.end;
  }
}

}  // namespace plateau
