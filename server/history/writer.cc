#include "server/history/writer.h"

#include "server/history/insertion.h"

namespace precision {

Writer::Writer(Connector connect, std::chrono::milliseconds timeout)
    : timeout_(timeout), connection_(std::move(connect), 1, timeout), thread_([this] { Work(); }) {}

Writer::~Writer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

StatusOr<bool> Writer::Write(Record record) {
  const auto late = [this] {
    return Error(StatusCode::kUnavailable, "the history gave no answer in {} ms", timeout_.count());
  };
  std::unique_lock lock(mutex_);
  if (Clock::now() > overdue_at_) return late();
  const size_t place = next_->records.size();
  next_->records.push_back(std::move(record));
  const auto fresh = next_->fresh;
  lock.unlock();
  if (place == 0) wake_.notify_one();
  if (fresh.wait_for(timeout_) != std::future_status::ready) return late();
  RETURN_IF_ERROR(fresh.get().status());
  return fresh.get()->at(place);
}

void Writer::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !next_->records.empty(); });
    if (next_->records.empty()) return;
    const std::unique_ptr<Group> group = std::exchange(next_, std::make_unique<Group>());
    overdue_at_ = Clock::now() + timeout_;
    lock.unlock();
    std::vector<const Record*> records;
    for (const Record& record : group->records) records.push_back(&record);
    auto fresh = connection_.Call(InsertRecords, records);
    lock.lock();
    overdue_at_ = Clock::time_point::max();
    lock.unlock();
    group->promise.set_value(std::move(fresh));
    lock.lock();
  }
}

}  // namespace precision
