#include <ATen/ATen.h>

#include "replay/record/rules.h"

namespace credence::replay {
namespace {

/// Among this many entries, comparing an index with each position is quicker than following it.
constexpr int64_t kFewEntries = 16;

/// Positions in a table. Its last dimension is the one chosen along, and the others broadcast with the index.
struct Choice {
  View table;
  Term index;

  /// That of the elements chosen.
  [[nodiscard]] Dims shape() const { return broadcast(table.drop(table.rank() - 1).sizes, index.view.sizes); }

  /// The operands of a gather or scatter, which the index must not lead out of the table.
  [[nodiscard]] std::array<View, 3> operands(const View& chosen) const {
    guard_between(index, 0, static_cast<double>(table.sizes.back() - 1));
    Dims space = chosen.sizes;
    space.push_back(table.sizes.back());
    const auto spread = [&](const View& view) { return view.unsqueeze(view.rank()).expand(space); };
    return {spread(chosen), table.expand(space), spread(cast(index, at::kLong).view)};
  }
};

/// How an operation finds its Choice in a view with the shape of its argument "self".
using Chooser = Choice (*)(const Operation&, const View&);

Term index_of(const Operation& o, const Tensor& index) {
  covered_if(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt);
  return o.stored(index);
}

/// For the operations in which an index may count from the end. They are covered while none does.
Term forward_index_of(const Operation& o, const Tensor& index) {
  Term term = index_of(o, index);
  covered_if(index.min().item<int64_t>() >= 0);
  return term;
}

/// The index's dimensions take the place of `dim`.
Choice whole_slices(const View& view, int dim, Term index) {
  const int rank = view.rank();
  View table = view.unsqueeze(rank).swap(dim, rank).drop(dim);
  for (int i = 0; i < index.view.rank(); ++i) table = table.unsqueeze(dim);
  for (int after = dim + 1; after < rank; ++after) index.view = index.view.unsqueeze(index.view.rank());
  return {table, index};
}

Choice by_dim(const Operation& o, const View& view) {
  covered_if(o.tensor("index").dim() == 1);
  return whole_slices(view, o.dim(view.rank()), index_of(o, o.tensor("index")));
}

/// Of index() and index_put(), where only one dimension has an index.
Choice by_list(const Operation& o, const View& view) {
  std::optional<Choice> only;
  int dim = 0;
  for (const c10::IValue& entry : o.argument("indices").toListRef()) {
    if (entry.isTensor() && entry.toTensor().defined()) {
      covered_if(!only);
      only = whole_slices(view, dim, forward_index_of(o, entry.toTensor()));
    }
    ++dim;
  }
  if (!only) throw NotCovered();
  return *only;
}

/// Of take() and put().
Choice by_flat_position(const Operation& o, const View& view) {
  int64_t count = 1;
  for (int dim = view.rank() - 1; dim >= 0; count *= view.sizes[dim--])
    covered_if(view.sizes[dim] == 1 || view.strides[dim] == count);
  return {{view.buffer, view.offset, {count}, {count > 1 ? 1 : 0}}, forward_index_of(o, o.tensor("index"))};
}

/// Of gather() and scatter(), whose index has a position for each element.
Choice by_element(const Operation& o, const View& view) {
  const Term index = index_of(o, o.tensor("index"));
  const int rank = view.rank();
  covered_if(index.view.rank() == rank);
  View table = view.unsqueeze(rank).swap(o.dim(rank), rank);
  for (int dim = 0; dim < rank; ++dim) table.sizes[dim] = std::min(table.sizes[dim], index.view.sizes[dim]);
  return {table, index};
}

Term gathered(const Choice& choice) {
  Graph& graph = *choice.index.graph;
  const View result = graph.allocate(graph.of(choice.table).dtype, choice.shape());
  const auto [chosen, table, index] = choice.operands(result);
  graph.nodes.push_back({.kind = Kind::kGather, .operands = {chosen, table, index}, .core = 1});
  return {&graph, result};
}

template <Chooser kChoose>
Term gathered(const Operation& o) {
  return gathered(kChoose(o, o.stored(o.tensor("self")).view));
}

/// "self", with `values` added at the positions chosen.
Term scattered(const Operation& o, Chooser choose, const Term& values) {
  const Term base = o["self"];
  const View result = o.graph.allocate(o.graph.of(base.view).dtype, base.view.sizes, Role::kVariable);
  const Choice choice = choose(o, result);
  const Dims shape = choice.shape();
  covered_if(broadcast(values.view.sizes, shape) == shape);
  const auto [chosen, table, index] = choice.operands(values.view.expand(shape));
  o.graph.copy(result, base.view);
  o.graph.nodes.push_back({.kind = Kind::kScatterAdd, .operands = {table, chosen, index}, .core = 1});
  return base.with(result);
}

/// Whether the index has one position in each line of "self" along "dim".
bool chooses_one_in_each_line(const Operation& o) {
  Shape shape = o.tensor("self").sizes().vec();
  shape[o.dim(std::ssize(shape))] = 1;
  return o.tensor("index").sizes() == at::IntArrayRef(shape) &&
         o.tensor("self").numel() / o.tensor("index").numel() <= 1 << 24;
}

/// For such an index: 1 at those positions of `x`, and 0 elsewhere. As maps, it runs in tiles with what is around it.
Term is_chosen(const Operation& o, const Term& x) {
  const int dim = o.dim(x.view.rank());
  const Term index = cast(index_of(o, o.tensor("index")), o.graph.of(x.view).dtype);
  guard_between(index, 0, static_cast<double>(x.view.sizes[dim] - 1));
  return map(simd::Map::kEqual, index, positions(x, dim));
}

Term gather(const Operation& o) {
  const Term x = o.stored(o.tensor("self"));
  const int dim = o.dim(x.view.rank());
  if (!is_real(o.graph.of(x.view).dtype) || x.view.sizes[dim] > kFewEntries || !chooses_one_in_each_line(o))
    return gathered<by_element>(o);
  return sum(where(is_chosen(o, x), x, x.number(0)), {dim});
}

/// The part of "src" that the index covers, or "value".
Term scattered_values(const Operation& o) {
  if (!o.has("src")) return o["value"];
  Term values = o["src"];
  covered_if(values.view.rank() == o.tensor("index").dim());
  values.view.sizes = Dims(o.tensor("index").sizes());
  return values;
}

Term scatter(const Operation& o) {
  covered_if(!o.has("reduce") && chooses_one_in_each_line(o));
  const Term values = scattered_values(o);
  return where(is_chosen(o, o["self"]), values, o["self"]);
}

Term scatter_add(const Operation& o) {
  const Term values = scattered_values(o);
  if (!chooses_one_in_each_line(o)) return scattered(o, by_element, values);
  return o["self"] + where(is_chosen(o, o["self"]), values, values.number(0));
}

Term index_put(const Operation& o) {
  covered_if(o.argument("accumulate").toBool());
  return scattered(o, by_list, o["values"]);
}

Term put(const Operation& o) {
  covered_if(o.argument("accumulate").toBool() && o.tensor("source").sizes() == o.tensor("index").sizes());
  return scattered(o, by_flat_position, o["source"]);
}

Term flip(const Operation& o) {
  Term x = o.stored(o.tensor("self"));
  covered_if(x.view.rank() > 0);
  for (const int64_t given : o.argument("dims").toIntVector()) {
    const int dim = static_cast<int>(at::maybe_wrap_dim(given, x.view.rank()));
    const Term reversed = x.with(o.graph.constant(at::arange(x.view.sizes[dim] - 1, -1, -1, at::kLong)));
    x = gathered(whole_slices(x.view, dim, reversed));
  }
  return x;
}

}  // namespace

Rules indexing_rules() {
  return {
      {"index_select", gathered<by_dim>},
      {"index", gathered<by_list>},
      {"take", gathered<by_flat_position>},
      {"gather", gather},
      {"index_add", [](const Operation& o) { return scattered(o, by_dim, o["source"] * o["alpha"]); }},
      {"index_put", index_put},
      {"_index_put_impl", index_put},
      {"put", put},
      {"scatter", scatter},
      {"scatter_add", scatter_add},
      {"flip", flip},
  };
}

}  // namespace credence::replay
