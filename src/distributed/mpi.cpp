#include <credence/core/error.h>
#include <credence/distributed/mpi.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

namespace credence {
namespace {

/// MPI's own calls wait for ever for a rank that has thrown. So every call here is the non-blocking kind, a rank that
/// leaves sends the others a notice, and a rank that waits looks out for notices and at the clock.
class MpiWorld final : public Communicator {
 public:
  MpiWorld() {
    int is_started = 0;
    MPI_Initialized(&is_started);
    owns_mpi_ = is_started == 0;
    int level = 0;
    if (owns_mpi_) check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
    check(MPI_Comm_dup(MPI_COMM_WORLD, &world_));
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &size_);
  }
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;

  /// MPI_Finalize waits for all ranks and all calls. After a failure it is left out, and the launcher ends the rest.
  ~MpiWorld() override {
    int is_ended = 0;
    MPI_Finalized(&is_ended);
    if (!owns_mpi_ || is_ended != 0 || !failure_.empty()) return;
    send_notice("its program ended", /*is_failure=*/false);
    while (std::ssize(notices_) < size_ - 1) {
      if (!receive_notice()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (std::ranges::any_of(notices_, [&](const Notice& each) { return each.is_failure || each.calls != calls_; }))
        return;
    }
    MPI_Finalize();
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void set_timeout(double seconds) { timeout_ = seconds; }

  void sum(const Tensor& values) override {
    const at::ScalarType dtype = values.scalar_type();
    require(dtype == at::kFloat || dtype == at::kDouble, "mpi_world: values have dtype {}; they must be floating",
            c10::toString(dtype));
    in_pieces(values, values.element_size(), [&](void* data, int count, MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, data, count, dtype == at::kFloat ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, world_,
                            request);
    });
  }

  void broadcast(const Tensor& values, int from) override {
    require(from >= 0 && from < size_, "mpi_world: from is {}; it must be a rank below {}", from, size_);
    in_pieces(values, 1, [&](void* data, int count, MPI_Request* request) {
      return MPI_Ibcast(data, count, MPI_BYTE, from, world_, request);
    });
  }

  void leave(const std::string& reason) noexcept override {
    if (!failure_.empty()) return;
    failure_ = reason.empty() ? "an error" : reason;
    send_notice(failure_, /*is_failure=*/true);
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Notice {
    int rank;
    int64_t calls;  // that it completed; a rank that is still in one of those need not fail
    bool is_failure;
    std::array<char, 480> reason;
  };

  void check(int code) {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    fail(fmt::format("MPI failed on rank {}: {}", rank_, text.data()));
  }

  [[noreturn]] void fail(const std::string& reason) {
    leave(reason);
    throw std::runtime_error("mpi_world: " + reason);
  }

  /// MPI counts with an int.
  template <class Start>
  void in_pieces(const Tensor& values, int64_t unit, const Start& start) {
    constexpr int64_t kMostUnits = int64_t{1} << 27;
    require(values.is_cpu() && values.is_contiguous(), "mpi_world: values must be contiguous and on the CPU");
    if (!failure_.empty()) throw std::runtime_error("mpi_world: it cannot be used after this failure: " + failure_);
    in_flight_ = values;
    const int64_t units = static_cast<int64_t>(values.nbytes()) / unit;
    for (int64_t done = 0; done < units; done += kMostUnits) {
      MPI_Request request = MPI_REQUEST_NULL;
      check(start(static_cast<char*>(values.data_ptr()) + (done * unit),
                  static_cast<int>(std::min(kMostUnits, units - done)), &request));
      wait(request);
      ++calls_;
    }
    in_flight_.reset();
  }

  void wait(MPI_Request& request) {
    const Clock::time_point start = Clock::now();
    while (true) {
      int is_done = 0;
      check(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
      if (is_done != 0) return;
      receive_notice();
      for (const Notice& notice : notices_) {
        if (notice.calls <= calls_) fail(fmt::format("rank {} stopped: {}", notice.rank, notice.reason.data()));
      }
      const double waited = std::chrono::duration<double>(Clock::now() - start).count();
      if (waited > timeout_) fail(fmt::format("rank {} waited {} seconds for the others", rank_, timeout_));
      // Ranks may share cores. A large message moves only while it is polled, so only a long wait sleeps.
      waited < 1 ? std::this_thread::yield() : std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }

  void send_notice(const std::string& reason, bool is_failure) noexcept {
    own_notice_ = {rank_, calls_, is_failure, {}};
    reason.copy(own_notice_.reason.data(), own_notice_.reason.size() - 1);
    std::vector<MPI_Request> requests(size_, MPI_REQUEST_NULL);
    for (int other = 0; other < size_; ++other) {
      if (other != rank_) MPI_Isend(&own_notice_, sizeof(Notice), MPI_BYTE, other, 0, world_, &requests[other]);
    }
    const Clock::time_point end = Clock::now() + std::chrono::seconds(5);
    for (int are_sent = 0; are_sent == 0 && Clock::now() < end; std::this_thread::yield()) {
      if (MPI_Testall(size_, requests.data(), &are_sent, MPI_STATUSES_IGNORE) != MPI_SUCCESS) return;
    }
  }

  bool receive_notice() {
    int has_come = 0;
    MPI_Status status{};
    MPI_Iprobe(MPI_ANY_SOURCE, 0, world_, &has_come, &status);
    if (has_come == 0) return false;
    MPI_Recv(&notices_.emplace_back(), sizeof(Notice), MPI_BYTE, status.MPI_SOURCE, 0, world_, MPI_STATUS_IGNORE);
    return true;
  }

  MPI_Comm world_ = MPI_COMM_NULL;
  bool owns_mpi_ = false;
  int rank_ = 0;
  int size_ = 1;
  double timeout_ = 600;
  int64_t calls_ = 0;
  Tensor in_flight_;  // MPI may still write to it after a failure
  std::string failure_;
  Notice own_notice_{};
  std::vector<Notice> notices_;
};

}  // namespace

std::shared_ptr<Communicator> mpi_world(std::optional<double> timeout) {
  require(timeout.value_or(1) > 0, "mpi_world: timeout is {}; it must be positive", timeout.value_or(1));
  static const auto kWorld = std::make_shared<MpiWorld>();
  if (timeout) kWorld->set_timeout(*timeout);
  return kWorld;
}

}  // namespace credence
