#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "runtime/request.h"

// What the C++ may ask of JavaScript during a call; web/engine/host.ts answers. Nothing here throws a
// JavaScript exception.
namespace plateau::host {

// From the list of what the call takes, and into the list of what it gives. Use them through wire.h.
double takeNumber();
std::string takeText();
void putNumber(double value);
void putText(std::string_view text);
void putTensor(const Tensor& tensor);

double now();

// A TextHandler.
int applyText(TextFunction function, std::span<const uint32_t> arguments, int parameter,
              std::span<uint32_t> results);

// The files of the load or weight update in progress.
const Files& files();

// A request that JavaScript holds, known here by its number.
class HeldRequest final : public Request {
 public:
  // The run in progress. The requests that a call takes are numbered from 1.
  static constexpr int kRunning = 0;

  explicit HeldRequest(int number) noexcept : number_(number) {}
  Feed feed(int input) const override;
  void copyFeed(int input, std::byte* destination) const override;
  void copyFeedPart(int input, int64_t first, int64_t count, std::byte* destination) const override;
  bool wants(int output) const override;

 private:
  int number_;
};

}  // namespace plateau::host
