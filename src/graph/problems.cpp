#include "graph/problems.h"

namespace plateau {

void ProblemList::add(const Error& error) {
  const std::string op(error.op.text());
  const std::string message(error.message.text());
  const auto [entry, isNew] = positions_.try_emplace(op + '\n' + message, problems_.size());
  // The model is the only input here that can be wrong.
  const ErrorCode code = error.code == ErrorCode::InvalidInput ? ErrorCode::InvalidModel : error.code;
  if (isNew) problems_.push_back({code, message, op, {}});
  if (!error.node.empty()) problems_[entry->second].nodes.emplace_back(error.node.text());
}

std::optional<Error> errorOf(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code == ErrorCode::OutOfMemory) throw;
    return error;
  }
}

// Not inlined, as an Error is large and the reader is recursive.
[[gnu::noinline]] bool attempt(ProblemList* problems, const std::function<void()>& work) {
  if (problems == nullptr) {
    work();
    return true;
  }
  const std::optional<Error> error = errorOf(work);
  if (error) problems->add(*error);
  return !error;
}

}  // namespace plateau
