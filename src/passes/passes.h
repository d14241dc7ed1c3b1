#pragma once

#include "passes/framework/rewriter.h"

namespace plateau {

// A pass is shown every node once, in order, subgraphs included. It looks back through the node's
// producers, and may replace its outputs. It is not shown the nodes that it emits, but sees them as the
// producers of later ones. pipeline.cpp lists the order in which the passes run.
using Pass = void(Rewriter& rewriter, const Node& node);

// expand/
Pass expandAttentionProjection;
Pass expandChannelsLast;
Pass expandCrossEntropy;
Pass expandEinsum;
Pass expandElementwiseAliases;
Pass expandExperimental;
Pass expandGemm;
Pass expandIntegerResize;
Pass expandLoops;
Pass expandMeanVarianceNorm;
Pass expandMicrosoftAliases;
Pass expandMixtureOfExperts;
Pass expandPhase;
Pass expandQLinear;

// simplify/
Pass bypassSequences;
Pass delayExpand;
Pass dropIdleElementwise;
Pass hoistRowSlices;
Pass pickCodes;
Pass transposeDirectly;
Pass widenHalves;

// recognize/
Pass recognizeActivations;
Pass recognizeNorms;
Pass recognizeSoftmax;
Pass recognizeRepeatedHeads;
Pass recognizeRotary;

// fuse/
Pass fuseAttention;
Pass fuseChains;
Pass fuseCodeTables;
Pass fuseDequantizedWeights;
Pass fuseQuantizedEpilogue;
namespace fused {
Pass fuseConvPadding;
Pass fuseEpilogue;
Pass shareTiedEmbeddings;
}  // namespace fused

// lower/
Pass expandQuantizedProducts;
Pass lowerRecurrent;
Pass quantizeActivations;
namespace fused {
Pass lowerProducts;
Pass packProducts;
}  // namespace fused

}  // namespace plateau
