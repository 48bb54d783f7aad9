#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace bisector {

using Index = std::ptrdiff_t;

// Called on the session's own thread, a few times a second. It may throw to stop the work.
using Observer = std::function<void(Index done, Index total)>;

// Lends threads and an observer to everything that the calling thread runs while it lives. Its threads end
// with it, so a process may fork between calls. Without a session the work is serial and unobserved.
class Session {
 public:
  explicit Session(int threads, Observer observer = {});
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  class State;

 private:
  std::unique_ptr<State> state_;
  State* outer_;
};

// Runs task(0) ... task(count - 1) on the session's threads. Nested calls are serial. Callers never split
// a sum by the number of threads, so that results do not depend on that number.
void parallel_for(Index count, const std::function<void(Index)>& task);

// How many threads the next parallel_for may use, for a split that cannot change any result.
Index available_threads();

// Gives the observer a turn, if one is due. Every parallel_for does so too.
void checkpoint();

void report_progress(Index done, Index total);

}  // namespace bisector
