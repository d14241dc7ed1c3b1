#include "ops/movement/symbolic_reshape.h"

#include <algorithm>
#include <utility>

namespace plateau {
namespace {

// Old and new axes that hold the same elements, innermost first and without axes of size 1.
struct Group {
  Shape from;
  Shape to;
};

std::vector<Group> groupAxes(const Exprs& old, const Exprs& dims) {
  std::vector<Group> groups;
  int from = static_cast<int>(old.size());
  int to = static_cast<int>(dims.size());
  Expr oldCount = 1;
  Expr newCount = 1;
  const auto take = [](const Exprs& all, int axis, Shape& axes, Expr& count) {
    if (all[axis].most() > 1) axes.push(axis);
    count = count * all[axis];
  };
  for (Group group; from > 0 || to > 0;) {
    if (to == 0 || (from > 0 && exactQuotient(newCount, oldCount))) {
      take(old, --from, group.from, oldCount);
    } else {
      take(dims, --to, group.to, newCount);
    }
    if (oldCount != newCount && (from > 0 || to > 0)) continue;
    groups.push_back(std::exchange(group, {}));
    oldCount = newCount = 1;
  }
  return groups;
}

// Whether the axes are evenly spaced elements when taken together.
bool liesTogether(const Layout& layout, const Shape& axes) {
  const auto repeats = [&](int64_t axis) { return (layout.repeats >> axis & 1) != 0; };
  if (std::ranges::any_of(axes, repeats)) return std::ranges::all_of(axes, repeats);
  for (int next = 1; next < axes.rank(); ++next) {
    const int64_t* outer = std::ranges::find(layout.order, axes[next]);
    if (layout.order.end() - outer < 2 || outer[1] != axes[next - 1] || (layout.gaps >> *outer & 1) != 0)
      return false;
  }
  return true;
}

// Whether the group's innermost new axis joins old ones that never lie together. Nothing less is certain: an
// axis of size 1 lies together with any other, and a new axis may happen to end where an old one does.
bool mustCopy(const SymbolicTensor& data, const Exprs& dims, const Group& group) {
  if (group.to.empty()) return false;
  std::optional<Expr> rest = dims[group.to[0]];
  Shape joined;
  for (const int64_t axis : group.from) {
    const bool isReached = group.to.rank() == 1 || (rest && rest->least() > 1);
    if (!isReached || data.dims[axis].least() <= 1) return false;
    joined.push(axis);
    if (!liesTogether(data.layout, joined)) return true;
    if (rest) rest = exactQuotient(*rest, data.dims[axis]);
  }
  return false;
}

Layout layoutOfView(const Layout& old, const std::vector<Group>& groups) {
  Layout layout{.certainty = old.certainty};
  for (const Group& group : groups) {
    if (group.from.empty() || (old.repeats >> group.from[0] & 1) == 0) continue;
    for (const int64_t axis : group.to) layout.repeats |= 1U << axis;
  }
  for (const int64_t oldAxis : old.order) {
    for (const Group& group : groups) {
      if (group.from.empty() || group.to.empty() || group.from[0] != oldAxis) continue;
      for (int position = group.to.rank() - 1; position >= 0; --position)
        layout.order.push(group.to[position]);
      if ((old.gaps >> oldAxis & 1) != 0) layout.gaps |= 1U << group.to[0];
    }
  }
  return layout;
}

}  // namespace

Expr countQuotient(Exprs whole, Exprs part) {
  std::erase_if(part, [&](const Expr& dim) {
    const auto same = std::ranges::find(whole, dim);
    if (same == whole.end()) return false;
    whole.erase(same);
    return true;
  });
  return floorDiv(product(whole), product(part));
}

void inferViewAs(Inference& call, Exprs dims) {
  const SymbolicTensor& data = call.input(0);
  Inference::Output& output = call.outputs[0];
  output.plan.kind = OutputPlan::Kind::View;
  output.tensor = SymbolicTensor::withDims(decodedType(data.type), std::move(dims));
  SymbolicTensor& result = output.tensor;
  if (isEncoded(data.type)) {
    call.inputs[0].copy = Inference::Copy::Always;
    if (!std::ranges::is_sorted(data.layout.order) || data.layout.certainty == Layout::Certainty::Unknown)
      result.layout = Layout::unknown(result.rank());
    return;
  }
  result.fillsBuffer = data.fillsBuffer;
  if (data.layout.isContiguous()) return;

  const std::vector<Group> groups = groupAxes(data.dims, result.dims);
  const bool isKnown = data.layout.certainty != Layout::Certainty::Unknown;
  if (isKnown && std::ranges::all_of(
                     groups, [&](const Group& group) { return liesTogether(data.layout, group.from); })) {
    result.layout = layoutOfView(data.layout, groups);
    return;
  }
  const bool alwaysCopies = data.layout.isExact() && std::ranges::any_of(groups, [&](const Group& group) {
                              return mustCopy(data, result.dims, group);
                            });
  call.inputs[0].copy = alwaysCopies ? Inference::Copy::Always : Inference::Copy::Sometimes;
  result.fillsBuffer |= alwaysCopies;
  if (!alwaysCopies) result.layout = Layout::unknown(result.rank());
}

}  // namespace plateau
