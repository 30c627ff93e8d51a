// The features of graph kernels. The sparse engine does the rest.
#pragma once

#include "runtime/index.hpp"

namespace kc {

// Many graphs as one, whose nodes are numbered graph by graph.
struct Graphs {
  Indices graph_starts;  // into the nodes
  Indices edge_starts;   // by node, into the neighbours
  Indices neighbours;
  Indices labels;  // by node, from 0
};

// One Weisfeiler-Lehman round: nodes get the same new label if they have the same label and the
// same multiset of neighbours' labels.
std::vector<Index> refined_labels(const Graphs& graphs);

// Compressed rows of counts.
struct Counts {
  std::vector<Index> starts, features, counts;
};

// For each graph, how many ordered pairs of distinct, connected nodes have each (label, label,
// distance). A row's features are distinct and in no order.
Counts shortest_path_counts(const Graphs& graphs);

}  // namespace kc
