// Reading a model, describing it, and replacing its weights.
#include "bind.h"
#include "ops/creation/random_source.h"
#include "ops/framework/registry.h"
#include "runtime/load/inspection.h"
#include "runtime/load/loader.h"

namespace plateau::bindings {
namespace {

auto describeSession(const Session& model) {
  struct Signature {
    const std::vector<ValueInfo>& inputs;
    const std::vector<ValueInfo>& outputs;
    const std::vector<std::pair<std::string, std::string>>& metadata;
  };
  return Signature{model.inputs(), model.outputs(), model.metadata()};
}

void describeOperators(wire::Give<wire::Text> give) {
  for (const OperatorFamily* family = OperatorFamily::first(); family != nullptr; family = family->next()) {
    for (const OperatorEntry& entry : family->entries()) {
      if (!isInternalOperator(entry.name)) give(entry.name);
    }
  }
}

void seedRandom(uint64_t entropy) { seedRandomSources(entropy); }

Inspection inspectFile() { return inspect(host::files()); }

Loader* createLoader() { return new Loader(wasmHeap(), host::files()); }

void destroyLoader(Loader* loader) { delete loader; }

const auto& describeLocations(const Loader& loader) { return loader.externalLocations(); }

void describeSmallExternals(const Loader& loader, wire::Give<wire::FileRange> give) {
  loader.forEachSmallExternal(give);
}

auto describeMissing(const Loader& loader) { return loader.missingOperators(); }

auto describeCheckpoint(const Loader& loader) { return loader.checkpointWeights(); }

void readCheckpointWeight(const Loader& loader, int index, std::byte* destination) {
  loader.readCheckpointWeight(index, destination);
}

Session* compile(Loader& loader, protocol::CompileOptions taken) {
  return loader
      .compile({.allUpdatable = taken.allUpdatable,
                .updatable = std::move(taken.updatable),
                .lastPosition = std::move(taken.lastPosition),
                .maxLoopTrips = taken.maxLoopTrips.value_or(limits::kDefaultLoopTrips),
                .quantizeActivations = taken.quantizeActivations,
                .optimize = taken.optimize,
                .expectedBytes = static_cast<uint64_t>(taken.expectedBytes)})
      .release();
}

void destroySession(Session* session) { delete session; }

uint64_t sessionBytes(const Session& session) { return session.heldBytes(); }

uint64_t bytesToRecompile(const Session& session) { return session.bytesToRecompile(); }

void describeStrings(const Session& session, wire::Give<wire::Text> give) {
  for (uint32_t index = 0; index < session.strings().size(); ++index) give(session.strings()[index]);
}

const auto& describeWeights(const Session& session) { return session.updatableWeights(); }

void beginUpdate(Session& session) { session.beginUpdate(); }

void finishUpdate(Session& session) { session.finishUpdate(); }

}  // namespace

EMSCRIPTEN_BINDINGS(model) {
  bind<calls::DescribeOperators, describeOperators>();
  bind<calls::SeedRandom, seedRandom>();
  bind<calls::CreateLoader, createLoader>();
  bind<calls::DestroyLoader, destroyLoader>();
  bind<calls::InspectFile, inspectFile>();
  bind<calls::DescribeLocations, describeLocations>();
  bind<calls::DescribeSmallExternals, describeSmallExternals>();
  bind<calls::DescribeMissing, describeMissing>();
  bind<calls::DescribeCheckpoint, describeCheckpoint>();
  bind<calls::ReadCheckpointWeight, readCheckpointWeight>();
  bind<calls::Compile, compile>();
  bind<calls::DestroySession, destroySession>();
  bind<calls::DescribeSession, describeSession>();
  bind<calls::BytesToRecompile, bytesToRecompile>();
  bind<calls::SessionBytes, sessionBytes>();
  bind<calls::DescribeStrings, describeStrings>();
  bind<calls::DescribeWeights, describeWeights>();
  bind<calls::BeginUpdate, beginUpdate>();
  bind<calls::FinishUpdate, finishUpdate>();
}

}  // namespace plateau::bindings
