#include "devices/mock_device.h"

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/NativeFunctions.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <credence/core/random.h>
#include <torch/library.h>

#include <atomic>
#include <set>

#include "replay/device/device_graph.h"
#include "replay/graph/library_call.h"
#include "replay/record/interception.h"
#include "replay/record/recorder.h"

namespace credence::test::mock {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
std::atomic<int64_t> wait_count = 0;
std::atomic<int64_t> launch_count = 0;
std::atomic<int64_t> fault_count = 0;
thread_local c10::StreamId current_stream = 0;

/// What a capture under way has kept, and how to take back what finding the results' shapes has done.
struct Tape {
  std::vector<std::function<void()>> kernels;
  std::vector<std::function<void()>> undo;
  std::vector<std::shared_ptr<void>> memory;  // a graph keeps what was allocated while it was captured
  bool is_spoilt = false;
};
Tape* tape = nullptr;

void wait_for_device(std::string_view why) {
  ++wait_count;
  if (tape != nullptr) tape->is_spoilt = true;
  TORCH_CHECK(tape == nullptr, why, " waits for the device during a capture");
}

class Graph final : public replay::DeviceGraph {
 public:
  void begin(std::span<const at::Generator> /*generators*/) override {
    TORCH_CHECK(current_stream != 0, "the default stream cannot be captured");
    tape = &tape_;
  }
  void end() override {
    tape = nullptr;
    const replay::Unrecorded unrecorded;
    for (; !tape_.undo.empty(); tape_.undo.pop_back()) tape_.undo.back()();
    TORCH_CHECK(!tape_.is_spoilt, "the capture was spoilt");
  }
  void replay() override {
    ++launch_count;
    try {
      for (const auto& kernel : tape_.kernels) kernel();
    } catch (const c10::Error&) {
      ++fault_count;
      throw;
    }
  }

 private:
  Tape tape_;
};

/// As in Philox, a draw depends only on the seed and on how many came before it.
struct CountingGenerator final : c10::GeneratorImpl {
  CountingGenerator() : GeneratorImpl(kDevice, kKeys) {}
  void set_current_seed(uint64_t seed) override { state = {seed, 0}; }
  void set_offset(uint64_t offset) override { state[1] = offset; }
  uint64_t get_offset() const override { return state[1]; }
  uint64_t current_seed() const override { return state[0]; }
  uint64_t seed() override { return state[0]; }
  void set_state(const c10::TensorImpl& given) override { std::memcpy(state.data(), given.data(), sizeof state); }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof state}, at::kByte);
    std::memcpy(bytes.data_ptr(), state.data(), sizeof state);
    return bytes.getIntrusivePtr();
  }
  GeneratorImpl* clone_impl() const override {
    auto* copy = new CountingGenerator();
    copy->state = state;
    return copy;
  }
  at::Generator next() { return make_generator((state[0] * 0x9E3779B97F4A7C15) + state[1]++); }

  std::array<uint64_t, 2> state{};
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetDefaultCPUAllocator(); }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override { return generator; }

  at::Generator generator = at::make_generator<CountingGenerator>();
};

struct Runtime final : c10::impl::DeviceGuardImplInterface {
  static c10::Stream stream(c10::StreamId id) { return c10::Stream(c10::Stream::UNSAFE, kDevice, id); }
  c10::DeviceType type() const override { return kDevice.type(); }
  at::Device exchangeDevice(at::Device) const override { return kDevice; }
  at::Device getDevice() const override { return kDevice; }
  void setDevice(at::Device) const override {}
  void uncheckedSetDevice(at::Device) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Stream getStream(at::Device) const override { return stream(current_stream); }
  c10::Stream getDefaultStream(at::Device) const override { return stream(0); }
  c10::Stream getStreamFromGlobalPool(at::Device, bool) const override { return stream(1); }
  c10::Stream exchangeStream(c10::Stream s) const override { return stream(std::exchange(current_stream, s.id())); }
  void synchronizeStream(const c10::Stream&) const override { wait_for_device("synchronize()"); }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {
    TORCH_CHECK(tape == nullptr, "a capture depends on another stream");
  }
};

struct Memory final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* data = c10::alloc_cpu(bytes);
    if (tape == nullptr) return {data, data, &c10::free_cpu, kDevice};
    auto* owner = new std::shared_ptr<void>(tape->memory.emplace_back(data, &c10::free_cpu));
    return {data, owner, [](void* shared) { delete static_cast<std::shared_ptr<void>*>(shared); }, kDevice};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} memory;

Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
             std::optional<at::Device>, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &memory, kKeys, c10::dtype_or_default(dtype), format);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                     std::optional<at::Layout>, std::optional<at::Device>, std::optional<bool>) {
  return at::detail::empty_strided_generic(sizes, strides, &memory, kKeys, c10::dtype_or_default(dtype));
}

/// The same memory, for a CPU kernel.
Tensor opened(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), at::dtype(tensor.dtype()));
  return at::from_blob(
      tensor.data_ptr(), tensor.sizes(), tensor.strides(), [kept = tensor.storage()](void*) {},
      at::dtype(tensor.dtype()));
}

c10::IValue for_cpu(const c10::IValue& value) {
  if (value.isDevice()) return at::Device(at::kCPU);
  if (value.isTensor() && value.toTensor().defined()) {
    const Tensor& tensor = value.toTensor();
    const bool is_host_number = tensor.is_cpu() && tensor.dim() == 0 && !replay::is_number(tensor);
    return is_host_number && tape != nullptr ? tensor.clone() : opened(tensor);
  }
  if (!value.isList()) return value;
  c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, for_cpu(list.get(i)));
  return list;
}

void keep_cudas_rules(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments) {
  static const std::set<std::string> kTakeHostNumbers = {"add",     "sub",     "rsub",  "mul", "div", "eq",
                                                         "ne",      "lt",      "le",    "gt",  "ge",  "pow",
                                                         "maximum", "minimum", "xlogy", "fill"};
  std::string name = op.schema().name().substr(std::strlen("aten::"));
  if (name.ends_with('_')) name.pop_back();
  if (name == "_local_scalar_dense" || name == "equal" || name == "_linalg_eigh" || name == "_linalg_svd" ||
      replay::shape_depends_on_data(op, arguments)) {
    wait_for_device(name);
  }
  for (const Tensor& tensor : replay::tensors_in(arguments)) {
    if (!tensor.is_cpu() || replay::is_number(tensor) || (tensor.dim() == 0 && kTakeHostNumbers.contains(name)))
      continue;
    TORCH_CHECK(
        name == "copy" || (name == "where" && tensor.dim() == 0) || name == "index" || name == "_index_put_impl", name,
        " is given tensors on two devices");
    const bool is_queued = name == "copy" && arguments[2].toBool() && arguments[1].toTensor().is_cpu();
    if (!is_queued || tape != nullptr) wait_for_device("a copy to or from the host");
  }
}

/// Runs the CPU's kernel, with the next draw of the device's generator if it takes one.
std::vector<c10::IValue> launch(const c10::OperatorHandle& op, std::vector<c10::IValue> stack) {
  if (!op.hasTag(at::Tag::nondeterministic_seeded)) return op.callBoxed(stack), stack;
  const std::optional<int> slot = op.schema().argumentIndexWithName("generator");
  const at::Generator source =
      slot && stack[*slot].isGenerator() ? stack[*slot].toGenerator() : at::globalContext().defaultGenerator(kDevice);
  TORCH_CHECK(source.device() == kDevice, op.schema().name(), " is given a generator on another device");
  auto* generator = source.get<CountingGenerator>();
  if (tape != nullptr)
    tape->undo.emplace_back([source, generator, state = generator->state] { generator->state = state; });
  at::Generator global = replay::resolve({});
  const Tensor before = global.get_state();
  global.set_state(generator->next().get_state());
  if (slot) stack[*slot] = c10::IValue();
  op.callBoxed(stack);
  global.set_state(before);
  return stack;
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const replay::Unrecorded unrecorded;
  const c10::FunctionSchema& schema = op.schema();
  const std::vector<c10::IValue> arguments = torch::jit::pop(*stack, schema.arguments().size());
  keep_cudas_rules(op, arguments);
  std::vector<c10::IValue> inputs;
  std::ranges::transform(arguments, std::back_inserter(inputs), for_cpu);
  for (size_t i = 0; tape != nullptr && i < inputs.size(); ++i) {
    if (!replay::writes_to(schema, i)) continue;
    for (const Tensor& live : replay::tensors_in({&inputs[i], 1}))
      tape->undo.emplace_back([live, before = live.clone()] { live.resize_as_(before).copy_(before); });
  }
  const std::vector<c10::IValue> outputs = launch(op, inputs);

  std::vector<Tensor> homes;  // for each tensor among the outputs, where it goes unless it was written in place
  const auto move_to_device = [&](const Tensor& made) {
    if (!made.defined()) return made;
    const Tensor like = at::empty_like(made);
    Tensor result = empty_strided(like.sizes(), like.strides(), made.scalar_type(), {}, {}, {});
    homes.push_back(opened(result).copy_(made));
    if (tape != nullptr) tape->undo.emplace_back([home = homes.back()] { home.fill_(77); });
    return result;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const c10::AliasInfo* alias = schema.returns()[i].alias_info()) {
      const auto argument = std::ranges::find_if(schema.arguments(), [&](const c10::Argument& each) {
        return each.alias_info() != nullptr && *each.alias_info() == *alias;
      });
      const Tensor& own = arguments[argument - schema.arguments().begin()].toTensor();
      const Tensor& made = outputs[i].toTensor();
      homes.push_back(own.numel() > 0 ? Tensor() : opened(own.resize_(made.sizes())).copy_(made));
      stack->emplace_back(own);
    } else if (outputs[i].isTensorList()) {
      std::vector<Tensor> list = outputs[i].toTensorVector();
      std::ranges::transform(list, list.begin(), move_to_device);
      stack->emplace_back(list);
    } else {
      stack->push_back(outputs[i].isTensor() ? move_to_device(outputs[i].toTensor()) : outputs[i]);
    }
  }
  if (tape == nullptr) return;
  tape->kernels.emplace_back([op, inputs, homes] {
    const std::vector<Tensor> made = replay::tensors_in(launch(op, inputs));
    for (size_t i = 0; i < homes.size(); ++i) {
      if (homes[i].defined()) homes[i].copy_(made[i]);
    }
  });
}

bool shares_layout(const Tensor&, const Tensor&) { return true; }

/// An operation with a kernel of its own for the CPU has one for CUDA too, and so gets one here.
const bool kIsInstalled = [] {
  if (at::hasCUDA()) return false;
  c10::register_privateuse1_backend("mock");
  c10::impl::registerDeviceGuard(kDevice.type(), new Runtime());
  c10::SetAllocator(kDevice.type(), &memory);
  at::RegisterPrivateUse1HooksInterface(new Hooks());
  replay::DeviceGraph::factory(kDevice.type()) = [] { return std::unique_ptr<replay::DeviceGraph>(new Graph()); };

  static torch::Library library(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  library.impl("empty.memory_format", empty).impl("empty_strided", empty_strided);
  library.impl("as_strided", at::native::as_strided_tensorimpl).impl("resize_", at::native::resize_);
  library.impl("view", at::native::view).impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold).impl("_has_compatible_shallow_copy_type", shares_layout);
  static torch::Library above(torch::Library::IMPL, "aten", c10::DispatchKey::AutogradPrivateUse1, __FILE__, __LINE__);
  above.impl("_has_compatible_shallow_copy_type", shares_layout);

  const std::set<std::string> others = {"aten::copy_", "aten::convolution", "aten::convolution_backward"};
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op || !name.name.starts_with("aten::") || op->hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1) ||
        op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) ||
        !(op->hasKernelForDispatchKey(c10::DispatchKey::CPU) || others.contains(name.name))) {
      continue;
    }
    library.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
  }
  return true;
}();

}  // namespace

void enqueue(std::function<void()> kernel) { tape != nullptr ? tape->kernels.push_back(std::move(kernel)) : kernel(); }

int64_t waits() { return wait_count; }
int64_t launches() { return launch_count; }
int64_t faults() { return fault_count; }

}  // namespace credence::test::mock
