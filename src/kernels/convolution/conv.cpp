// Dense convolution as a product whose rows are gathered by pointer, with no im2col matrix.
#include "kernels/convolution/conv.h"

#include <algorithm>

#include "kernels/convolution/conv_methods.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/threads/thread_pool.h"

namespace plateau::kernels {
namespace {

constexpr int kCacheLine = 64;

struct Source {
  const Convolution& conv;
  const float* input;  // The group's first channel.
  const float* zeros;
};

// An output pixel.
struct Position {
  int image;
  int z;
  int y;
  int x;

  static Position ofRow(const Window3d& window, int row, int x) {
    const int plane = row / window.height.output;
    return {plane / window.depth.output, plane % window.depth.output, row % window.height.output, x};
  }

  void advance(const Window3d& window) {
    if (++x < window.width.output) return;
    x = 0;
    if (++y < window.height.output) return;
    y = 0;
    if (++z < window.depth.output) return;
    z = 0;
    ++image;
  }
};

const float* inputPixel(const Source& source, int image, int z, int y, int x) {
  const auto& [depth, height, width] = source.conv.window;
  return source.input +
         (((image * depth.input + z) * height.input + y) * width.input + x) * source.conv.inputStride();
}

// For output pixels of one row whose windows stay clear of the left and right padding. Taps that are
// neighbours along the width then read consecutive memory, and become one segment.
int gatherInterior(const Source& source, const Position& at, int rows, Segment* segments) {
  const Convolution& conv = source.conv;
  const auto& [depth, height, width] = conv.window;
  const int joined = width.dilation == 1 && conv.groups == 1 ? width.kernel : 1;
  Segment* next = segments;
  for (int kz = depth.firstTap(at.z), endZ = depth.endTap(at.z); kz < endZ; ++kz) {
    for (int ky = height.firstTap(at.y), endY = height.endTap(at.y); ky < endY; ++ky) {
      for (int kx = 0; kx < width.kernel; kx += joined, ++next) {
        const float* first =
            inputPixel(source, at.image, depth.origin(at.z) + kz * depth.dilation,
                       height.origin(at.y) + ky * height.dilation, width.origin(at.x) + kx * width.dilation);
#pragma clang loop vectorize(disable)
        for (int row = 0; row < rows; ++row)
          next->rows[row] = first + row * width.stride * conv.inputStride();
        next->firstStep = ((kz * height.kernel + ky) * width.kernel + kx) * conv.inputChannels;
        next->steps = joined * conv.inputChannels;
      }
    }
  }
  return static_cast<int>(next - segments);
}

// For any output pixels. A tap in the padding points at zeros, and is left out if it does so for every pixel.
int gatherBorder(const Source& source, Position at, int rows, Segment* segments) {
  const Convolution& conv = source.conv;
  const auto& [depth, height, width] = conv.window;
  const int taps = conv.window.taps();
  for (int tap = 0; tap < taps; ++tap) {
    std::fill_n(segments[tap].rows, kTileRows, source.zeros);
    segments[tap].firstStep = tap * conv.inputChannels;
    segments[tap].steps = 0;
  }
  for (int row = 0; row < rows; ++row, at.advance(conv.window)) {
    const int firstX = width.firstTap(at.x);
    const int endX = width.endTap(at.x);
    for (int kz = depth.firstTap(at.z), endZ = depth.endTap(at.z); kz < endZ; ++kz) {
      for (int ky = height.firstTap(at.y), endY = height.endTap(at.y); ky < endY; ++ky) {
        for (int kx = firstX; kx < endX; ++kx) {
          Segment& segment = segments[(kz * height.kernel + ky) * width.kernel + kx];
          segment.rows[row] = inputPixel(source, at.image, depth.origin(at.z) + kz * depth.dilation,
                                         height.origin(at.y) + ky * height.dilation,
                                         width.origin(at.x) + kx * width.dilation);
          segment.steps = conv.inputChannels;
        }
      }
    }
  }
  return static_cast<int>(
      std::remove_if(segments, segments + taps, [](const Segment& s) { return s.steps == 0; }) - segments);
}

TileRun gatherPixels(const void* context, int tile, Segment* segments) {
  const Source& source = *static_cast<const Source*>(context);
  const Convolution& conv = source.conv;
  const WindowAxis& width = conv.window.width;
  const int first = tile * kTileRows;
  const Position at = Position::ofRow(conv.window, first / width.output, first % width.output);
  TileRun run{first * conv.outputStride(),
              std::min(conv.batch * conv.window.outputPixels() - first, kTileRows)};
  const int interior = width.interiorFrom(at.x);
  if (interior < run.rows) {
    run.segmentCount = gatherBorder(source, at, run.rows, segments);
    return run;
  }
  run.segmentCount = gatherInterior(source, at, run.rows, segments);
  run.tiles = std::max(interior / kTileRows, 1);
  if (run.tiles > 1) run.step = kTileRows * width.stride * conv.inputStride();
  return run;
}

// The input position that a tap of a transposed window carries to `position`, which may lie outside
// the input; or kNoSource if the tap falls between two.
constexpr int64_t kNoSource = INT64_MIN;
int64_t sourceOf(const WindowAxis& axis, int position, int tap) {
  const int distance = position + axis.pad - tap * axis.dilation;
  return distance % axis.stride == 0 ? distance / axis.stride : kNoSource;
}

// In a transposed convolution, output pixels that are one stride apart are reached by the same taps. They
// make one phase of the row, and a tile takes its pixels from a single phase.
int phasesPerRow(const WindowAxis& width) { return std::min(width.stride, width.output); }
int tilesPerPhase(const WindowAxis& width) { return ((width.output - 1) / width.stride) / kTileRows + 1; }

TileRun gatherTransposed(const void* context, int tile, Segment* segments) {
  const Source& source = *static_cast<const Source*>(context);
  const Convolution& conv = source.conv;
  const auto& [depth, height, width] = conv.window;
  const int phases = phasesPerRow(width);
  const int phaseTiles = tilesPerPhase(width);
  const int outputRow = tile / phaseTiles / phases;
  const int64_t x = int64_t{tile % phaseTiles * kTileRows} * width.stride + tile / phaseTiles % phases;
  if (x >= width.output) return {};
  const Position at = Position::ofRow(conv.window, outputRow, static_cast<int>(x));
  // How many pixels of the phase from here on touch no padding, once every tap has been seen.
  int interior = (width.output - at.x - 1) / width.stride + 1;
  const int rows = std::min(interior, kTileRows);
  Segment* next = segments;
  for (int kz = 0; kz < depth.kernel; ++kz) {
    const int64_t z = sourceOf(depth, at.z, kz);
    if (z < 0 || z >= depth.input) continue;
    for (int ky = 0; ky < height.kernel; ++ky) {
      const int64_t y = sourceOf(height, at.y, ky);
      if (y < 0 || y >= height.input) continue;
      const float* line = inputPixel(source, at.image, static_cast<int>(z), static_cast<int>(y), 0);
      for (int kx = 0; kx < width.kernel; ++kx) {
        const int64_t firstX = sourceOf(width, at.x, kx);
        if (firstX == kNoSource) continue;
        interior = firstX < 0 ? 0 : std::min(interior, width.input - static_cast<int>(firstX));
#pragma clang loop vectorize(disable)
        for (int row = 0; row < rows; ++row) {
          const int from = static_cast<int>(firstX) + row;
          next->rows[row] = width.contains(from) ? line + from * conv.inputStride() : source.zeros;
        }
        next->firstStep = ((kz * height.kernel + ky) * width.kernel + kx) * conv.inputChannels;
        next++->steps = conv.inputChannels;
      }
    }
  }
  TileRun run{(outputRow * width.output + at.x) * conv.outputStride(), rows,
              static_cast<int>(next - segments)};
  run.tiles = std::max(interior / kTileRows, 1);
  if (run.tiles > 1) run.step = kTileRows * conv.inputStride();
  return run;
}

// Staging a channels-last image pays only if each staged element is used more than once, and if there are
// pixels enough for a few vectors.
bool isWorthStaging(const Convolution& conv) {
  constexpr int kLeastPixels = 64;
  return (conv.groups > 1 || conv.window.taps() > 1) && conv.window.outputPixels() >= kLeastPixels &&
         conv.outputChannels <= kMostStagedOutputs;
}

int64_t zerosBytes(const Convolution& conv) { return roundUp(int64_t{conv.inputStride()} * 4, kCacheLine); }

// With room to keep the threads' tables off each other's cache lines.
int64_t mostSegments(const Convolution& conv) { return int64_t{conv.window.taps()} + 4; }

int64_t segmentBytes(const Convolution& conv) {
  return roundUp(mostSegments(conv) * threadCount() * static_cast<int>(sizeof(Segment)), kCacheLine);
}

void convolveGroup(const Convolution& conv, int group, const float* zeros, std::byte* scratch) {
  const WindowAxis& width = conv.window.width;
  const int column = group * conv.outputChannels;
  PackedMatrix weights = conv.weights;
  weights.elements += group * weights.format->bytes(weights).elements;
  Gemm product{.rows = conv.batch * conv.window.outputPixels(),
               .columns = conv.outputChannels,
               .depth = conv.depth(),
               .a = conv.input + group * conv.inputChannels,
               .aStride = conv.inputStride(),
               .b = weights.panels(),
               .c = conv.output + column,
               .cStride = conv.outputStride(),
               .epilogue = shifted(conv.epilogue, column, column)};
  auto* panelScratch = reinterpret_cast<float*>(scratch + segmentBytes(conv));
  if (conv.window.isIdentity()) return gemm(product, panelScratch);

  const Source source{conv, product.a, zeros};
  Tiles tiles{(product.rows - 1) / kTileRows + 1, gatherPixels, &source, reinterpret_cast<Segment*>(scratch),
              static_cast<int>(mostSegments(conv))};
  if (conv.transposed) {
    tiles.count = product.rows / width.output * phasesPerRow(width) * tilesPerPhase(width);
    tiles.gather = gatherTransposed;
    product.cStride *= phasesPerRow(width);
  }
  multiplyTiles(product, tiles, panelScratch, false);
}

}  // namespace

int64_t convolutionScratchBytes(const Convolution& conv) {
  if (conv.isDepthwise()) return zerosBytes(conv) + depthwiseScratchBytes(conv);
  int64_t bytes = segmentBytes(conv);
  if (conv.suppliesPanels()) bytes += gemmScratchCount(conv.depth(), conv.outputChannels) * threadCount() * 4;
  if (suitsFrames(conv)) bytes = std::max(bytes, framesScratchBytes(conv));
  if (suitsWinograd(conv)) bytes = std::max(bytes, winogradScratchBytes(conv));
  if (suitsLine(conv)) bytes = std::max(bytes, lineScratchBytes(conv));
  return zerosBytes(conv) + bytes;
}

void convolve(const Convolution& conv, std::byte* scratch) {
  if (conv.batch == 0 || conv.outputChannels == 0 || conv.window.outputPixels() == 0) return;
  if (conv.isPlanar || (isWorthStaging(conv) && isThin(conv))) return convolveThin(conv);
  auto* zeros = reinterpret_cast<float*>(scratch);
  if (conv.isDepthwise() || !conv.window.isIdentity()) std::fill_n(zeros, conv.inputStride(), 0.0F);
  scratch += zerosBytes(conv);
  if (conv.isDepthwise()) return convolveDepthwise(conv, zeros, scratch);
  if (suitsFrames(conv)) return convolveFrames(conv, scratch);
  if (suitsWinograd(conv) && convolveWinograd(conv, zeros, scratch)) return;
  if (suitsLine(conv) && convolveLine(conv, scratch)) return;
  for (int group = 0; group < conv.groups; ++group) convolveGroup(conv, group, zeros, scratch);
}

}  // namespace plateau::kernels
