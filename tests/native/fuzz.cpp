// libFuzzer's entry points: the ONNX reader, through load and run.
#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "case_file.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t mostSize);

namespace {

struct Field {
  uint64_t key;
  uint64_t number;
  std::string bytes;
};

void writeVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

std::optional<uint64_t> readVarint(std::string_view& in) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(in.front());
    in.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Empty if the bytes are not a message.
std::vector<Field> parse(std::string_view in) {
  std::vector<Field> fields;
  while (!in.empty()) {
    const auto key = readVarint(in);
    if (!key || *key < 8) return {};
    const uint64_t wire = *key & 7;
    const auto number = wire == 0 || wire == 2 ? readVarint(in) : 4;
    const uint64_t length = wire == 0 ? 0 : number.value_or(0);
    if (!number || (wire != 0 && wire != 2 && wire != 5) || length > in.size()) return {};
    fields.push_back({*key, *number, std::string(in.substr(0, length))});
    in.remove_prefix(length);
  }
  return fields;
}

uint64_t edgeNumber(uint64_t old, std::minstd_rand& random) {
  const uint64_t power = uint64_t{1} << (random() % 2 == 0 ? 30 + random() % 3 : random() % 64);
  const uint64_t choices[] = {0,       1,       random() % 12, random() % 40, -(random() % 6),
                              old + 1, old - 1, power,         power - 1,     -power};
  return choices[random() % std::size(choices)];
}

// Changes one field, keeping the lengths around it right. Plain byte mutations rarely do.
std::string mutate(std::string bytes, std::minstd_rand& random) {
  std::vector<Field> fields = parse(bytes);
  if (fields.empty() || random() % 64 == 0) {
    const size_t size = bytes.size();
    if (size >= 8 && size % 8 == 0 && random() % 2 == 0) {
      const uint64_t number = edgeNumber(0, random);
      return bytes.replace(random() % (size / 8) * 8, 8, reinterpret_cast<const char*>(&number), 8);
    }
    bytes.resize(size + (size % 4 == 0 && size > 0 ? 0 : 8));
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }
  // The longer of two, since that is where the structure is.
  const auto pick = [&] { return fields.begin() + static_cast<int>(random() % fields.size()); };
  const auto chosen =
      std::max({pick(), pick()}, [](auto a, auto b) { return a->bytes.size() < b->bytes.size(); });
  const auto action = random() % 16;
  if (action == 0) {
    fields.erase(chosen);
  } else if (action == 1) {
    fields.insert(pick(), Field(*chosen));
  } else if ((chosen->key & 7) == 0) {
    chosen->number = edgeNumber(chosen->number, random);
  } else {
    chosen->bytes = mutate(chosen->bytes, random);
  }
  std::string out;
  for (Field& field : fields) {
    writeVarint(out, field.key);
    if ((field.key & 7) == 5) field.bytes.resize(4);
    if ((field.key & 7) != 5) writeVarint(out, (field.key & 7) == 0 ? field.number : field.bytes.size());
    out += field.bytes;
  }
  return out;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t mostSize, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string mutated = mutate({reinterpret_cast<const char*>(data), size}, random);
  if (mutated.size() > mostSize) return LLVMFuzzerMutate(data, size, mostSize);
  std::ranges::copy(mutated, data);
  return mutated.size();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // A small heap keeps every case that fits it quick.
  std::string message;
  plateau::testing::runCase({data, size}, uint64_t{2} << 20, message);
  return 0;
}
