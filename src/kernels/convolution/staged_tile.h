#pragma once

#include "kernels/convolution/window.h"

// For windows over one or two axes that have too few channels to fill a vector, or whose channels lie apart.
// Vectors then run along the pixels of one channel.
//
// A tile of that channel is first *staged*: copied to a buffer with its padding written out, and with the
// pixels that are a stride apart next to each other. Every tap is then a fixed offset into the buffer, and
// the whole tile is one run of positions with no borders. The few positions between the end of a row and the
// start of the next are computed too, and dropped.
namespace plateau::kernels {

// Positions are computed this many at a time, so a buffer may be read this far past the tile's end.
inline constexpr int kStagedRun = 16;

struct StagedAxis {
  StagedAxis(const WindowAxis& window, bool transposed);

  // Where a tap reads: in which of the `inputPhases` copies, and how many positions further on.
  int inputPhase(int tap) const { return transposed ? 0 : tap * window.dilation % window.stride; }
  int shift(int tap) const {
    const int steps = tap * window.dilation / window.stride;
    return transposed ? halo - steps : steps;
  }
  // In a transposed window each position stands for `outputPhases` neighbouring outputs, and a tap adds to
  // one of them.
  int outputPhase(int tap) const { return transposed ? tap * window.dilation % window.stride : 0; }
  // Whether the staged positions are just the input's own.
  bool isUnchanged() const {
    return halo == 0 && firstInput == 0 && inputStep == 1 && positions == window.input;
  }

  WindowAxis window;
  bool transposed;
  int positions;
  // How many more positions are staged than are computed.
  int halo;
  int inputPhases = 1;
  int outputPhases = 1;
  // Position p of a phase is the input at firstInput + p * inputStep + phase, and the output at
  // firstOutput + p * outputPhases + phase.
  int firstInput;
  int inputStep = 1;
  int firstOutput = 0;
};

class StagedTiles {
 public:
  // In positions.
  struct Tile {
    int top;
    int left;
    int rows;
    int columns;
  };

  // A tile's staged input must fit in `inputFloats`, and the results of all its phases in `outputFloats`.
  StagedTiles(const Window3d& window, bool transposed, int inputFloats, int outputFloats);

  // False if even a small tile would not fit. Apart from the depth, this does not depend on the image's size.
  bool fit() const { return rows_ > 0; }
  int count() const { return across_ * ((y.positions - 1) / rows_ + 1); }
  Tile tile(int index) const;

  // From one row of positions to the next, in the staged input and in the results.
  int pitch() const { return columns_ + x.halo; }
  // The positions to compute for a tile: a multiple of kStagedRun.
  int runLength(const Tile& tile) const;
  int tapOffset(int tapY, int tapX) const;

  // Stages one channel, whose pixels are `pixelStride` apart.
  void stage(const Tile& tile, const float* image, int pixelStride, float padding, float* to) const;
  // Stages four channels that are neighbours in each pixel, to buffers `spacing` apart. The padding is zero.
  void stageFour(const Tile& tile, const float* image, int pixelStride, float* to, int spacing) const;

  StagedAxis y;
  StagedAxis x;

 private:
  template <int kChannels>
  void stageChannels(const Tile& tile, const float* image, int pixelStride, float padding, float* to,
                     int spacing) const;
  int phaseFloats() const { return (rows_ + y.halo) * pitch(); }

  int rows_ = 0;
  int columns_ = 0;
  int across_ = 0;
};

}  // namespace plateau::kernels
