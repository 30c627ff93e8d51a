// The features of graph kernels. The sparse engine does the rest.
#pragma once

#include "runtime/index.hpp"
#include "runtime/key_table.hpp"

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
class Refinement {
 public:
  // The new labels, from 0. Call this once.
  std::vector<Index> refine(const Graphs& graphs);
  // The labels that `refine` gave to such nodes as those of other graphs, or -1 where it met none.
  // `labels` stands in for the graphs' own: it has the numbers that `refine` was given, or -1.
  std::vector<Index> recognise(const Graphs& graphs, Indices labels) const;

 private:
  Index nodes_ = 0;
  KeyTable trie_, signatures_;
};

// Compressed rows of counts.
struct Counts {
  std::vector<Index> starts, features, counts;
};

// For each graph, how many ordered pairs of distinct, connected nodes have each (label, label,
// distance). A row's features are distinct and in no order.
Counts shortest_path_counts(const Graphs& graphs);

}  // namespace kc
