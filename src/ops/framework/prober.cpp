#include "ops/framework/prober.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "core/element_store.h"
#include "ops/framework/operator.h"

namespace plateau {
namespace {

// With more variables than these, not every corner is tried, and then no variable is tried alone.
constexpr size_t kMostForAllCorners = 4;
constexpr size_t kMostVariables = 12;

// A variable without bounds is tried up to this, which leaves room for four in one tensor.
constexpr double kStandInForUnlimited = 128;

}  // namespace

Prober::Prober(Operator& op, Inference& call) : op_(op), call_(call) {
  for (int index = 0; index < call.inputCount(); ++index) {
    const Inference::Input& input = call.inputs[index];
    if (!input.isPresent || input.fixed != nullptr) continue;
    for (const Expr& dim : input.tensor.dims) addVariable(dim, true);
    if (!op.traits.readsValues.contains(index)) continue;
    for (const Expr& element : input.tensor.elements) addVariable(element, false);
  }
}

int Prober::indexOf(const Expr& expr) const {
  return static_cast<int>(std::ranges::find(variables_, expr, &Variable::expr) - variables_.begin());
}

void Prober::addVariable(const Expr& expr, bool isDim) {
  if (expr.isConstant() || indexOf(expr) < std::ssize(variables_)) return;
  const double high =
      expr.most() < limits::kElements ? expr.most() : std::max(expr.least(), 0.0) + kStandInForUnlimited;
  // An empty tensor suits every layout, so it would hide what a size of 1 does.
  double low = isDim && high > 1 ? std::max(expr.least(), 1.0) : expr.least();
  if (low <= -limits::kElements) low = std::min(high - 1, 0.0);
  variables_.push_back({expr, low, high, low == expr.least()});
}

double Prober::valueAt(const Expr& expr, const Point& at) const {
  return expr.isConstant() ? expr.most() : at[indexOf(expr)];
}

Prober::Point Prober::highs() const {
  Point at;
  for (const Variable& variable : variables_) at.push_back(variable.high);
  return at;
}

void Prober::giveInput(Trial& trial, int index, const Point& at, Strides strides) const {
  const Inference::Input& input = call_.inputs[index];
  if (input.fixed != nullptr) {
    trial.give(index, *input.fixed);
    return;
  }
  Shape shape;
  for (const Expr& dim : input.tensor.dims) shape.push(static_cast<int64_t>(valueAt(dim, at)));
  Tensor tensor = Tensor::contiguous(input.tensor.type, shape);
  if (op_.traits.readsValues.contains(index)) {
    const Tensor& given = trial.give(index, tensor, true);
    for (size_t element = 0; element < input.tensor.elements.size(); ++element)
      storeReal(given, element, valueAt(input.tensor.elements[element], at));
    return;
  }
  Layout layout = input.tensor.layout;
  if (!layout.isExact() && strides != Strides::AsDescribed) layout.gaps = 0;
  if (layout.certainty == Layout::Certainty::Unknown && strides == Strides::Closed)
    layout.order = Shape::iota(shape.rank());
  if (layout.certainty == Layout::Certainty::Unknown && strides == Strides::ChannelsLast && shape.rank() > 2)
    layout.order = channelsLastOrder(shape.rank());
  if (!kSubByteTypes.contains(tensor.type)) tensor.strides = layout.stridesFor(shape);
  trial.give(index, tensor);
}

bool Prober::attempt(const Point& at, Strides strides) {
  auto trial = std::make_unique<Trial>(call_);
  try {
    for (int index = 0; index < call_.inputCount(); ++index) {
      if (call_.hasInput(index)) giveInput(*trial, index, at, strides);
    }
    trial->prepare(op_);
  } catch (const Error& error) {
    if (error.code == ErrorCode::OutOfMemory ||
        (error.code == ErrorCode::Limit && !firstError_ && outcomes_.empty()))
      throw;
    if (!firstError_ && outcomes_.empty()) firstError_ = std::make_unique<Error>(error);
    return false;
  }
  outcomes_.push_back({at, std::move(trial)});
  return true;
}

// Dimensions that must be equal may have different bounds. Raising the smaller only makes sizes larger.
bool Prober::raiseTiedHighs() {
  Point at = highs();
  for (const Inference::Input& a : call_.inputs) {
    for (const Inference::Input& b :
         std::span(call_.inputs).first(std::min(call_.inputs.size(), kMostVariables))) {
      for (int back = 1; back <= std::min(a.tensor.rank(), b.tensor.rank()); ++back) {
        const Expr& first = a.tensor.dims[a.tensor.rank() - back];
        const Expr& second = b.tensor.dims[b.tensor.rank() - back];
        if (first.isConstant() || second.isConstant()) continue;
        at[indexOf(first)] = at[indexOf(second)] = std::max(valueAt(first, at), valueAt(second, at));
      }
    }
  }
  return at != highs() && attempt(at);
}

// Prepare may hold a variable below its bound: to another dimension, to what is left of a total, or to a
// multiple of something. This finds the most that it accepts of each, and starts from the mildest cut.
bool Prober::lowerOneHigh() {
  const Point top = highs();
  std::vector<double> shared = top;
  for (const Inference::Input& input : call_.inputs) {
    for (const Expr& dim : input.tensor.dims) shared.push_back(valueAt(dim, top));
  }
  for (const double whole : top) {
    for (const double part : top) shared.insert(shared.end(), {whole - part, whole + part, whole - 1});
  }
  double mostKept = -1;
  for (size_t index = 0; index < variables_.size(); ++index) {
    const Variable& variable = variables_[index];
    std::vector<double> candidates = shared;
    for (const double step : {2, 3, 4, 8}) candidates.push_back(std::floor(variable.high / step) * step);
    candidates.insert(candidates.end(), {variable.low, variable.expr.least()});
    Point at = top;
    for (double& value = at[index]; true;) {
      double next = -kUnlimited;
      for (const double candidate : candidates) next = candidate < value ? std::max(next, candidate) : next;
      if (std::isinf(next) || next < variable.expr.least()) break;
      value = next;
      if (!attempt(at)) continue;
      const double kept = value / std::max(variable.high, 1.0);
      if (kept > mostKept) std::swap(outcomes_.front(), outcomes_.back());
      mostKept = std::max(mostKept, kept);
      break;
    }
  }
  return !outcomes_.empty();
}

bool Prober::findHighs() {
  if (attempt(highs())) return true;
  if (raiseTiedHighs() || (variables_.size() <= kMostVariables && lowerOneHigh())) {
    for (size_t index = 0; index < variables_.size(); ++index) {
      Variable& variable = variables_[index];
      variable.high = outcomes_[0].at[index];
      variable.low = std::min(variable.low, variable.high);
    }
    return true;
  }
  if (variables_.size() <= 1) throw Error(*firstError_);
  return false;
}

void Prober::findLow(int index) {
  Variable& variable = variables_[index];
  if (variable.wasLowered || variable.low == variable.high) return;
  Point at = highs();
  const auto attemptAlone = [&](double value) {
    at[index] = value;
    if (value >= variable.high || !attempt(at)) return false;
    variable.low = value;
    variable.wasLowered = true;
    variable.aloneIn = static_cast<int>(outcomes_.size()) - 1;
    return true;
  };
  if (attemptAlone(variable.low)) return;

  // It may have to equal another variable, or all that have the same high.
  const auto attemptWith = [&](int only) {
    const auto isTied = [&](int other) {
      return other == index || (variables_[other].high == variable.high && (only < 0 || other == only));
    };
    double low = variable.low;
    int count = 0;
    for (int other = 0; other < std::ssize(variables_); ++other) {
      if (isTied(other)) low = std::max(low, variables_[other].low);
      count += isTied(other) ? 1 : 0;
    }
    Point tied = highs();
    for (int other = 0; other < std::ssize(variables_); ++other)
      tied[other] = isTied(other) ? low : tied[other];
    if (count < (only < 0 ? 3 : 2) || low == variable.high || !attempt(tied)) return false;
    for (int other = 0; other < std::ssize(variables_); ++other) {
      if (!isTied(other) || variables_[other].wasLowered) continue;
      variables_[other].low = low;
      variables_[other].wasLowered = true;
    }
    return true;
  };
  for (int other = 0; other < std::ssize(variables_); ++other) {
    if (attemptWith(other)) return;
  }
  if (attemptWith(-1)) return;

  // Or a window may not fit it, or a stride not divide it.
  for (const int step : {1, 2, 3}) {
    if (attemptAlone(variable.low + step)) return;
  }
  variable.lowIsLeast = false;
  attemptAlone(std::floor((variable.low + variable.high) / 2));
}

void Prober::tryCorners() {
  const size_t count = variables_.size();
  if (count == 1) triedAllLows_ = variables_[0].wasLowered;
  if (count <= 1) return;
  const uint32_t all = count <= kMostVariables ? (1U << count) - 1 : UINT32_MAX;
  for (uint32_t lowered = count <= kMostForAllCorners ? 3 : all; true; ++lowered) {
    Point at = highs();
    for (size_t index = 0; index < count; ++index) {
      if ((lowered >> (index % 32) & 1) != 0) at[index] = variables_[index].low;
    }
    const bool isAccepted = std::ranges::contains(outcomes_, at, &Outcome::at) || attempt(at);
    if (lowered != all) continue;
    triedAllLows_ = isAccepted;
    return;
  }
}

void Prober::tryOtherStrides() {
  Layout::Certainty worst = Layout::Certainty::Exact;
  for (const Inference::Input& input : call_.inputs) worst = std::max(worst, input.tensor.layout.certainty);
  if (worst == Layout::Certainty::Exact) return;
  attempt(highs(), Strides::Closed);
  if (worst != Layout::Certainty::Unknown) return;
  attempt(highs(), Strides::ChannelsLast);
  attempt(highs(), Strides::DenseReversed);
}

void Prober::run(std::optional<Exprs> dims) {
  call_.isDecided = findHighs();
  if (!call_.isDecided) return;
  for (int index = 0; variables_.size() <= kMostVariables && index < std::ssize(variables_); ++index)
    findLow(index);
  tryCorners();
  tryOtherStrides();

  for (int index = 0; index < call_.inputCount(); ++index) {
    const auto copies =
        std::ranges::count_if(outcomes_, [&](const Outcome& each) { return each.trial->copies(index); });
    using enum Inference::Copy;
    call_.inputs[index].copy = copies == 0 ? Never : copies == std::ssize(outcomes_) ? Always : Sometimes;
  }
  call_.scratchBytes = 0;
  for (const Outcome& each : outcomes_)
    call_.scratchBytes = std::max(call_.scratchBytes, each.trial->scratchSize());
  for (size_t index = 0; index < call_.outputs.size() && call_.isDecided; ++index)
    summarize(index, std::exchange(dims, std::nullopt));
}

void Prober::summarize(size_t index, std::optional<Exprs> dims) {
  using enum OutputPlan::Kind;
  const Trial* largest = outcomes_[0].trial.get();
  for (const Outcome& each : outcomes_) {
    const Tensor& tensor = each.trial->output(index);
    const Tensor& first = largest->output(index);
    if (tensor.rank() != first.rank() || tensor.type != first.type) {
      call_.isDecided = false;
      return;
    }
    if (tensor.count() > first.count()) largest = each.trial.get();
  }
  Inference::Output& output = call_.outputs[index];
  output.plan = largest->plan(index);
  output.plan.tensor = nullptr;
  output.plan.reusable = largest->reusable(index);
  output.mayBeView = false;
  SymbolicTensor& tensor =
      output.tensor = {largest->output(index).type, {}, Layout::of(largest->output(index))};
  for (const Outcome& each : outcomes_) {
    const OutputPlan& plan = each.trial->plan(index);
    tensor.layout.include(*plan.tensor);
    if (plan.tensor->count() > 0) output.plan.reusable.keep(each.trial->reusable(index));
    output.plan.undoBytes = std::max(output.plan.undoBytes, plan.undoBytes);
    if (plan.offset != 0) output.plan.offset = plan.offset;
    if (plan.kind == output.plan.kind || plan.kind == Skipped) continue;
    if (plan.kind != Fresh) output.plan.source = plan.source;
    output.plan.kind = Fresh;
    output.mayBeView = true;
  }
  if (dims) tensor.dims = std::move(*dims);
  for (int axis = tensor.rank(); axis < largest->output(index).rank(); ++axis)
    tensor.dims.push_back(learnDim(index, axis));
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    // No trial showed where this axis lies.
    if (tensor.dims[axis].most() > 1 && largest->output(index).shape[axis] <= 1)
      tensor.layout = Layout::unknown(tensor.rank());
  }

  if (output.plan.kind == Fresh) tensor.fillsBuffer = !output.mayBeView && output.plan.openAxes == 0;
  if (output.plan.kind != View) return;
  const Inference::Input& source = call_.inputs[output.plan.source];
  tensor.fillsBuffer = (source.tensor.fillsBuffer || source.copy == Inference::Copy::Always) &&
                       product(tensor.dims) == product(source.tensor.dims);
}

bool Prober::isConstantInputDim(double size) const {
  return size == 1 || std::ranges::any_of(call_.inputs, [&](const Inference::Input& input) {
           return std::ranges::contains(input.tensor.dims, Expr(size));
         });
}

// A formula in the variables that gives `sizes`, one for each outcome. Operators' dimensions are sums,
// products and rounded quotients, and a rounded quotient that matches a whole slope at both ends of a
// range matches it throughout.
std::optional<Expr> Prober::fitFormula(const std::vector<double>& sizes, int axis) const {
  const auto matches = [&](const std::function<double(const Point&)>& formula) {
    return std::ranges::equal(outcomes_, sizes, {}, [&](const Outcome& each) { return formula(each.at); });
  };
  const auto isVariable = [&](int index) { return matches([&](const Point& at) { return at[index]; }); };
  const int count = static_cast<int>(variables_.size());
  const bool stays = matches([&](const Point&) { return sizes[0]; });
  if (stays && std::ranges::all_of(variables_, &Variable::wasLowered)) return sizes[0];

  // Where prepare let a variable be no other value, several formulas fit, so the likeliest comes first.
  if (const Exprs& first = call_.inputs[0].tensor.dims;
      axis < std::ssize(first) && !first[axis].isConstant()) {
    if (isVariable(indexOf(first[axis]))) return first[axis];
  }
  if (stays && isConstantInputDim(sizes[0])) return sizes[0];
  for (int index = 0; index < count; ++index) {
    if (isVariable(index)) return variables_[index].expr;
  }
  for (int a = 0; a < count && variables_.size() <= kMostVariables; ++a) {
    for (int b = 0; b < a; ++b) {
      if (matches([&](const Point& at) { return at[a] + at[b]; }))
        return variables_[a].expr + variables_[b].expr;
    }
  }
  if (stays) return std::nullopt;

  std::vector<double> slopes(count);
  double offset = sizes[0];
  double factor = sizes[0];
  for (int index = 0; index < count; ++index) {
    const Variable& variable = variables_[index];
    if (variable.aloneIn < 0 || sizes[variable.aloneIn] == sizes[0]) continue;
    slopes[index] = (sizes[0] - sizes[variable.aloneIn]) / (variable.high - variable.low);
    if (!variable.expr.isInteger() || slopes[index] != std::floor(slopes[index])) return std::nullopt;
    offset -= slopes[index] * variable.high;
    factor /= variable.high;
  }
  const auto sumOf = [&](auto result, const auto& term) {
    for (int index = 0; index < count; ++index) result = result + term(index) * slopes[index];
    return result;
  };
  const auto productOf = [&](auto result, const auto& term) {
    for (int index = 0; index < count; ++index) result = slopes[index] != 0 ? result * term(index) : result;
    return result;
  };
  const auto expr = [&](int index) { return variables_[index].expr; };
  if (matches([&](const Point& at) { return sumOf(offset, [&](int index) { return at[index]; }); }))
    return sumOf(Expr(offset), expr);
  factor = std::round(factor);
  if (matches([&](const Point& at) { return productOf(factor, [&](int index) { return at[index]; }); }))
    return productOf(Expr(factor), expr);
  return std::nullopt;
}

Expr Prober::learnDim(size_t output, int axis) const {
  std::vector<double> sizes;
  for (const Outcome& each : outcomes_)
    sizes.push_back(static_cast<double>(each.trial->output(output).shape[axis]));
  if (const std::optional<Expr> formula = fitFormula(sizes, axis); formula && formula->most() >= 0)
    return formula->within(0, kUnlimited);

  double least = std::ranges::min(sizes);
  double most = std::ranges::max(sizes);
  // A variable that changes nothing alone may still matter together with another.
  const bool hasOneCause = std::ranges::any_of(variables_, [&](const Variable& variable) {
    return variable.aloneIn >= 0 && sizes[variable.aloneIn] == least && sizes[0] == most && least < most;
  });
  Expr::Sources sources = 0;
  int causes = 0;
  for (const Variable& variable : variables_) {
    if (variable.aloneIn >= 0 && sizes[variable.aloneIn] == sizes[0] && hasOneCause) continue;
    sources |= variable.expr.sources();
    if (!variable.lowIsLeast || !variable.wasLowered || (++causes > 1 && !triedAllLows_)) least = 0;
    if (variable.expr.most() >= limits::kElements) most = kUnlimited;
  }
  return Expr::unknown(least, most, sources);
}

}  // namespace plateau
