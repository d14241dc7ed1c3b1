#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/error.h"

namespace plateau {

// One reason why a model would not load, with every node that it applies to.
struct Problem {
  ErrorCode code;
  std::string message;
  // Empty, like `nodes`, for a problem of the model as a whole.
  std::string op;
  std::vector<std::string> nodes;
};

// A load stops at its first error. An inspection puts each one here and goes on.
class ProblemList {
 public:
  void add(const Error& error);
  std::vector<Problem> take() { return std::move(problems_); }

 private:
  std::vector<Problem> problems_;
  // By operator and message.
  std::unordered_map<std::string, size_t> positions_;
};

// The error with which `work` fails, if any. A lack of memory says nothing about the model, and is thrown.
std::optional<Error> errorOf(const std::function<void()>& work);

// Does `work`, and returns whether it succeeded. If it fails, the error goes to `problems`, or is thrown
// if that is null.
bool attempt(ProblemList* problems, const std::function<void()>& work);

}  // namespace plateau
