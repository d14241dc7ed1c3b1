#include "runtime/parts/stretch.h"

#include <algorithm>
#include <cmath>

#include "memory/run_region.h"
#include "runtime/program.h"

namespace plateau {
namespace {

constexpr double kFinest = 0x1p-16;
constexpr double kMostRounds = 0x1p24;

// What PartRunner's tables take: at the least, and for each slot that it borrows.
constexpr uint64_t kRunnerBytes = uint64_t{16} * 1024;
constexpr uint64_t kSlotBytes = sizeof(Slot) + sizeof(RunRegion::Buffer) + 128;
// A call takes about as long as moving so many bytes.
constexpr double kCallBytes = 32 * 1024;

double roundDown(double number) { return std::floor(number / kFinest) * kFinest; }

bool isWhole(double number) { return number == std::floor(number); }

}  // namespace

int64_t Stretch::Flow::rowsAfter(int64_t round) const {
  const double rows = std::clamp(frontAfter(static_cast<double>(round)), 0.0, static_cast<double>(length));
  return round > 0 ? static_cast<int64_t>(rows) : 0;
}

double Stretch::Flow::rounds() const { return std::ceil((static_cast<double>(length) - lead) / pace); }

bool Stretch::Flow::movesInWholeRows() const { return isWhole(pace) && isWhole(lead); }

Stretch::Stretch(const Trace& trace)
    : trace_(trace), flows_(trace.values.size()), ways_(trace.steps.size()) {}

int64_t Stretch::lengthOf(const Trace& trace, int step, int way) {
  const Trace::Way& cut = trace.steps[step].ways[way];
  return cut.links.empty() ? trace.values[trace.steps[step].outputs[0]].shape[cut.axis] : cut.links[0].length;
}

void Stretch::restart(const Outline& outline) {
  const Trace::Step& step = trace_.steps[outline.first];
  outline_ = outline;
  outline_.end = outline.first;
  firstValue_ = endValue_ = step.outputs[0];
  dimension_ = trace_.dimensionOf(firstValue_, step.ways[outline.way].axis);
  fixedBytes_ = step.liveBytes + kRunnerBytes;
  roundBytes_ = largestPartBytes_ = livePartBytes_ = wholeBytes_ = 0;
  rounds_ = overheadBytes_ = 0;
  misfits_ = copiesSaved_ = 0;
}

bool Stretch::become(const Outline& outline) {
  restart(outline);
  while (outline_.end < outline.end) {
    if (!extend()) return false;
  }
  return true;
}

const Stretch::Flow* Stretch::flowOf(int value) const {
  return value >= firstValue_ && flows_[value].axis != Reach::kWhole ? &flows_[value] : nullptr;
}

bool Stretch::endsRun() const {
  return outline_.end == std::ssize(trace_.steps) && copiesSaved_ == trace_.copiesAtEnd;
}

bool Stretch::readsParts(const Trace::Step& step) const {
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    if (flowOf(step.inputs[input]) != nullptr && !step.readsShapeOnly.contains(input)) return true;
  }
  return false;
}

// The first way along this dimension that takes the parts of each input as they come.
const Trace::Way* Stretch::findWay(const Trace::Step& step) const {
  if (outline_.end == outline_.first) return &step.ways[outline_.way];
  for (const Trace::Way& way : step.ways) {
    bool suits = trace_.dimensionOf(step.outputs[0], way.axis) == dimension_;
    for (size_t input = 0; suits && input < step.inputs.size(); ++input) {
      const Flow* flow = flowOf(step.inputs[input]);
      if (flow == nullptr || step.readsShapeOnly.contains(input)) continue;
      const Trace::Link* link = way.linkOf(input);
      suits = link != nullptr && link->reach.axis == flow->axis;
    }
    if (suits) return &way;
  }
  return nullptr;
}

bool Stretch::extend() {
  if (outline_.end == std::ssize(trace_.steps)) return false;
  const Trace::Step& step = trace_.steps[outline_.end];
  if (step.standsApart) return false;
  const Trace::Way* way = ways_[outline_.end] = findWay(step);
  if (way != nullptr ? !addMember(step, *way) : readsParts(step)) return false;
  if (way == nullptr) {
    roundBytes_ = std::max(roundBytes_, step.peakBytes - step.liveBytes);
    fixedBytes_ += step.madeBytes;
  }
  for (const int output : step.outputs) {
    if (output == Trace::kNone) continue;
    if (way == nullptr) flows_[output] = {};
    endValue_ = output + 1;
    fixedBytes_ += 2 * kSlotBytes;
    count(output, 1);
  }
  for (const int value : step.frees) count(value, -1);
  ++outline_.end;
  return true;
}

void Stretch::count(int value, int sign) {
  const Flow* flow = flowOf(value);
  if (flow == nullptr) return;
  livePartBytes_ += sign * flow->partBytes;
  wholeBytes_ += sign * RunRegion::sizeFor(flow->length * flow->rowBytes);
  misfits_ += trace_.values[value].standsAlone ? 0 : sign;
  copiesSaved_ += trace_.values[value].isCopiedAtEnd ? sign : 0;
}

// A member goes as fast as its slowest input lets it. One that reads only whole values crosses them in the
// same number of rounds as the first step does.
bool Stretch::findPace(const Trace::Step& step, const Trace::Way& way, Flow& flow) const {
  flow.pace = INFINITY;
  for (const Trace::Link& link : way.links) {
    const Flow* source = flowOf(step.inputs[link.input]);
    if (source == nullptr) continue;
    const Reach& reach = link.reach;
    const auto per = static_cast<double>(reach.per);
    const auto stride = static_cast<double>(reach.step);
    // A fraction of a row is no use to a reader that makes several of each.
    const double lead = source->lead - (reach.per == 1 || source->movesInWholeRows() ? 0 : 1);
    const auto last = static_cast<double>(std::max<int64_t>(reach.last, 0));
    flow.pace = std::min(flow.pace, source->pace * per / stride);
    flow.lead = std::min(flow.lead, (lead * per - 1 - last) / stride + 1);
  }
  if (std::isinf(flow.pace)) {
    auto length = static_cast<double>(flow.length);
    if (!way.links.empty()) {
      const Trace::Link& link = way.links[0];
      length = static_cast<double>(link.length * link.reach.per) / static_cast<double>(link.reach.step);
    }
    flow.pace = static_cast<double>(outline_.rows) * length /
                static_cast<double>(lengthOf(trace_, outline_.first, outline_.way));
  }
  flow.pace = roundDown(flow.pace);
  flow.lead = isWhole(flow.pace) ? std::floor(flow.lead) : roundDown(flow.lead);
  return flow.pace > 0 && flow.rounds() <= kMostRounds;
}

// The gap between a value's front and the first row that a reader still needs changes evenly, so it is widest
// at the start or when the value is complete.
void Stretch::keepRows(Flow& source, const Reach& reach, const Flow& reader) {
  const double behind = reach.step == 1 || reader.movesInWholeRows() ? 0 : 1;
  // Rows that lie in the padding are given the last row.
  double rows = ((reader.length - 1) * reach.step + reach.first) / reach.per >= source.length ? 1 : 0;
  for (const double round : {0.0, source.rounds()}) {
    const double needed = ((reader.frontAfter(round) - behind) * static_cast<double>(reach.step) +
                           static_cast<double>(reach.first)) /
                          static_cast<double>(reach.per);
    rows = std::max(rows, std::ceil(source.frontAfter(round) - needed));
  }
  // With a ratio such as 2:3, that arithmetic rounds.
  if (reach.step > 1 && reach.per > 1) ++rows;
  const auto kept = static_cast<int64_t>(std::min(rows, static_cast<double>(source.length)));
  if (kept <= source.keptRows) return;
  fixedBytes_ +=
      RunRegion::rounded(kept * source.rowBytes) - RunRegion::rounded(source.keptRows * source.rowBytes);
  source.keptRows = kept;
}

bool Stretch::addMember(const Trace::Step& step, const Trace::Way& way) {
  Flow flow{.axis = way.axis, .length = trace_.values[step.outputs[0]].shape[way.axis]};
  if (!findPace(step, way, flow)) return false;
  const auto rows = static_cast<int64_t>(std::min(std::ceil(flow.pace), static_cast<double>(flow.length)));
  uint64_t outputBytes = 0;
  for (const int output : step.outputs) {
    if (output == Trace::kNone) continue;
    flow.rowBytes = trace_.values[output].bytes() / flow.length;
    flow.partBytes = RunRegion::sizeFor(std::min(rows + way.spareRows, flow.length) * flow.rowBytes);
    flows_[output] = flow;
    outputBytes += flow.partBytes;
    largestPartBytes_ = std::max(largestPartBytes_, flow.partBytes);
  }
  for (const Trace::Link& link : way.links) {
    const int value = step.inputs[link.input];
    if (flowOf(value) != nullptr) keepRows(flows_[value], link.reach, flow);
  }
  rounds_ = std::max(rounds_, flow.rounds());
  countRound(step, way, rows, outputBytes);
  return true;
}

// As PartRunner takes a member's turn: it gathers the inputs' rows, frees the parts that no later member
// reads, and runs the step, which may first copy an input into another layout.
void Stretch::countRound(const Trace::Step& step, const Trace::Way& way, int64_t rows, uint64_t outputBytes) {
  uint64_t gathered = 0;
  uint64_t largest = 0;
  uint64_t held = livePartBytes_;
  uint64_t reread = 0;
  for (size_t input = 0; input < step.inputs.size(); ++input) {
    if (step.readsShapeOnly.contains(input)) continue;
    const int value = step.inputs[input];
    const Flow* source = flowOf(value);
    if (value != Trace::kNone && source == nullptr) fixedBytes_ += kSlotBytes;
    const Trace::Link* link = way.linkOf(input);
    if (link == nullptr) {
      if (step.copies.contains(input)) held += RunRegion::sizeFor(step.inputBytes[input]);
      reread += step.inputBytes[input];
      continue;
    }
    const Reach& reach = link->reach;
    const int64_t reached = ceilDiv((rows - 1) * reach.step + reach.last - reach.first, reach.per) + 1;
    const uint64_t bytes = RunRegion::sizeFor(std::min<int64_t>(reached, link->length) * link->rowBytes);
    gathered += bytes;
    largest = std::max(largest, bytes);
    // The rows are either a view of the source's part, or a copy that replaces it.
    const bool isLastUse = source != nullptr && trace_.values[value].freedAfter == outline_.end &&
                           std::ranges::count(step.inputs, value) == 1;
    held += bytes - (isLastUse ? std::min(bytes, source->partBytes) : 0);
  }
  roundBytes_ = std::max(
      {roundBytes_, livePartBytes_ + gathered, held + std::max(largest, outputBytes + step.scratchBytes)});

  const Flow& flow = flows_[step.outputs[0]];
  const double calls = std::ceil(static_cast<double>(flow.length) / std::max(flow.pace, 1.0));
  const Trace::Value& output = trace_.values[step.outputs[0]];
  // Rows that are not the outermost in memory are gathered in many small pieces.
  const bool isOutermost = std::all_of(output.order, std::ranges::find(output.order, way.axis),
                                       [&](int axis) { return output.shape[axis] == 1; });
  overheadBytes_ += calls * (kCallBytes + static_cast<double>(reread) / 4 +
                             static_cast<double>(gathered) / (isOutermost ? 8 : 4));
}

}  // namespace plateau
