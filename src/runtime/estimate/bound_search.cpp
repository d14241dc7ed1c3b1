#include "runtime/estimate/bound_search.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "runtime/estimate/room_check.h"

namespace plateau {
namespace {

constexpr uint64_t kNoBound = UINT64_MAX;

// The search stops once its bound is within this fraction of what some input needs. After a few cuts, it
// also stops within a small number of bytes.
constexpr uint64_t kSlackFraction = 32;
constexpr int kFewCuts = 8;
constexpr uint64_t kSmallBytes = uint64_t{64} * 1024;
// After a few cuts it also stops at one of these, which keep it to a fraction of a second.
constexpr int kMostCuts = 200;
constexpr int64_t kMostWork = 30'000;

constexpr int64_t kWorkPerPlannedStep = 8;

constexpr size_t kMostUnits = 4;

// Catches the errors that say that no run has these inputs.
template <typename Attempt>
std::optional<Findings> unlessRejected(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    if (error.code == ErrorCode::OutOfMemory) throw;
    return std::nullopt;
  }
}

}  // namespace

// The given feeds, at the largest sizes that a box allows.
class BoundSearch::Feeds : public Request {
 public:
  Feeds(const BoundSearch& search, const Box& box) : search_(search), box_(box) {}

  Shape largest(int input, Shape shape) const {
    const Shape& variables = search_.variableOf_[input];
    for (int axis = 0; axis < variables.rank(); ++axis) {
      if (variables[axis] >= 0) shape[axis] = box_[variables[axis]].most;
    }
    std::ranges::replace(shape, ValueInfo::kOpen, 1);
    return shape;
  }
  Feed feed(int input) const override {
    Feed feed = search_.largest_.inputs->feed(input);
    if (search_.stream_ != nullptr && search_.stream_->heldInput(input) != nullptr) return feed;
    const Shape given = std::exchange(feed.shape, largest(input, feed.shape));
    if (feed.shape != given) feed.kind = Feed::Kind::ShapeOnly;
    return feed;
  }
  void copyFeed(int input, std::byte* destination) const override {
    search_.largest_.inputs->copyFeed(input, destination);
  }

 private:
  const BoundSearch& search_;
  const Box& box_;
};

BoundSearch::BoundSearch(DryRun& dry, const Program& program, std::span<const ValueInfo> declared,
                         const LargestCase& largest, Stream* stream)
    : dry_(dry), declared_(declared), largest_(largest), stream_(stream), variableOf_(declared.size()) {
  findVariables(program);
}

void BoundSearch::findVariables(const Program& program) {
  // Dimensions of different inputs that have one name and one limit are one variable.
  std::map<std::pair<std::string_view, int64_t>, int> named;
  // A state's dimension that does not grow is still one that a step's inputs may have less of, such as a
  // batch.
  std::set<std::string_view> fedNames;
  for (int input = 0; stream_ != nullptr && input < std::ssize(declared_); ++input) {
    if (stream_->heldInput(input) == nullptr)
      fedNames.insert(declared_[input].dimNames.begin(), declared_[input].dimNames.end());
  }
  const auto isFed = [&](std::string_view name) { return fedNames.contains(name); };
  for (int input = 0; input < std::ssize(declared_); ++input) {
    const ValueInfo& info = declared_[input];
    const Stream::Held* held = stream_ != nullptr ? stream_->heldInput(input) : nullptr;
    const Feed feed = largest_.inputs->feed(input);
    if (held != nullptr ? held->output < 0 : feed.kind == Feed::Kind::Absent) continue;
    const Shape& shape = held != nullptr ? held->capacity : feed.shape;
    // The elements of a tensor that is given for their sake have no smaller form.
    const bool isPinned = held == nullptr && feed.kind != Feed::Kind::ShapeOnly &&
                          program.inputDecidesShapes[input] &&
                          byteSize(info.type, shape.count()) <= SlotTable::kLargestDryBytes;
    const bool isDeclared = info.hasRank && info.dims.rank() == shape.rank();
    if (info.hasRank && !isDeclared && !info.dims.empty()) continue;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      int variable = -1;
      const bool isFixedState = held != nullptr && held->initial.shape[axis] == shape[axis] &&
                                !(isDeclared && isFed(info.dimNames[axis]));
      if (shape[axis] > 0 && !isFixedState && (!isDeclared || info.dims[axis] == ValueInfo::kOpen)) {
        variable = static_cast<int>(whole_.size());
        // Some exporters give every open dimension the same name.
        const std::string_view name = isDeclared ? info.dimNames[axis] : std::string_view();
        if (!name.empty() && std::ranges::count(info.dimNames, name) == 1)
          variable = named.try_emplace({name, shape[axis]}, variable).first->second;
        if (variable == std::ssize(whole_)) {
          // An exact 1 keeps what is known of broadcasts, so its other value, 0, gets a piece of its own.
          whole_.push_back({shape[axis] == 1 ? 1 : 0, shape[axis]});
          if (shape[axis] == 1 && !isPinned && units_.size() < kMostUnits) units_.push_back(variable);
        }
        if (isPinned) whole_[variable].least = shape[axis];
      }
      variableOf_[input].push(variable);
    }
  }
}

Findings BoundSearch::evaluate(const Box& box, Premises::Data data) {
  Exprs variables;
  for (const Range& range : box) {
    variables.push_back(Expr::unknown(static_cast<double>(range.least), static_cast<double>(range.most),
                                      Expr::variable(variables.size())));
  }
  for (size_t index = 0; index < limited_.size(); ++index)
    limited_[index].size = variables[box.size() - limited_.size() + index];

  const Feeds feeds(*this, box);
  std::vector<Premises::Input> inputs(declared_.size());
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const Stream::Held* held = stream_ != nullptr ? stream_->heldInput(input) : nullptr;
    const Shape given = held != nullptr ? held->capacity : largest_.inputs->feed(input).shape;
    const Shape shape = feeds.largest(input, given);
    if (held != nullptr && held->output >= 0) stream_->assumeShape(input, shape);
    Exprs& dims = inputs[input].dims;
    for (int axis = 0; axis < variableOf_[input].rank(); ++axis) {
      const int64_t variable = variableOf_[input][axis];
      dims.push_back(variable >= 0 ? variables[variable] : static_cast<double>(shape[axis]));
      if (given[axis] == ValueInfo::kOpen) inputs[input].openAxes |= 1U << axis;
    }
    if (std::ranges::all_of(dims, &Expr::isConstant)) dims = Exprs();
  }
  Trace trace;
  Premises premises{
      .data = data, .inputs = inputs, .limits = limited_, .trace = isInParts_ ? &trace : nullptr};
  const RunInputs runInputs{declared_, &feeds, stream_};
  work_ += std::ssize(inputs);
  Findings findings = dry_.run(runInputs, premises);
  premises.trustsCapacity = false;
  if (findings.misplacedTrust) findings = dry_.run(runInputs, premises);
  work_ += findings.work;
  if (!isInParts_) return findings;
  work_ += kWorkPerPlannedStep * std::ssize(trace.steps);
  findings.forecast.runBytes = std::min(findings.forecast.runBytes, leastRunBytes(trace, false));
  return findings;
}

// A real run with the largest inputs of a box. A stream's state is as long as leaves room for the step,
// and as an input such as a mask allows.
Findings BoundSearch::evaluateLargest(const Box& box, Premises::Data data) {
  Box point = box;
  for (Range& range : point) range.least = range.most;
  // The variables that a step lengthens, each with its first size.
  std::vector<std::pair<int64_t, int64_t>> growing;
  std::vector<int64_t> rooms;
  for (const Stream::Held& held : stream_ != nullptr ? stream_->held() : std::span<const Stream::Held>()) {
    for (int axis = 0; held.output >= 0 && axis < variableOf_[held.input].rank(); ++axis) {
      const int64_t variable = variableOf_[held.input][axis];
      if (variable >= 0 && held.initial.shape[axis] < held.capacity[axis])
        growing.emplace_back(variable, held.initial.shape[axis]);
    }
  }
  if (growing.empty()) return evaluate(point, data);

  const int64_t longest = point[growing[0].first].most;
  for (int64_t room = 1; room < longest; room *= 2) rooms.push_back(room);
  for (size_t a = 0; a < std::min<size_t>(point.size(), 8); ++a) {
    rooms.push_back(point[a].most);
    for (size_t b = 0; b < a; ++b) rooms.push_back(longest - std::abs(point[a].most - point[b].most));
  }
  std::erase_if(rooms, [&](int64_t room) { return room < 0 || room >= longest; });
  std::ranges::sort(rooms);
  rooms.erase(std::ranges::unique(rooms).begin(), rooms.end());
  const auto withRoom = [&](int64_t room) {
    Box state = point;
    for (const auto& [variable, first] : growing) {
      const int64_t size = std::max(first, point[variable].most - room);
      state[variable] = {size, size};
    }
    return evaluate(state, data);
  };
  for (const int64_t room : rooms) {
    if (std::optional<Findings> findings = unlessRejected([&] { return withRoom(room); }))
      return std::move(*findings);
  }
  return withRoom(INT32_MAX);
}

// Whether every run in which the newest variable is `size` gives an output past its stated limit.
bool BoundSearch::passesOutputs(Box box, int64_t size) {
  box.back() = {size, size};
  const std::optional<Findings> findings = unlessRejected([&] { return evaluate(box); });
  return findings && std::ranges::any_of(largest_.outputs, [&](const OutputLimit& limit) {
           const Shape& least = findings->leastOutputs[limit.output];
           return least.rank() == limit.dims.rank() &&
                  !std::ranges::equal(least, limit.dims, [](int64_t dim, int64_t most) {
                    return most == ValueInfo::kOpen || dim <= most;
                  });
         });
}

// Makes a size that data decides a variable, if the stated outputs bound it. They are taken to grow with it.
void BoundSearch::limitByOutputs(const DataSize& size) {
  const auto most = static_cast<int64_t>(std::min<double>(size.size.most(), limits::kElements));
  limited_.push_back(size);
  whole_.push_back({0, 0});
  // The least size above `fits` that is too large, or 0.
  const auto firstTooLarge = [&](const Box& box, int64_t fits) -> int64_t {
    if (most < limits::kElements && !passesOutputs(box, most)) return 0;
    int64_t tooLarge = fits + 1;
    for (; !passesOutputs(box, tooLarge); tooLarge = std::min(2 * tooLarge, most)) {
      if (tooLarge >= most) return 0;
      fits = tooLarge;
    }
    while (tooLarge - fits > 1) {
      const int64_t middle = (fits + tooLarge) / 2;
      (passesOutputs(box, middle) ? tooLarge : fits) = middle;
    }
    return tooLarge;
  };
  // Runs with fixed inputs are quick, so they go first. Smaller inputs may then allow a larger size.
  Box point = whole_;
  for (Range& range : point) range.least = range.most;
  int64_t tooLarge = stream_ == nullptr ? firstTooLarge(point, 0) : 1;
  if (tooLarge > 0) tooLarge = firstTooLarge(whole_, tooLarge - 1);
  if (tooLarge > 1) {
    whole_.back().most = tooLarge - 1;
    return;
  }
  limited_.pop_back();
  whole_.pop_back();
}

// Nothing if no run has inputs in that box. `atMost` is the bound of a box around it.
std::optional<BoundSearch::Piece> BoundSearch::bound(Box box, uint64_t atMost) {
  std::optional<Findings> findings = unlessRejected([&] { return evaluate(box); });
  if (!findings) return std::nullopt;
  if (findings->isPartial)
    return Piece{std::move(box), atMost, findings->undecided, std::move(findings->forecast.unbounded)};
  return Piece{std::move(box), std::min(findings->forecast.runBytes, atMost)};
}

// The widest, or -1 if all are single values. In a piece without a bound it is one that is to blame, and
// of those the one that reaches lowest, since it is sizes of 1 that change ranks and broadcasts.
int BoundSearch::variableToCut(const Piece& piece) {
  int best = -1;
  std::tuple<bool, int64_t, double> bestScore{false, INT64_MIN, 0};
  for (size_t index = 0; index < piece.box.size(); ++index) {
    const auto [least, most] = piece.box[index];
    const int64_t lowest = std::max<int64_t>(least, 1);
    const std::tuple score{(piece.undecided & Expr::variable(index)) != 0,
                           piece.bytes == kNoBound ? -lowest : 0,
                           static_cast<double>(most) / static_cast<double>(lowest)};
    if (least == most || score <= bestScore) continue;
    best = static_cast<int>(index);
    bestScore = score;
  }
  return best;
}

// `reached` is what some run is known to need, and `ceiling` a bound that is known to hold.
BoundSearch::Result BoundSearch::refine(uint64_t reached, uint64_t ceiling) {
  std::vector<Piece> pieces;
  // The largest inputs have run, so a rejection of the whole can only mean that its ranges are too wide.
  pieces.push_back(bound(whole_, ceiling).value_or(Piece{whole_, ceiling}));
  for (const int unit : units_) {
    Box empty = whole_;
    empty[unit] = {0, 0};
    // Most models reject an empty input, in ways that ranges cannot always prove.
    std::optional<Piece> piece = bound(std::move(empty), kNoBound);
    if (piece && piece->bytes != kNoBound) pieces.push_back(std::move(*piece));
  }
  work_ = 0;
  for (int cuts = 0; !pieces.empty(); ++cuts) {
    std::swap(*std::ranges::max_element(pieces, {}, &Piece::bytes), pieces.back());
    const Piece& worst = pieces.back();
    const int variable = variableToCut(worst);
    const uint64_t excess = worst.bytes - std::min(worst.bytes, reached);
    const bool hasSpent =
        cuts >= kMostCuts || (cuts >= kFewCuts && (excess <= kSmallBytes || work_ > kMostWork));
    if (variable < 0 || excess <= reached / kSlackFraction || hasSpent) break;

    Box lower = worst.box;
    Box upper = worst.box;
    const uint64_t atMost = worst.bytes;
    pieces.pop_back();
    // A power of two is the likeliest size for a model to accept.
    const auto [least, most] = lower[variable];
    const bool isWide = most >= 8 * std::max<int64_t>(least, 1);
    lower[variable].most =
        isWide ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most / 4))) : (least + most) / 2;
    upper[variable].least = lower[variable].most + 1;
    if (std::optional<Piece> piece = bound(std::move(upper), atMost)) pieces.push_back(std::move(*piece));
    std::optional<Piece> piece = bound(lower, atMost);
    if (!piece) continue;
    if (piece->bytes > reached) {
      const std::optional<Findings> real = unlessRejected([&] { return evaluateLargest(lower); });
      if (real && !real->isPartial) reached = std::max(reached, real->forecast.runBytes);
    }
    pieces.push_back(std::move(*piece));
  }
  if (pieces.empty()) return {reached};
  if (pieces.back().bytes != kNoBound) return {std::max(reached, pieces.back().bytes)};
  Result result{.runBytes = reached, .unbounded = std::move(pieces.back().unbounded)};
  for (size_t input = 0; result.unbounded.empty() && input < declared_.size(); ++input) {
    if (std::ranges::any_of(variableOf_[input], [](int64_t variable) { return variable >= 0; }))
      result.unbounded.push_back(declared_[input].name);
  }
  return result;
}

BoundSearch::Result BoundSearch::run() {
  Findings largest = evaluateLargest(whole_);
  if (!largest_.outputs.empty() && !largest.dataSizes.empty()) {
    for (const DataSize& size : largest.dataSizes) limitByOutputs(size);
    largest = evaluateLargest(whole_);
  }
  const uint64_t reached = largest.forecast.runBytes;
  Result result = largest.isPartial || whole_.empty()
                      ? Result{.runBytes = reached, .unbounded = std::move(largest.forecast.unbounded)}
                      : refine(reached, kNoBound);
  result.boundsData = largest.boundsData;
  result.plainBytes =
      largest.boundsData ? evaluateLargest(whole_, Premises::Data::Guess).forecast.runBytes : reached;
  if (!result.unbounded.empty() && result.boundsData) result.runBytes = result.plainBytes;
  return result;
}

uint64_t BoundSearch::leastBytes(const Result& whole) {
  if (whole.runBytes <= kLeastWorthParts) return whole.runBytes;
  isInParts_ = true;
  const bool isBound = whole.unbounded.empty();
  const Premises::Data data = isBound || !whole.boundsData ? Premises::Data::Bound : Premises::Data::Guess;
  const uint64_t reached = evaluateLargest(whole_, data).forecast.runBytes;
  if (reached + reached / kSlackFraction >= whole.runBytes) return whole.runBytes;
  return isBound && !whole_.empty() ? std::min(refine(reached, whole.runBytes).runBytes, whole.runBytes)
                                    : reached;
}

}  // namespace plateau
