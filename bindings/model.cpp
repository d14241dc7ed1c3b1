// Reading a model, describing it, and replacing its weights.
#include "bind.h"
#include "ops/creation/random_source.h"
#include "ops/framework/registry.h"
#include "runtime/load/loader.h"

namespace plateau::bindings {
namespace {

void putValueInfo(const ValueInfo& info) {
  host::putText(info.name);
  host::putText(typeName(info.type));
  host::putSize(info.hasRank ? 1 : 0);
  host::putShape(info.dims);
  host::putList(info.dimNames, host::putText);
}

template <typename LoaderOrSession>
void describeSignature(Address address) {
  const auto& model = at<LoaderOrSession>(address);
  host::putList(model.inputs(), putValueInfo);
  host::putList(model.outputs(), putValueInfo);
  host::putList(model.metadata(), [](const auto& entry) {
    host::putText(entry.first);
    host::putText(entry.second);
  });
}

void putWeight(const NamedWeight& weight) {
  host::putText(weight.name);
  host::putTensor(weight.tensor);
}

void describeOperators() {
  for (const OperatorFamily* family = OperatorFamily::first(); family != nullptr; family = family->next()) {
    for (const OperatorEntry& entry : family->entries()) {
      if (!isInternalOperator(entry.name)) host::putText(entry.name);
    }
  }
}

void seedRandom(double entropy) { seedRandomSources(static_cast<uint64_t>(entropy)); }

Address createLoader() { return addressOf(new Loader(wasmHeap(), host::files())); }

void destroyLoader(Address loader) { delete &at<Loader>(loader); }

void describeLocations(Address loader) {
  host::putList(at<Loader>(loader).externalLocations(), host::putText);
}

void describeMissing(Address loader) { host::putList(at<Loader>(loader).missingOperators(), host::putText); }

void describeCheckpoint(Address loader) { host::putList(at<Loader>(loader).checkpointWeights(), putWeight); }

void readCheckpointWeight(Address loader, int index, Address destination) {
  at<Loader>(loader).readCheckpointWeight(index, &at<std::byte>(destination));
}

Address compile(Address loader) {
  CompileOptions options;
  options.optimize = host::takeInt() != 0;
  const auto maxLoopTrips = static_cast<int64_t>(host::takeNumber());
  if (maxLoopTrips >= 0) options.maxLoopTrips = maxLoopTrips;
  options.allUpdatable = host::takeInt() != 0;
  options.updatable.resize(host::takeInt());
  for (std::string& name : options.updatable) name = host::takeText();
  return addressOf(at<Loader>(loader).compile(options).release());
}

void destroySession(Address session) { delete &at<Session>(session); }

double sessionBytes(Address session) { return static_cast<double>(at<Session>(session).heldBytes()); }

void describeStrings(Address session) {
  const StringTable& strings = at<Session>(session).strings();
  host::putSize(strings.size());
  for (uint32_t index = 0; index < strings.size(); ++index) host::putText(strings[index]);
}

void describeWeights(Address session) { host::putList(at<Session>(session).updatableWeights(), putWeight); }

void beginUpdate(Address session) { at<Session>(session).beginUpdate(); }

void finishUpdate(Address session) { at<Session>(session).finishUpdate(); }

}  // namespace

EMSCRIPTEN_BINDINGS(model) {
  bind<describeOperators>("describeOperators");
  bind<seedRandom>("seedRandom");
  bind<createLoader>("createLoader");
  bind<destroyLoader>("destroyLoader");
  bind<describeSignature<Loader>>("describeFile");
  bind<describeLocations>("describeLocations");
  bind<describeMissing>("describeMissing");
  bind<describeCheckpoint>("describeCheckpoint");
  bind<readCheckpointWeight>("readCheckpointWeight");
  bind<compile>("compile");
  bind<destroySession>("destroySession");
  bind<describeSignature<Session>>("describeSession");
  bind<sessionBytes>("sessionBytes");
  bind<describeStrings>("describeStrings");
  bind<describeWeights>("describeWeights");
  bind<beginUpdate>("beginUpdate");
  bind<finishUpdate>("finishUpdate");
}

}  // namespace plateau::bindings
