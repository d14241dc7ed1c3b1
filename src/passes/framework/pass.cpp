#include "passes/framework/pass.h"

#include <utility>

namespace plateau {
namespace {

const Pass* firstPass = nullptr;

}  // namespace

Pass::Pass(Stage stage, std::string_view name, Rule rule) noexcept : stage_(stage), name_(name), rule_(rule) {
  const Pass** link = &firstPass;
  while (*link != nullptr && std::pair((*link)->stage_, (*link)->name_) < std::pair(stage, name))
    link = &(*link)->next_;
  next_ = std::exchange(*link, this);
}

const Pass* Pass::first() { return firstPass; }

}  // namespace plateau
