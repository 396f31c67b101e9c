#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/math/scalar_functions.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <cmath>
#include <mutex>

#include "math/sample_blocks.h"
#include "simd/kernels.h"

namespace credence::math {
namespace {

using Mapper = double (*)(const Scalars&);
using Sampler = double (*)(ScalarRandom&, const Scalars&);

/// An operation's arguments can hold a number but not a function, so functions are numbered as they are first used.
template <class Function>
class Numbering {
 public:
  static int64_t number_of(Function function) {
    const std::scoped_lock lock(mutex());
    const auto found = std::ranges::find(all(), function);
    if (found != all().end()) return found - all().begin();
    all().push_back(function);
    return std::ssize(all()) - 1;
  }
  static Function at(int64_t number) {
    const std::scoped_lock lock(mutex());
    return all().at(number);
  }

 private:
  static std::mutex& mutex() {
    static std::mutex instance;
    return instance;
  }
  static std::vector<Function>& all() {
    static std::vector<Function> instance;
    return instance;
  }
};

/// Calls make_body(block) for each block of elements, and what it gives for each element of that block, or for all.
template <class MakeBody>
Tensor loop_over_blocks(const Tensor& like, at::TensorList arguments, const MakeBody& make_body) {
  constexpr int64_t kBlock = 1024;
  TORCH_CHECK(arguments.size() <= Scalars().size(), "a scalar function takes at most six arguments");
  const at::ScalarType dtype = like.scalar_type() == at::kFloat ? at::kFloat : at::kDouble;
  std::vector<Tensor> flat;
  for (const Tensor& argument : arguments) {
    flat.push_back((argument.numel() == 1 ? argument : argument.expand(like.sizes())).to(at::kCPU, dtype).contiguous());
  }
  const Tensor result = at::empty(like.sizes(), at::dtype(dtype));
  const int64_t count = result.numel();
  AT_DISPATCH_FLOATING_TYPES(dtype, "loop_over_blocks", [&] {
    std::array<const scalar_t*, Scalars().size()> data{};
    std::array<int64_t, Scalars().size()> steps{};
    for (size_t k = 0; k < flat.size(); ++k)
      data[k] = flat[k].const_data_ptr<scalar_t>(), steps[k] = flat[k].numel() == 1 ? 0 : 1;
    auto* out = result.data_ptr<scalar_t>();
    at::parallel_for(0, (count + kBlock - 1) / kBlock, 1, [&, used = flat.size()](int64_t first, int64_t end) {
      for (int64_t block = first; block < end; ++block) {
        auto body = make_body(block);
        const int64_t begin = block * kBlock;
        const int64_t size = std::min(kBlock, count - begin);
        const auto read = [&](int64_t i, Scalars& values) -> const Scalars& {
          for (size_t k = 0; k < used; ++k) values[k] = data[k][(begin + i) * steps[k]];
          return values;
        };
        if constexpr (std::is_invocable_v<decltype(body), Scalars>) {
          Scalars values{};
          for (int64_t i = 0; i < size; ++i) out[begin + i] = static_cast<scalar_t>(body(read(i, values)));
        } else {
          std::vector<Scalars> values(size);
          std::vector<double> results(size);
          for (int64_t i = 0; i < size; ++i) read(i, values[i]);
          body(values, results);
          std::ranges::copy(results, out + begin);
        }
      }
    });
  });
  return result.to(like.options());
}

Tensor map_kernel(int64_t number, const Tensor& like, at::TensorList arguments) {
  return loop_over_blocks(like, arguments, [function = Numbering<Mapper>::at(number)](int64_t) { return function; });
}

template <class Function>
Tensor sample_kernel(int64_t number, const Tensor& like, at::TensorList arguments,
                     Generator generator) {  // NOLINT(performance-unnecessary-value-param): the dispatcher's signature
  return loop_over_blocks(
      like, arguments,
      [function = Numbering<Function>::at(number), seed = replay::draw_seed(generator)](int64_t block) {
        // Hashing twice puts the blocks far apart in the generator's one long cycle.
        return [function, random = ScalarRandom(ScalarRandom(seed + block).bits())](
                   auto&&... values) mutable -> decltype(function(std::declval<ScalarRandom&>(), values...)) {
          return function(random, values...);
        };
      });
}

TORCH_LIBRARY(credence, library) {
  library.def("map_scalars(int function, Tensor like, Tensor[] arguments) -> Tensor");
  for (const std::string name : {"sample_scalars", "sample_blocks"}) {
    library.def((name + "(int function, Tensor like, Tensor[] arguments, Generator? generator) -> Tensor").c_str(),
                {at::Tag::nondeterministic_seeded});
  }
  library.impl("map_scalars", torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, map_kernel));
  library.impl("sample_scalars", torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, sample_kernel<Sampler>));
  library.impl("sample_blocks",
               torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, sample_kernel<BlockSampler>));
}

struct PartialHolder : torch::CustomClassHolder {
  explicit PartialHolder(Partial function) : partial(std::move(function)) {}
  Partial partial;
};

struct WithGradient : torch::autograd::Function<WithGradient> {
  static Tensor forward(torch::autograd::AutogradContext* context, at::TensorList arguments,
                        const std::function<Tensor()>& value, const Partial& partial) {
    Tensor result = value();
    std::vector<Tensor> saved = arguments.vec();
    saved.push_back(result);
    context->save_for_backward(saved);
    context->saved_data["partial"] = c10::IValue::make_capsule(c10::make_intrusive<PartialHolder>(partial));
    return result;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& output_gradients) {
    std::vector<Tensor> arguments = context->get_saved_variables();
    const Tensor result = arguments.back();
    arguments.pop_back();
    const auto holder = c10::static_intrusive_pointer_cast<PartialHolder>(context->saved_data["partial"].toCapsule());
    torch::autograd::variable_list gradients(arguments.size() + 2);
    const Tensor& outer = output_gradients.front();
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!context->needs_input_grad(i)) continue;
      // An element that nothing depends on may have an infinite slope.
      gradients[i] =
          at::where(outer == 0, 0, outer * holder->partial(i, arguments, result)).sum_to_size(arguments[i].sizes());
    }
    return gradients;
  }
};

std::vector<Tensor> detached(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> all;
  all.reserve(tensors.size());
  for (const Tensor& tensor : tensors) all.push_back(tensor.detach());
  return all;
}

template <class Function>
Tensor dispatch_sampler(const char* name, Function function, const Tensor& like, const std::vector<Tensor>& arguments,
                        const Generator& generator) {
  static const auto kOp =
      c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<decltype(sample_kernel<Sampler>)>();
  NoiseSource::note_other_draw();
  return kOp.call(Numbering<Function>::number_of(function), like.detach(), detached(arguments), generator);
}

}  // namespace

Tensor with_gradient(const Tensor& value, const std::vector<Tensor>& arguments, const Partial& partial) {
  if (!partial || !at::GradMode::is_enabled() || std::ranges::none_of(arguments, &Tensor::requires_grad)) return value;
  return WithGradient::apply(at::TensorList(arguments), std::function<Tensor()>([&] { return value.detach(); }),
                             partial);
}

Tensor map_scalars(Mapper function, const std::vector<Tensor>& arguments, const Partial& partial) {
  static const auto kOp =
      c10::Dispatcher::singleton().findSchemaOrThrow("credence::map_scalars", "").typed<decltype(map_kernel)>();
  const std::vector<Tensor> plain = detached(arguments);
  // As in ATen, the dtype is that of the arguments with dimensions.
  const auto widest = std::ranges::max_element(
      plain, {}, [](const Tensor& t) { return std::tuple(t.is_floating_point(), t.dim() > 0, t.element_size()); });
  const Tensor like = at::broadcast_tensors(plain)[widest - plain.begin()];
  return with_gradient(kOp.call(Numbering<Mapper>::number_of(function), like, plain), arguments, partial);
}

Tensor sample_scalars(Sampler function, const Tensor& like, const std::vector<Tensor>& arguments,
                      const Generator& generator) {
  return dispatch_sampler("credence::sample_scalars", function, like, arguments, generator);
}

Tensor sample_blocks(BlockSampler function, const Tensor& like, const std::vector<Tensor>& arguments,
                     const Generator& generator) {
  return dispatch_sampler("credence::sample_blocks", function, like, arguments, generator);
}

double ScalarRandom::normal() {
  if (normals_left_ == 0) {
    normals_left_ = normals_.size();
    simd::fill_normal(simd::Type::kDouble, normals_.data(), std::ssize(normals_), bits());
  }
  return normals_[--normals_left_];
}

// Marsaglia and Tsang (2000).
double ScalarRandom::gamma(double concentration) {
  if (!(concentration >= 1) || std::isinf(concentration)) {
    return concentration > 0 && concentration < 1 ? std::exp(log_gamma(concentration)) : concentration;
  }
  const double d = concentration - (1.0 / 3);
  const double c = 1 / std::sqrt(9 * d);
  for (;;) {
    const double z = normal();
    const double root = 1 + (c * z);
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = uniform();
    if (u < 1 - (0.0331 * z * z * z * z) || std::log(u) < (0.5 * z * z) + (d * (1 - v + std::log(v)))) return d * v;
  }
}

double ScalarRandom::log_gamma(double concentration) {
  if (!(concentration > 0 && concentration < 1)) return std::log(gamma(concentration));
  const double boosted = gamma(concentration + 1);
  return std::log(boosted) + (std::log(uniform()) / concentration);
}

}  // namespace credence::math
