#include "bind.h"

namespace plateau::bindings {

double putFailure(const Error& error) {
  host::putNumber(static_cast<int>(error.code));
  host::putText(error.message.text());
  host::putText(error.node.text());
  host::putText(error.op.text());
  host::putSize(error.neededBytes);
  host::putSize(error.exact ? 1 : 0);
  return -1;
}

// The standard library throws when a container is asked for more than it can address.
double putFailure(const std::exception& exception) {
  Error error;
  error.code = ErrorCode::Limit;
  error.message.format("a size is too large ({})", {exception.what()});
  return putFailure(error);
}

}  // namespace plateau::bindings
