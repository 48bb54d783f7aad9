#include "runtime/session.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace bisector {

namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kObserverInterval = std::chrono::milliseconds(50);
// Jobs follow each other within microseconds, far sooner than a sleeping thread wakes.
constexpr auto kSpinTime = std::chrono::microseconds(500);

thread_local Session::State* current = nullptr;

}  // namespace

class Session::State {
 public:
  State(int threads, Observer observer) : threads_(threads), observer_(std::move(observer)) {}

  ~State() {
    announce([&] { closing_ = true; });
    for (std::thread& worker : workers_) worker.join();
  }

  Index threads() const { return threads_; }
  bool can_share() const { return threads_ > 1 && task_ == nullptr; }

  void share(Index count, const std::function<void(Index)>& task) {
    start_workers(std::min<Index>(threads_, count) - 1);
    task_ = &task;
    count_ = count;
    unfinished_ = count;
    announce([&] { unclaimed_ = count; });
    drain();
    while (unfinished_ > 0) std::this_thread::yield();
    task_ = nullptr;
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void observe(bool now) {
    if (!observer_ || (!now && Clock::now() < due_)) return;
    observer_(done, total);
    due_ = Clock::now() + kObserverInterval;
  }

  Index done = 0, total = 0;

 private:
  void start_workers(Index wanted) {
    try {
      while (Index(workers_.size()) < wanted) workers_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      // A limit on processes or memory allows no more. Fewer threads give the same result.
      threads_ = int(workers_.size()) + 1;
    }
  }

  template <class Change>
  void announce(Change change) {
    {
      std::lock_guard lock(mutex_);
      change();
    }
    wake_.notify_all();
  }

  void drain() {
    for (Index left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      try {
        if (!failed_) (*task_)(count_ - left);
        checkpoint();
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
      --unfinished_;
    }
  }

  void serve() {
    const auto wanted = [&] { return closing_ || unclaimed_ > 0; };
    while (!closing_) {
      drain();
      const auto until = Clock::now() + kSpinTime;
      while (!wanted() && Clock::now() < until) std::this_thread::yield();
      if (wanted()) continue;
      std::unique_lock lock(mutex_);
      wake_.wait(lock, wanted);
    }
  }

  int threads_;
  const Observer observer_;
  Clock::time_point due_ = Clock::now() + kObserverInterval;
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable wake_;
  const std::function<void(Index)>* task_ = nullptr;
  Index count_ = 0;
  std::atomic<Index> unclaimed_{0}, unfinished_{0};
  std::atomic<bool> closing_{false}, failed_{false};
  std::exception_ptr failure_;
};

Session::Session(int threads, Observer observer)
    : state_(std::make_unique<State>(threads, std::move(observer))),
      outer_(std::exchange(current, state_.get())) {}

Session::~Session() { current = outer_; }

void parallel_for(Index count, const std::function<void(Index)>& task) {
  if (count > 1 && current && current->can_share()) return current->share(count, task);
  for (Index i = 0; i < count; ++i) {
    task(i);
    if (count > 1) checkpoint();
  }
}

Index available_threads() { return current && current->can_share() ? current->threads() : 1; }

void checkpoint() {
  if (current) current->observe(false);
}

void report_progress(Index done, Index total) {
  if (!current) return;
  current->done = done;
  current->total = total;
  current->observe(done == total);
}

}  // namespace bisector
