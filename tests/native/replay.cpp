// plateau-replay <heap in MiB> <case file>...: prints each case's outcome on a line of its own.
#include <sys/time.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "case_file.h"

int main(int count, char** arguments) {
  constexpr const char* kOutcomes[] = {"ran", "refused", "wrong"};
  const uint64_t heapMiB = count > 1 ? std::stoul(arguments[1]) : 0;
  // Processor time, after which the signal ends a case that hangs.
  const itimerval limit{{}, {static_cast<time_t>(5 + heapMiB), 0}};
  for (int index = 2; index < count; ++index) {
    std::ifstream file(arguments[index], std::ios::binary);
    const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    // The name comes first, so that a crash leaves it as the last thing printed.
    std::printf("%s\t", arguments[index]);
    std::fflush(stdout);
    setitimer(ITIMER_VIRTUAL, &limit, nullptr);
    std::string message;
    const auto outcome = plateau::testing::runCase(bytes, heapMiB << 20, message);
    std::ranges::replace_if(message, [](char letter) { return letter < ' '; }, '?');
    std::printf("%s\t%s\n", kOutcomes[static_cast<int>(outcome)], message.c_str());
  }
}
