// plateau.GatherColumns: rows of an embedding table of real numbers, read from the panels of a product whose
// columns they are. The inputs are the indices and the panels, and the result is float32.
#include "ops/products/gather_columns.h"

#include "ops/framework/reach.h"
#include "ops/framework/registry.h"
#include "ops/movement/indexing.h"

namespace plateau {
namespace {

class GatherColumns : public Operator {
 public:
  explicit GatherColumns(Setup& setup)
      : table_(*kernels::formatOfReals(setup.inputType(1)), static_cast<int>(setup.attributes().integer("K")),
               static_cast<int>(setup.attributes().integer("N"))) {
    setup.outputType(0, DataType::Float32);
  }

  void prepare(Prepare& call) override { panel_ = prepareColumns(call, table_); }

  bool reach(Cut& cut) override { return cut.axisFromEnd() < -1 && cut.sameRows(0, cut.axis); }

  void compute(Compute& call) override {
    table_.elements = call.input(1).data;
    gatherColumns(call, table_, panel_);
  }

 private:
  kernels::PackedMatrix table_;
  Scratch<float> panel_;
};

constexpr OperatorEntry kOperators[] = {{"plateau.GatherColumns", create<GatherColumns>}};
const OperatorFamily kFamily(kOperators);

}  // namespace

Scratch<float> prepareColumns(Prepare& call, const kernels::PackedMatrix& table) {
  Shape shape = call.input(0).shape;
  shape.push(table.depth);
  call.output(0, shape);
  return call.scratch<float>(kernels::packedCount(table.depth, 1));
}

void gatherColumns(const Compute& call, const kernels::PackedMatrix& table, Scratch<float> panel) {
  const Integers indices(call.input(0));
  float* to = call.out<float>(0);
  for (int i = 0; i < indices.size(); ++i, to += table.depth)
    table.format->gather(table, static_cast<int>(indices.position(i, table.columns)), to,
                         call.scratch(panel));
}

}  // namespace plateau
